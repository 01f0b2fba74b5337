#include "procfs.h"

#include "libsample/base/hash.h"
#include "libsample/base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

int task_open(uint32_t pid, uint32_t tid, const char *file)
{
    char path[PATH_MAX];
    if (tid)
        path_format(path, "/proc/%u/task/%u/%s", pid, tid, file);
    else
        path_format(path, "/proc/%u/%s", pid, file);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool read_again(int fd, char *text, size_t size)
{
    ssize_t got = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[MAX(got, 0)] = '\0';
    return got > 0;
}

bool read_small_file(const char *path, char *text, size_t size)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return read_again(fd, text, size);
}

uint64_t number_after(const char *text, const char *key, int base)
{
    const char *at = strstr(text, key);
    return at ? strtoull(at + strlen(key), NULL, base) : 0;
}

bool task_read(uint32_t pid, uint32_t tid, const char *file, char *text, size_t size)
{
    SCOPED_FD fd = task_open(pid, tid, file);
    return read_again(fd, text, size);
}

bool scheduling_read(int fd, struct scheduling *scheduling)
{
    char text[4096];
    const char *start = read_again(fd, text, sizeof text) ? strstr(text, "\nse.exec_start") : NULL,
               *blocks = start ? strstr(start, "\nnr_voluntary_switches") : NULL;
    if (!start)
        return false;
    scheduling->ran_at = (int64_t)number_after(start, ":", 10) * NS_PER_MS +
                         (int64_t)number_after(strchrnul(start, ':'), ".", 10);
    scheduling->blocks = blocks ? (int64_t)number_after(blocks, ":", 10) : scheduling->blocks;
    return true;
}

enum { PF_SIGNALED = 0x400 }; /* a task flag from the kernel's sched.h */

bool task_status_parse(const char *stat_text, struct task_status *status)
{
    /* The name may contain spaces and parentheses. */
    const char *open = strchr(stat_text, '('), *close = strrchr(stat_text, ')');
    if (!open || !close || close < open || !close[1])
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(close - open - 1), open + 1);
    status->state = close[2];
    uint64_t fields[53] = {0}; /* numbered as in proc(5) */
    const char *at = close + 2;
    for (size_t i = 4; i < COUNT_OF(fields) && (at = strchr(at, ' ')); i++) {
        at++;
        parse_decimal(&at, &fields[i]);
    }
    int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    status->flags = (uint32_t)fields[9];
    status->parent = (uint32_t)fields[4];
    status->own = (struct usage){(int64_t)fields[14] * tick_ns, (int64_t)fields[15] * tick_ns,
                                 (int64_t)fields[10], (int64_t)fields[12]};
    status->children = (struct usage){(int64_t)fields[16] * tick_ns, (int64_t)fields[17] * tick_ns,
                                      (int64_t)fields[11], (int64_t)fields[13]};
    status->thread_count = (uint32_t)fields[20];
    status->memory_size = fields[23];
    status->was_killed = fields[9] & PF_SIGNALED;
    status->exit_signal = (int)(fields[52] & 0x7f);
    status->ignored_signals = (uint32_t)fields[33];
    status->caught_signals = (uint32_t)fields[34];
    status->cpu = (uint32_t)fields[39];
    return true;
}

bool task_status_read(uint32_t pid, uint32_t tid, struct task_status *status)
{
    char text[1024];
    return task_read(pid, tid, "stat", text, sizeof text) && task_status_parse(text, status);
}

bool task_is_kernel_worker(uint32_t pid, uint32_t tid)
{
    enum { PF_IO_WORKER = 0x10, PF_USER_WORKER = 0x4000 }; /* the second is from Linux 6.4 */
    struct task_status status;
    return task_status_read(pid, tid, &status) && status.flags & (PF_IO_WORKER | PF_USER_WORKER);
}

uint32_t process_thread_count(uint32_t pid)
{
    /* The directory has a link for each thread. Reading `stat` instead would visit every thread. */
    char path[PATH_MAX];
    struct stat status;
    path_format(path, "/proc/%u/task", pid);
    return stat(path, &status) == 0 && status.st_nlink > 2 ? (uint32_t)status.st_nlink - 2 : 0;
}

char task_state(uint32_t pid, uint32_t tid)
{
    struct task_status status;
    return task_status_read(pid, tid, &status) ? status.state : 'Z';
}

/* NSpid lists the thread's id in each namespace, innermost last. */
uint32_t task_inner_id(uint32_t pid, uint32_t tid, uint32_t absent)
{
    char text[8192];
    char *at = task_read(pid, tid, "status", text, sizeof text) ? strstr(text, "\nNSpid:") : NULL;
    uint32_t id = absent;
    for (at = at ? strchr(at, ':') + 1 : NULL; at && *at == '\t';)
        id = (uint32_t)strtoul(at + 1, &at, 10);
    return id;
}

