/* From a mapping to the very file that was mapped, though its path may since mean another. */
#include "state.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"
#define KERNEL_IMAGE "[kernel.kallsyms]"

static sp_error *add_image(struct trace *trace, enum module_kind kind, const char *path,
                           const char *build_id, struct image **image)
{
    TRY(allocated(*image = arena_copy(&trace->arena, &(struct image){.jit_folder = -1},
                                      sizeof **image)));
    TRY(vec_reserve(&trace->images, trace->images.count + 1));
    TRY(module_new(kind, path, build_id, trace->options.paths, &(*image)->module));
    return vec_push(&trace->images, *image);
}

void image_free(struct image *image)
{
    module_release(&image->module);
    int_map_free(&image->sites);
    vec_free(&image->segments);
    vec_free(&image->unnamed_sites);
    arena_free(&image->frames);
    release_fd(&image->jit_folder);
}

/* An inode number alone is not enough: a rebuilt file often gets the one that was just freed. */
static bool is_mapped_file(const struct elf_file *file, const struct event *event,
                           bool may_be_newer)
{
    if (event->map.build_id[0])
        return build_ids_match(event->map.build_id, file->build_id);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t written_ago = (now.tv_sec - file->status.st_mtime) * NS_PER_S + now.tv_nsec -
                          file->status.st_mtim.tv_nsec;
    bool written_since = written_ago >= 0 && written_ago < monotonic_ns() - (int64_t)event->time;
    return file->status.st_ino == event->map.inode && !(may_be_newer && written_since);
}

static void try_live_path(struct module *module, const char *path, const struct event *event)
{
    SCOPED_FD fd = module->elf ? -1 : open_regular(path, 0);
    SCOPED_ELF *file = NULL;
    if (fd < 0)
        return;
    if (!succeeded(elf_file_from_fd(fd, module->path, &file)))
        module->absence = ABSENT_DAMAGED;
    else if (is_mapped_file(file, event, true))
        module_attach(module, TAKE(file));
    else if (!ends_with(path, "/exe"))
        module->absence = ABSENT_CHANGED;
}

static sp_error *open_live_file(struct trace *trace, struct module *module,
                                const struct event *event)
{
    if (equal(module->path, "[vdso]")) {
        /* A 32-bit process has a vdso of another kind. */
        if (event->map.start > UINT32_MAX)
            module_attach(module, find_own_vdso());
        return NULL;
    }
    if (trace->offered && is_mapped_file(trace->offered, event, false))
        module_attach(module, TAKE(trace->offered));
    char path[PATH_MAX];
    try_live_path(module, module->path, event);
    if (!module->elf && path_format(path, "/proc/%u/root", event->pid))
        TRY(allocated(module->root = strdup(path)));
    if (path_format(path, "/proc/%u/root%s", event->pid, module->path))
        try_live_path(module, path, event);
    if (path_format(path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, event->pid, event->map.start,
                    event->map.start + event->map.size))
        try_live_path(module, path, event);
    if (path_format(path, "/proc/%u/exe", event->pid))
        try_live_path(module, path, event);
    return NULL;
}

void image_seek_file(struct trace *trace, struct image *image)
{
    struct module *module = image->module;
    if (image->is_sought || module->kind != MODULE_FILE)
        return;
    image->is_sought = true;
    module_seek_file(module, (struct binary_identity){.inode = image->inode,
                                                      .recorded_at = trace->options.recorded_at,
                                                      .is_program = image == trace->first_program});
}

sp_error *trace_set_build_id(struct trace *trace, const char *path, const char *build_id)
{
    uint32_t id;
    TRY(intern_string(&trace->build_id_paths, path, &id));
    TRY(vec_extend_to(&trace->build_ids, id + 1));
    return allocated(trace->build_ids.items[id] = arena_string(&trace->arena, build_id));
}

static const char *build_id_for(const struct trace *trace, const char *path,
                                const struct map_event *map)
{
    uint32_t id = interner_find(&trace->build_id_paths, path, strlen(path));
    return map->build_id[0] || id == SP_NONE ? map->build_id : trace->build_ids.items[id];
}

static bool is_anonymous(const char *path)
{
    return !*path || starts_with(path, "//anon") || starts_with(path, "[anon") ||
           starts_with(path, "/anon_hugepage") || starts_with(path, "/dev/zero") ||
           starts_with(path, "/SYSV") || starts_with(path, "[heap") || starts_with(path, "[stack");
}

static sp_error *jit_image(struct trace *trace, struct process *process, uint32_t pid,
                           struct image **image)
{
    if (!process->jit) {
        TRY(add_image(trace, MODULE_JIT, "[jit]", "", &process->jit));
        jit_identify(trace, process->jit, pid);
    }
    *image = process->jit;
    return NULL;
}

/* perf names the kernel's mapping after a symbol, and gives that symbol's address as the offset. */
static void note_kernel(struct trace *trace, char *path, const struct map_event *map)
{
    struct kernel *kernel = &trace->kernel;
    char *anchor = path + strlen(KERNEL_IMAGE);
    bool is_first = !kernel->anchor[0];
    if (is_first)
        snprintf(kernel->anchor, sizeof kernel->anchor, "%.63s", *anchor ? anchor : "_text");
    *anchor = '\0';
    if (is_first) {
        kernel->anchor_address = map->offset;
        snprintf(kernel->build_id, sizeof kernel->build_id, "%s", build_id_for(trace, path, map));
    }
}

/* Without a build id to tell, a file may have been written over since it was last mapped. */
static bool may_reuse(const struct trace *trace, const struct image *image,
                      const struct event *event)
{
    const struct elf_file *file = image->module->elf;
    struct stat now;
    if (!trace->options.live || event->map.build_id[0] || !file || stat(file->path, &now) != 0 ||
        now.st_ino != image->inode)
        return true;
    return memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim) == 0;
}

sp_error *image_for_map(struct trace *trace, struct process *process, const struct event *event,
                        struct image **image)
{
    char path[PATH_MAX];
    path_format(path, "%s", (const char *)event->text.data);
    if (is_anonymous(path))
        return jit_image(trace, process, event->pid, image);
    if (ends_with(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    bool in_kernel = event->pid == KERNEL_PID;
    if (in_kernel && starts_with(path, KERNEL_IMAGE))
        note_kernel(trace, path, &event->map);
    const char *build_id = build_id_for(trace, path, &event->map);

    SCOPED_TEXT key = {0};
    text_printf(&key, "%d %" PRIu64 " %s %s", in_kernel, event->map.inode, build_id, path);
    TRY(text_check(&key));
    uint32_t id;
    TRY(intern_string(&trace->image_keys, text_string(&key), &id));
    if (id < trace->image_of_key.count &&
        may_reuse(trace, trace->images.items[trace->image_of_key.items[id]], event)) {
        *image = trace->images.items[trace->image_of_key.items[id]];
        return NULL;
    }
    TRY(vec_extend_to(&trace->image_of_key, id + 1));
    trace->image_of_key.items[id] = (uint32_t)trace->images.count;
    TRY(add_image(trace, in_kernel ? MODULE_KERNEL : MODULE_FILE, path, build_id, image));
    (*image)->inode = event->map.inode;
    if (!trace->options.live || in_kernel)
        return NULL;
    TRY(open_live_file(trace, (*image)->module, event));
    (*image)->is_sought = (*image)->module->elf || !*build_id;
    /* JIT compilers also put their code in memory files. */
    return !(*image)->module->elf && starts_with(path, "/memfd:")
               ? jit_image(trace, process, event->pid, image)
               : NULL;
}
