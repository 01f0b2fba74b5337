#include "elf_file.h"

#include "cache.h"
#include "guard.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <errno.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MAX_EXPANSION = 1100,   /* a plausibility limit, just above deflate's maximum ratio */
    /* A non-system file up to this size is copied, so that an in-place rebuild is harmless. */
    MAX_COPIED_SIZE = 4 << 20,
    MIN_CACHED_SIZE = 128 << 10,          /* smaller sections decompress quickly */
    MAX_CACHED_SIZE = MAX_CACHE_SIZE / 4, /* so one section cannot fill the cache */
};

void elf_build_id_in_notes(struct cursor notes, uint64_t alignment,
                           char build_id[BUILD_ID_TEXT_SIZE])
{
    uint64_t mask = alignment == 8 ? 7 : 3;
    struct cursor in = notes;
    while (in.left && !build_id[0]) {
        uint32_t name_size = cursor_u32(&in), size = cursor_u32(&in), type = cursor_u32(&in);
        struct bytes name = cursor_take(&in, name_size);
        cursor_take(&in, (in.left - notes.left) & mask);
        struct bytes id = cursor_take(&in, size);
        if (!in.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
            bytes_start_with(name, "GNU") && size < BUILD_ID_TEXT_SIZE / 2)
            format_hex(build_id, id.data, id.size);
        cursor_take(&in, (in.left - notes.left) & mask);
    }
}

static sp_error *read_segments(struct elf_file *file)
{
    size_t count = 0;
    if (elf_getphdrnum(file->handle, &count) != 0)
        file->damaged = true;
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(file->handle, (int)i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            TRY(vec_push(&file->loads, segment));
        if (segment.p_type == PT_NOTE)
            elf_build_id_in_notes(
                cursor_over(bytes_slice(file->image, segment.p_offset, segment.p_filesz),
                            file->big_endian),
                segment.p_align, file->build_id);
    }
    return NULL;
}

static void read_compression_header(struct elf_file *file, struct elf_section *section)
{
    struct cursor in = cursor_over(section->stored, file->big_endian);
    if (section->header.sh_flags & SHF_COMPRESSED) {
        section->compression = cursor_u32(&in);
        cursor_take(&in, file->word_size - 4u);
        section->size = cursor_uint(&in, file->word_size);
        cursor_take(&in, file->word_size);
    } else if (starts_with(section->name, ".zdebug") && bytes_start_with(section->stored, "ZLIB")) {
        in = cursor_at(section->stored, 4, true);
        section->compression = ELFCOMPRESS_ZLIB;
        section->size = cursor_u64(&in);
    }
    section->stored = cursor_take(&in, in.left);
    if (in.failed || section->size / MAX_EXPANSION > section->stored.size + 1024 ||
        (!section->compression && section->size != section->stored.size)) {
        file->damaged = true;
        section->size = section->stored.size = 0;
    }
}

static void extend_code_range(struct elf_file *file, uint64_t start, uint64_t size)
{
    file->code_start = file->code_end ? MIN(file->code_start, start) : start;
    file->code_end = MAX(file->code_end, start + size);
}

static sp_error *read_sections(struct elf_file *file)
{
    size_t count = 0, names = 0;
    if (elf_getshdrnum(file->handle, &count) != 0 || elf_getshdrstrndx(file->handle, &names) != 0 ||
        (!count && file->header.e_shoff))
        file->damaged = true;
    TRY(vec_extend_to(&file->sections, MIN(count, file->image.size / sizeof(Elf32_Shdr))));
    for (size_t i = 0; i < file->sections.count; i++) {
        struct elf_section *section = &file->sections.items[i];
        GElf_Shdr *header = &section->header;
        const char *name = gelf_getshdr(elf_getscn(file->handle, i), header)
                               ? elf_strptr(file->handle, names, header->sh_name)
                               : NULL;
        TRY(allocated(section->name = arena_string(&file->section_names, name ? name : "")));
        file->damaged |= !name;
        if (header->sh_flags & SHF_EXECINSTR)
            extend_code_range(file, header->sh_addr, header->sh_size);
        if (header->sh_type == SHT_NOBITS || header->sh_type == SHT_NULL)
            continue;
        section->stored = bytes_slice(file->image, header->sh_offset, header->sh_size);
        section->size = header->sh_size;
        read_compression_header(file, section);
        if (header->sh_type == SHT_NOTE)
            elf_build_id_in_notes(cursor_over(section->stored, file->big_endian),
                                  header->sh_addralign, file->build_id);
    }
    return NULL;
}

static sp_error *read_headers(void *context)
{
    struct elf_file *file = context;
    if (!bytes_start_with(file->image, ELFMAG))
        return error_format("not an ELF file");
    elf_version(EV_CURRENT); /* process-wide, but libelf refuses to open a file without it */
    file->handle = elf_memory((char *)file->image.data, file->image.size);
    if (!file->handle || !gelf_getehdr(file->handle, &file->header))
        return error_format("a damaged ELF file (%s)", elf_errmsg(-1));
    file->big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    file->word_size = file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    TRY(read_segments(file));
    TRY(read_sections(file));
    bool has_code_sections = file->code_end != 0;
    vec_each (load, &file->loads)
        if (!has_code_sections && load->p_flags & PF_X)
            extend_code_range(file, load->p_vaddr, load->p_memsz);
    return NULL;
}

