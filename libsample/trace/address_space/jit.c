#include "jit.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_FILE_SIZE = 1 << 30 }; /* of a perf map, or of a jitdump's record */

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

sp_error *jit_new(const struct origin *origin, struct module *module, uint32_t pid,
                  struct jit *parent, struct jit **result)
{
    TRY(allocate(*result, 1));
    struct jit *jit = *result;
    *jit = (struct jit){origin,       module,       parent,
                        pid,          pid,          parent ? parent->owner : origin->host.user,
                        .tmp_fd = -1, .dump_fd = -1};
    if (origin->live)
        read_identity(jit);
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
    jitdump_free(&jit->dump);
    free(jit->dump_path);
    free(jit);
}

static const char *sysroot_of(const struct jit *jit)
{
    return jit->origin->paths->sysroot ? jit->origin->paths->sysroot : "";
}

static uint64_t hash_ending(int fd, size_t end)
{
    char bytes[256];
    size_t size = MIN(end, sizeof bytes);
    return pread(fd, bytes, size, (off_t)(end - size)) == (ssize_t)size ? hash_bytes(bytes, size, 0)
                                                                        : 0;
}

static sp_error *refresh_map(struct jit *jit)
{
    char path[PATH_MAX];
    if (tmp_fd_of(jit) >= 0)
        path_format(path, "/proc/self/fd/%d/perf-%u.map", tmp_fd_of(jit), jit->inner_pid);
    else
        path_format(path, "%s/tmp/perf-%u.map", sysroot_of(jit), jit->inner_pid);
    /* /tmp is world-writable, so accept only a file of the process's user or root, and no link. */
    SCOPED_FD fd = host_open(&jit->origin->host, path, O_NOFOLLOW);
    SCOPED_MEMORY byte_vec text = {0};
    struct stat status, *known = &jit->map_status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_nlink != 1 ||
        (status.st_uid != jit->owner && status.st_uid != 0))
        return NULL;
    bool is_known = status.st_size == known->st_size &&
                    memcmp(&status.st_mtim, &known->st_mtim, sizeof status.st_mtim) == 0;
    /* Most runtimes append to the file, but a JVM writes it anew. */
    size_t start = !is_known && status.st_size > known->st_size &&
                           hash_ending(fd, jit->map_consumed) == jit->map_ending
                       ? jit->map_consumed
                       : 0;
    if (is_known || lseek(fd, (off_t)start, SEEK_SET) < 0 ||
        !succeeded(input_read_rest(fd, MAX_FILE_SIZE, &text)))
        return NULL;
    const uint8_t *line_end = memrchr(text.items, '\n', text.count);
    *known = status;
    jit->map_consumed = start + (line_end ? (size_t)(line_end - text.items) + 1 : 0);
    jit->map_ending = hash_ending(fd, jit->map_consumed);
    if (!start)
        symbols_free(&jit->module->symbols);
    TRY(symbols_add_jit(&jit->module->symbols, (char *)text.items));
    symbols_sort(&jit->module->symbols);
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
    return allocated(jit->dump_path = strdup(path));
}

static sp_error *refresh_dump(struct jit *jit)
{
    enum { PIECE_SIZE = 1 << 20 }; /* most of the file is machine code, which is not kept */
    SCOPED_MEMORY byte_vec rest = {0};
    for (size_t size = PIECE_SIZE; jit->dump_fd >= 0 && !jit->dump.problem;) {
        uint64_t before = jit->dump.consumed;
        rest.count = 0;
        if (size > MAX_FILE_SIZE || lseek(jit->dump_fd, (off_t)before, SEEK_SET) < 0 ||
            !succeeded(input_fill(jit->dump_fd, &rest, size))) {
            jit->dump.problem = "cannot be read, or has a record of over 1 GiB";
            return NULL;
        }
        TRY(jitdump_read(&jit->dump, bytes_of(&rest)));
        if (rest.count < size)
            break;
        size *= jit->dump.consumed == before ? 2 : 1;
    }
    ranges_sort(&jit->dump.ranges);
    return NULL;
}

sp_error *jit_refresh(struct jit *jit)
{
    for (; jit; jit = jit->parent) {
        TRY(refresh_map(jit));
        TRY(refresh_dump(jit));
    }
    return NULL;
}

static size_t count_functions(const struct jit *jit)
{
    return jit->module->symbols.ranges.count + jit->dump.ranges.count;
}

bool jit_has_doubled(const struct jit *jit)
{
    enum { SPARE_FUNCTIONS = 8192 };
    return count_functions(jit) > 2 * jit->kept_count + SPARE_FUNCTIONS;
}

sp_error *jit_drop_replaced(struct jit *jit)
{
    jit->is_used = false;
    interner_free(&jit->module->strings);
    TRY(symbols_drop_replaced(&jit->module->symbols));
    TRY(jitdump_drop_replaced(&jit->dump));
    jit->kept_count = count_functions(jit);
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

sp_error *jit_symbolize(struct jit *jit, uint64_t address, uint64_t time, source_frame_vec *frames,
                        bool *is_final)
{
    struct source_frame frame;
    *is_final = false;
    frames->count = 0;
    for (struct jit *source = jit; source && !frames->count; source = source->parent) {
        if (jitdump_find(&source->dump, address, time, &frame)) {
            *is_final = source == jit && jit->dump.latest_time > time;
            TRY(split_python_name(source->module, &frame));
            return vec_push(frames, frame);
        }
        TRY(module_symbolize(source->module, address, frames));
        /* A later refresh frees the map's names. */
        vec_each (named, frames) {
            named->system_name = *named->system_name ? named->name : "";
            TRY(split_python_name(source->module, named));
        }
    }
    return NULL;
}

static bool is_python(const struct symbols *symbols)
{
    return symbols->names.count && is_python_stub(symbols->names.items[0]);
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
        const struct symbols *symbols = &jit->module->symbols;
        if (!jit->has_tried_map || is_python(symbols))
            succeeded(refresh_map(jit));
        jit->has_tried_map = true;
        struct symbol symbol = symbols_find(symbols, address);
        if (symbol.name && is_python_stub(symbol.name))
            return bytes_slice(trampoline_of_size(symbol.end - symbol.start),
                               address - symbol.start, symbol.end - address);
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
