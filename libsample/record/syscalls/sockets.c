#include "sockets.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { MAX_SOCKETS = 4096 };

/* A listing walks the kernel's whole table, which takes milliseconds and delays sampling. So after
 * each, none is read for this many times as long; but pauses may be put off for a while. */
enum { LISTING_PAUSE_FACTOR = 20 };
#define LISTING_CREDIT_NS NS_PER_S

bool format_socket_address(const struct sockaddr_storage *address, socklen_t size,
                           char text[PATH_MAX])
{
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (address->ss_family == AF_UNIX) {
        const char *path = ((const struct sockaddr_un *)address)->sun_path;
        int length = (int)size - (int)offsetof(struct sockaddr_un, sun_path), is_abstract = !*path;
        return length > is_abstract && path_format(text, "%s%.*s", is_abstract ? "@" : "",
                                                   length - is_abstract, path + is_abstract);
    }
    if (getnameinfo((const struct sockaddr *)address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    const char *plain = host + (starts_with(host, "::ffff:") ? strlen("::ffff:") : 0);
    return path_format(text, strchr(plain, ':') ? "[%s]:%s" : "%s:%s", plain, port);
}

static sp_error *remember(struct sockets *sockets, uint64_t inode, bool is_final,
                          const char *prefix, const char *name)
{
    struct known_socket *known;
    TRY(keyed_find_or_add(&sockets->by_inode, inode, known, (struct known_socket){0}));
    snprintf(known->name, sizeof known->name, "%s%.110s", prefix, name);
    known->query = is_final ? FINAL_NAME : sockets->query;
    return NULL;
}

static bool read_address(int socket, bool of_peer, char text[PATH_MAX])
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address, own_size = size;
    if (getsockname(socket, (struct sockaddr *)&address, &own_size) != 0)
        return false;
    /* Only the option names a peer that is still being connected to. It needs the exact size. */
    if (of_peer && getpeername(socket, (struct sockaddr *)&address, &size) != 0 &&
        getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &address, &own_size) != 0)
        return false;
    return format_socket_address(&address, of_peer && size < sizeof address ? size : own_size,
                                 text) &&
           !ends_with(text, ":0");
}

static sp_error *ask_socket(struct sockets *sockets, uint64_t inode, int socket)
{
    char text[PATH_MAX];
    struct ucred peer = {0};
    struct task_status status;
    int is_listening = false, type = 0;
    getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (read_address(socket, true, text))
        return remember(sockets, inode, type != SOCK_DGRAM, "", text);
    getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &(socklen_t){sizeof is_listening});
    bool has_address = read_address(socket, false, text);
    /* The credentials of a socketpair's peer are its creator's, whoever has that end now. */
    if (has_address && !is_listening &&
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid && task_status_read((uint32_t)peer.pid, 0, &status))
        return remember(sockets, inode, false, "socket to ", status.name);
    return has_address ? remember(sockets, inode, is_listening, "socket at ", text) : NULL;
}

/* "0100007F:1F90": the address as words in the host's byte order, and the port. */
static bool parse_listed_address(const char *listed, char text[PATH_MAX], bool *has_port)
{
    struct sockaddr_storage address = {0};
    struct sockaddr_in6 *internet = (struct sockaddr_in6 *)&address;
    uint32_t *words = internet->sin6_addr.s6_addr32;
    size_t count = MIN(strcspn(listed, ":") / 8, (size_t)4);
    words[2] = htonl(0xffff); /* so that one word becomes an IPv4-mapped address */
    for (size_t i = 4 - count; i < 4; i++, listed += 8) {
        char digits[9] = "";
        words[i] = (uint32_t)strtoul(memcpy(digits, listed, 8), NULL, 16);
    }
    internet->sin6_family = AF_INET6;
    internet->sin6_port = htons((uint16_t)strtoul(listed + (*listed == ':'), NULL, 16));
    *has_port = internet->sin6_port;
    return format_socket_address(&address, sizeof *internet, text);
}

/* Remembers all the table's sockets if they fit, since the next sample may be in another. */
static sp_error *read_table(struct sockets *sockets, uint32_t pid, const char *table,
                            uint64_t wanted)
{
    char path[PATH_MAX], line[256], local[40], remote[40], number[24], text[PATH_MAX];
    path_format(path, "/proc/%u/net/%s", pid, table);
    FILE *file = fopen(path, "re");
    bool is_final = starts_with(table, "tcp");
    sp_error *error = NULL;
    while (file && !error && fgets(line, sizeof line, file)) {
        bool has_port;
        uint64_t inode =
            sscanf(line, "%*s %39s %39s %*s %*s %*s %*s %*s %*s %23s", local, remote, number) == 3
                ? strtoull(number, NULL, 10)
                : 0;
        if (!inode || (inode != wanted && sockets->by_inode.count >= MAX_SOCKETS / 2))
            continue;
        if (parse_listed_address(remote, text, &has_port) && has_port)
            error = remember(sockets, inode, is_final, "", text);
        else if (parse_listed_address(local, text, &has_port) && has_port)
            error = remember(sockets, inode, is_final, "socket at ", text);
    }
    if (file)
        fclose(file);
    return error;
}

/* Docker denies pidfd_getfd(2). The table of Unix sockets does not show peers. */
static sp_error *read_listing(struct sockets *sockets, uint32_t pid, int descriptor, uint64_t inode)
{
    static const char *const tables[][2] = {
        {"TCP", "tcp"}, {"TCPv6", "tcp6"}, {"UDP", "udp"}, {"UDPv6", "udp6"}};
    int64_t start = monotonic_ns();
    for (size_t i = 0; i < COUNT_OF(tables) && start >= sockets->next_listing_at; i++) {
        if (!equal(socket_protocol(pid, descriptor).name, tables[i][0]))
            continue;
        TRY(read_table(sockets, pid, tables[i][1], inode));
        sockets->next_listing_at = MAX(sockets->next_listing_at, start - LISTING_CREDIT_NS) +
                                   LISTING_PAUSE_FACTOR * (monotonic_ns() - start);
    }
    return NULL;
}

sp_error *sockets_name(struct sockets *sockets, uint32_t pid, int descriptor, const char *link,
                       const char **name)
{
    uint64_t inode = number_after(link, "[", 10);
    if (sockets->by_inode.count >= MAX_SOCKETS)
        keyed_free(&sockets->by_inode);
    const struct known_socket *known = keyed_find(&sockets->by_inode, inode);
    sockets->query++;
    if (!known || known->query != FINAL_NAME) {
        struct stat file;
        SCOPED_FD socket = descriptor_borrow(pid, descriptor);
        if (socket < 0)
            TRY(read_listing(sockets, pid, descriptor, inode));
        else if (fstat(socket, &file) == 0 && file.st_ino == inode)
            TRY(ask_socket(sockets, inode, socket));
        known = keyed_find(&sockets->by_inode, inode);
    }
    *name = known && known->query >= sockets->query ? known->name : "socket";
    return NULL;
}
