/* Functions, inlined calls and lines from DWARF. A unit is read when an address first needs it. */
#pragma once

#include "libsample/binary/debug_files.h"

struct source_frame {
    const char *name; /* NULL where the debug data has lines but names no function */
    const char *system_name;
    const char *file;
    uint32_t line;
    uint32_t start_line; /* 0 if the function starts in another file than this line's */
    const uint8_t *md5;  /* of the file as it was compiled, if the compiler noted it */
};

typedef VEC(struct source_frame) source_frame_vec;

struct debug_info;

/* `binary` is the path of the program or library itself. All three are borrowed. */
MUST_USE sp_error *debug_info_open(struct elf_file *file, const char *binary,
                                   const struct search_paths *paths, struct debug_info **info);
void debug_info_free(struct debug_info *info);
/* Appends an address's frames, innermost first. Their strings may lie in its files. */
MUST_USE sp_error *debug_info_find(struct debug_info *info, uint64_t address,
                                   source_frame_vec *frames);
/* Looks at each file that it reads; the first that was overwritten, or NULL. */
const struct elf_file *debug_info_overwritten_file(struct debug_info *info);
/* What was damaged or missing, as the end of a sentence about the file; NULL if nothing. */
const char *debug_info_problem(struct debug_info *info);
