/*
 * An ELF file in memory: its segments and its sections, which are decompressed on demand.
 *
 * A small file is copied. A large or system file is mapped, so a rebuild can change or truncate it
 * at any time. To read such a file, run under a guard (guard.h), copy the result out, and trust it
 * only if elf_file_was_overwritten() (file_watch.h) is still false. module.h does this.
 *
 * debug_files.h locates a binary and its debug files, using download.h as a last resort. cache.h
 * keeps decompressed sections of system debug files between runs.
 */
#pragma once

#include "file_watch.h"

#include "libsample/base/arena.h"
#include "libsample/base/input.h"

#include <gelf.h>
#include <pthread.h>

enum { BUILD_ID_TEXT_SIZE = 129 };

struct elf_section {
    const char *name;
    GElf_Shdr header;
    struct bytes stored;
    uint32_t compression; /* an ELFCOMPRESS_ value, or 0 */
    uint64_t size;        /* decompressed */
    uint8_t *decompressed;
};

struct elf_file {
    char *path;
    struct stat status;
    struct bytes image;
    bool mapped;
    struct file_watch watch; /* inactive if everything that will be read was copied */
    struct arena section_names;
    Elf *handle;
    GElf_Ehdr header;
    bool big_endian;
    uint8_t word_size;
    char build_id[BUILD_ID_TEXT_SIZE]; /* hexadecimal; empty if it has none */
    VEC(GElf_Phdr) loads;
    VEC(struct elf_section) sections; /* by ELF section number */
    uint64_t code_start, code_end;    /* spans all executable sections */
    bool damaged;                     /* some section could not be read */
    pthread_mutex_t decompressing;
};

#define SCOPED_ELF SCOPED(elf_file_release) struct elf_file

/* Does not keep `fd`. Errors do not repeat the path. */
MUST_USE sp_error *elf_file_from_fd(int fd, const char *path, struct elf_file **file);
MUST_USE sp_error *elf_file_from_bytes(struct bytes image, const char *path,
                                       struct elf_file **file);
MUST_USE sp_error *elf_file_open(const char *path, struct elf_file **file);
void elf_file_release(struct elf_file **file);

static inline bool elf_file_may_change(const struct elf_file *file)
{
    return file->watch.path;
}

/* Checks whether the file was modified in place. False for NULL. */
static inline bool elf_file_was_overwritten(struct elf_file *file)
{
    return file && file_watch_check(&file->watch);
}

/* NULL if the section is absent or has no contents. The name .debug_x also matches .zdebug_x. */
struct elf_section *elf_section_named(const struct elf_file *file, const char *name);
const struct elf_section *elf_section_at(const struct elf_file *file, uint64_t address);

/* False for NULL. */
static inline bool is_plt_section(const struct elf_section *section)
{
    return section && (starts_with(section->name, ".plt") || equal(section->name, ".iplt"));
}

static inline bool elf_is_go(const struct elf_file *file)
{
    return elf_section_named(file, ".go.buildinfo");
}

/* Empty for a NULL or damaged section. Thread-safe. */
struct bytes elf_section_bytes(struct elf_file *file, struct elf_section *section);
struct bytes elf_bytes_named(struct elf_file *file, const char *name);
/* Reads the named section from `offset` on, in the file's byte order. */
struct cursor elf_cursor(struct elf_file *file, const char *name, uint64_t offset);

/* Releases the resident pages of a mapped section. The section remains readable. */
void elf_section_release_pages(const struct elf_file *file, const struct elf_section *section);

bool elf_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address);
const GElf_Phdr *elf_segment_at(const struct elf_file *file, uint64_t address);
/* The file's bytes from an address to the end of its segment. */
struct bytes elf_bytes_at(const struct elf_file *file, uint64_t address);

/* Debug data for code that the linker dropped points outside this range. */
static inline bool elf_is_code(const struct elf_file *file, uint64_t address)
{
    return address >= file->code_start && address < file->code_end;
}

/* Allows for recorders that pad a build id with zeros or truncate it to 20 bytes. */
bool build_ids_match(const char *a, const char *b);
/* Fills `build_id` from a sequence of ELF notes, unless it is already set. */
void elf_build_id_in_notes(struct cursor notes, uint64_t alignment,
                           char build_id[BUILD_ID_TEXT_SIZE]);
