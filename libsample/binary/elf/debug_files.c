#include "debug_files.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <libdeflate.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
enum { MAX_MINI_DEBUG_INFO = 256 << 20 }; /* guards against a decompression bomb */

/* Tries candidate paths in order, and keeps the first match. */
struct search {
    const char *build_id; /* "" if unknown */
    const uint32_t *crc;  /* of the whole file; checked if there is no build id */
    bool needs_debug_data, needs_code;
    const struct binary_identity *same_file; /* checked if there is no CRC either */
    struct elf_file *found;
    enum absence absence;
    struct rejected_file *rejected; /* if not NULL, receives the first rejected candidate */
};

static void reject(struct search *search, const char *path, enum absence absence)
{
    search->absence = absence;
    if (search->rejected && !search->rejected->path)
        *search->rejected = (struct rejected_file){strdup(path), absence};
}

static bool matches(const struct search *search, const struct elf_file *file)
{
    if (*search->build_id)
        return build_ids_match(search->build_id, file->build_id);
    if (search->crc)
        return libdeflate_crc32(0, file->image.data, file->image.size) == *search->crc;
    const struct binary_identity *same = search->same_file;
    return !same || (file->status.st_ino == same->inode &&
                     (!same->recorded_at || ns_of(file->status.st_mtim) <= same->recorded_at));
}

/* A debug file has its binary's build id, but neither its code nor its file offsets. */
static bool has_code(const struct elf_file *file)
{
    const struct elf_section *first = elf_section_at(file, file->code_start);
    return !first || first->header.sh_type != SHT_NOBITS;
}

PRINTF_LIKE(2) static void try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (search->found || length >= PATH_MAX)
        return;
    SCOPED_ELF *file = NULL;
    sp_error *error = elf_file_open(path, &file);
    if (error && sp_error_kind_of(error) == SP_ERROR_FORMAT)
        reject(search, path, ABSENT_DAMAGED);
    if (!succeeded(error))
        return;
    if (!matches(search, file))
        reject(search, path, ABSENT_CHANGED);
    else if (search->needs_code && !has_code(file))
        return;
    else if (!search->needs_debug_data || elf_section_named(file, ".debug_info") ||
             elf_section_named(file, ".symtab") || elf_section_named(file, ".debug_str"))
        search->found = TAKE(file);
    else if (file->damaged)
        reject(search, path, ABSENT_DAMAGED);
}

/* The user's directories, then /usr/lib/debug under the process's root, the sysroot and /. */
static bool debug_dir(const struct search_paths *paths, const char *root, size_t index,
                      char dir[PATH_MAX])
{
    size_t own = paths->debug_dirs.count;
    if (index < own)
        return path_format(dir, "%s", paths->debug_dirs.items[index]);
    const char *roots[] = {root, paths->sysroot, ""};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (roots[i] && own++ == index)
            return path_format(dir, "%s" SYSTEM_DEBUG_DIR, roots[i]);
    return false;
}

/* A build id is untrusted input that becomes part of a path. */
static bool is_build_id(const char *text)
{
    return strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

static void try_build_id_dirs(struct search *search, const struct search_paths *paths,
                              const char *root, const char *suffix)
{
    char dir[PATH_MAX];
    for (size_t i = 0; is_build_id(search->build_id) && debug_dir(paths, root, i, dir); i++)
        try_path(search, "%s/.build-id/%.2s/%s%s", dir, search->build_id, search->build_id + 2,
                 suffix);
}

/* perf keeps a copy of each binary that it has sampled. */
static void try_perf_cache(struct search *search, const char *name)
{
    const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME"), *id = search->build_id;
    if (!is_build_id(id) || (!cache && !home))
        return;
    const char *base = cache ?: home, *suffix = cache ? "" : "/.debug";
    try_path(search, "%s%s/.build-id/%.2s/%s/%s", base, suffix, id, id + 2, name);
    try_path(search, "%s%s/.build-id/%.2s/%s", base, suffix, id, id + 2);
}

static void try_debuginfod(struct search *search, const struct search_paths *paths,
                           enum download_kind kind, const char *name)
{
    if (search->found || !is_build_id(search->build_id))
        return;
    SCOPED_MEMORY char *path = download_file(kind, search->build_id, name, paths->downloads);
    if (path)
        try_path(search, "%s", path);
}

static void try_named_binary(struct search *search, const struct search_paths *paths,
                             const struct binary_identity *identity, const char *named)
{
    char resolved[PATH_MAX];
    enum absence before = search->absence;
    bool has_same_name = equal(base_name(named), base_name(identity->path));
    /* If the user names just one binary, it may be the main program under another name. */
    bool is_renamed =
        identity->is_program && paths->binaries.count == 1 && !strstr(base_name(named), ".so");
    bool is_in_place =
        identity->inode && realpath(named, resolved) && equal(resolved, identity->path);
    search->same_file = is_in_place ? identity : NULL;
    if (*identity->build_id || has_same_name || is_renamed)
        try_path(search, "%s", named);
    search->absence = has_same_name || is_renamed ? search->absence : before;
    search->same_file = NULL;
}

struct elf_file *find_binary(const struct search_paths *paths,
                             const struct binary_identity *identity, enum absence *absence)
{
    const char *path = identity->path;
    struct search search = {
        .build_id = identity->build_id, .needs_code = true, .absence = ABSENT_MISSING};
    if (!*identity->build_id && path[0] == '/' && !paths->sysroot && !paths->binaries.count &&
        !identity->inode) {
        *absence = ABSENT_NO_BUILD_ID;
        return NULL;
    }
    vec_each (binary, &paths->binaries)
        try_named_binary(&search, paths, identity, *binary);
    if (paths->sysroot && path[0] == '/')
        try_path(&search, "%s%s", paths->sysroot, path);
    search.same_file = identity;
    if (path[0] == '/')
        try_path(&search, "%s", path);
    *absence = search.absence;
    try_perf_cache(&search, equal(path, "[vdso]") ? "vdso" : "elf");
    try_build_id_dirs(&search, paths, NULL, "");
    if (path[0] == '/')
        try_debuginfod(&search, paths, DOWNLOAD_EXECUTABLE, path);
    if (search.found)
        *absence = ABSENT_NONE;
    return search.found;
}

static void try_debug_link(struct search *search, const struct search_paths *paths,
                           struct elf_file *binary, const char *root)
{
    struct cursor in = elf_cursor(binary, ".gnu_debuglink", 0);
    const char *name = base_name(cursor_string(&in));
    cursor_take(&in, in.left % 4);
    uint32_t crc = cursor_u32(&in);
    if (in.failed)
        return;
    search->crc = &crc;
    int length = folder_length(binary->path);
    const char *roots[] = {root ? root : "", ""};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        if (!equal(name, base_name(binary->path)))
            try_path(search, "%s%.*s%s", roots[i], length, binary->path, name);
        try_path(search, "%s%.*s.debug/%s", roots[i], length, binary->path, name);
    }
    size_t in_sysroot =
        paths->sysroot && starts_with(binary->path, paths->sysroot) ? strlen(paths->sysroot) : 0;
    char dir[PATH_MAX];
    for (size_t i = 0; debug_dir(paths, root, i, dir); i++) {
        try_path(search, "%s/%.*s%s", dir, MAX(length - (int)in_sysroot, 0),
                 binary->path + in_sysroot, name);
        try_path(search, "%s/%s", dir, name);
    }
    search->crc = NULL;
}

