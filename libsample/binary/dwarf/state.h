/* The state that the files behind debug_info.h share. */
#pragma once

#include "session.h"

#include "libsample/base/keyed.h"
#include "libsample/binary/elf/debug_files.h"
#include "libsample/binary/symbols/ranges.h"

struct source_file {
    const char *path;
    const uint8_t *md5;
    const char *dir; /* NULL once it has been joined to `path` */
};

struct line_row {
    uint64_t address;
    uint32_t file, line, discriminator;
};

/* An out-of-line function, or one call inlined into it. */
struct scope {
    uint64_t die;
    uint32_t parent; /* NO_ID for the out-of-line function */
    uint32_t call_file, call_line, call_discriminator;
    const struct function_name *name; /* found on first use */
};

struct function_body {
    uint64_t die;
    VEC(struct scope) scopes; /* empty until first use; the function itself comes first */
    range_vec inlined;        /* value: an index into `scopes`; outer scopes come first */
};

struct unit {
    uint64_t die; /* the search key, so it must come first */
    struct debug_file *owner;
    uint16_t version;
    uint8_t address_size, offset_size;
    uint64_t base_address, address_base, range_lists_base, old_ranges_base;
    uint64_t split_id;
    uint64_t language; /* 0 until it is needed */
    bool is_skeleton;
    struct unit *skeleton; /* for a split unit: has its lines and addresses */
    struct unit *contents; /* once loaded: the unit itself, or its split unit */

    bool has_files;
    const char *dir;               /* DW_AT_comp_dir */
    VEC(struct source_file) files; /* indexed by DWARF file number */
    VEC(struct line_row) rows;
    bool has_discriminators;
    range_vec sequences; /* value: id_pair(first row, row count) */

    bool searched_deep;
    range_vec function_ranges; /* value: an index into `functions` */
    VEC(struct function_body) functions;
    address_vec top_level; /* the unit's direct children, for finding a DIE's ancestors */
};

/* The main file, dwz's shared file, a .dwo, or one unit's contribution to a .dwp. */
struct debug_file {
    struct session session;
    bool owns_file;
    bool is_single; /* one unit of the main file; offsets are relative to that unit */
    struct bytes range_lists;
    VEC(struct unit) units;
    KEYED(const struct function_name *) names; /* by DIE offset */
    struct debug_file *next;
};

struct function_name {
    const char *name, *system_name, *file;
    uint32_t line;
};

#define NEEDS_FILE "needs %s, which is missing or from another build"

struct debug_info {
    const char *binary;
    const struct search_paths *paths;
    struct debug_file main, *extra_files; /* a list of all other open files */
    struct debug_file *shared;            /* dwz's, among `extra_files` */
    struct elf_file *package;
    bool searched_package;
    bool has_all_units;                /* until set, main.units is empty */
    range_vec unit_ranges;             /* value: an index into main.units */
    range_vec single_ranges;           /* value: a unit's offset */
    KEYED(struct unit *) single_units; /* by offset; their files are in `extra_files` */
    struct interner strings;
    struct arena arena;
    const char *problem;
};

struct die_ref {
    struct unit *unit; /* NULL for none */
    uint64_t offset;
};
