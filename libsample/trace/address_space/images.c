#include "images.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"

#include <stdio.h>

#define DELETED_SUFFIX " (deleted)"
/* Checking for an overwritten file at every new address would take 10% of the recorder's time. */
#define CHECK_INTERVAL_NS (5 * NS_PER_MS)
#define KERNEL_IMAGE "[kernel.kallsyms]"

static sp_error *add_image(struct images *images, enum module_kind kind, const char *path,
                           const char *build_id, struct image **image)
{
    if (!images->free_ids.count) {
        TRY(vec_push(&images->list, NULL));
        TRY(vec_push(&images->free_ids, (uint32_t)images->list.count - 1));
    }
    SCOPED_MEMORY struct image *added = NULL;
    TRY(allocate(added, 1));
    TRY(module_new(kind, path, build_id, images->origin->paths, &added->module));
    added->id = images->free_ids.items[--images->free_ids.count];
    images->list.items[added->id] = *image = added;
    added = NULL;
    return NULL;
}

static void release_image(struct image **image)
{
    if (*image) {
        module_release(&(*image)->module);
        jit_free((*image)->jit);
    }
    free(TAKE(*image));
}

static sp_error *drop_unused_keys(struct images *images)
{
    SCOPED(interner_free) struct interner old = images->keys;
    images->keys = (struct interner){0};
    for (size_t i = 0; i < images->image_of_key.count; i++) {
        struct image *image = images->image_of_key.items[i];
        uint32_t id;
        if (!image || !image->is_used)
            continue;
        TRY(intern_string(&images->keys, interned(&old, i), &id));
        images->image_of_key.items[id] = image;
    }
    images->image_of_key.count = images->keys.keys.count;
    return NULL;
}

sp_error *images_drop_unused(struct images *images)
{
    vec_each (image, &images->list)
        for (struct jit *jit = *image && (*image)->is_used ? (*image)->jit : NULL; jit;
             jit = jit->parent)
            jit->is_used = true;
    vec_each (image, &images->list)
        if (*image)
            (*image)->is_used |= *image == images->first_program || *image == images->interpreted ||
                                 ((*image)->jit && (*image)->jit->is_used);
    TRY(drop_unused_keys(images));
    vec_each (image, &images->list) {
        if (*image && !(*image)->is_used) {
            TRY(vec_push(&images->free_ids, (*image)->id));
            release_image(image);
        } else if (*image) {
            (*image)->is_used = false;
            TRY((*image)->jit ? jit_drop_replaced((*image)->jit) : NULL);
        }
    }
    return NULL;
}

void images_free(struct images *images)
{
    vec_each (image, &images->list)
        release_image(image);
    vec_free(&images->free_ids);
    kernel_free(&images->kernel);
    elf_file_release(&images->offered);
    interner_free(&images->keys);
    interner_free(&images->build_id_paths);
    vec_free(&images->list);
    vec_free(&images->image_of_key);
    vec_free(&images->build_ids);
    arena_free(&images->arena);
}

/* The inode number alone is not enough: a rebuilt file often reuses the one just freed. */
static bool is_mapped_file(const struct host *host, const struct elf_file *file,
                           const struct event *event, bool may_be_newer)
{
    if (event->map.build_id[0])
        return build_ids_match(event->map.build_id, file->build_id);
    int64_t written_ago = host_now(host, CLOCK_REALTIME) - ns_of(file->status.st_mtim);
    bool written_since =
        written_ago >= 0 && written_ago < host_now(host, CLOCK_MONOTONIC) - (int64_t)event->time;
    return file->status.st_ino == event->map.inode && !(may_be_newer && written_since);
}

static void try_live_path(const struct host *host, struct module *module, const char *path,
                          const struct event *event)
{
    SCOPED_FD fd = module->elf ? -1 : host_open(host, path, 0);
    SCOPED_ELF *file = NULL;
    if (fd < 0)
        return;
    if (!succeeded(elf_file_from_fd(fd, module->path, &file)))
        module->absence = ABSENT_DAMAGED;
    else if (is_mapped_file(host, file, event, true))
        module_attach(module, TAKE(file));
    else if (!ends_with(path, "/exe"))
        module->absence = ABSENT_CHANGED;
}

