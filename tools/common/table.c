#include "table.h"

#include "shorten.h"

#include "libsample/analysis/select/units.h"

enum {
    GAP = 2,
    MAX_COLUMNS = 16,
    TAB_STOP = 4,
    COMFORTABLE_NAME = 36,
    NARROWEST_NAME = 22,
    WIDEST_PADDING = 60
};

static void add_cell(struct table *table, const char *raw, size_t indent)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, raw, ESCAPE_PLAIN);
    struct table_cell cell = {arena_string(&table->arena, text_string(&plain)),
                              (uint16_t)MIN(indent, (size_t)UINT16_MAX)};
    table->failed |= plain.failed || !cell.text || !succeeded(vec_push(&table->cells, cell));
}

static void finish_row(struct table *table)
{
    while (!table->failed && table->cells.count < table->styles.count * table->column_count)
        add_cell(table, "", 0);
}

void table_row(struct table *table, enum style style)
{
    if (!table->styles.count) {
        table->failed |= !succeeded(vec_push(&table->styles, STYLE_BOLD));
        for (size_t i = 0; i < table->column_count; i++)
            add_cell(table, table->columns[i].heading ? table->columns[i].heading : "", 0);
    }
    finish_row(table);
    table->failed |= !succeeded(vec_push(&table->styles, style));
}

void table_cell(struct table *table, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    table->failed |= text.failed;
    add_cell(table, text_string(&text), 0);
}

void table_code(struct table *table, const char *code)
{
    SCOPED_TEXT expanded = {0};
    for (; *code; code++)
        text_add_bytes(&expanded, *code == '\t' ? "        " : code,
                       *code == '\t' ? TAB_STOP - expanded.chars.count % TAB_STOP : 1);
    table->failed |= expanded.failed;
    add_cell(table, text_string(&expanded), 0);
}

void table_name(struct table *table, size_t indent, const char *name)
{
    add_cell(table, name, indent);
}

void table_share(struct table *table, const struct stacks *stacks, int64_t value)
{
    table_cell(table, "%s", value ? format_value((double)value, stacks->type.unit).text : "");
    if (value)
        table_cell(table, "%.1f%%", stacks_percent(stacks, value));
    else
        add_cell(table, "", 0);
}

void table_place(struct table *table, const char *file, int64_t line, const char *library)
{
    if (*file && line > 0)
        table_cell(table, "%s:%" PRId64, base_name(file), line);
    else
        table_cell(table, "%s", base_name(*file ? file : library));
}

static bool is_flexible(enum column_kind kind)
{
    return kind == COLUMN_NAME || kind == COLUMN_CODE;
}

static void drop_columns(const struct table *table, enum column_kind kind, size_t *widths)
{
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = table->columns[i].kind == kind ? 0 : widths[i];
}

static size_t room_for(const struct table *table, size_t flexible, const size_t *widths,
                       size_t limit)
{
    size_t used = 0;
    for (size_t i = 0; i < table->column_count; i++)
        used += i != flexible && widths[i] ? widths[i] + GAP : 0;
    return limit - MIN(limit, used);
}

/* A width of 0 leaves a column out. Returns the column that must come last, or SIZE_MAX. */
static size_t choose_widths(const struct table *table, size_t limit, size_t *widths)
{
    size_t flexible = SIZE_MAX;
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->column_count;
        if (table->columns[column].heading)
            widths[column] = MAX(widths[column], table->cells.items[i].indent +
                                                     display_width(table->cells.items[i].text));
        flexible = is_flexible(table->columns[column].kind) ? column : flexible;
    }
    if (flexible == SIZE_MAX)
        return SIZE_MAX;
    /* A pipe gets whole names, so a long one may have nothing after it. */
    if (limit == SIZE_MAX)
        return widths[flexible] > WIDEST_PADDING ? flexible : SIZE_MAX;
    if (room_for(table, flexible, widths, limit) < MIN(widths[flexible], (size_t)COMFORTABLE_NAME))
        drop_columns(table, COLUMN_ASIDE, widths);
    if (room_for(table, flexible, widths, limit) < MIN(widths[flexible], (size_t)NARROWEST_NAME))
        drop_columns(table, COLUMN_DETAIL, widths);
    widths[flexible] =
        MIN(widths[flexible], MAX(room_for(table, flexible, widths, limit), (size_t)8));
    return SIZE_MAX;
}

