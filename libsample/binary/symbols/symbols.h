/*
 * Maps addresses to names. Fill the table from ELF symbol tables or /proc/kallsyms,
 * sort it, and then look addresses up. Where aliases share an address, the best-ranked one wins.
 *
 * The rest of this folder supplements the table: demangle.h produces display names, scopes.h
 * disambiguates them, routines.h finds functions that have no symbol, kernel_table.h caches the
 * kernel's symbols, and jit_log.h handles JIT code, from jitdump.h or perf_map.h.
 */
#pragma once

#include "ranges.h"

#include "libsample/base/hash.h"
#include "libsample/binary/elf/elf_file.h"

struct symbol_origin {
    uint32_t unit : 30; /* for a local symbol, 1 + an index into `units`; else 0 */
    uint32_t is_weak : 1;
    uint32_t is_indirect : 1; /* STT_GNU_IFUNC */
};

struct symbol {
    uint64_t start, end;
    const char *name; /* NULL where there is no symbol */
    bool is_sized;
    const struct symbol_origin *origin; /* NULL unless it is from an ELF symbol table */
};

struct symbols {
    range_vec ranges; /* value: id_pair(alias rank, index into `names`) */
    string_vec names;
    struct arena arena;

    /* Only for ELF files: */
    VEC(struct symbol_origin) origins; /* parallel to a prefix of `names` */
    string_vec units;                  /* source files */
    range_vec labels;                  /* local STT_NOTYPE symbols; value: an index into `names` */
    bool has_locals, has_versions;
    bool has_stems; /* see scopes.c */
    struct int_map unit_of_stem;
};

/* Borrows names from the file, or copies them if the file may change. */
MUST_USE sp_error *symbols_add_elf(struct symbols *symbols, struct elf_file *file);
/* The name is copied. */
MUST_USE sp_error *symbols_add_function(struct symbols *symbols, uint64_t start, uint64_t end,
                                        const char *name);
/* Names each PLT stub "target@plt". Call it after symbols_add_elf(). */
MUST_USE sp_error *symbols_add_plt(struct symbols *symbols, struct elf_file *file);
/* Parses /proc/kallsyms. Adds nothing if the addresses are hidden, as from unprivileged users. */
MUST_USE sp_error *symbols_add_kernel(struct symbols *symbols, char *text);
/* Required after adding symbols and before any lookup. */
void symbols_sort(struct symbols *symbols);

struct symbol symbols_find(const struct symbols *symbols, uint64_t address);
struct symbol symbol_of_range(const struct symbols *symbols, const struct range *range);
/* The last label at or before an address. It may be inside a function, and has no end. */
struct symbol symbols_last_label(const struct symbols *symbols, uint64_t address);
/* 0 if there is no such symbol. */
uint64_t symbols_address_of(const struct symbols *symbols, const char *name);
void symbols_free(struct symbols *symbols);
