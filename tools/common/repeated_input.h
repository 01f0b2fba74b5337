/*
 * Gives each run of a command the input that the first one has. A file that it inherits is rewound.
 * What it reads from a pipe is kept, and comes again through a pipe of ours.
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
    int fd;           /* that the command reads */
    int source, kept; /* the pipe that was there, and a file with what has been taken from it */
    off_t kept_size;
    int sink, stop; /* of one run: where the feeder writes, and what tells it to end */
    int error;      /* an errno */
    pthread_t feeder;
    bool is_feeding;
};

/* All zeros has no input to repeat. */
struct repeated_input {
    VEC(struct inherited_file) files;
    VEC(struct inherited_pipe) pipes;
};

/* Before the first run. */
MUST_USE sp_error *repeated_input_find(struct repeated_input *input);
/* Around each run. */
MUST_USE sp_error *repeated_input_begin(struct repeated_input *input);
MUST_USE sp_error *repeated_input_end(struct repeated_input *input);
void repeated_input_free(struct repeated_input *input);
