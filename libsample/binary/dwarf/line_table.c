#include "line_table.h"

#include "units.h"

#include "libsample/base/path.h"

struct line_program {
    struct elf_file *file;
    uint16_t version;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    size_t offset_size;
    struct cursor lists; /* of directories and files; `failed` if they are damaged */
    struct bytes operand_counts;
    struct cursor code; /* `failed` if the program is damaged */
};

struct entry {
    const char *name;
    uint64_t dir;
    const uint8_t *md5;
};

typedef VEC(struct entry) entry_vec;

static const char *read_name(struct line_program *program, uint64_t form)
{
    if (form == DW_FORM_string)
        return cursor_string(&program->lists);
    const char *section = form == DW_FORM_line_strp ? ".debug_line_str" : ".debug_str";
    struct cursor text =
        elf_cursor(program->file, section, cursor_uint(&program->lists, program->offset_size));
    const char *name = cursor_string(&text);
    program->lists.failed |= text.failed;
    return name;
}

static void read_field(struct line_program *program, uint64_t kind, uint64_t form,
                       struct entry *entry)
{
    struct cursor *in = &program->lists;
    struct entry read = {.name = ""};
    if (form == DW_FORM_string || form == DW_FORM_line_strp || form == DW_FORM_strp)
        read.name = read_name(program, form);
    else if (form == DW_FORM_udata)
        read.dir = cursor_varint(in);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2)
        read.dir = cursor_uint(in, form == DW_FORM_data1 ? 1 : 2);
    else if (form == DW_FORM_data4 || form == DW_FORM_data8)
        read.dir = cursor_uint(in, form == DW_FORM_data4 ? 4 : 8);
    else if (form == DW_FORM_data16)
        read.md5 = cursor_take(in, 16).data;
    else
        cursor_take(in, form == DW_FORM_block ? cursor_varint(in) : UINT64_MAX);
    entry->name = kind == DW_LNCT_path ? read.name : entry->name;
    entry->dir = kind == DW_LNCT_directory_index ? read.dir : entry->dir;
    entry->md5 = kind == DW_LNCT_MD5 ? read.md5 : entry->md5;
}

/* From version 5 on, a list starts with the content types and forms of its entries' fields. */
static sp_error *read_list(struct line_program *program, entry_vec *list)
{
    struct cursor *in = &program->lists;
    unsigned field_count = cursor_u8(in);
    struct cursor formats = *in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_varint(in);
    for (uint64_t count = cursor_varint(in); count && field_count && !in->failed; count--) {
        struct entry entry = {.name = ""};
        struct cursor format = formats;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t kind = cursor_varint(&format);
            read_field(program, kind, cursor_varint(&format), &entry);
        }
        if (!in->failed)
            TRY(vec_push(list, entry));
    }
    return NULL;
}

/* Before version 5, each list ends with an empty name, and entry 0 is implicit. */
static sp_error *read_old_lists(struct cursor *in, entry_vec *dirs, entry_vec *files)
{
    struct entry entry = {.name = ""};
    TRY(vec_push(files, entry));
    do
        TRY(vec_push(dirs, entry));
    while (*(entry.name = cursor_string(in)));
    while (*(entry.name = cursor_string(in))) {
        entry.dir = cursor_varint(in);
        cursor_varint(in); /* mtime and size */
        cursor_varint(in);
        TRY(vec_push(files, entry));
    }
    return NULL;
}

static sp_error *line_program_files(struct line_program *program, struct unit *unit)
{
    SCOPED_MEMORY entry_vec dirs = {0}, files = {0};
    if (program->version >= 5) {
        TRY(read_list(program, &dirs));
        TRY(read_list(program, &files));
    } else {
        TRY(read_old_lists(&program->lists, &dirs, &files));
    }
    vec_each (entry, &files) {
        bool has_dir = entry->dir < dirs.count;
        program->lists.failed |= !has_dir;
        const char *dir = has_dir ? dirs.items[entry->dir].name : "";
        TRY(vec_push(&unit->files, (struct source_file){entry->name, entry->md5, dir}));
    }
    return NULL;
}