/* A 32-bit process has a different vdso from ours, which only its own memory holds. */
static bool is_compat_vdso(const char *path, const struct map_event *map)
{
    return equal(path, "[vdso]") && map->start <= UINT32_MAX;
}

static sp_error *copy_vdso(const struct host *host, struct module *module,
                           const struct event *event)
{
    enum { MAX_VDSO_SIZE = 1 << 20 };
    SCOPED_MEMORY byte_vec image = {0};
    SCOPED_ELF *file = NULL;
    size_t size = (size_t)MIN(event->map.size, (uint64_t)MAX_VDSO_SIZE);
    TRY(vec_reserve(&image, size));
    image.count = host->read_memory(host->context, event->tid, event->map.start, image.items, size);
    if (image.count == size &&
        succeeded(elf_file_from_bytes(bytes_of(&image), module->path, &file)))
        module_attach(module, TAKE(file));
    return NULL;
}

static sp_error *open_live_file(struct images *images, struct module *module,
                                const struct event *event)
{
    const struct host *host = &images->origin->host;
    if (is_compat_vdso(module->path, &event->map))
        return copy_vdso(host, module, event);
    if (equal(module->path, "[vdso]")) {
        module_attach(module, find_own_vdso());
        return NULL;
    }
    if (images->offered && is_mapped_file(host, images->offered, event, false))
        module_attach(module, TAKE(images->offered));
    char path[PATH_MAX];
    try_live_path(host, module, module->path, event);
    if (!module->elf && path_format(path, "/proc/%u/root", event->pid))
        TRY(allocated(module->root = strdup(path)));
    if (path_format(path, "/proc/%u/root%s", event->pid, module->path))
        try_live_path(host, module, path, event);
    if (path_format(path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, event->pid, event->map.start,
                    event->map.start + event->map.size))
        try_live_path(host, module, path, event);
    if (path_format(path, "/proc/%u/exe", event->pid))
        try_live_path(host, module, path, event);
    return NULL;
}

void image_seek_file(struct images *images, struct image *image)
{
    struct module *module = image->module;
    if (image->has_searched || module->kind != MODULE_FILE)
        return;
    image->has_searched = true;
    module_find_file(module,
                     (struct binary_identity){.inode = image->inode,
                                              .recorded_at = images->origin->recorded_at,
                                              .is_program = image == images->first_program});
}

bool image_is_overwritten(const struct images *images, struct image *image)
{
    int64_t now = host_now(&images->origin->host, CLOCK_MONOTONIC);
    if (image->module->elf && !image->is_overwritten &&
        now - image->checked_at_ns > CHECK_INTERVAL_NS) {
        image->is_overwritten = elf_file_was_overwritten(image->module->elf);
        image->checked_at_ns = now;
    }
    return image->is_overwritten;
}

sp_error *images_set_build_id(struct images *images, const char *path, const char *build_id)
{
    uint32_t id;
    TRY(intern_string(&images->build_id_paths, path, &id));
    TRY(vec_extend_to(&images->build_ids, id + 1));
    return allocated(images->build_ids.items[id] = arena_string(&images->arena, build_id));
}

static const char *build_id_for(const struct images *images, const char *path,
                                const struct map_event *map)
{
    uint32_t id = interner_find(&images->build_id_paths, path, strlen(path));
    return map->build_id[0] || id == NO_ID ? map->build_id : images->build_ids.items[id];
}

static bool is_anonymous(const char *path)
{
    return !*path || starts_with(path, "//anon") || starts_with(path, "[anon") ||
           starts_with(path, "/anon_hugepage") || starts_with(path, "/dev/zero") ||
           starts_with(path, "/SYSV") || starts_with(path, "[heap") || starts_with(path, "[stack");
}

sp_error *image_for_jit(struct images *images, uint32_t pid, const struct image *parent,
                        struct image **image)
{
    TRY(add_image(images, MODULE_JIT, "[jit]", "", image));
    return jit_new(images->origin, (*image)->module, pid, parent ? parent->jit : NULL,
                   &(*image)->jit);
}

sp_error *image_for_interpreted_code(struct images *images, struct image **image)
{
    if (!images->interpreted)
        TRY(add_image(images, MODULE_INTERPRETED, LIBRARY_PYTHON, "", &images->interpreted));
    *image = images->interpreted;
    return NULL;
}

