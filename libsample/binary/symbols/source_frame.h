#pragma once

#include "libsample/base/vec.h"

struct source_frame {
    const char *name; /* NULL if the debug data has lines but no function */
    const char *system_name;
    const char *file;
    uint32_t line;
    uint32_t start_line; /* 0 if the function starts in a different file */
    const uint8_t *md5;  /* of the source file at compile time, or NULL */
    int64_t loaded_from; /* for interpreted code: Unix nanoseconds before the file was read; or 0 */
    /* From DWARF only: */
    uint32_t declared_line; /* like `start_line`, in whichever file */
    uint32_t discriminator; /* tells the basic blocks of one line apart */
};

typedef VEC(struct source_frame) source_frame_vec;