static struct line_program line_program_open(struct elf_file *file, Dwarf_Die unit)
{
    struct cursor in = elf_cursor(file, ".debug_line", die_number(unit, DW_AT_stmt_list));
    uint64_t length = cursor_u32(&in);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;
    struct line_program program = {file, .offset_size = offset_size};
    program.code = cursor_split(&in, offset_size == 8 ? cursor_u64(&in) : length);
    program.version = cursor_u16(&program.code);
    cursor_take(&program.code, program.version >= 5 ? 2 : 0); /* address and segment sizes */
    struct cursor header = cursor_split(&program.code, cursor_uint(&program.code, offset_size));
    program.instruction_size = cursor_u8(&header);
    cursor_take(&header, program.version >= 4 ? 2 : 1); /* VLIW operations, and default_is_stmt */
    program.line_base = (int8_t)cursor_int(&header, 1);
    program.line_range = cursor_u8(&header);
    program.opcode_base = cursor_u8(&header);
    program.operand_counts = cursor_take(&header, program.opcode_base - UINT64_C(1));
    if (header.failed || !program.line_range || program.version < 2 || program.version > 5)
        cursor_take(&program.code, UINT64_MAX);
    program.lists = header;
    return program;
}

struct sequence {
    struct unit *unit;
    size_t first_row;
    struct line_row now;
};

/* Of several rows for one address, the last describes the instruction. */
static void drop_shadowed_row(struct sequence *sequence)
{
    struct unit *unit = sequence->unit;
    if (unit->rows.count > sequence->first_row &&
        vec_last(&unit->rows)->address == sequence->now.address)
        unit->rows.count--;
}

static sp_error *add_row(struct sequence *sequence)
{
    drop_shadowed_row(sequence);
    TRY(vec_push(&sequence->unit->rows, sequence->now));
    sequence->unit->has_discriminators |= sequence->now.discriminator != 0;
    sequence->now.discriminator = 0;
    return NULL;
}

static sp_error *end_sequence(struct sequence *sequence)
{
    struct unit *unit = sequence->unit;
    size_t first = sequence->first_row;
    drop_shadowed_row(sequence);
    uint64_t start = unit->rows.count > first ? unit->rows.items[first].address : 0;
    uint64_t rows = id_pair((uint32_t)first, (uint32_t)(unit->rows.count - first));
    if (unit->rows.count > first && elf_is_code(unit->owner->session.file, start))
        TRY(vec_push(&unit->sequences, (struct range){start, sequence->now.address, rows, 0}));
    else
        unit->rows.count = first;
    *sequence = (struct sequence){unit, unit->rows.count, {.file = 1, .line = 1}};
    return NULL;
}

static sp_error *run_extended(struct cursor *code, struct sequence *sequence)
{
    struct cursor operands = cursor_split(code, cursor_varint(code));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address)
        sequence->now.address = cursor_uint(&operands, operands.left);
    if (opcode == DW_LNE_set_discriminator)
        sequence->now.discriminator = (uint32_t)cursor_varint(&operands);
    return opcode == DW_LNE_end_sequence ? end_sequence(sequence) : NULL;
}

