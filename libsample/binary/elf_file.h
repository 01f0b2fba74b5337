/*
 * An ELF file in memory: its segments, and its sections with any compression undone. A large one is
 * mapped, and may change at any moment: read its bytes under a guard (guard.h), copy what is to be
 * kept, and believe it only if elf_file_was_overwritten() is false afterwards. module.h does so.
 */
#pragma once

#include "file_watch.h"

#include "libsample/base/arena.h"
#include "libsample/base/input.h"

#include <gelf.h>
#include <pthread.h>
#include <sys/stat.h>

enum { BUILD_ID_TEXT_SIZE = 129 };

struct elf_section {
    const char *name;
    GElf_Shdr header;
    struct bytes stored;
    uint32_t compression; /* an ELFCOMPRESS_ value, or 0 */
    uint64_t size;        /* unpacked */
    uint8_t *unpacked;
};

struct elf_file {
    char *path;
    struct stat status;
    struct bytes image;
    bool mapped;
    struct file_watch watch; /* unless all that will be read is a copy */
    struct arena section_names;
    Elf *handle;
    GElf_Ehdr header;
    bool big_endian;
    uint8_t word_size;
    char build_id[BUILD_ID_TEXT_SIZE]; /* hexadecimal; empty if it has none */
    VEC(GElf_Phdr) loads;
    VEC(struct elf_section) sections; /* by ELF section number */
    uint64_t code_start, code_end;    /* around all executable sections */
    bool damaged;                     /* some section could not be read */
    pthread_mutex_t unpacking;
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

/* Looks whether it was written over in place. False for NULL. */
static inline bool elf_file_was_overwritten(struct elf_file *file)
{
    return file && file_watch_look(&file->watch);
}

/* NULL unless the file holds the section's contents. Finds .zdebug_x under the name .debug_x. */
struct elf_section *elf_section_named(const struct elf_file *file, const char *name);
const struct elf_section *elf_section_at(const struct elf_file *file, uint64_t address);
static inline bool elf_is_go(const struct elf_file *file)
{
    return elf_section_named(file, ".go.buildinfo");
}

/* Empty for NULL or a damaged section. Safe from several threads. */
struct bytes elf_section_bytes(struct elf_file *file, struct elf_section *section);
struct bytes elf_bytes_named(struct elf_file *file, const char *name);

/* Gives back the memory of a mapped section that was only passed through. It can be read again. */
void elf_section_forget(const struct elf_file *file, const struct elf_section *section);

bool elf_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The loadable segment that holds an address, or NULL. */
const GElf_Phdr *elf_segment_at(const struct elf_file *file, uint64_t address);
/* The file's bytes from an address to the end of its segment. */
struct bytes elf_bytes_at(const struct elf_file *file, uint64_t address);

/* Debug data for code that the linker dropped points outside this range. */
static inline bool elf_is_code(const struct elf_file *file, uint64_t address)
{
    return address >= file->code_start && address < file->code_end;
}

/* Recorders pad build ids with zeros, or cut them to 20 bytes. */
bool build_ids_match(const char *a, const char *b);
/* Fills `build_id`, if that is still empty, from a run of ELF notes. */
void elf_build_id_in_notes(struct cursor notes, uint64_t alignment,
                           char build_id[BUILD_ID_TEXT_SIZE]);