static sp_error *jit_image(struct images *images, struct image **jit, uint32_t pid,
                           struct image **image)
{
    if (!*jit)
        TRY(image_for_jit(images, pid, NULL, jit));
    *image = *jit;
    return NULL;
}

/* perf appends a symbol to the kernel mapping's name, and puts its address in the offset. */
static void record_kernel_anchor(struct images *images, char *path, const struct map_event *map)
{
    struct kernel *kernel = &images->kernel;
    char *anchor = path + strlen(KERNEL_IMAGE);
    bool is_first = !kernel->anchor[0];
    if (is_first)
        snprintf(kernel->anchor, sizeof kernel->anchor, "%.63s", *anchor ? anchor : "_text");
    *anchor = '\0';
    if (is_first) {
        kernel->anchor_address = map->offset;
        snprintf(kernel->build_id, sizeof kernel->build_id, "%s", build_id_for(images, path, map));
    }
}

/* Without a build id, check that the file was not overwritten since it was last mapped. */
static bool may_reuse(const struct images *images, const struct image *image,
                      const struct event *event)
{
    const struct elf_file *file = image->module->elf;
    if (!images->origin->live || event->map.build_id[0])
        return true;
    /* The process that first mapped it may have exited before it could be read. */
    if (!file)
        return !is_compat_vdso(image->module->path, &event->map);
    SCOPED_FD fd = host_open(&images->origin->host, file->path, 0);
    struct stat now;
    if (fd < 0 || fstat(fd, &now) != 0 || now.st_ino != image->inode)
        return true;
    return memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim) == 0;
}

static sp_error *find_key(struct images *images, bool in_kernel, const char *path,
                          const struct map_event *map, const char *build_id, uint32_t *id)
{
    SCOPED_TEXT key = {0};
    text_printf(&key, "%d%d %" PRIu64 " %s %s", in_kernel, is_compat_vdso(path, map), map->inode,
                build_id, path);
    TRY(text_check(&key));
    TRY(intern_string(&images->keys, text_string(&key), id));
    return vec_extend_to(&images->image_of_key, *id + 1);
}

/* /proc names a mapped file by its inode, and the kernel's records by its build id. */
static sp_error *add_key_by_build_id(struct images *images, struct image *image)
{
    const struct elf_file *file = image->module->elf;
    uint32_t id;
    if (!file || !image->inode || !*file->build_id)
        return NULL;
    TRY(find_key(images, false, image->module->path, &(struct map_event){.start = UINT64_MAX},
                 file->build_id, &id));
    images->image_of_key.items[id] = images->image_of_key.items[id] ?: image;
    return NULL;
}

sp_error *image_for_map(struct images *images, const struct event *event, struct image **jit,
                        struct image **image)
{
    char path[PATH_MAX];
    path_format(path, "%s", (const char *)event->text.data);
    if (is_anonymous(path))
        return jit_image(images, jit, event->pid, image);
    if (is_jitdump_path(path)) {
        TRY(jit_image(images, jit, event->pid, image));
        return jit_open_dump((*image)->jit, path);
    }
    if (ends_with(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    bool in_kernel = event->pid == KERNEL_PID;
    if (in_kernel && starts_with(path, KERNEL_IMAGE))
        record_kernel_anchor(images, path, &event->map);
    const char *build_id = build_id_for(images, path, &event->map);
    uint32_t id;
    TRY(find_key(images, in_kernel, path, &event->map, build_id, &id));
    *image = images->image_of_key.items[id];
    if (*image && may_reuse(images, *image, event))
        return NULL;
    TRY(add_image(images, in_kernel ? MODULE_KERNEL : MODULE_FILE, path, build_id, image));
    images->image_of_key.items[id] = *image;
    (*image)->inode = event->map.inode;
    (*image)->is_function = event->map.is_function;
    if (!images->origin->live || in_kernel)
        return NULL;
    TRY(open_live_file(images, (*image)->module, event));
    TRY(add_key_by_build_id(images, *image));
    (*image)->has_searched = (*image)->module->elf || !*build_id;
    /* JIT compilers also put their code in memory files. */
    return !(*image)->module->elf && starts_with(path, "/memfd:")
               ? jit_image(images, jit, event->pid, image)
               : NULL;
}
