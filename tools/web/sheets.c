#include "sheets.h"

#include "tools/common/advice.h"
#include "tools/views/cells.h"
#include "tools/views/print.h"

/* A deep stack has thousands of rows, which no reader scrolls through. */
enum { MAX_TABLE_ROWS = 300 };

const char *style_name(enum style style)
{
    static const char *const names[] = {
        [STYLE_NONE] = "",   [STYLE_BOLD] = "bold", [STYLE_DIM] = "dim",
        [STYLE_HOT] = "hot", [STYLE_WARM] = "warm", [STYLE_GOOD] = "good"};
    return names[style];
}

static void put_column(FILE *stream, const char *before, const struct sheet_column *column,
                       const char *heading)
{
    static const char *const kinds[] = {[COLUMN_NUMBER] = "number",
                                        [COLUMN_SECONDARY] = "number secondary",
                                        [COLUMN_DETAIL] = "number detail",
                                        [COLUMN_WORD] = "word",
                                        [COLUMN_NAME] = "name",
                                        [COLUMN_COMMAND] = "command",
                                        [COLUMN_CODE] = "code",
                                        [COLUMN_OPTIONAL] = "word optional",
                                        [COLUMN_STRIP] = "strip"};
    static const char *const formats[] = {
        [AS_TEXT] = "text",         [AS_PLACE] = "place",    [AS_COUNT] = "count",
        [AS_AMOUNT] = "amount",     [AS_SHARE] = "share",    [AS_ROW_SHARE] = "rowShare",
        [AS_TOTAL] = "total",       [AS_CHANGE] = "change",  [AS_POINTS] = "points",
        [AS_DURATION] = "duration", [AS_SECONDS] = "seconds"};
    fprintf(stream, "%s{\"kind\":\"%s\",\"format\":\"%s\",\"field\":\"%s\"%s", before,
            kinds[column->kind], formats[column->format], column->field.name,
            column->needs_values ? ",\"needsValues\":1" : "");
    if (heading)
        put_string(stream, ",\"heading\":", heading);
    fputs("}", stream);
}

void put_columns(FILE *stream, struct column_list columns)
{
    vec_each (column, &columns)
        put_column(stream, column == columns.items ? "[" : ",", column, column->heading);
    fputs("]", stream);
}

struct table_writer {
    struct page *page;
    const struct sheet_table *table;
    size_t count;                      /* of the rows that are written */
    const char *headings[MAX_COLUMNS]; /* NULL for a column that is left out */
    string_vec commands;               /* shortened, by row */
    struct arena arena;
};

static void table_writer_free(struct table_writer *writer)
{
    vec_free(&writer->commands);
    arena_free(&writer->arena);
}

static sp_error *put_cells(struct table_writer *writer, size_t index, uint32_t function)
{
    const struct entry *row = table_row_at(writer->table, index);
    const char *name = function == NO_ID ? NULL : writer->page->stacks->rows.items[function].name,
               *separator = "";
    FILE *stream = writer->page->stream;
    SCOPED_TEXT buffer = {0};
    fputs("\"cells\":[", stream);
    for (size_t i = 0; i < writer->table->columns.count; i++) {
        const struct sheet_column *column = &writer->table->columns.items[i];
        const char *text = cell_text(writer->table, column, row, &buffer);
        if (!writer->headings[i])
            continue;
        fputs(separator, stream);
        separator = ",";
        /* The page has the function's name already, with its shorter forms. */
        if (column->kind == COLUMN_NAME && name && equal(text, name))
            fputs("null", stream);
        else if (column->kind == COLUMN_CODE)
            put_code(stream, "", text);
        else
            put_string(stream, "",
                       column->kind == COLUMN_COMMAND ? writer->commands.items[index] : text);
    }
    fputs("]", stream);
    return text_check(&buffer);
}

/* The page filters by a label's key, and its exact value or a range. A group is named after its
 * value. */
static void put_label(FILE *stream, const struct entry *row)
{
    size_t size = strcspn(row->match, "=");
    SCOPED_TEXT key = {0};
    text_add_bytes(&key, row->match, size);
    put_string(stream, ",\"label\":[", text_string(&key));
    put_string(stream, ",",
               row->function || row->time || row->is_range ? row->match + size + 1 : row->name);
    fputs("]", stream);
}

