/*
 * A module is one body of code: a program, a library, the kernel, or a process's JIT output. Given
 * an address, it returns the function, source lines, machine code or unwind rule.
 *
 *   module.c            attaches the ELF file, and loads symbols and CFI on first use
 *   module_code.c       code and unwind rules: .eh_frame, then .debug_frame, then Go's table
 *   module_functions.c  function bounds: symbols, then FDEs, then a sweep of the code
 *   module_symbolize.c  source frames: DWARF, then Go's table, then symbols
 *   module_variables.c  data symbols
 *   module_problem.c    why any of these is incomplete
 *
 * lookup.h goes from a name to its code, exits.h from there to where its calls end, and
 * basic_blocks.h to its flow of control.
 *
 * These build on dwarf/ and go/, which build on symbols/, which builds on elf/ and arch/.
 *
 * Files are untrusted, and may change while mapped. Every read therefore runs under a guard, and no
 * result points into a file that can change. An overwritten file yields no further results, nor
 * does a part whose reader crashed; the other files and parts remain usable. One thread may unwind
 * with a module while one other thread symbolizes.
 */
#pragma once

#include "dwarf/debug_info.h"
#include "dwarf/frame_index.h"
#include "dwarf/frame_table.h"
#include "go/table.h"
#include "libsample/base/text.h"
#include "libsample/binary/elf/guard.h"
#include "libsample/binary/symbols/routines.h"
#include "libsample/binary/symbols/symbols.h"

enum module_kind { MODULE_FILE, MODULE_KERNEL, MODULE_JIT, MODULE_INTERPRETED };
enum { EH_FRAME, DEBUG_FRAME, CFI_SECTIONS };

/* The units of crash isolation: a crash disables only the part that was being read. */
enum module_part {
    PART_IMAGE, /* the code, .eh_frame_hdr, and Go's table */
    PART_DEBUG_SEARCH,
    PART_SYMBOLS,
    PART_FRAME_TABLES,
    PART_DEBUG_INFO,
    PART_VARIABLES,
    PART_COUNT,
};

struct module {
    enum module_kind kind;
    char *path;
    char build_id[BUILD_ID_TEXT_SIZE];
    char *root; /* the process's root directory, or NULL for / */
    const struct search_paths *paths;
    struct elf_file *elf; /* NULL for the reason in `absence` */
    enum absence absence;
    struct frame_index frame_index;
    bool is_go;
    struct go_table go_table;
    int crashes[PART_COUNT]; /* signals, or 0 */

    pthread_mutex_t loading;
    bool searched_debug_file, has_symbols, has_frame_table[CFI_SECTIONS], has_debug_info;
    struct elf_file *debug_file, *mini_debug_file;
    struct rejected_file rejected_debug_file;
    struct symbols symbols; /* for the kernel, filled by the module's owner */
    struct routines routines;
    struct frame_table *frame_tables[CFI_SECTIONS];
    struct debug_info *debug_info;
    struct elf_file *frame_files[CFI_SECTIONS];
    const struct elf_file *overwritten_debug_file; /* among those that `debug_info` reads */
    struct interner strings, variables;
    struct int_map variable_ids; /* by address; for the unwinding thread, like `variables` */
    struct arena expressions;    /* of unwind rules */
    struct arena arena;
};

MUST_USE sp_error *module_new(enum module_kind kind, const char *path, const char *build_id,
                              const struct search_paths *paths, struct module **module);
void module_release(struct module **module);
/* Takes ownership of `elf`, which may be NULL. */
void module_attach(struct module *module, struct elf_file *elf);

/* Locates and attaches a recorded module's file. `identity` needs no path or build id. */
void module_find_file(struct module *module, struct binary_identity identity);

/* Whether the file is at its recorded path, with no user-specified search paths in effect. */
bool module_is_at_recorded_path(const struct module *module);

/* Turns an address in a process's mapping of the module into one of the file, if it has it. */
bool module_address_of(const struct module *module, sp_mapping mapping, uint64_t mapped,
                       uint64_t *address);

/* All addresses below are ELF virtual addresses, as in the file's symbol table. */

MUST_USE sp_error *module_symbol(struct module *module, uint64_t address, struct symbol *symbol);
/* The function containing an address. The name is NULL if only its bounds are known. */
MUST_USE sp_error *module_function(struct module *module, uint64_t address,
                                   struct symbol *function);
/* Writes "name" or "name+0xOFFSET" to an empty text if a variable is there. Requires `elf`. */
MUST_USE sp_error *module_variable(struct module *module, uint64_t address, struct text *name);
/* `which` is EH_FRAME or DEBUG_FRAME. *table is NULL if there is no such section. */
MUST_USE sp_error *module_frame_table(struct module *module, size_t which,
                                      struct frame_table **table);

/* Looks up the unwind tables. If they have become unreadable, *found is set with RULE_NONE. */
MUST_USE sp_error *module_rule(struct module *module, const struct arch *arch, uint64_t address,
                               struct unwind_rule *rule, bool *found);
/* Copies up to `size` bytes of code into `buffer`. Empty if the code has become unreadable. */
struct bytes module_code(struct module *module, uint64_t address, uint8_t *buffer, size_t size);
/* Like module_code(), for any length. Replaces the contents of `code`. */
MUST_USE sp_error *module_code_between(struct module *module, uint64_t start, uint64_t end,
                                       byte_vec *code);

/* Replaces `frames` with an address's frames, innermost first; none if nothing is known. A function
 * without a symbol is named "FILE+0xSTART", with an empty system_name. */
MUST_USE sp_error *module_symbolize(struct module *module, uint64_t address,
                                    source_frame_vec *frames);
/* The frames as the compiler described them, without corrections from the symbols. */
MUST_USE sp_error *module_debug_frames(struct module *module, uint64_t address,
                                       source_frame_vec *frames);
MUST_USE sp_error *module_build_kind(struct module *module, uint64_t address,
                                     enum build_kind *kind);
/* The visitor runs under a guard, and must copy the names that it keeps. */
MUST_USE sp_error *module_visit_inlined(struct module *module, struct inlined_visitor visitor);
/* Why names or stacks are incomplete, as the end of a sentence about the file; or NULL. */
const char *module_problem(struct module *module);

/* Internal to module*.c. */

/* Runs `work` under a guard, unless the part has already crashed. */
MUST_USE sp_error *part_read(struct module *module, enum module_part part, guarded_work *work,
                             void *context);
/* The signal that ended a read of the part, or 0. */
int part_crash(const struct module *module, enum module_part part);
/* Whether what was just read can be trusted: no crash, and `file` is unchanged. */
bool part_is_intact(struct module *module, enum module_part part, struct elf_file *file);
/* The separate debug file if one is needed and found, or else the module's own. Hold `loading`. */
struct elf_file *dwarf_source(struct module *module);

/* Opts in to the process-wide settings for reading binaries. A tool calls it at start-up. */
void binary_set_up_process(void);
