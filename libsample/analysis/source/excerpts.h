/* The source of the sampled functions, for embedding in a profile or a page. */
#pragma once

#include "sources.h"

struct excerpt {
    const struct source_text *source;
    int64_t first_line, last_line;
};

typedef VEC(struct excerpt) excerpt_vec;

/* Each function from its start to just past its last sampled line; sorted, without overlaps. */
MUST_USE sp_error *excerpts_find(struct sources *sources, const struct selection *selection,
                                 excerpt_vec *excerpts);
/* Adds the excerpts to the profile, and lists the files that they were read from. */
MUST_USE sp_error *excerpts_embed(struct sources *sources, sp_profile *profile, string_vec *files);
