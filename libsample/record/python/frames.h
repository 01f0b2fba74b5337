/* Follows the frames of a thread state, and finds the native frame that runs each. */
#pragma once

#include "layouts.h"
#include "memory.h"

#include "libsample/base/text.h"
#include "libsample/trace/events/interpreted.h"

enum { MAX_PYTHON_FRAMES = 2048 }; /* twice Python's default recursion limit */

struct known_code {
    uint64_t address, file, instruction;
    struct interpreted_frame frame; /* at that instruction */
};

/* The result of one read. Zero-initialize. */
struct python_frames {
    VEC(struct interpreted_frame) list;
    struct text strings;
    bool is_truncated;
    VEC(struct known_code) codes;
    uint64_t code_type; /* once it was recognized in this read */
};

void python_frames_clear(struct python_frames *frames);
/* Appends a thread state's frames. If they are not consistent, sets `memory->has_failed`. */
MUST_USE sp_error *python_frames_add(struct python_frames *frames, struct remote_memory *memory,
                                     const struct python_layout *layout, uint64_t thread);
void python_frames_free(struct python_frames *frames);

/* The anchor of its innermost frame, read directly; 0 or an address off any stack if it has none.
 */
uint64_t python_innermost_anchor(uint32_t tid, const struct python_layout *layout, uint64_t thread);
