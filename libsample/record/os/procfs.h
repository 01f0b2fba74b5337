/*
 * This folder wraps the operating system, and depends on neither events nor profiles:
 *
 *   procfs.h        processes, threads and kernel settings; their CPU time is a usage.h value
 *   command.h       starts and reaps a command; job_control.h relays its stops and signals
 *   quota.h         cgroup throttling
 *
 * A task may exit at any time, so a missing one is not an error: it reads as false, 0 or empty.
 */
#pragma once

#include "usage.h"

#include "libsample/base/input.h"
#include "libsample/base/text.h"

#include <sys/types.h>

enum { MAX_LISTING_SIZE = 256 << 20 };
enum { PID_MAX_LIMIT = 1 << 22 }; /* the kernel's bound on process and thread ids */

/* A signal's bit in the kernel's masks. */
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

struct task_status {
    char name[64];
    char state;
    uint32_t parent, cpu, thread_count;
    uint32_t flags;  /* the kernel's PF_ bits */
    bool was_killed; /* by a signal, or by another thread that called exit */
    int exit_signal; /* that killed its process, or 0 */
    uint32_t caught_signals, ignored_signals; /* masks, without the real-time ones */
    uint64_t memory_size;
    struct usage own;      /* times have clock-tick resolution */
    struct usage children; /* reaped children */
};

/* From a thread's `sched` file, which kernels before 6.15 may be built without. */
struct scheduling {
    int64_t ran_at; /* when it last got or left its CPU, on that CPU's clock; 0 once it migrates */
    int64_t blocks; /* voluntary context switches */
};

/* Opens a file in /proc/PID/task/TID, or in /proc/PID if `tid` is 0. */
int task_open(uint32_t pid, uint32_t tid, const char *file);
/* Reads a small file from its start, as a string. */
bool read_again(int fd, char *text, size_t size);
bool read_small_file(const char *path, char *text, size_t size);
/* The number that follows `key` in `text`; 0 if there is none. */
uint64_t number_after(const char *text, const char *key, int base);
bool task_read(uint32_t pid, uint32_t tid, const char *file, char *text, size_t size);
bool task_status_parse(const char *stat_text, struct task_status *status);
bool task_status_read(uint32_t pid, uint32_t tid, struct task_status *status);
bool scheduling_read(int fd, struct scheduling *scheduling);
/* Whether the kernel runs this thread on the process's behalf, as for io_uring or vhost. */
bool task_is_kernel_worker(uint32_t pid, uint32_t tid);
uint32_t process_thread_count(uint32_t pid);
/* The state letter in `stat`. A task that is gone reads as a zombie, 'Z'. */
char task_state(uint32_t pid, uint32_t tid);
/* A thread's id in its own pid namespace; `absent` if it cannot be read. */
uint32_t task_inner_id(uint32_t pid, uint32_t tid, uint32_t absent);
/* A number in the `status` file, such as "Tgid" (base 10) or "SigCgt" (base 16); 0 if absent. */
uint64_t task_status_field(uint32_t tid, const char *name, int base);
/* A directory's numeric entries; none, with errno set, if it cannot be opened. */
MUST_USE sp_error *list_numbered_up_to(const char *path, size_t limit, id_vec *ids);
#define list_numbered(path, ids) list_numbered_up_to(path, SIZE_MAX, ids)
/* Whether /proc belongs to our pid namespace. */
bool procfs_matches_namespace(void);
/* A kernel setting under /proc/sys; `absent` if there is none. */
long kernel_setting(const char *name, long absent);

/* Replaces `ids` with a process's threads, or with all processes if `pid` is 0. */
MUST_USE sp_error *list_tasks(uint32_t pid, id_vec *ids);
/* Replaces `pids` with the first hundred or so processes that a thread has started. */
MUST_USE sp_error *list_children(uint32_t pid, uint32_t tid, id_vec *pids);
/* Appends the descendants of `roots`, excluding the roots. */
MUST_USE sp_error *list_descendants(const id_vec *roots, id_vec *pids);
/* Adds to `known` their other descendants, except the excluded ones and theirs. Those were born
 * while the recorder was attaching, and would otherwise be missed for good. */
MUST_USE sp_error *adopt_descendants(id_vec *known, const id_vec *excluded);
/* The exact total of all threads. *ns is unchanged if the process is gone. */
bool process_cpu_time(uint32_t pid, int64_t *ns);
/* In bytes; `file` includes shared memory. False if the process is gone, or has no memory. */
bool process_resident_size(uint32_t pid, int64_t *anonymous, int64_t *file);
/* How many processes on the machine the kernel has killed for lack of memory. */
uint64_t count_oom_kills(void);
/* Nanoseconds since it was forked, rounded down to a clock tick; 0 if it is gone. */
int64_t process_age(uint32_t pid);
/* `with_children` adds its reaped children. *usage is unchanged if the process is gone. */
bool usage_of_process(uint32_t pid, bool with_children, struct usage *usage);
struct machine_usage usage_of_machine(void);
/* Appends it shell-quoted, and truncated if very long; nothing during an exec. */
MUST_USE sp_error *read_command_line(uint32_t pid, uint32_t tid, struct text *line);
/* The executable lines of a process's `maps`, as a string. Where other memory has replaced a file's
 * code, the file's line before it counts as executable too, since nothing else locates the file. */
MUST_USE sp_error *read_code_mappings(uint32_t pid, uint32_t tid, byte_vec *lines);
/* Such as "TCPv6" or "UNIX-STREAM". */
struct socket_protocol {
    char name[32];
} socket_protocol(uint32_t tid, int descriptor);
/* Copies a stack from `sp` up, as far as it is mapped. */
struct bytes read_stack(uint32_t tid, uint64_t sp, uint8_t *buffer, size_t size);
/* False unless all of it could be read. */
bool memory_read(uint32_t tid, uint64_t address, void *into, size_t size);
