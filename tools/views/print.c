#include "print.h"

#include "cells.h"

#include "tools/common/advice.h"
#include "tools/common/options.h"

const char *block_text(const struct block *block, const char *show_all, struct text *buffer)
{
    if (block->kind != BLOCK_OMISSION)
        return block->text;
    text_truncate(buffer, 0);
    if (show_all)
        text_printf(buffer, "%s; %s shows all.", block->text, show_all);
    else
        text_printf(buffer, "%s.", block->text);
    return text_string(buffer);
}

/* Text cannot link to another view, so it gives that view's flags. */
static const char *printed_text(const struct block *block, struct text *buffer)
{
    if (block->kind != BLOCK_SECTION || !block->link.view)
        return block_text(block, "-n 0", buffer);
    text_truncate(buffer, 0);
    text_printf(buffer, "%s (--%s", block->text, block->link.view);
    add_option(buffer, "", block->link.argument);
    add_option(buffer, "--metric", block->link.metric);
    text_add(buffer, ")");
    return text_string(buffer);
}

static void print_strip(const struct chart *chart, const char *strip,
                        const struct terminal *terminal)
{
    for (size_t size; *strip; strip += size) {
        size = strspn(strip, (char[]){*strip, 0});
        set_style(terminal, chart->symbols[*strip & 0x7f].style);
        fwrite(strip, 1, size, terminal->stream);
        set_style(terminal, STYLE_NONE);
    }
}

static sp_error *print_table(const struct sheet *sheet, const struct sheet_table *table,
                             const char *margin, const struct terminal *terminal)
{
    SCOPED(grid_free) struct grid grid = {0};
    SCOPED_MEMORY table_line_vec lines = {0};
    grid_start(&grid, table);
    grid_add_rows(&grid, 0, table_row_count(table));
    TRY(table_lay_out(&grid.table, terminal->width, &lines));
    vec_each (line, &lines) {
        if (line == lines.items && !*line->text)
            continue;
        fputs(margin, terminal->stream);
        set_style(terminal, line->style);
        fwrite(line->text, 1, line->strip, terminal->stream);
        set_style(terminal, STYLE_NONE);
        print_strip(&sheet->chart, line->text + line->strip, terminal);
        fputc('\n', terminal->stream);
    }
    return NULL;
}

sp_error *print_sheet(const struct sheet *sheet, const struct terminal *terminal)
{
    const struct terminal unlimited = {terminal->stream, SIZE_MAX, terminal->has_colour};
    SCOPED_TEXT buffer = {0};
    vec_each (block, &sheet->blocks) {
        const char *text = printed_text(block, &buffer);
        if (block->kind == BLOCK_SECTION)
            fputc('\n', terminal->stream);
        if (block->kind == BLOCK_TABLE)
            TRY(print_table(sheet, &block->table, "", terminal));
        else if (block->term)
            print_indented(terminal, TERM_WIDTH + 1, block->style, "%-*s %s", TERM_WIDTH,
                           block->term, text);
        else if (block->is_command)
            print_line(&unlimited, block->style, "%s", text);
        else if (*text)
            print_line(terminal, block->style, "%s", text);
    }
    return text_check(&buffer);
}

static sp_error *print_markdown_table(const struct sheet *sheet, const struct sheet_table *table,
                                      FILE *stream)
{
    if (is_chart(table)) {
        TRY(print_table(sheet, table, "    ", &(struct terminal){stream, SIZE_MAX, false}));
        fputc('\n', stream);
        return NULL;
    }
    SCOPED(grid_free) struct grid grid = {0};
    grid_start(&grid, table);
    grid_add_rows(&grid, 0, table_row_count(table));
    return table_print_markdown(&grid.table, stream);
}

/* A sentence can quote a name of any length, and a comment on GitHub has 65,536 characters. */
static void put_sentence(const char *text, FILE *stream)
{
    enum { KEPT_START = 500, KEPT_END = 200 };
    size_t size = strlen(text);
    if (size > KEPT_START + KEPT_END) {
        char start[KEPT_START + 1];
        const char *end = text;
        for (const char *next = text; utf8_next(&next), next <= text + KEPT_START;)
            end = next;
        snprintf(start, sizeof start, "%.*s", (int)(end - text), text);
        put_escaped(stream, start, ESCAPE_MARKDOWN);
        fputs(" ... ", stream);
        while (end < text + size - KEPT_END)
            utf8_next(&end);
        text = end;
    }
    put_escaped(stream, text, ESCAPE_MARKDOWN);
}

static void print_paragraph(const struct block *block, const char *text, FILE *stream)
{
    const char *emphasis = block->style == STYLE_DIM || block->style == STYLE_NONE ? "" : "**";
    if (block->term && *block->term) {
        put_escaped(stream, block->term, ESCAPE_MARKDOWN);
        fputs(": ", stream);
    }
    fputs(emphasis, stream);
    if (block->is_command)
        put_escaped(stream, text, ESCAPE_MARKDOWN);
    else
        put_sentence(text, stream);
    fprintf(stream, "%s\n\n", emphasis);
}

static void list_warnings(const struct warnings *warnings, FILE *stream)
{
    SCOPED_TEXT text = {0};
    vec_each (warning, &warnings->list) {
        if (warning->is_minor)
            continue;
        fputs("- Warning: ", stream);
        put_sentence(advised_warning(&text, warning), stream);
        fputs("\n", stream);
    }
    const char *rest = minor_warnings(&text, warnings);
    if (rest)
        fprintf(stream, "- %s; see sprep --info\n", rest);
}

sp_error *print_markdown(const struct sheet *sheet, const struct warnings *warnings, FILE *stream)
{
    SCOPED_TEXT buffer = {0};
    vec_each (block, &sheet->blocks) {
        const char *text = printed_text(block, &buffer);
        if (block->kind == BLOCK_TABLE)
            TRY(print_markdown_table(sheet, &block->table, stream));
        else if (*text)
            print_paragraph(block, text, stream);
    }
    list_warnings(warnings, stream);
    return text_check(&buffer);
}
