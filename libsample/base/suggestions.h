/* The names most similar to one that was not found. */
#pragma once

#include "text.h"

enum { MAX_SUGGESTIONS = 3 }; /* the message stays one line */

/* Zero-initialize, and set `wanted`. All texts are borrowed. */
struct suggestions {
    const char *wanted;
    bool is_whole_name; /* and not a pattern, so the rest of a longer name counts against it */
    struct {
        const char *name;
        size_t score;
    } nearest[MAX_SUGGESTIONS + 1];
};

/* Returns whether the name is kept, for now. */
bool suggestions_offer(struct suggestions *suggestions, const char *name);
/* Appends "; similar names: 'a', 'b'", if there are any. */
void suggestions_describe(const struct suggestions *suggestions, struct text *message);