static sp_error *parse(struct elf_file *file)
{
    int crash;
    TRY(guard_run(read_headers, file, &crash));
    if (!crash)
        return NULL;
    file->handle = NULL;
    return error_format("a damaged ELF file (SIG%s in libelf)", sigabbrev_np(crash));
}

static sp_error *new_file(const char *path, struct elf_file **file)
{
    TRY(allocate(*file, 1));
    pthread_mutex_init(&(*file)->decompressing, NULL);
    return allocated((*file)->path = strdup(path));
}

/* Package managers replace files by renaming, which leaves a mapped image as it was. */
static bool is_system_file(const char *path)
{
    return starts_with(path, "/usr/") || starts_with(path, "/lib");
}

/* A program's data, and debug data about variables and macros. */
static bool is_never_read(const struct elf_section *section)
{
    const GElf_Shdr *header = &section->header;
    return (header->sh_type == SHT_PROGBITS &&
            (header->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
            !starts_with(section->name, ".eh_frame")) ||
           starts_with(section->name, ".debug_loc") || starts_with(section->name, ".debug_mac");
}

/* Replaces part of the file mapping with a private copy. `start` is page-aligned. */
static sp_error *copy_in_place(struct elf_file *file, int fd, size_t start, size_t end)
{
    void *part = (void *)(file->image.data + start);
    if (start >= end)
        return NULL;
    if (mmap(part, end - start, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == MAP_FAILED)
        return error_memory();
    return pread(fd, part, end - start, (off_t)start) < 0 ? error_system("cannot read") : NULL;
}

/* If the sections that may be read fit in MAX_COPIED_SIZE, copies just those. */
static sp_error *copy_if_mostly_unread(struct elf_file *file, int fd, bool *is_copied)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), unread = 0, done = 0;
    vec_each (section, &file->sections)
        unread += is_never_read(section) ? section->stored.size : 0;
    /* Copying would undo libelf's in-place byte swapping. */
    *is_copied =
        file->image.size <= unread + MAX_COPIED_SIZE && !file->big_endian && !file->damaged;
    if (!*is_copied)
        return NULL;
    vec_each (section, &file->sections) {
        if (!is_never_read(section) || !section->stored.size)
            continue;
        size_t start = (size_t)(section->stored.data - file->image.data);
        TRY(copy_in_place(file, fd, done, start));
        done = MAX(done, (start + section->stored.size) / page * page);
    }
    return copy_in_place(file, fd, done, file->image.size);
}

sp_error *elf_file_from_fd(int fd, const char *path, struct elf_file **result)
{
    SCOPED_ELF *file = NULL;
    TRY(new_file(path, &file));
    if (fstat(fd, &file->status) != 0)
        return error_system("cannot read");
    size_t size = (size_t)file->status.st_size;
    file->mapped = size > MAX_COPIED_SIZE || (size && is_system_file(path));
    if (file->mapped) {
        /* Writable, because libelf may swap a foreign byte order in place. */
        void *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
        if (image == MAP_FAILED)
            return error_system("cannot read");
        file->image = (struct bytes){image, size};
    } else {
        byte_vec copy = {0};
        sp_error *error = input_fill(fd, &copy, size);
        file->image = bytes_of(&copy);
        TRY(error);
    }
    file->watch = file_watch_start(fd, file->path, &file->status);
    TRY(parse(file));
    bool is_copied = !file->mapped;
    /* Go's function names and line tables are in data sections. */
    if (file->mapped && !is_system_file(path) && !elf_is_go(file))
        TRY(copy_if_mostly_unread(file, fd, &is_copied));
    if (elf_file_was_overwritten(file))
        return error_format("the file was overwritten while being read");
    if (is_copied)
        file_watch_stop(&file->watch);
    *result = TAKE(file);
    return NULL;
}

sp_error *elf_file_from_bytes(struct bytes image, const char *path, struct elf_file **result)
{
    SCOPED_ELF *file = NULL;
    TRY(new_file(path, &file));
    uint8_t *copy;
    TRY(allocate(copy, image.size));
    file->image =
        (struct bytes){image.size ? memcpy(copy, image.data, image.size) : copy, image.size};
    TRY(parse(file));
    *result = TAKE(file);
    return NULL;
}

sp_error *elf_file_open(const char *path, struct elf_file **file)
{
    SCOPED_FD fd = open_regular(path, 0);
    if (fd < 0)
        return errno == EINVAL ? error_argument("not a regular file") : error_system("cannot open");
    return elf_file_from_fd(fd, path, file);
}