uint64_t task_status_field(uint32_t tid, const char *name, int base)
{
    char text[8192], key[32];
    snprintf(key, sizeof key, "\n%s:", name);
    return task_read(tid, 0, "status", text, sizeof text) ? number_after(text, key, base) : 0;
}

bool procfs_matches_namespace(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

long kernel_setting(const char *name, long absent)
{
    char path[PATH_MAX], text[32];
    path_format(path, "/proc/sys/%s", name);
    return read_small_file(path, text, sizeof text) ? strtol(text, NULL, 10) : absent;
}

sp_error *list_numbered_up_to(const char *path, size_t limit, id_vec *ids)
{
    ids->count = 0;
    DIR *folder = opendir(path);
    sp_error *error = NULL;
    for (struct dirent *entry;
         folder && !error && ids->count < limit && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        uint64_t id;
        if (parse_decimal(&name, &id))
            error = vec_push(ids, (uint32_t)id);
    }
    if (folder)
        closedir(folder);
    return error;
}

sp_error *list_tasks(uint32_t pid, id_vec *ids)
{
    char path[PATH_MAX] = "/proc";
    if (pid)
        path_format(path, "/proc/%u/task", pid);
    return list_numbered(path, ids);
}

sp_error *list_children(uint32_t pid, uint32_t tid, id_vec *pids)
{
    char text[1024];
    uint64_t child;
    pids->count = 0;
    task_read(pid, tid, "children", text, sizeof text);
    /* A number without its space was cut off. */
    for (const char *at = text; parse_decimal(&at, &child) && *at; at++)
        TRY(vec_push(pids, (uint32_t)child));
    return NULL;
}

struct socket_protocol socket_protocol(uint32_t tid, int descriptor)
{
    char path[PATH_MAX];
    struct socket_protocol protocol = {""};
    path_format(path, "/proc/%u/fd/%d", tid, descriptor);
    getxattr(path, "system.sockprotoname", protocol.name, sizeof protocol.name - 1);
    return protocol;
}

sp_error *list_descendants(const id_vec *roots, id_vec *pids)
{
    enum { ROOT = 0 };
    SCOPED_MEMORY id_vec all = {0};
    SCOPED(int_map_free) struct int_map parents = {0};
    struct task_status status;
    TRY(list_tasks(0, &all));
    vec_each (pid, &all)
        if (task_status_read(*pid, *pid, &status) && status.parent)
            TRY(int_map_put(&parents, *pid, status.parent));
    vec_each (root, roots)
        TRY(int_map_put(&parents, *root, ROOT));
    vec_each (pid, &all) {
        uint32_t ancestor = int_map_get(&parents, *pid);
        size_t steps = 0;
        for (; ancestor != ROOT && ancestor != NO_ID && steps < all.count; steps++)
            ancestor = int_map_get(&parents, ancestor);
        if (ancestor == ROOT && steps)
            TRY(vec_push(pids, *pid));
    }
    return NULL;
}

sp_error *adopt_descendants(id_vec *known, const id_vec *excluded)
{
    SCOPED_MEMORY id_vec found = {0}, unwanted = {0};
    if (known->count)
        TRY(list_descendants(known, &found));
    if (found.count)
        TRY(list_descendants(excluded, &unwanted));
    vec_each (pid, &found)
        if (!ids_contain(excluded, *pid) && !ids_contain(&unwanted, *pid))
            TRY(vec_push(known, *pid));
    return NULL;
}

bool process_cpu_time(uint32_t pid, int64_t *ns)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return false;
    *ns = ns_of(time);
    return true;
}

sp_error *read_command_line(uint32_t pid, uint32_t tid, struct text *line)
{
    enum { MAX_LENGTH = 4096 };
    char words[MAX_LENGTH + 1];
    SCOPED_FD fd = task_open(pid, tid, "cmdline");
    ssize_t got = fd < 0 ? 0 : read(fd, words, MAX_LENGTH);
    /* A process that has set its title pads it. */
    size_t size = (size_t)MAX(got, 0);
    while (size && (!words[size - 1] || words[size - 1] == ' '))
        size--;
    words[size] = '\0';
    bool is_title = strlen(words) == size;
    for (const char *word = words; word < words + size; word += strlen(word) + 1) {
        text_add(line, word == words ? "" : " ");
        (is_title ? text_add : text_add_shell_word)(line, word);
    }
    text_add(line, size >= MAX_LENGTH - 1 ? "..." : "");
    return text_check(line);
}

/* START-END ACCESS OFFSET DEVICE INODE PATH */
static const char *mapping_field(const char *line, int index)
{
    for (; index; index--)
        line = skip_blanks(line + strcspn(line, " \n"));
    return line;
}

