#include "sockets.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/os/socket_diag.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/unix_diag.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/un.h>

enum { MAX_SOCKETS = 4096 };

/* A listing walks the kernel's whole table, which takes 0.2 ms or more and delays sampling. So
 * after each, none is read for this many times as long; but pauses may be put off for a while. */
enum { LISTING_PAUSE_FACTOR = 20 };
#define LISTING_CREDIT_NS NS_PER_S

static bool format_unix_path(const char *path, int length, char text[PATH_MAX])
{
    int is_abstract = !*path;
    return length > is_abstract && path_format(text, "%s%.*s", is_abstract ? "@" : "",
                                               length - is_abstract, path + is_abstract);
}

bool format_socket_address(const struct sockaddr_storage *address, socklen_t size,
                           char text[PATH_MAX])
{
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (address->ss_family == AF_UNIX)
        return format_unix_path(((const struct sockaddr_un *)address)->sun_path,
                                (int)size - (int)offsetof(struct sockaddr_un, sun_path), text);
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

/* Remembers all the listed sockets if they fit, since the next sample may be in another. */
struct listing {
    struct sockets *sockets;
    uint64_t wanted;
    bool is_tcp;
};

static sp_error *remember_internet_socket(void *context, struct bytes reply)
{
    const struct listing *listing = context;
    const struct inet_diag_msg *socket = (const void *)reply.data;
    if (socket->idiag_inode != listing->wanted &&
        listing->sockets->by_inode.count >= MAX_SOCKETS / 2)
        return NULL;
    bool has_peer = socket->id.idiag_dport;
    const uint32_t *host = has_peer ? socket->id.idiag_dst : socket->id.idiag_src;
    uint16_t port = has_peer ? socket->id.idiag_dport : socket->id.idiag_sport;
    union {
        struct sockaddr_storage any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {.v6 = {AF_INET6, port}};
    memcpy(&address.v6.sin6_addr, host, sizeof address.v6.sin6_addr);
    if (socket->idiag_family == AF_INET)
        address.v4 = (struct sockaddr_in){AF_INET, port, .sin_addr = {*host}};
    char text[PATH_MAX];
    return format_socket_address(&address.any, sizeof address, text)
               ? remember(listing->sockets, socket->idiag_inode, listing->is_tcp,
                          has_peer ? "" : "socket at ", text)
               : NULL;
}

/* The kernel finds these by address, never by inode. An MPTCP socket is listed as its subflow. */
static sp_error *list_internet_sockets(struct sockets *sockets, uint32_t pid, const char *protocol,
                                       uint64_t inode)
{
    struct listing listing = {sockets, inode, strstr(protocol, "TCP")};
    int64_t start = monotonic_ns();
    if (start < sockets->next_listing_at || !(listing.is_tcp || starts_with(protocol, "UDP")))
        return NULL;
    const uint32_t all_states = (2u << TCP_CLOSING) - 1,
                   without_descriptor = 1u << TCP_TIME_WAIT | 1u << TCP_SYN_RECV;
    struct inet_diag_req_v2 request = {ends_with(protocol, "v6") ? AF_INET6 : AF_INET,
                                       listing.is_tcp ? IPPROTO_TCP : IPPROTO_UDP,
                                       .idiag_states = all_states & ~without_descriptor};
    /* Only CPU time counts, since the first listing may wait for a kernel module to load. */
    int64_t cpu_before = thread_cpu_ns();
    TRY(socket_diag_query(pid, (struct bytes){(const void *)&request, sizeof request}, true,
                          remember_internet_socket, &listing));
    sockets->next_listing_at = MAX(sockets->next_listing_at, start - LISTING_CREDIT_NS) +
                               LISTING_PAUSE_FACTOR * (thread_cpu_ns() - cpu_before);
    return NULL;
}

struct unix_socket {
    char name[PATH_MAX]; /* empty if it has none */
    uint32_t peer;       /* an inode; 0 until the connection is accepted */
    bool is_datagram, is_listening;
};

static sp_error *parse_unix_socket(void *context, struct bytes reply)
{
    struct unix_socket *socket = context;
    const struct unix_diag_msg *message = (const void *)reply.data;
    socket->is_datagram = message->udiag_type == SOCK_DGRAM;
    socket->is_listening = message->udiag_state == TCP_LISTEN;
    ssize_t left = (ssize_t)(reply.size - sizeof *message);
    for (const struct rtattr *field = (const void *)(message + 1); RTA_OK(field, left);
         field = RTA_NEXT(field, left)) {
        if (field->rta_type == UNIX_DIAG_PEER)
            memcpy(&socket->peer, RTA_DATA(field), sizeof socket->peer);
        if (field->rta_type == UNIX_DIAG_NAME)
            format_unix_path(RTA_DATA(field), (int)RTA_PAYLOAD(field), socket->name);
    }
    return NULL;
}

static sp_error *read_unix_socket(uint32_t pid, uint32_t inode, struct unix_socket *socket)
{
    struct unix_diag_req request = {AF_UNIX, .udiag_ino = inode,
                                    .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                                    .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    return inode ? socket_diag_query(pid, (struct bytes){(const void *)&request, sizeof request},
                                     false, parse_unix_socket, socket)
                 : NULL;
}

static sp_error *find_unix_socket(struct sockets *sockets, uint32_t pid, uint64_t inode)
{
    struct unix_socket own = {0}, peer = {0};
    TRY(read_unix_socket(pid, (uint32_t)inode, &own));
    TRY(read_unix_socket(pid, own.peer, &peer));
    bool is_final = own.is_listening || (own.peer && !own.is_datagram);
    if (*peer.name)
        return remember(sockets, inode, is_final, "", peer.name);
    return remember(sockets, inode, is_final, *own.name ? "socket at " : "socket", own.name);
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
        struct socket_protocol protocol = socket_protocol(pid, descriptor);
        TRY(starts_with(protocol.name, "UNIX")
                ? find_unix_socket(sockets, pid, inode)
                : list_internet_sockets(sockets, pid, protocol.name, inode));
        known = keyed_find(&sockets->by_inode, inode);
    }
    *name = known && known->query >= sockets->query ? known->name : "socket";
    return NULL;
}