void elf_file_release(struct elf_file **variable)
{
    struct elf_file *file = TAKE(*variable);
    if (!file)
        return;
    vec_each (section, &file->sections)
        free(section->decompressed);
    vec_free(&file->sections);
    vec_free(&file->loads);
    elf_end(file->handle);
    file_watch_stop(&file->watch);
    arena_free(&file->section_names);
    if (!file->mapped)
        free((void *)file->image.data);
    else if (file->image.data)
        munmap((void *)file->image.data, file->image.size);
    pthread_mutex_destroy(&file->decompressing);
    free(file->path);
    free(file);
}

struct elf_section *elf_section_named(const struct elf_file *file, const char *name)
{
    vec_each (section, &file->sections)
        if (section->size &&
            (equal(section->name, name) ||
             (starts_with(section->name, ".zdebug") && equal(section->name + 2, name + 1))))
            return section;
    return NULL;
}

const struct elf_section *elf_section_at(const struct elf_file *file, uint64_t address)
{
    vec_each (section, &file->sections)
        if (section->header.sh_flags & SHF_EXECINSTR &&
            address - section->header.sh_addr < section->header.sh_size)
            return section;
    return NULL;
}

static bool decompress(const struct elf_section *section, uint8_t *out)
{
    struct bytes in = section->stored;
    if (section->compression == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(out, section->size, in.data, in.size) == section->size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_complete = inflater && section->compression == ELFCOMPRESS_ZLIB &&
                       libdeflate_zlib_decompress(inflater, in.data, in.size, out, section->size,
                                                  NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_complete;
}

/* Only system debug files are cached, because every recording reads them again. */
static bool cache_key(const struct elf_file *file, const struct elf_section *section,
                      char key[PATH_MAX])
{
    return starts_with(file->path, "/usr/lib/debug/") && file->build_id[0] &&
           section->size >= MIN_CACHED_SIZE && section->size <= MAX_CACHED_SIZE &&
           path_format(key, "section-%s-%jx-%jx-%zu", file->build_id,
                       (uintmax_t)file->status.st_size, (uintmax_t)file->status.st_mtime,
                       (size_t)(section - file->sections.items));
}

static void load_section(struct elf_file *file, struct elf_section *section)
{
    char key[PATH_MAX];
    bool is_cacheable = cache_key(file, section, key);
    SCOPED_MEMORY byte_vec cached = {0};
    if (is_cacheable && cache_load(key, &cached) && cached.count == section->size) {
        section->decompressed = TAKE(cached.items);
        return;
    }
    SCOPED_MEMORY uint8_t *decompressed = malloc(section->size + 1);
    if (!decompressed || !decompress(section, decompressed)) {
        section->stored.size = 0;
        file->damaged = true;
        return;
    }
    section->decompressed = TAKE(decompressed);
    if (is_cacheable && !elf_file_was_overwritten(file))
        cache_store(key, (struct bytes){section->decompressed, section->size});
}

struct bytes elf_section_bytes(struct elf_file *file, struct elf_section *section)
{
    if (!section || !section->compression)
        return section ? section->stored : (struct bytes){0};
    guard_lock(&file->decompressing);
    if (!section->decompressed && section->stored.size)
        load_section(file, section);
    struct bytes bytes = {section->decompressed, section->decompressed ? section->size : 0};
    guard_unlock(&file->decompressing);
    return bytes;
}

struct bytes elf_bytes_named(struct elf_file *file, const char *name)
{
    return elf_section_bytes(file, elf_section_named(file, name));
}

struct cursor elf_cursor(struct elf_file *file, const char *name, uint64_t offset)
{
    return cursor_at(elf_bytes_named(file, name), offset, file->big_endian);
}

void elf_section_release_pages(const struct elf_file *file, const struct elf_section *section)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE),
              skipped = section ? -(uintptr_t)section->stored.data & (page - 1) : 0;
    if (elf_file_may_change(file) && section && section->stored.size > skipped)
        madvise((void *)(section->stored.data + skipped),
                (section->stored.size - skipped) & ~(page - 1), MADV_DONTNEED);
}

bool elf_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    vec_each (load, &file->loads)
        if (offset - load->p_offset < load->p_filesz) {
            *address = offset - load->p_offset + load->p_vaddr;
            return true;
        }
    return false;
}

const GElf_Phdr *elf_segment_at(const struct elf_file *file, uint64_t address)
{
    vec_each (load, &file->loads)
        if (address - load->p_vaddr < load->p_filesz)
            return load;
    return NULL;
}

struct bytes elf_bytes_at(const struct elf_file *file, uint64_t address)
{
    const GElf_Phdr *load = elf_segment_at(file, address);
    if (!load)
        return (struct bytes){0};
    uint64_t into = address - load->p_vaddr;
    struct cursor in = cursor_at(file->image, load->p_offset + into, false);
    return cursor_take(&in, MIN(in.left, load->p_filesz - into));
}

bool build_ids_match(const char *a, const char *b)
{
    enum { KERNEL_DIGITS = 40 };
    size_t common = MIN(strlen(a), strlen(b));
    const char *rest = a[common] ? a + common : b + common;
    return common && strncmp(a, b, common) == 0 &&
           (common == KERNEL_DIGITS || !rest[strspn(rest, "0")]);
}
