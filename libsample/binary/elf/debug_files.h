/* Locates binaries and debug files in the places that gdb and perf use, and verifies each. */
#pragma once

#include "download.h"
#include "elf_file.h"

struct search_paths {
    string_vec binaries; /* files that the user named */
    string_vec debug_dirs;
    const char *sysroot;
    struct download_watcher downloads;
    /* Returns a hint on how to set these paths, to embed in a message. May be NULL. */
    const char *(*advice)(const char *cause);
};

static inline const char *search_advice(const struct search_paths *paths, const char *cause)
{
    return paths->advice ? paths->advice(cause) : "";
}

/* Why a file is unavailable. */
enum absence { ABSENT_NONE, ABSENT_MISSING, ABSENT_CHANGED, ABSENT_DAMAGED, ABSENT_NO_BUILD_ID };

/* What a recording stores about a binary. */
struct binary_identity {
    const char *path;
    const char *build_id; /* "" if unknown */
    uint64_t inode;       /* 0 if unknown */
    int64_t recorded_at;  /* Unix nanoseconds; 0 if unknown */
    bool is_program;
};

/* Without a build id, the file at the recorded path must have the recorded inode and be no newer
 * than the recording. A file at another path that the user specifies is trusted. */
struct elf_file *find_binary(const struct search_paths *paths,
                             const struct binary_identity *identity, enum absence *absence);
/* A candidate debug file that exists but is unusable. */
struct rejected_file {
    char *path; /* freed by the owner of this struct */
    enum absence absence;
};

/* A separate debug file, by build id, by .gnu_debuglink, or from debuginfod. `root` may be NULL. */
struct elf_file *find_debug_file(const struct search_paths *paths, struct elf_file *binary,
                                 const char *root, struct rejected_file *rejected);
/* Decompresses .gnu_debugdata, the MiniDebugInfo symbol table of a stripped file. */
struct elf_file *find_mini_debug_info(struct elf_file *binary);
/* Follows .gnu_debugaltlink to dwz's shared file. *name is set if there is such a link. */
struct elf_file *find_shared_debug_file(const struct search_paths *paths, struct elf_file *file,
                                        const char **name);
struct elf_file *find_dwarf_package(const struct search_paths *paths, const char *binary,
                                    const char *debug_file);
struct elf_file *find_own_vdso(void);
