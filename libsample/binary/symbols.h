/* Names for address ranges, from ELF symbol tables, the kernel or a JIT compiler. */
#pragma once

#include "elf_file.h"
#include "ranges.h"

#include "libsample/base/hash.h"

struct symbol {
    uint64_t start, end;
    const char *name; /* NULL where there is no symbol */
    bool is_sized;
    bool is_listed; /* and then: */
    uint32_t id;    /* its position in `names` */
};

struct symbol_origin {
    uint32_t unit : 31; /* for a local symbol, a position in `units` plus one; else 0 */
    uint32_t is_weak : 1;
};

struct symbols {
    range_vec ranges; /* value: a rank among aliases, above the position in `names` */
    string_vec names;
    struct arena arena;

    /* From ELF files alone: */
    VEC(struct symbol_origin) origins; /* of the first so many names */
    string_vec units;                  /* source files */
    range_vec labels;                  /* local and without a type; value: a position in `names` */
    bool has_locals, has_versions;
    bool has_stems; /* see scopes.c */
    struct int_map unit_of_stem;
};

/* Names are borrowed from the file, unless that may change. */
MUST_USE sp_error *symbols_add_elf(struct symbols *symbols, struct elf_file *file);
/* The name is copied. */
MUST_USE sp_error *symbols_add_function(struct symbols *symbols, uint64_t start, uint64_t end,
                                        const char *name);
/* Names each PLT stub "target@plt". Call it after symbols_add_elf(). */
MUST_USE sp_error *symbols_add_plt(struct symbols *symbols, struct elf_file *file);
/* From the text of /proc/kallsyms, which shows an ordinary user no addresses and so adds nothing.
 */
MUST_USE sp_error *symbols_add_kernel(struct symbols *symbols, char *text);
/* Reads the "START SIZE NAME" lines of a perf-PID.map; later lines replace earlier ones. */
MUST_USE sp_error *symbols_add_jit(struct symbols *symbols, char *text);
/* Needed between adding and finding. */
void symbols_sort(struct symbols *symbols);

struct symbol symbols_find(const struct symbols *symbols, uint64_t address);
struct symbol symbol_of_range(const struct symbols *symbols, const struct range *range);
/* The last label at or before an address. It may be inside a function, and has no end. */
struct symbol symbols_last_label(const struct symbols *symbols, uint64_t address);
/* 0 if there is no such symbol. */
uint64_t symbols_address_of(const struct symbols *symbols, const char *name);
void symbols_free(struct symbols *symbols);
