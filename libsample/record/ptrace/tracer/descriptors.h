/* What a traced thread's file descriptor is. Nothing here waits for a file system's server. */
#pragma once

#include "stopped.h"

#include <termios.h>

enum descriptor_kind {
    DESCRIPTOR_OTHER,  /* any other device */
    DESCRIPTOR_HIDDEN, /* its process may not be read */
    DESCRIPTOR_FILE,   /* regular, a block device or a folder */
    DESCRIPTOR_PIPE,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_GENERATOR, /* /dev/zero, /dev/urandom and their kin, which fill any buffer */
};

enum socket_option { SOCKET_TYPE, RECEIVE_TIMEOUT, SEND_TIMEOUT, RECEIVE_MINIMUM, SOCKET_OPTIONS };

/* Room for the value of any of them. */
union socket_value {
    int number;
    struct timeval time;
};

/*
 * A socket's options, as far as they have been needed. They are read through a duplicate of the
 * descriptor. Docker denies that; then the thread itself can be made to ask for what is `missing`.
 * All zeros knows nothing.
 */
struct socket_options {
    union socket_value values[SOCKET_OPTIONS];
    unsigned known, missing; /* a bit for each */
    int fd;
};

enum descriptor_kind descriptor_kind(const struct stopped *thread, int fd);
bool descriptor_blocks(const struct stopped *thread, int fd);
/* For a terminal. False if it is in canonical mode, or its settings cannot be read. */
bool descriptor_raw_settings(const struct stopped *thread, int fd, struct termios *settings);
/* For an io_uring: whether a timeout operation is among its completions. */
bool descriptor_has_timed_out_operation(const struct stopped *thread, int fd);

bool socket_is_local(const struct stopped *thread, int fd);
bool socket_is_stream(const struct stopped *thread, int fd, struct socket_options *options);
/* All zeros if it is missing. */
union socket_value socket_option(const struct stopped *thread, int fd, enum socket_option option,
                                 struct socket_options *options);
/* As getsockopt(2) takes it. */
int socket_option_name(enum socket_option option);
