/* Inspects a traced thread's file descriptors, without ever blocking on a remote file system. */
#pragma once

#include "stopped.h"

#include <termios.h>

enum descriptor_kind {
    DESCRIPTOR_OTHER,  /* any other device */
    DESCRIPTOR_DENIED, /* the process is unreadable */
    DESCRIPTOR_FILE,   /* a regular file, block device or directory */
    DESCRIPTOR_PIPE,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_GENERATOR, /* /dev/zero, /dev/urandom and others that fill any buffer */
};

enum socket_option { SOCKET_TYPE, RECEIVE_TIMEOUT, SEND_TIMEOUT, RECEIVE_MINIMUM, SOCKET_OPTIONS };

union socket_value {
    int number;
    struct timeval time;
};

/* A cache of socket options, initially all zeros. They are read through pidfd_getfd(2). Docker
 * denies that, and the thread can then be made to read the `missing` ones itself. */
struct socket_options {
    union socket_value values[SOCKET_OPTIONS];
    unsigned known, missing; /* bit sets of enum socket_option */
    int fd;
};

enum descriptor_kind descriptor_kind(const struct stopped *thread, int fd);
bool descriptor_blocks(const struct stopped *thread, int fd);
/* False if the terminal is in canonical mode, or its settings cannot be read. */
bool descriptor_raw_settings(const struct stopped *thread, int fd, struct termios *settings);
/* Whether an io_uring's completion queue contains an expired timeout operation. */
bool descriptor_has_timed_out_operation(const struct stopped *thread, int fd);

bool socket_is_local(const struct stopped *thread, int fd);
bool socket_is_stream(const struct stopped *thread, int fd, struct socket_options *options);
/* Returns zeros if the option cannot be read. */
union socket_value socket_option(const struct stopped *thread, int fd, enum socket_option option,
                                 struct socket_options *options);
/* The SO_ constant for getsockopt(2). */
int socket_option_name(enum socket_option option);
