#include "sheet.h"

const char *sheet_copy(struct sheet *sheet, const char *text)
{
    if (!text || !*text)
        return text ? "" : NULL;
    const char *copy = arena_string(&sheet->arena, text);
    sheet->failed |= !copy;
    return copy ? copy : "";
}

const char *sheet_printf(struct sheet *sheet, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    sheet->failed |= text.failed;
    return sheet_copy(sheet, text_string(&text));
}

struct block *sheet_add(struct sheet *sheet, enum block_kind kind, enum style style,
                        const char *format, ...)
{
    if (sheet->write_record || sheet->failed)
        return &sheet->discarded;
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    struct block block = {kind, style, .text = sheet_copy(sheet, text_string(&text))};
    sheet->failed |= text.failed || !succeeded(vec_push(&sheet->blocks, block));
    return sheet->failed ? &sheet->discarded : vec_last(&sheet->blocks);
}

void sheet_more(struct sheet *sheet, size_t count, const char *what)
{
    if (count)
        sheet_omission(sheet, "%zu more%s%s", count, *what ? " " : "", what);
}

void sheet_begin_table(struct sheet *sheet, struct sheet_table table)
{
    if (sheet->write_record)
        return;
    table.subject = sheet_copy(sheet, table.subject);
    table.columns.items = arena_copy(&sheet->arena, table.columns.items,
                                     table.columns.count * sizeof *table.columns.items);
    sheet->failed |= !table.columns.items;
    sheet_add(sheet, BLOCK_TABLE, STYLE_NONE, "%s", "")->table = table;
}

void sheet_show_row(struct sheet *sheet, const struct entry *row)
{
    if (sheet->write_record || sheet->failed)
        return;
    struct sheet_table *table = &vec_last(&sheet->blocks)->table;
    if (!succeeded(vec_append(&table->rows, row, table->row_size))) {
        sheet->failed = true;
        return;
    }
    char *copy = table->rows.items + table->rows.count - table->row_size;
    struct entry *entry = (void *)copy;
    const struct row *function = entry->function;
    entry->name = entry->name || !function ? sheet_copy(sheet, entry->name) : function->name;
    entry->file =
        function && entry->file == function->file ? entry->file : sheet_copy(sheet, entry->file);
    entry->time = sheet_copy(sheet, entry->time);
    entry->match = sheet_copy(sheet, entry->match);
    vec_each (column, &table->columns) {
        const char **text = (void *)(copy + column->field.offset);
        if (column->field.type == FIELD_TEXT && column->field.offset >= sizeof *entry)
            *text = sheet_copy(sheet, *text);
    }
}

void sheet_record_row(struct sheet *sheet, const struct entry *row)
{
    if (sheet->write_record)
        sheet->write_record(sheet->context, row);
}

void sheet_add_row(struct sheet *sheet, const struct entry *row)
{
    sheet_show_row(sheet, row);
    sheet_record_row(sheet, row);
}

sp_error *sheet_check(const struct sheet *sheet)
{
    return sheet->failed ? error_memory() : NULL;
}

void sheet_free(struct sheet *sheet)
{
    vec_each (block, &sheet->blocks)
        vec_free(&block->table.rows);
    vec_free(&sheet->blocks);
    arena_free(&sheet->arena);
}