/* The first full name behind each short one; a second one gets a number. */
struct short_names {
    struct interner shown;
    string_vec full;
};

static void short_names_free(struct short_names *names)
{
    interner_free(&names->shown);
    vec_free(&names->full);
}

static sp_error *shorten_uniquely(struct short_names *names, const char *name, size_t width,
                                  struct text *out)
{
    for (unsigned attempt = 1;; attempt++) {
        char suffix[16] = "";
        if (attempt > 1)
            snprintf(suffix, sizeof suffix, " #%u", attempt);
        text_cut(out, 0);
        add_shortened(out, name, width - MIN(width, strlen(suffix)));
        text_add(out, suffix);
        TRY(text_check(out));
        uint32_t id;
        TRY(intern_string(&names->shown, text_string(out), &id));
        if (id == names->full.count)
            return vec_push(&names->full, name);
        if (equal(names->full.items[id], name))
            return NULL;
    }
}

static sp_error *add_fitted(struct text *line, struct table_cell cell, enum column_kind kind,
                            size_t width, struct short_names *names)
{
    SCOPED_TEXT fitted = {0};
    size_t indent = cell.indent;
    if (names && kind == COLUMN_NAME) {
        indent = MIN(indent, MAX(width / 2, width - MIN(width, display_width(cell.text))));
        TRY(shorten_uniquely(names, cell.text, width - indent, &fitted));
    } else {
        text_add_bytes(&fitted, cell.text,
                       names ? bytes_within(cell.text, width) : strlen(cell.text));
    }
    int padding = (int)(width - MIN(width, indent + display_width(text_string(&fitted))));
    bool to_right = kind == COLUMN_NUMBER || kind == COLUMN_DETAIL;
    text_printf(line, "%*s%s%*s", (int)indent + (to_right ? padding : 0), "", text_string(&fitted),
                (to_right ? 0 : padding) + GAP, "");
    return text_check(&fitted);
}

sp_error *table_print(struct table *table, const struct terminal *terminal)
{
    finish_row(table);
    if (table->failed)
        return error_memory();
    size_t widths[MAX_COLUMNS] = {0};
    size_t last = choose_widths(table, terminal->width, widths);
    SCOPED(short_names_free) struct short_names names = {0};
    SCOPED_TEXT line = {0};
    for (size_t row = 0; row < table->styles.count; row++) {
        text_cut(&line, 0);
        const struct table_cell *cells = &table->cells.items[row * table->column_count];
        for (size_t i = 0; i < table->column_count; i++)
            if (widths[i] && i != last)
                TRY(add_fitted(&line, cells[i], table->columns[i].kind, widths[i],
                               terminal->width == SIZE_MAX ? NULL : &names));
        if (last != SIZE_MAX)
            TRY(add_fitted(&line, cells[last], table->columns[last].kind, 0, NULL));
        TRY(text_check(&line));
        size_t size = bytes_within(text_string(&line), terminal->width);
        while (size && line.chars.items[size - 1] == ' ')
            size--;
        set_style(terminal, table->styles.items[row]);
        fwrite(text_string(&line), 1, size, terminal->stream);
        set_style(terminal, STYLE_NONE);
        fputc('\n', terminal->stream);
    }
    return NULL;
}

void table_free(struct table *table)
{
    vec_free(&table->cells);
    vec_free(&table->styles);
    arena_free(&table->arena);
}

sp_error *table_print_markdown(struct table *table, FILE *stream)
{
    finish_row(table);
    if (table->failed)
        return error_memory();
    for (size_t row = 0; row < table->styles.count; row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            fputs(i ? " " : "| ", stream);
            put_escaped(stream, table->cells.items[row * table->column_count + i].text,
                        ESCAPE_MARKDOWN);
            fputs(" |", stream);
        }
        for (size_t i = 0; row == 0 && i < table->column_count; i++)
            fprintf(stream, "%s---%s|", i ? "" : "\n|",
                    table->columns[i].kind <= COLUMN_DETAIL ? ":" : "");
        fputs(row + 1 < table->styles.count ? "\n" : "\n\n", stream);
    }
    return NULL;
}
