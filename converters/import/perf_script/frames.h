/* Converts each sample's frames to locations, parsing each distinct line only once. */
#pragma once

#include "syntax.h"

#include "libsample/base/hash.h"
#include "libsample/profile/conventions.h"

struct frame {
    uint64_t address;
    sp_mapping_id mapping;
    sp_function function; /* without a name for an unknown symbol */
    int64_t line;
    bool inlined;
    sp_function_id function_id; /* SP_NONE until needed */
    sp_location_id location;    /* of this frame alone; SP_NONE until needed */
};

/* Set the first two members, and zero the rest. */
struct frames {
    sp_profile *profile;
    const sp_limits *limits;
    bool has_libraries; /* some frame has named a library */
    id_vec chain;       /* the current sample's frames, innermost first */
    struct interner texts, strings;
    VEC(struct frame) known; /* for each of `texts` */
    VEC(sp_line) lines;
    id_vec stack;
    struct arena arena;
};

/* The line must pass starts_with_address(). */
MUST_USE sp_error *frames_push(struct frames *frames, const char *line);
/* Sets the source position of the frame that was pushed last. */
MUST_USE sp_error *frames_set_source(struct frames *frames, const struct source_text *source);
/* Empties the chain into the sample's stack, which is borrowed until the next call. */
MUST_USE sp_error *frames_take_stack(struct frames *frames, bool truncated, sp_sample *sample);
void frames_free(struct frames *frames);
