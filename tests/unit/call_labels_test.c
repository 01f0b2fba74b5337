/* The names of calls and resources, for calls that this process might make. */
#include "recorder_rig.h"

#include "libsample/base/path.h"
#include "libsample/record/syscalls/resources.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define AT(pointer) ((uint64_t)(uintptr_t)(pointer))

static void expect_labels(struct system_call call, const char *format, ...)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    /* Kept between calls, so that a stale name would show. */
    static struct resource_namer namer;
    namer.pipes.task_table = &rig.task_table;

    SCOPED_TEXT labels = {0};
    SCOPED_TEXT expected = {0};
    struct operands operands;
    static large_set_table large_sets;
    operands_read((uint32_t)getpid(), (uint32_t)gettid(), &call, &large_sets, &operands);
    assert_ok(label_call(&namer, &operands, &labels));
    vec_each (character, &labels.chars)
        *character = *character ? *character : '|';
    TEXT_ADD_ARGUMENTS(&expected, format);
    cr_expect_str_eq(text_string(&labels), text_string(&expected));
}

Test(call_labels, a_path_is_made_absolute_and_an_empty_one_means_the_descriptor)
{
    uint64_t folder = (uint64_t)open("/dev", O_PATH), here = (uint64_t)AT_FDCWD;
    cr_assert_eq(chdir("/"), 0);
    expect_labels((struct system_call){SYS_openat, {folder, AT("./null")}},
                  "syscall|openat|resource|/dev/null|");
    expect_labels((struct system_call){SYS_openat, {folder, AT("/etc/x")}},
                  "syscall|openat|resource|/etc/x|");
    expect_labels((struct system_call){SYS_unlinkat, {here, AT("x")}},
                  "syscall|unlinkat|resource|/x|");
    expect_labels((struct system_call){SYS_statx, {folder, AT("")}},
                  "syscall|statx|resource|/dev|");
    expect_labels((struct system_call){SYS_openat, {here, 0}}, "syscall|openat|");
    expect_labels((struct system_call){SYS_openat, {999, AT("x")}}, "syscall|openat|");
}

Test(call_labels, what_is_not_known_is_not_named)
{
    uint64_t zero = (uint64_t)open("/dev/zero", O_RDONLY);
    expect_labels((struct system_call){SYS_read, {999}}, "syscall|read|");
    expect_labels((struct system_call){SYS_getpid, {zero}}, "syscall|getpid|");
    expect_labels((struct system_call){SYS_mmap, {0, 1, 0, MAP_ANONYMOUS, zero}}, "syscall|mmap|");
    expect_labels((struct system_call){SYS_mmap, {0, 1, 0, 0, zero}},
                  "syscall|mmap|resource|/dev/zero|");
    expect_labels((struct system_call){SYS_read, {zero}, .is_32_bit = true},
                  "syscall|[32-bit call]|");
    expect_labels((struct system_call){9999}, "syscall|syscall_9999|");
    expect_labels((struct system_call){-1}, "syscall|[page fault]|");
}

Test(call_labels, a_set_of_descriptors_is_listed_or_counted)
{
    int set = epoll_create1(0), zero = open("/dev/zero", O_RDONLY), event = eventfd(0, 0);
    struct pollfd polled[] = {{zero}, {-1}, {event}, {zero}, {zero}};
    fd_set selected = {0};
    FD_SET(event, &selected);
    expect_labels((struct system_call){SYS_ppoll, {AT(polled), 3}},
                  "syscall|ppoll|resource|any of /dev/zero, eventfd|");
    expect_labels((struct system_call){SYS_ppoll, {AT(polled), 5}},
                  "syscall|ppoll|resource|any of 4 descriptors|");
    expect_labels((struct system_call){SYS_pselect6, {(uint64_t)event + 1, 0, AT(&selected)}},
                  "syscall|pselect6|resource|eventfd|");
    expect_labels((struct system_call){SYS_epoll_pwait, {(uint64_t)set}}, "syscall|epoll_pwait|");
    cr_assert_eq(epoll_ctl(set, EPOLL_CTL_ADD, event, &(struct epoll_event){0}), 0);
    expect_labels((struct system_call){SYS_epoll_pwait, {(uint64_t)set}},
                  "syscall|epoll_pwait|resource|eventfd|");
    for (int i = 0; i < 300; i++)
        cr_assert_eq(epoll_ctl(set, EPOLL_CTL_ADD, eventfd(0, 0), &(struct epoll_event){0}), 0);
    expect_labels((struct system_call){SYS_epoll_pwait, {(uint64_t)set}},
                  "syscall|epoll_pwait|resource|any of over 100 descriptors|");
}