static bool is_executable_mapping(const char *line)
{
    const char *access = mapping_field(line, 1);
    return strcspn(access, " \n") > 2 && access[2] == 'x';
}

/* Whether the first of the `later` lines is code that interrupts the mappings of `line`'s file. */
static bool precedes_replaced_text(const char *line, const char *later)
{
    const char *after = later && is_executable_mapping(later) ? strchr(later, '\n') : NULL;
    if (!after)
        return false;
    const char *file = mapping_field(line, 3);
    size_t size = strlen(file);
    return *mapping_field(line, 5) == '/' && strncmp(file, mapping_field(later, 3), size) != 0 &&
           strncmp(file, mapping_field(after + 1, 3), size) == 0;
}

sp_error *read_code_mappings(uint32_t pid, uint32_t tid, byte_vec *lines)
{
    SCOPED_FD fd = task_open(pid, tid, "maps");
    lines->count = 0;
    if (fd < 0 || !succeeded(input_read_rest(fd, MAX_LISTING_SIZE, lines))) {
        lines->count = 0;
        return vec_push(lines, 0);
    }
    char *rest = (char *)lines->items, *kept = rest;
    for (char *line; (line = next_line(&rest));) {
        size_t length = strlen(line);
        if (precedes_replaced_text(line, rest))
            line[mapping_field(line, 1) - line + 2] = 'x';
        if (is_executable_mapping(line)) {
            memmove(kept, line, length + 1);
            kept += length;
            *kept++ = '\n';
        }
    }
    lines->count = (size_t)(kept - (char *)lines->items);
    return vec_push(lines, 0);
}

struct bytes read_stack(uint32_t tid, uint64_t sp, uint8_t *buffer, size_t size)
{
    ssize_t got = process_vm_readv((pid_t)tid, &(struct iovec){buffer, size}, 1,
                                   &(struct iovec){(void *)sp, size}, 1, 0);
    /* Some sandboxes allow ptrace but not process_vm_readv(). */
    if (got < 0 && (errno == ENOSYS || errno == EPERM)) {
        SCOPED_FD memory = task_open(tid, 0, "mem");
        got = memory < 0 ? -1 : pread(memory, buffer, size, (off_t)sp);
    }
    return (struct bytes){buffer, (size_t)MAX(got, 0)};
}

bool memory_read(uint32_t tid, uint64_t address, void *into, size_t size)
{
    return read_stack(tid, address, into, size).size == size;
}

bool process_resident_size(uint32_t pid, int64_t *anonymous, int64_t *file)
{
    char text[160];
    const char *at = text;
    uint64_t pages[3]; /* mapped, resident, and of those backed by a file */
    if (!task_read(pid, 0, "statm", text, sizeof text))
        return false;
    for (size_t i = 0; i < COUNT_OF(pages); i++, at = skip_blanks(at))
        if (!parse_decimal(&at, &pages[i]))
            return false;
    *anonymous = ((int64_t)pages[1] - (int64_t)pages[2]) * getpagesize();
    *file = (int64_t)pages[2] * getpagesize();
    return pages[1] > 0;
}

uint64_t count_oom_kills(void)
{
    char text[8192];
    return read_small_file("/proc/vmstat", text, sizeof text)
               ? number_after(text, "\noom_kill ", 10)
               : 0;
}

int64_t process_age(uint32_t pid)
{
    enum { FIELDS_BEFORE_START = 20 }; /* from the end of the name */
    char text[1024];
    const char *at = task_read(pid, 0, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    for (int i = 0; at && i < FIELDS_BEFORE_START; i++)
        at = strchr(at + 1, ' ');
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    return at ? MAX(ns_of(now) - (strtoll(at, NULL, 10) + 1) * tick_ns, 0) : 0;
}

/* The stat file has 10 ms resolution, so it only splits the CPU clock's exact total. */
bool usage_of_process(uint32_t pid, bool with_children, struct usage *usage)
{
    struct task_status status;
    if (!task_status_read(pid, 0, &status))
        return false;
    int64_t total = usage_total(status.own);
    process_cpu_time(pid, &total);
    status.own.user_ns = MAX(total - status.own.system_ns, 0);
    *usage = with_children ? usage_plus(status.own, status.children) : status.own;
    return status.state != 'Z' || status.thread_count > 1;
}

struct machine_usage usage_of_machine(void)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, COLUMNS };
    char text[256], *at = text + strlen("cpu");
    if (!read_small_file("/proc/stat", text, sizeof text))
        return (struct machine_usage){0};
    int64_t ns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        ns[i] = strtoll(at, &at, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
    return (struct machine_usage){
        {.user_ns = ns[USER] + ns[NICE], .system_ns = ns[SYSTEM] + ns[IRQ] + ns[SOFTIRQ]},
        ns[STEAL]};
}
