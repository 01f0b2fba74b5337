#include "socket_diag.h"

#include "procfs.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sched.h>
#include <sys/socket.h>

enum { MAX_REPLY_BYTES = 32 << 10 }; /* the kernel sends no more at once */

/* A socket stays in the namespace where it was made. The first setns() tests the way back. */
static sp_error *open_beside(uint32_t pid, int *channel)
{
    SCOPED_FD home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    SCOPED_FD theirs = setns(home, CLONE_NEWNET) == 0 ? task_open(pid, 0, "ns/net") : -1;
    bool has_entered = theirs >= 0 && setns(theirs, CLONE_NEWNET) == 0;
    *channel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    return has_entered && setns(home, CLONE_NEWNET) != 0
               ? error_system("cannot return to the recorder's network namespace")
               : NULL;
}

sp_error *socket_diag_query(uint32_t pid, struct bytes request, bool is_dump, socket_visitor *visit,
                            void *context)
{
    SCOPED_FD channel = -1;
    TRY(open_beside(pid, &channel));
    struct nlmsghdr header = {(uint32_t)NLMSG_LENGTH(request.size), SOCK_DIAG_BY_FAMILY,
                              .nlmsg_flags = NLM_F_REQUEST | (is_dump ? NLM_F_DUMP : 0)};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)request.data, request.size}};
    if (sendmsg(channel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)}, 0) < 0)
        return NULL;
    /* The kernel queues each reply before the call that asks for it returns. */
    struct nlmsghdr replies[MAX_REPLY_BYTES / sizeof header];
    for (ssize_t left; (left = recv(channel, replies, sizeof replies, 0)) > 0;)
        for (struct nlmsghdr *reply = replies; NLMSG_OK(reply, left);
             reply = NLMSG_NEXT(reply, left))
            if (reply->nlmsg_type == SOCK_DIAG_BY_FAMILY)
                TRY(visit(context, (struct bytes){NLMSG_DATA(reply), NLMSG_PAYLOAD(reply, 0)}));
    return NULL;
}
