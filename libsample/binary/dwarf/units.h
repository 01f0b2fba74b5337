/* The state that the files behind debug_info.h share. */
#pragma once

#include "debug_info.h"
#include "session.h"

#include "libsample/base/keyed.h"
#include "libsample/binary/ranges.h"

struct source_file {
    const char *path;
    const uint8_t *md5;
    const char *folder; /* NULL once `path` is whole */
};

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

/* An out-of-line function, or one call inlined into it. */
struct scope {
    uint64_t die;
    uint32_t parent; /* NO_ID for the out-of-line function */
    uint32_t call_file, call_line;
    const struct function_name *name; /* found on first use */
};

struct function_body {
    uint64_t die;
    VEC(struct scope) scopes; /* empty until first use; the function itself comes first */
    range_vec inlined;        /* value: a scope. Outer ones come before those inside them. */
};

struct unit {
    uint64_t die; /* first, as units are searched by it */
    struct debug_file *owner;
    uint16_t version;
    uint8_t address_size, offset_size;
    uint64_t base_address, address_base, range_lists_base, old_ranges_base;
    uint64_t split_id;
    uint64_t language; /* 0 until it is needed */
    bool is_skeleton;
    struct unit *skeleton; /* of a split unit: it has the lines and the addresses */
    struct unit *contents; /* once loaded: the unit itself, or its split unit */

    bool has_files;
    const char *folder;            /* where it was compiled */
    VEC(struct source_file) files; /* by the numbers that DWARF uses */
    VEC(struct line_row) rows;
    range_vec sequences; /* value: the first row and the count of rows */

    bool searched_deep;
    range_vec function_ranges; /* value: a position in `functions` */
    VEC(struct function_body) functions;
    address_vec top_level; /* the DIEs just below the unit, to find a DIE's parents by */
};

/* The main file, dwz's shared file, a .dwo, or one unit's share of a .dwp. */
struct debug_file {
    struct session session;
    bool owns_file;
    bool is_single; /* one unit of the main file; its offsets count from that unit */
    struct bytes range_lists;
    VEC(struct unit) units;
    struct int_map names; /* DIE -> a position in debug_info.names */
    struct debug_file *next;
};

struct function_name {
    const char *name, *system_name, *file;
    uint32_t line;
};

struct debug_info {
    const char *binary;
    const struct search_paths *paths;
    struct debug_file main, *shared, *splits;
    struct elf_file *package;
    bool package_sought;
    bool has_all_units;                /* until then, main has none */
    range_vec unit_ranges;             /* value: a position in main.units */
    range_vec single_ranges;           /* value: a unit's offset */
    KEYED(struct unit *) single_units; /* by that; their files are among `splits` */
    VEC(struct function_name *) names;
    struct interner strings;
    struct arena arena;
    const char *problem;
};

/* A DIE and where it lives. */
struct die_ref {
    struct unit *unit; /* NULL for none */
    uint64_t offset;
};

/* units.c */
/* Shows libdwarf so much of .debug_info, and reads the units there. */
MUST_USE sp_error *debug_file_open(struct debug_file *file, uint64_t offset, uint64_t size);
MUST_USE sp_error *open_all_units(struct debug_info *info);
/* Appends its code ranges, each with `value`. It cannot be searched before. */
MUST_USE sp_error *unit_read_ranges(struct debug_info *info, struct unit *unit, uint64_t value,
                                    range_vec *ranges);
MUST_USE sp_error *debug_file_read_units(struct debug_file *file);
/* For a walk over all units: reading each one's header maps far more of the file than that. */
void forget_passed_units(const struct unit *unit);
void debug_file_close(struct debug_file *file);
const char *die_string(struct debug_info *info, const struct unit *unit, Dwarf_Die die,
                       Dwarf_Half name);
struct die_ref die_reference(struct debug_info *info, struct unit *unit, Dwarf_Die die,
                             Dwarf_Half name);

/* single_units.c: *unit stays NULL where all units have to be opened. */
MUST_USE sp_error *single_units_list(struct debug_info *info);
MUST_USE sp_error *single_unit_at(struct debug_info *info, uint64_t address, struct unit **unit);

/* die_ranges.c: appends the DIE's code ranges, each with `value`. */
MUST_USE sp_error *die_ranges(struct debug_info *info, const struct unit *unit, Dwarf_Die die,
                              uint64_t value, range_vec *ranges);
uint64_t die_low_pc(struct debug_info *info, const struct unit *unit, Dwarf_Die die);

/* line_program.c */
struct line_program {
    uint16_t version;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    size_t offset_size;
    struct cursor lists; /* of folders and files; `failed` if they are damaged */
    struct bytes operand_counts;
    struct cursor code; /* `failed` if the program is damaged */
};

struct line_program line_program_open(struct cursor in);
/* Fills the unit's rows and sequences. */
MUST_USE sp_error *line_program_run(struct line_program *program, const struct elf_file *file,
                                    struct unit *unit);

/* line_files.c: fills the unit's files, whose strings are borrowed from `file`. */
MUST_USE sp_error *line_program_files(struct line_program *program, struct elf_file *file,
                                      struct unit *unit);

/* lines.c */
MUST_USE sp_error *unit_read_lines(struct debug_info *info, struct unit *unit);
const struct line_row *unit_find_line(const struct unit *unit, uint64_t address);
MUST_USE sp_error *unit_file(struct debug_info *info, struct unit *unit, uint64_t number,
                             struct source_file *file);

/* names.c */
MUST_USE sp_error *function_name_of(struct debug_info *info, struct die_ref function,
                                    const struct function_name **name);

/* split.c: *split stays NULL, and a problem is noted, if the unit's .dwo cannot be found. */
MUST_USE sp_error *open_split_unit(struct debug_info *info, struct unit *skeleton,
                                   struct unit **split);
