/*
 * Names a socket after its peer: "10.0.0.7:5432" or "/run/db.sock". One whose peer has no address
 * is "socket at ADDRESS". No name is ever looked up on the network.
 *
 * Asking the socket itself would be faster, but a duplicate of its descriptor keeps it open: after
 * the program's close(), the port would stay bound and epoll would still report it.
 */
#pragma once

#include "libsample/base/keyed.h"

#include <limits.h>
#include <sys/socket.h>

/* A stream's peer and a listener's address never change. Any other name is good for one query. */
#define FINAL_NAME UINT64_MAX

struct known_socket {
    char name[128];
    uint64_t query;
};

/* All zeros is empty. */
struct sockets {
    KEYED(struct known_socket) by_inode;
    uint64_t query; /* counts them */
    int64_t next_listing_at;
};

/* `link` is the descriptor's, "socket:[INODE]". *name is borrowed until the next call, and is
 * just "socket" if nothing is known. */
MUST_USE sp_error *sockets_name(struct sockets *sockets, uint32_t pid, int descriptor,
                                const char *link, const char **name);
/* False for an unnamed address, or one of another family than IP and Unix. */
bool format_socket_address(const struct sockaddr_storage *address, socklen_t size,
                           char text[PATH_MAX]);