struct elf_file *find_debug_file(const struct search_paths *paths, struct elf_file *binary,
                                 const char *root, struct rejected_file *rejected)
{
    struct search search = {.build_id = binary->build_id, .needs_debug_data = true};
    vec_each (named, &paths->binaries)
        if (*binary->build_id && !equal(*named, binary->path))
            try_path(&search, "%s", *named);
    search.rejected = rejected;
    try_build_id_dirs(&search, paths, root, ".debug");
    if (!search.found && !elf_file_was_overwritten(binary))
        try_debug_link(&search, paths, binary, root);
    /* Without a build id, a debug link read from new contents would select the wrong file. */
    if (!*binary->build_id && elf_file_was_overwritten(binary))
        elf_file_release(&search.found);
    try_debuginfod(&search, paths, DOWNLOAD_DEBUG_FILE, binary->path);
    return search.found;
}

struct elf_file *find_mini_debug_info(struct elf_file *binary)
{
    struct bytes packed = elf_bytes_named(binary, ".gnu_debugdata");
    lzma_ret status = LZMA_BUF_ERROR;
    struct elf_file *file = NULL;
    for (size_t capacity = packed.size * 16;
         packed.size && status == LZMA_BUF_ERROR && capacity <= MAX_MINI_DEBUG_INFO;
         capacity *= 4) {
        SCOPED_MEMORY uint8_t *image = malloc(capacity);
        uint64_t memory_limit = MAX_MINI_DEBUG_INFO;
        size_t used = 0, size = 0;
        status = image ? lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.data, &used,
                                                   packed.size, image, &size, capacity)
                       : LZMA_MEM_ERROR;
        if (status == LZMA_OK)
            succeeded(elf_file_from_bytes((struct bytes){image, size}, binary->path, &file));
    }
    binary->damaged |= packed.size && !file;
    return file;
}

struct elf_file *find_shared_debug_file(const struct search_paths *paths, struct elf_file *file,
                                        const char **name)
{
    struct cursor in = elf_cursor(file, ".gnu_debugaltlink", 0);
    const char *link = cursor_string(&in);
    if (!*link || !in.left || in.left >= BUILD_ID_TEXT_SIZE / 2)
        return NULL;
    *name = link;
    char build_id[BUILD_ID_TEXT_SIZE], dir[PATH_MAX];
    format_hex(build_id, in.at, in.left);
    struct search search = {.build_id = build_id};
    if (link[0] == '/') {
        try_path(&search, "%s%s", paths->sysroot ? paths->sysroot : "", link);
    } else if (realpath(file->path, dir)) {
        try_path(&search, "%.*s%s", folder_length(dir), dir, link);
    }
    try_build_id_dirs(&search, paths, NULL, ".debug");
    const char *below_dwz = strstr(link, "/.dwz/");
    for (size_t i = 0; debug_dir(paths, NULL, i, dir); i++)
        try_path(&search, "%s/%s", dir, below_dwz ? below_dwz + 1 : base_name(link));
    try_debuginfod(&search, paths, DOWNLOAD_DEBUG_FILE, file->path);
    return search.found;
}

struct elf_file *find_dwarf_package(const struct search_paths *paths, const char *binary,
                                    const char *debug_file)
{
    /* Each unit in a package is matched by its own id. */
    struct search search = {.build_id = ""};
    try_path(&search, "%s.dwp", binary);
    try_path(&search, "%s.dwp", debug_file);
    char dir[PATH_MAX];
    for (size_t i = 0; debug_dir(paths, NULL, i, dir); i++)
        try_path(&search, "%s/%s.dwp", dir, base_name(binary));
    return search.found;
}

struct elf_file *find_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct elf_file *file = NULL;
    /* The section headers come last, so they determine the size. */
    if (header)
        succeeded(elf_file_from_bytes(
            (struct bytes){(const uint8_t *)header,
                           header->e_shoff + (size_t)header->e_shnum * header->e_shentsize},
            "[vdso]", &file));
    return file;
}