Test(call_labels, an_address_is_numeric)
{
    struct sockaddr_in6 address = {AF_INET6, htons(443), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    struct system_call call = {SYS_connect, {0, AT(&address), sizeof address}};
    expect_labels(call, "syscall|connect|resource|[::1]:443|");
    inet_pton(AF_INET6, "::ffff:192.0.2.7", &address.sin6_addr);
    expect_labels(call, "syscall|connect|resource|192.0.2.7:443|");
}

Test(call_labels, a_datagram_is_named_by_where_it_goes_now)
{
    int sender = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (uint16_t port = 7001; port <= 7002; port++) {
        address.sin_port = htons(port);
        cr_assert_eq(connect(sender, (struct sockaddr *)&address, sizeof address), 0);
        expect_labels((struct system_call){SYS_sendto, {(uint64_t)sender}},
                      "syscall|sendto|resource|127.0.0.1:%d|", port);
    }
    address.sin_port = htons(7003);
    struct msghdr message = {&address, sizeof address};
    expect_labels(
        (struct system_call){SYS_sendto, {(uint64_t)sender, [4] = AT(&address), sizeof address}},
        "syscall|sendto|resource|127.0.0.1:7003|");
    expect_labels((struct system_call){SYS_sendmsg, {(uint64_t)sender, AT(&message)}},
                  "syscall|sendmsg|resource|127.0.0.1:7003|");
}

/* Returns a listener, and the two ends of a connection to it. */
static void connect_pair(struct sockaddr *address, socklen_t size, uint64_t ends[3])
{
    int listener = socket(address->sa_family, SOCK_STREAM, 0),
        client = socket(address->sa_family, SOCK_STREAM, 0);
    cr_assert(bind(listener, address, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, address, &size) == 0 && connect(client, address, size) == 0);
    ends[0] = (uint64_t)listener;
    ends[1] = (uint64_t)client;
    ends[2] = (uint64_t)accept(listener, NULL, NULL);
}

Test(call_labels, a_stream_is_named_by_its_peer_or_else_by_its_own_address)
{
    uint64_t ends[3];
    struct sockaddr_in internet = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    connect_pair((struct sockaddr *)&internet, sizeof internet, ends);
    expect_labels((struct system_call){SYS_accept4, {ends[0]}},
                  "syscall|accept4|resource|socket at 127.0.0.1:%d|", ntohs(internet.sin_port));
    expect_labels((struct system_call){SYS_read, {ends[1]}}, "syscall|read|resource|127.0.0.1:%d|",
                  ntohs(internet.sin_port));

    struct sockaddr_un local = {AF_UNIX};
    int length = snprintf(local.sun_path + 1, sizeof local.sun_path - 1, "test-%d", getpid());
    connect_pair((struct sockaddr *)&local,
                 (socklen_t)(sizeof local.sun_family + 1 + (size_t)length), ends);
    expect_labels((struct system_call){SYS_read, {ends[1]}}, "syscall|read|resource|@%s|",
                  local.sun_path + 1);
    expect_labels((struct system_call){SYS_read, {ends[2]}}, "syscall|read|resource|socket at @%s|",
                  local.sun_path + 1);

    int pair[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    expect_labels((struct system_call){SYS_read, {(uint64_t)pair[0]}},
                  "syscall|read|resource|socket|");
}
