/*
 * One body of code: a program, a library, the kernel, or a process's JIT output. Its tables load
 * on first use. One thread may unwind with it while one other thread symbolizes.
 *
 * All reading of its files goes through here, and nothing that it returns points into one that may
 * change. A file that is overwritten gives no more answers, nor does a part whose reading crashed;
 * the other files and parts go on, and module_problem() says what happened.
 */
#pragma once

#include "dwarf/debug_info.h"
#include "dwarf/frame_index.h"
#include "dwarf/frame_table.h"
#include "go/table.h"
#include "routines.h"
#include "symbols.h"

#include "libsample/base/hash.h"
#include "libsample/base/text.h"

enum module_kind { MODULE_FILE, MODULE_KERNEL, MODULE_JIT };

/* What one crash costs. */
enum module_part {
    PART_IMAGE, /* the code, the index of unwind rules, and Go's table */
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
    char *root; /* where its process's files are found, if not under / */
    const struct search_paths *paths;
    struct elf_file *elf; /* NULL for the reason in `absence` */
    enum absence absence;
    struct frame_index frame_index;
    bool is_go;
    struct go_table go_table;
    int crashes[PART_COUNT]; /* signals, or 0 */

    pthread_mutex_t loading;
    bool has_debug_file, has_symbols, has_frame_table[2], has_debug_info;
    struct elf_file *debug_file, *mini_debug_file;
    struct misfit debug_misfit;
    struct symbols symbols; /* for the kernel and JIT code, filled by the module's owner */
    struct routines routines;
    struct frame_table *frame_tables[2];
    struct debug_info *debug_info;
    struct elf_file *frame_files[2];
    const struct elf_file *overwritten_debug_file; /* any that `debug_info` reads */
    struct interner names, debug_strings, variables;
    struct int_map variable_ids; /* by address; like `variables`, for the thread that unwinds */
    struct arena expressions;    /* of unwind rules */
    struct arena arena;
};

MUST_USE sp_error *module_new(enum module_kind kind, const char *path, const char *build_id,
                              const struct search_paths *paths, struct module **module);
void module_release(struct module **module);
/* Takes the file over. */
void module_attach(struct module *module, struct elf_file *elf);

/* Looks for the file of a module from an earlier run; the path and build id are filled in. */
void module_seek_file(struct module *module, struct binary_identity identity);

/* Whether its file lies at its recorded path, and no search path of the user's led to it. */
bool module_is_installed_here(const struct module *module);

/* Addresses below are the file's own, as in its symbol table. */

MUST_USE sp_error *module_symbol(struct module *module, uint64_t address, struct symbol *symbol);
/* The function around an address: its symbol, or else its unwind entry or routine, without a name.
 */
MUST_USE sp_error *module_function(struct module *module, uint64_t address,
                                   struct symbol *function);
/* Adds "name" or "name+0xOFFSET" to an empty text, if a variable is there. It needs a file. */
MUST_USE sp_error *module_variable(struct module *module, uint64_t address, struct text *name);
/* 0 is .eh_frame and 1 .debug_frame. *table is NULL if there is none. */
MUST_USE sp_error *module_frame_table(struct module *module, size_t which,
                                      struct frame_table **table);

/* What the unwind tables say. If they can no longer be read, that is RULE_NONE, and `found`. */
MUST_USE sp_error *module_rule(struct module *module, const struct arch *arch, uint64_t address,
                               struct unwind_rule *rule, bool *found);
/* Copies up to `size` bytes of code into `room`. Empty if it can no longer be read. */
struct bytes module_code(struct module *module, uint64_t address, uint8_t *room, size_t size);
/* The same, for code of any length: it replaces `code`. */
MUST_USE sp_error *module_code_between(struct module *module, uint64_t start, uint64_t end,
                                       byte_vec *code);

/*
 * Replaces `frames` with an address's frames, innermost first; none if nothing is known. A
 * function without a symbol is named after its start, with an empty system_name.
 */
MUST_USE sp_error *module_symbolize(struct module *module, uint64_t address,
                                    source_frame_vec *frames);
/* What keeps names from being whole, as the end of a sentence about the file; NULL if nothing. */
const char *module_problem(struct module *module);
bool module_has_crashed(const struct module *module);
