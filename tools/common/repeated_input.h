/*
 * Gives every run of a command the same input. An inherited file is rewound. Data read from an
 * inherited pipe is saved to a temporary file, and a feeder thread replays it through a new pipe.
 */
#pragma once

#include "libsample/base/vec.h"

#include <pthread.h>
#include <sys/stat.h>

struct inherited_file {
    int fd;
    off_t start;
    bool is_writable;
    struct stat status; /* before the first run */
};

struct inherited_pipe {
    int fd;           /* the descriptor that the command reads */
    int source, kept; /* the original pipe, and the file that saves what was read from it */
    off_t kept_size;
    int sink, stop; /* per run: the feeder's output, and the eventfd that stops it */
    int error;      /* an errno */
    pthread_t feeder;
    bool is_feeding;
};

/* A zeroed struct has no input to repeat. */
struct repeated_input {
    VEC(struct inherited_file) files;
    VEC(struct inherited_pipe) pipes;
};

/* Call before the first run. */
MUST_USE sp_error *repeated_input_find(struct repeated_input *input);
/* Call around each run. */
MUST_USE sp_error *repeated_input_begin(struct repeated_input *input);
MUST_USE sp_error *repeated_input_end(struct repeated_input *input);
void repeated_input_free(struct repeated_input *input);