static sp_error *line_program_run(struct line_program *program, struct unit *unit)
{
    struct sequence sequence = {unit, 0, {.file = 1, .line = 1}};
    struct line_row *now = &sequence.now;
    struct cursor *code = &program->code;
    while (code->left) {
        unsigned opcode = cursor_u8(code);
        if (opcode >= program->opcode_base) {
            unsigned special = opcode - program->opcode_base;
            now->address += (uint64_t)special / program->line_range * program->instruction_size;
            now->line += (uint32_t)program->line_base + special % program->line_range;
            TRY(add_row(&sequence));
        } else if (opcode == 0) {
            TRY(run_extended(code, &sequence));
        } else if (opcode == DW_LNS_copy) {
            TRY(add_row(&sequence));
        } else if (opcode == DW_LNS_advance_pc) {
            now->address += cursor_varint(code) * program->instruction_size;
        } else if (opcode == DW_LNS_const_add_pc) {
            uint64_t special = 255u - program->opcode_base;
            now->address += special / program->line_range * program->instruction_size;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            now->address += cursor_u16(code);
        } else if (opcode == DW_LNS_advance_line) {
            now->line += (uint32_t)cursor_sleb128(code);
        } else if (opcode == DW_LNS_set_file) {
            now->file = (uint32_t)cursor_varint(code);
        } else {
            for (unsigned i = 0; i < program->operand_counts.data[opcode - 1]; i++)
                cursor_varint(code);
        }
    }
    ranges_sort(&unit->sequences);
    return NULL;
}

/* Also reads the unit's files, the first time. *program is untouched if there is no line table. */
static sp_error *open_table(struct debug_info *info, struct unit *unit,
                            struct line_program *program)
{
    struct session *session = &unit->owner->session;
    SCOPED_DIE die = die_at(session, unit->die);
    bool had_files = unit->has_files;
    unit->has_files = true;
    if (!die_has(die, DW_AT_stmt_list))
        return NULL;
    unit->dir = die_string(info, unit, die, DW_AT_comp_dir) ?: "";
    *program = line_program_open(session->file, die);
    if (!had_files)
        TRY(line_program_files(program, unit));
    if (program->lists.failed)
        session_record_error(session, ".debug_line");
    return NULL;
}

/* A relative compilation directory may also be directory 0, and must not be prepended twice. */
static bool is_under(const char *path, const char *dir)
{
    return starts_with(path, dir) && path[strlen(dir)] == '/';
}

static sp_error *complete_path(struct debug_info *info, const struct unit *unit,
                               struct source_file *file)
{
    SCOPED(arena_free) struct arena arena = {0};
    char tidy[PATH_MAX];
    const char *path = file->path, *dir = TAKE(file->dir);
    if (*path && *path != '/' && *dir)
        TRY(allocated(path = arena_printf(&arena, "%s/%s", dir, path)));
    if (*path && *path != '/' && *unit->dir && !is_under(path, unit->dir))
        TRY(allocated(path = arena_printf(&arena, "%s/%s", unit->dir, path)));
    return intern_copy(&info->strings, path_normalize(path, tidy), &file->path);
}

sp_error *unit_file(struct debug_info *info, struct unit *unit, uint64_t number,
                    struct source_file *file)
{
    unit = unit->skeleton ? unit->skeleton : unit;
    if (!unit->has_files)
        TRY(open_table(info, unit, &(struct line_program){0}));
    if (number >= unit->files.count) {
        *file = (struct source_file){.path = ""};
        return NULL;
    }
    struct source_file *entry = &unit->files.items[number];
    if (entry->dir)
        TRY(complete_path(info, unit, entry));
    *file = *entry;
    return NULL;
}

sp_error *unit_read_lines(struct debug_info *info, struct unit *unit)
{
    struct line_program program = {0};
    TRY(open_table(info, unit, &program));
    TRY(line_program_run(&program, unit));
    if (program.code.failed)
        session_record_error(&unit->owner->session, ".debug_line");
    return NULL;
}

const struct line_row *unit_find_line(const struct unit *unit, uint64_t address)
{
    const struct range *sequence = ranges_find(&unit->sequences, address);
    if (!sequence)
        return NULL;
    const struct line_row *rows = unit->rows.items + (sequence->value >> 32);
    size_t end = upper_bound(rows, (uint32_t)sequence->value, sizeof *rows, 0, address);
    return end ? &rows[end - 1] : NULL;
}
