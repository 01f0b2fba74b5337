/*
 * The folders and files in a line table's header (DWARF 5, 6.2.4). They are read here because
 * libdwarf 20210528 follows a folder number that is out of range, and crashes.
 */
#include "units.h"

enum { MD5_SIZE = 16 };

struct entry {
    const char *name;
    uint64_t folder;
    const uint8_t *md5;
};

struct table_reader {
    struct elf_file *file;
    struct cursor *in;
    size_t offset_size;
    VEC(struct entry) folders, files;
};

static void table_reader_free(struct table_reader *reader)
{
    vec_free(&reader->folders);
    vec_free(&reader->files);
}

static const char *read_name(const struct table_reader *reader, uint64_t form)
{
    if (form == DW_FORM_string)
        return cursor_string(reader->in);
    const char *section = form == DW_FORM_line_strp ? ".debug_line_str" : ".debug_str";
    struct cursor text = cursor_at(elf_bytes_named(reader->file, section),
                                   cursor_uint(reader->in, reader->offset_size), false);
    const char *name = cursor_string(&text);
    reader->in->failed |= text.failed;
    return name;
}

static void read_field(const struct table_reader *reader, uint64_t kind, uint64_t form,
                       struct entry *entry)
{
    struct cursor *in = reader->in;
    struct entry read = {.name = ""};
    if (form == DW_FORM_string || form == DW_FORM_line_strp || form == DW_FORM_strp)
        read.name = read_name(reader, form);
    else if (form == DW_FORM_udata)
        read.folder = cursor_varint(in);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2)
        read.folder = cursor_uint(in, form == DW_FORM_data1 ? 1 : 2);
    else if (form == DW_FORM_data4 || form == DW_FORM_data8)
        read.folder = cursor_uint(in, form == DW_FORM_data4 ? 4 : 8);
    else if (form == DW_FORM_data16)
        read.md5 = cursor_take(in, MD5_SIZE).data;
    else
        cursor_take(in, form == DW_FORM_block ? cursor_varint(in) : UINT64_MAX);
    entry->name = kind == DW_LNCT_path ? read.name : entry->name;
    entry->folder = kind == DW_LNCT_directory_index ? read.folder : entry->folder;
    entry->md5 = kind == DW_LNCT_MD5 ? read.md5 : entry->md5;
}

/* From version 5 on, a list starts with the kinds and forms of its entries' fields. */
static sp_error *read_list(struct table_reader *reader, __typeof__(reader->files) *list)
{
    struct cursor *in = reader->in;
    unsigned field_count = cursor_u8(in);
    struct cursor formats = *in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_varint(in);
    for (uint64_t count = cursor_varint(in); count && field_count && !in->failed; count--) {
        struct entry entry = {.name = ""};
        struct cursor format = formats;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t kind = cursor_varint(&format);
            read_field(reader, kind, cursor_varint(&format), &entry);
        }
        if (!in->failed)
            TRY(vec_push(list, entry));
    }
    return NULL;
}

/* Before that, each list ends in an empty name, and number 0 is left out. */
static sp_error *read_old_lists(struct table_reader *reader)
{
    struct cursor *in = reader->in;
    struct entry entry = {.name = ""};
    TRY(vec_push(&reader->files, entry));
    do
        TRY(vec_push(&reader->folders, entry));
    while (*(entry.name = cursor_string(in)));
    while (*(entry.name = cursor_string(in))) {
        entry.folder = cursor_varint(in);
        cursor_varint(in); /* its time and size */
        cursor_varint(in);
        TRY(vec_push(&reader->files, entry));
    }
    return NULL;
}

sp_error *line_program_files(struct line_program *program, struct elf_file *file, struct unit *unit)
{
    SCOPED(table_reader_free)
    struct table_reader reader = {
        .file = file, .in = &program->lists, .offset_size = program->offset_size};
    if (program->version >= 5) {
        TRY(read_list(&reader, &reader.folders));
        TRY(read_list(&reader, &reader.files));
    } else {
        TRY(read_old_lists(&reader));
    }
    vec_each (entry, &reader.files) {
        bool has_folder = entry->folder < reader.folders.count;
        program->lists.failed |= !has_folder;
        TRY(vec_push(&unit->files,
                     (struct source_file){
                         .path = entry->name,
                         .md5 = entry->md5,
                         .folder = has_folder ? reader.folders.items[entry->folder].name : ""}));
    }
    return NULL;
}