static sp_error *put_row(struct table_writer *writer, size_t index)
{
    struct page *page = writer->page;
    FILE *stream = page->stream;
    const struct entry *row = table_row_at(writer->table, index);
    uint32_t function = row->function ? stacks_find_function(page->stacks, row->function) : NO_ID,
             file;
    fputs(index ? ",{" : "{", stream);
    TRY(put_cells(writer, index, function));
    if (row->style)
        fprintf(stream, ",\"style\":\"%s\"", style_name(row->style));
    if (row->mark)
        put_string(stream, ",\"mark\":", row->mark);
    if (row->indent)
        fprintf(stream, ",\"indent\":%u", row->indent);
    if (function != NO_ID)
        fprintf(stream, ",\"function\":%u", function);
    if (row->is_line && row->line > 0) {
        TRY(intern_string(&page->layout.strings, row->file, &file));
        fprintf(stream, ",\"place\":\"%u:%" PRId64 "\"", file, row->line);
    }
    if (row->time)
        put_string(stream, ",\"time\":", row->time);
    if (row->match)
        put_label(stream, row);
    fputs("}", stream);
    return NULL;
}

static sp_error *put_table(struct page *page, const struct sheet_table *table)
{
    SCOPED(table_writer_free)
    struct table_writer writer = {page, table,
                                  .count = MIN(table_row_count(table), (size_t)MAX_TABLE_ROWS)};
    const char *separator = "";
    if (table->metric.name)
        put_string(page->stream, ",\"metric\":", table->metric.name);
    fputs(",\"columns\":[", page->stream);
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct sheet_column *column = &table->columns.items[i];
        if (!(writer.headings[i] = column_heading(table, column)))
            continue;
        put_column(page->stream, separator, column, writer.headings[i]);
        separator = ",";
        for (size_t row = 0; column->kind == COLUMN_COMMAND && row < writer.count; row++)
            TRY(vec_push(&writer.commands, field_text(&column->field, table_row_at(table, row))));
    }
    TRY(shorten_all(&writer.commands, COLUMN_COMMAND, COMMAND_WIDTH, &writer.arena));
    fprintf(page->stream, "],\"cutRows\":%zu,\"rows\":[", table_row_count(table) - writer.count);
    for (size_t i = 0; i < writer.count; i++)
        TRY(put_row(&writer, i));
    fputs("]", page->stream);
    return NULL;
}

static void put_link(FILE *stream, struct view_link link)
{
    put_string(stream, ",\"link\":{\"view\":", link.view);
    if (link.argument)
        put_string(stream, ",\"key\":", link.argument);
    if (link.metric)
        put_string(stream, ",\"metric\":", link.metric);
    fputs("}", stream);
}

sp_error *put_blocks(struct page *page, const struct sheet *sheet, bool has_tables)
{
    static const char *const kinds[] = {[BLOCK_SECTION] = "section",
                                        [BLOCK_SENTENCE] = "sentence",
                                        [BLOCK_CAPTION] = "caption",
                                        [BLOCK_OMISSION] = "omission",
                                        [BLOCK_TABLE] = "table"};
    SCOPED_TEXT buffer = {0};
    FILE *stream = page->stream;
    const char *separator = "";
    fputs("[", stream);
    vec_each (block, &sheet->blocks) {
        if (block->kind == BLOCK_TABLE && !(has_tables && table_row_count(&block->table)))
            continue;
        fprintf(stream, "%s{\"kind\":\"%s\",\"style\":\"%s\"", separator, kinds[block->kind],
                style_name(block->style));
        separator = ",\n";
        put_string(stream,
                   ",\"text\":", block_text(block, has_tables ? "sprep -n 0" : NULL, &buffer));
        if (block->term)
            put_string(stream, ",\"term\":", block->term);
        if (block->link.view)
            put_link(stream, block->link);
        if (block->kind == BLOCK_TABLE)
            TRY(put_table(page, &block->table));
        fputs("}", stream);
    }
    fputs("]", stream);
    return text_check(&buffer);
}

void put_warnings(FILE *stream, const struct warnings *warnings, bool are_minor, bool *is_first)
{
    SCOPED_TEXT text = {0};
    vec_each (warning, &warnings->list) {
        if (warning->is_minor != are_minor)
            continue;
        fprintf(stream, "%s{\"isMinor\":%d", *is_first ? "" : ",", are_minor);
        put_string(stream, ",\"text\":", advised_warning(&text, warning));
        fputs("}", stream);
        *is_first = false;
    }
}

sp_error *put_sheet(struct page *page, const struct report *report, bool has_tables)
{
    const struct chart *chart = &report->sheet.chart;
    FILE *stream = page->stream;
    const char *separator = "";
    fputs("{\"symbols\":{", stream);
    for (int symbol = 0; symbol < (int)COUNT_OF(chart->symbols); symbol++)
        if (chart->symbols[symbol].function) {
            fprintf(stream, "%s\"%c\":%d", separator, symbol,
                    (int)stacks_find_function(page->stacks, chart->symbols[symbol].function));
            separator = ",";
        }
    fputs("},\"warnings\":[", stream);
    put_warnings(stream, report->warnings, false, &(bool){true});
    fputs("],\"blocks\":", stream);
    TRY(put_blocks(page, &report->sheet, has_tables));
    fputs("}", stream);
    return NULL;
}
