/* A copy of what a system call acts on. Descriptors are reused and memory changes, so it is taken
 * while the thread is in the call. That takes a few microseconds, on any thread. */
#pragma once

#include "system_call.h"

#include "libsample/base/keyed.h"

#include <limits.h>

enum { MAX_LISTED = 3 };    /* descriptors or processes that a resource's name spells out */
enum { MAX_COUNTED = 100 }; /* descriptors in a set; an epoll set is read no further */

enum operand_kind {
    OPERAND_NONE,
    OPERAND_DESCRIPTORS, /* `text` has the links in /proc of those listed, each with its NUL */
    OPERAND_PATH,        /* `text` is absolute */
    OPERAND_ADDRESS,     /* `text` is that of a socket */
    OPERAND_CHILD,
};

struct operands {
    uint32_t pid, tid;
    struct system_call call;
    enum operand_kind kind;
    int descriptors[MAX_LISTED];
    size_t descriptor_count; /* may exceed those listed */
    bool is_set;             /* the call polls them */
    char text[PATH_MAX];
};

/* Reading an epoll set locks it, so the size of a large one is remembered for a while. */
struct large_set {
    size_t count;
    int64_t expires_at;
};
typedef KEYED(struct large_set) large_set_table; /* by pid and descriptor */

/* An epoll descriptor is replaced by its set. */
void operands_read(uint32_t pid, uint32_t tid, const struct system_call *call,
                   large_set_table *large_sets, struct operands *operands);

/* A descriptor's target: a path, or a name such as "pipe:[INODE]". Empty if it is not open. */
void descriptor_link(uint32_t tid, int descriptor, char *link, size_t size);
/* The child that a wait4 or waitid awaits; 0 for any. */
uint32_t awaited_child_of(const struct system_call *call);
