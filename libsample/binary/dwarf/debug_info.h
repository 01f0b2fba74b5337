/*
 * Maps an address to its function, inlined calls and source lines, using DWARF. Nothing is read
 * until an address needs it. A lookup has these steps:
 *
 *   1. Find the compilation unit, through .debug_aranges (single_units.h) or else by opening
 *      all units (units.h).
 *   2. On first use, decode its line table (line_table.h), open its split unit if it is a
 *      skeleton (split.h), and index its functions by address (die_ranges.h).
 *   3. Find the innermost inlined call, and name each scope from there outwards (names.h).
 *
 * state.h holds the shared data, and session.h wraps libdwarf. Damaged data is skipped and reported
 * by debug_info_problem(). CFI is separate: see frame_table.h and frame_index.h.
 */
#pragma once

#include "libsample/binary/elf/debug_files.h"
#include "libsample/binary/symbols/source_frame.h"

struct debug_info;

/* Process-wide. libdwarf's allocation tracking doubles its time, and this folder frees it all. */
void debug_info_disable_allocation_tracking(void);

/* `binary` is the path of the program or library itself. All three inputs are borrowed. */
MUST_USE sp_error *debug_info_open(struct elf_file *file, const char *binary,
                                   const struct search_paths *paths, struct debug_info **info);
void debug_info_free(struct debug_info *info);
/* Appends an address's frames, innermost first. Their strings may point into mapped files. */
MUST_USE sp_error *debug_info_find(struct debug_info *info, uint64_t address,
                                   source_frame_vec *frames);

/* How a unit was compiled. clang writes discriminators only for -fdebug-info-for-profiling. */
enum build_kind { BUILD_UNKNOWN, BUILD_BY_OTHER, BUILD_BY_CLANG, BUILD_FOR_PROFILING, BUILD_KINDS };

/* Leaves *kind unchanged if no unit has the address. */
MUST_USE sp_error *debug_info_find_build(struct debug_info *info, uint64_t address,
                                         enum build_kind *kind);

struct inlined_visitor {
    void *context;
    /* `host` is the out-of-line function that contains the copy. */
    sp_error *(*visit)(void *context, const char *name, const char *host);
};

/* Visits every inlined call, which reads all units. */
MUST_USE sp_error *debug_info_visit_inlined(struct debug_info *info,
                                            struct inlined_visitor visitor);
/* Checks every file in use. Returns the first that was overwritten, or NULL. */
const struct elf_file *debug_info_overwritten_file(struct debug_info *info);
/* What was damaged or missing, as the end of a sentence about the file; NULL if nothing. */
const char *debug_info_problem(struct debug_info *info);
