#include "jit.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_RECORD_SIZE = 1 << 30 }; /* in a jitdump */

static void read_identity(struct jit *jit)
{
    char path[PATH_MAX];
    SCOPED_MEMORY byte_vec status = {0};
    if (!path_format(path, "/proc/%u/status", jit->pid) ||
        !host_read_file(&jit->origin->host, path, MAX_PROC_FILE_SIZE, &status))
        return;
    char *rest = (char *)status.items;
    for (const char *line; (line = next_line(&rest));) {
        /* The last column is the pid in the innermost namespace, and the uid that owns files. */
        const char *last = strrchr(line, '\t');
        uint64_t number;
        if (!last++ || !parse_decimal(&last, &number))
            continue;
        if (starts_with(line, "NSpid:"))
            jit->inner_pid = (uint32_t)number;
        else if (starts_with(line, "Uid:"))
            jit->owner = (uid_t)number;
    }
}

static int tmp_fd_of(const struct jit *jit)
{
    while (jit->tmp_fd < 0 && jit->parent)
        jit = jit->parent;
    return jit->tmp_fd;
}

static const char *sysroot_of(const struct jit *jit)
{
    return jit->origin->paths->sysroot ? jit->origin->paths->sysroot : "";
}

static sp_error *refresh_map(struct jit *jit)
{
    char path[PATH_MAX];
    if (jit->origin->live)
        jit->map_read_at = (uint64_t)host_now(&jit->origin->host, CLOCK_MONOTONIC);
    if (tmp_fd_of(jit) >= 0)
        path_format(path, "/proc/self/fd/%d/perf-%u.map", tmp_fd_of(jit), jit->inner_pid);
    else
        path_format(path, "%s/tmp/perf-%u.map", sysroot_of(jit), jit->inner_pid);
    /* /tmp is world-writable, so accept only a file of the process's user or root, and no link. */
    SCOPED_FD fd = host_open(&jit->origin->host, path, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_nlink != 1 ||
        (status.st_uid != jit->owner && status.st_uid != 0))
        return NULL;
    return perf_map_read(&jit->map, fd, jit->map_read_at);
}

sp_error *jit_new(const struct origin *origin, struct module *module, uint32_t pid,
                  struct jit *parent, struct jit **result)
{
    TRY(allocate(*result, 1));
    struct jit *jit = *result;
    *jit = (struct jit){origin,       module,
                        parent,       pid,
                        pid,          parent ? parent->owner : origin->host.user,
                        .tmp_fd = -1, .inherited_at = UINT64_MAX,
                        .dump_fd = -1};
    if (origin->live)
        read_identity(jit);
    if (origin->live && parent) {
        TRY(refresh_map(parent));
        jit->inherited_at = parent->map_read_at;
    }
    /* Keep the directory open: /proc/PID/root disappears when the process exits. */
    char path[PATH_MAX];
    if (jit->inner_pid != pid && tmp_fd_of(jit) < 0 && path_format(path, "/proc/%u/root/tmp", pid))
        jit->tmp_fd = host_open(&origin->host, path, O_DIRECTORY | O_NOFOLLOW);
    return NULL;
}

void jit_free(struct jit *jit)
{
    if (!jit)
        return;
    release_fd(&jit->tmp_fd);
    release_fd(&jit->dump_fd);
    perf_map_free(&jit->map);
    jitdump_free(&jit->dump);
    free(jit->dump_path);
    free(jit);
}

sp_error *jit_follow(struct jit *jit, uint64_t time)
{
    return jit->origin->live && time > jit->map_read_at ? refresh_map(jit) : NULL;
}

static sp_error *refresh_dump(struct jit *jit)
{
    enum { PIECE_SIZE = 1 << 20 }; /* most of the file is machine code, which is not kept */
    SCOPED_MEMORY byte_vec rest = {0};
    for (size_t size = PIECE_SIZE; jit->dump_fd >= 0 && !jit->dump.problem;) {
        uint64_t before = jit->dump.consumed;
        rest.count = 0;
        if (size > MAX_RECORD_SIZE || lseek(jit->dump_fd, (off_t)before, SEEK_SET) < 0 ||
            !succeeded(input_fill(jit->dump_fd, &rest, size))) {
            jit->dump.problem = "cannot be read, or has a record of over 1 GiB";
            return NULL;
        }
        TRY(jitdump_read(&jit->dump, bytes_of(&rest)));
        jit->dump_ends_in_record = jit->dump.consumed < before + rest.count;
        if (rest.count < size)
            break;
        size *= jit->dump.consumed == before ? 2 : 1;
    }
    return NULL;
}

bool is_jitdump_path(const char *path)
{
    return starts_with(base_name(path), "jit-") && ends_with(path, ".dump");
}

sp_error *jit_open_dump(struct jit *jit, const char *path)
{
    char whole[PATH_MAX];
    if (jit->dump_path)
        return NULL;
    if (jit->origin->live && path_format(whole, "/proc/%u/root%s", jit->pid, path))
        jit->dump_fd = host_open(&jit->origin->host, whole, 0);
    if (jit->dump_fd < 0 && path_format(whole, "%s%s", sysroot_of(jit), path))
        jit->dump_fd = host_open(&jit->origin->host, whole, 0);
    if (jit->dump_fd < 0)
        jit->dump.problem = errno == ENOENT ? "was not found" : "cannot be read";
    TRY(allocated(jit->dump_path = strdup(path)));
    return jit->origin->live ? NULL : refresh_dump(jit);
}

/* A running process often flushes its jitdump only at exit, so its code is taken to change every
 * second. */
