#include "sheet_items.h"

#include "tools/common/advice.h"
#include "tools/common/messages.h"
#include "tools/views/cells.h"
#include "tools/views/print.h"

uint64_t key_of_place(const struct entry *entry)
{
    return key_of_text(entry->file ?: "", (uint64_t)entry->line);
}

/* A lane's name is padded to a width that depends on the screen's. */
static uint64_t key_of_name(const char *name)
{
    size_t size = strlen(name);
    while (size && name[size - 1] == ' ')
        size--;
    return hash_bytes(name, size, 0);
}

static uint64_t key_of_entry(const struct entry *entry, uint64_t seed)
{
    seed += entry->function ? key_of_row(entry->function) : key_of_name(entry->name ?: "");
    return key_of_text(entry->time ?: "", seed + key_of_place(entry));
}

static bool has_headings(const struct sheet_table *table)
{
    vec_each (column, &table->columns)
        if (*(column_heading(table, column) ?: ""))
            return true;
    return false;
}

static sp_error *add_table(struct page *page, const struct sheet_table *table, uint64_t seed)
{
    if (table_row_count(table) && has_headings(table))
        TRY(vec_push(&page->items, (struct item){.table = table}));
    for (size_t i = 0; i < table_row_count(table); i++) {
        const struct entry *entry = table_row_at(table, i);
        TRY(vec_push(&page->items,
                     (struct item){key_of_entry(entry, seed), .table = table, .entry = entry}));
    }
    return NULL;
}

static sp_error *add_sentence(struct page *page, const struct block *block)
{
    SCOPED_TEXT buffer = {0};
    SCOPED_TEXT line = {0};
    size_t first = page->items.count;
    if (block->term)
        text_printf(&line, "%-*s ", TERM_WIDTH, block->term);
    text_add(&line, block_text(block, "A", &buffer));
    if (line.chars.count)
        TRY(add_wrapped(page, block->style, block->term ? TERM_WIDTH + 1 : 0, text_string(&line)));
    if (block->term || block->link.view)
        make_selectable(page, first);
    for (size_t i = first; i < page->items.count; i++)
        page->items.items[i].link = block->link;
    return text_check(&line);
}

/* After a long table a finding would be out of sight, so it is listed first. */
static bool is_listed_first(const struct sheet *sheet, const struct block *block)
{
    if (block->kind == BLOCK_TABLE || block->style == STYLE_DIM || block->term ||
        sheet->keeps_order)
        return false;
    for (const struct block *later = block; later <= vec_last(&sheet->blocks); later++)
        if (later->kind == BLOCK_TABLE || later->kind == BLOCK_SECTION)
            return false;
    return true;
}

/* The heading of a sheet's only section becomes the page's, which never scrolls away. */
static const struct block *only_section(const struct sheet *sheet)
{
    const struct block *found = NULL;
    size_t count = 0;
    vec_each (block, &sheet->blocks)
        if (block->kind == BLOCK_SECTION && count++ == 0)
            found = block;
    return count == 1 && !sheet->keeps_order && *found->text && !found->link.view ? found : NULL;
}

sp_error *list_sheet(struct page *page)
{
    const struct sheet *sheet = &page->report.sheet;
    const struct block *lifted = only_section(sheet);
    SCOPED_TEXT text = {0};
    uint64_t tables = 0;
    TRY(sheet_check(sheet));
    vec_each (warning, &page->warnings.list)
        if (!warning->is_minor && !is_quiet())
            TRY(add_wrapped(page, STYLE_WARM, 0, advised_warning(&text, warning)));
    vec_each (block, &sheet->blocks)
        if (is_listed_first(sheet, block))
            TRY(add_sentence(page, block));
    vec_each (block, &sheet->blocks) {
        if (block == lifted) {
            text_truncate(&page->heading, 0);
            text_add(&page->heading, block->text);
        } else if (block->kind == BLOCK_TABLE) {
            TRY(add_table(page, &block->table, tables++));
        } else if (!is_listed_first(sheet, block)) {
            if (block->kind == BLOCK_SECTION && page->items.count)
                TRY(add_text(page, STYLE_NONE, "%s", ""));
            TRY(add_sentence(page, block));
        }
    }
    for (size_t i = page->items.count; i-- > 0;)
        page->start = page->items.items[i].entry ? i : page->start;
    return NULL;
}
