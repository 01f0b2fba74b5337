/* Finding binaries and their debug data, where gdb and perf do. Only a match is ever returned. */
#pragma once

#include "download.h"
#include "elf_file.h"

struct search_paths {
    string_vec binaries; /* files that the user named */
    string_vec debug_dirs;
    const char *sysroot;
    struct download_watcher downloads;
    /* How the user sets these, for the middle of a message or for one that is stored. May be NULL.
     */
    const char *(*advice)(const char *cause);
};

static inline const char *search_advice(const struct search_paths *paths, const char *cause)
{
    return paths->advice ? paths->advice(cause) : "";
}

/* Why a binary is not at hand. */
enum absence { ABSENT_NOT, ABSENT_MISSING, ABSENT_CHANGED, ABSENT_DAMAGED, ABSENT_UNPROVEN };

/* What is known of a binary from an earlier run. */
struct binary_identity {
    const char *path;
    const char *build_id; /* "" if unknown */
    uint64_t inode;       /* 0 if unknown */
    int64_t recorded_at;  /* Unix seconds; 0 if unknown */
    bool is_program;
};

/*
 * Without a build id, the file at the recorded path must have the recorded inode and be no newer
 * than the recording. Another that the user names is taken on their word.
 */
struct elf_file *find_binary(const struct search_paths *paths,
                             const struct binary_identity *identity, enum absence *absence);
/* A file that lay where a binary's debug file belongs, and could not be used. */
struct misfit {
    char *path; /* its holder frees it */
    enum absence absence;
};

/* A separate debug file, by build id, by .gnu_debuglink, or from debuginfod. `root` may be NULL. */
struct elf_file *find_debug_file(const struct search_paths *paths, struct elf_file *binary,
                                 const char *root, struct misfit *misfit);
/* The symbol table that MiniDebugInfo keeps inside a stripped file. */
struct elf_file *find_mini_debug_info(struct elf_file *binary);
/* dwz's shared file. *name is set if the file refers to one. */
struct elf_file *find_shared_debug_file(const struct search_paths *paths, struct elf_file *file,
                                        const char **name);
struct elf_file *find_dwarf_package(const struct search_paths *paths, const char *binary,
                                    const char *debug_file);
/* This machine's vdso, or NULL. */
struct elf_file *find_own_vdso(void);