uint64_t jit_dumped_until(struct jit *jit, uint64_t address, uint64_t time)
{
    struct jit_match match;
    if (jit->origin->live)
        return jit->dump_path ? (time / NS_PER_S + 1) * NS_PER_S : UINT64_MAX;
    return jit_log_find(&jit->dump.log, address, time, &match) ? match.until : UINT64_MAX;
}

sp_error *jit_refresh(struct jit *jit)
{
    for (; jit; jit = jit->parent) {
        TRY(refresh_map(jit));
        TRY(refresh_dump(jit));
    }
    return NULL;
}

const char *jit_dump_problem(const struct jit *jit)
{
    if (!jit->dump.problem && jit->dump_ends_in_record && !jit->map.log.functions.count)
        return "lacks the latest code, which its writer has not flushed";
    return jit->dump.problem;
}

size_t jit_function_count(const struct jit *jit)
{
    return jit->map.log.functions.count + jit->dump.log.functions.count;
}

bool jit_has_doubled(const struct jit *jit)
{
    enum { SPARE_FUNCTIONS = 8192 };
    return jit_function_count(jit) > 2 * jit->kept_count + SPARE_FUNCTIONS;
}

sp_error *jit_drop_replaced(struct jit *jit)
{
    jit->is_used = false;
    interner_free(&jit->module->strings);
    TRY(perf_map_drop_replaced(&jit->map));
    TRY(jitdump_drop_replaced(&jit->dump));
    jit->kept_count = jit_function_count(jit);
    return NULL;
}

/* A stub gets the name that a read would give it. */
static sp_error *split_python_name(struct module *module, struct source_frame *frame)
{
    const char *name = is_python_stub(frame->name) ? frame->name + strlen(PYTHON_STUB) : "",
               *colon = strchr(name, ':');
    uint32_t id;
    if (!colon)
        return NULL;
    TRY(intern(&module->strings, name, (size_t)(colon - name), &id));
    frame->name = interned(&module->strings, id);
    frame->file = colon + 1;
    return NULL;
}

/* The jitdump has lines and exact times, but may lag behind the map. */
static sp_error *find_name(struct jit *jit, uint64_t address, uint64_t time, uint64_t last_time,
                           struct jit_name *name)
{
    struct jit_match dumped, mapped;
    bool is_dumped = jit_log_find(&jit->dump.log, address, time, &dumped);
    name->is_final = is_dumped && jit->dump.latest_time > last_time;
    if (!name->is_final && jit_log_find(&jit->map.log, address, time, &mapped) &&
        (!is_dumped || (dumped.time < mapped.time && mapped.time <= time))) {
        /* A later refresh may free the map's names. */
        TRY(intern_copy(&jit->module->strings, mapped.frame.name, &mapped.frame.name));
        mapped.frame.system_name = mapped.frame.name;
        name->frame = mapped.frame;
        /* Until its line was seen, the code before it may still have been there. */
        name->is_guess =
            mapped.until <= last_time || (mapped.is_reused && last_time <= mapped.seen_at);
    } else if (is_dumped) {
        name->frame = dumped.frame;
        name->is_guess = dumped.until <= last_time;
    }
    return name->frame.name ? split_python_name(jit->module, &name->frame) : NULL;
}

sp_error *jit_symbolize(struct jit *jit, uint64_t address, uint64_t time, uint64_t last_time,
                        struct jit_name *name)
{
    *name = (struct jit_name){0};
    for (struct jit *source = jit; source && !name->frame.name; source = source->parent) {
        TRY(find_name(source, address, time, last_time, name));
        name->is_final &= source == jit;
        time = MIN(time, source->inherited_at);
        last_time = MIN(last_time, source->inherited_at);
    }
    return NULL;
}

static bool is_python(const struct jit_log *log)
{
    return log->functions.count && is_python_stub(log->functions.items[0].name);
}

/* CPython gives each function a copy of one trampoline, whose size identifies the variant. */
static struct bytes trampoline_of_size(uint64_t size)
{
    enum { ENDBR_SIZE = 4 }; /* only some builds start with that instruction */
    /* endbr64; sub rsp, 8; call rcx; add rsp, 8; ret */
    static const uint8_t plain[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x83, 0xec, 0x08,
                                    0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3};
    /* endbr64; push rbp; mov rbp, rsp; call rcx; pop rbp; ret */
    static const uint8_t framed[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x55, 0x48,
                                     0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3};
    const struct bytes variants[] = {{plain, sizeof plain}, {framed, sizeof framed}};
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (size == variants[i].size || size == variants[i].size - ENDBR_SIZE)
            return bytes_slice(variants[i], variants[i].size - size, size);
    return (struct bytes){0};
}

static struct bytes python_trampoline(struct jit *jit, uint64_t address)
{
    for (; jit && jit->origin->arch->elf_machine == EM_X86_64; jit = jit->parent) {
        struct jit_match stub;
        if (!jit->has_tried_map || is_python(&jit->map.log))
            succeeded(refresh_map(jit));
        jit->has_tried_map = true;
        if (jit_log_find(&jit->map.log, address, UINT64_MAX, &stub) &&
            is_python_stub(stub.frame.name))
            return bytes_slice(trampoline_of_size(stub.end - stub.start), address - stub.start,
                               stub.end - address);
    }
    return (struct bytes){0};
}

struct bytes jit_read_code(struct jit *jit, uint64_t address, uint8_t *buffer, size_t size)
{
    const struct host *host = &jit->origin->host;
    size_t got =
        jit->origin->live ? host->read_memory(host->context, jit->pid, address, buffer, size) : 0;
    if (got)
        return (struct bytes){buffer, got};
    struct bytes known = python_trampoline(jit, address);
    if (known.size)
        memcpy(buffer, known.data, MIN(known.size, size));
    return (struct bytes){buffer, MIN(known.size, size)};
}
