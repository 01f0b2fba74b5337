/* Recognizes CPython in a program or a library, by its contents rather than its name. */
#pragma once

#include "layouts.h"

/* Addresses are the file's own. */
struct python_binary {
    struct python_layout layout; /* `minor` is 0 unless its frames can be read */
    uint64_t runtime, evaluator;
    uint64_t code_start, code_end, code_offset; /* of the segment with the evaluator */
    char problem[80]; /* if it has a CPython that cannot be read: what kind */
};

struct python_binary python_binary_in(int fd);
