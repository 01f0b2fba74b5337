/* Draws the screen: the title and headings, the page's items, and the footer. */
#include "draw.h"

#include "screen.h"

#include "tools/common/advice.h"
#include "tools/common/messages.h"
#include "tools/common/view_options.h"
#include "tools/views/cells.h"
#include "tools/views/levels.h"

enum {
    CONTEXT_ROWS = 2,
    WIDTH_PER_INDENT = 6, /* so names keep most of their column */
    /* A table is laid out for this many first rows and the visible ones, so scrolling is fast and
     * seldom moves its columns. */
    MEASURED_ROWS = 200,
};

static const struct warning *first_warning(const struct browser *browser)
{
    const struct warnings *warnings = &browser->view.warnings;
    return !is_quiet() && warnings->list.count && !warnings->list.items->is_minor
               ? warnings->list.items
               : NULL;
}

static bool has_filters(const struct browser *browser)
{
    return filters_are_set(&browser->options.filters) || browser->options.stacks.no_inlines;
}

static size_t rows_above(const struct browser *browser)
{
    return 2u + has_filters(browser);
}

size_t rows_on_screen(const struct browser *browser)
{
    size_t others = rows_above(browser) + 1 + (first_warning(browser) != NULL);
    return screen_height() - MIN(others, screen_height() - 1);
}

/* The totals come first, because a long command is cut off at the edge. */
static void draw_title(const struct browser *browser)
{
    SCOPED_TEXT commands = {0};
    SCOPED_TEXT line = {0};
    describe_commands(&commands, browser->profile);
    size_t size = commands.chars.count;
    text_printf(&line, "%s%s", browser->live_label, text_string(&browser->view.title) + size);
    if (size)
        text_printf(&line, " - %.*s", (int)(size - strlen(": ")), text_string(&commands));
    screen_put(0, 0, SIZE_MAX, ATTR_REVERSED, text_string(&line));
    if (!has_filters(browser))
        return;
    text_truncate(&line, 0);
    text_add(&line, "Filters (X clears):");
    add_filter_options(&line, &browser->options);
    screen_put(0, 1, SIZE_MAX, STYLE_WARM, text_string(&line));
}

/* Returns the attribute for the rest of the line. */
static unsigned draw_cursor(const struct browser *browser, const struct item *item, size_t y,
                            enum style style)
{
    bool is_current = item == browser_item(browser) && item->key;
    unsigned attr = is_current ? ATTR_REVERSED : style;
    screen_put(0, y, SIZE_MAX, attr, is_current ? ">" : " ");
    return attr | (item_matches_search(browser, item) ? ATTR_UNDERLINED : 0);
}

static void draw_table_line(const struct browser *browser, const struct item *item,
                            const struct table_line *line, size_t y)
{
    const struct chart *chart = &browser->page.report.sheet.chart;
    SCOPED_TEXT start = {0};
    text_add_bytes(&start, line->text, line->strip);
    size_t x = 1 + display_width(text_string(&start));
    screen_put(1, y, x - 1, draw_cursor(browser, item, y, line->style), text_string(&start));
    if (!item->entry || !is_chart(item->table))
        return;
    const char *strip = line->text + line->strip;
    x = screen_width() - MIN(chart->width, screen_width());
    for (size_t cell = 0; cell < chart->width; cell++, strip += *strip != 0) {
        bool is_current = item == browser_item(browser) && cell == page_state(browser)->cell;
        screen_put(x + cell, y, 1,
                   chart->symbols[*strip & 0x7f].style | (is_current ? ATTR_REVERSED : 0),
                   (char[]){*strip, 0});
    }
}

static size_t row_of(const struct item *item)
{
    const struct sheet_table *table = item->table;
    return item->entry ? (size_t)((const char *)item->entry - table->rows.items) / table->row_size
                       : 0;
}

/* Deep in a tree, the visible rows move left together as far as they need to and can. */
static uint32_t outdent_of(const struct item *items, size_t count)
{
    uint32_t least = UINT32_MAX, most = 0, affordable = (uint32_t)screen_width() / WIDTH_PER_INDENT;
    for (const struct item *item = items; item < items + count; item++)
        if (item->entry) {
            least = MIN(least, item->entry->indent);
            most = MAX(most, item->entry->indent);
        }
    return MIN(least, most - MIN(most, affordable));
}

/* Draws `count` items of one table. Its headings stay in the first line when they scroll away. */
static void draw_table(const struct browser *browser, const struct item *items, size_t count,
                       size_t y)
{
    size_t first = row_of(items), end = row_of(&items[count - 1]) + 1;
    size_t measured = MIN(table_row_count(items->table), (size_t)MEASURED_ROWS),
           skipped = MAX(first, measured) - measured;
    SCOPED(grid_free)
    struct grid grid = {.skipped_code = page_state(browser)->scroll_x,
                        .outdent = outdent_of(items, count)};
    SCOPED_MEMORY table_line_vec lines = {0};
    grid_start(&grid, items->table);
    grid_add_rows(&grid, 0, measured);
    grid_add_rows(&grid, measured + skipped, end);
    if (!succeeded(table_lay_out(&grid.table, screen_width() - 1, &lines)))
        return;
    for (size_t i = 0; i < count; i++) {
        bool shows_headings =
            !items[i].entry || (!i && *lines.items->text && items != browser_item(browser));
        const struct item *item =
            shows_headings ? &(struct item){.table = items->table} : &items[i];
        draw_table_line(browser, item,
                        &lines.items[shows_headings ? 0 : 1 + row_of(item) - skipped], y + i);
    }
}

/* The first line does not count, because a table's headings may cover it. */
static void keep_item_in_view(size_t *top, size_t item, size_t count, size_t height)
{
    size_t covered = item && height > 1;
    keep_in_view(top, item - covered, count - covered, height - covered);
}

/* Keeps the cursor visible, and what it cannot reach at either end if there is room. */
static void scroll(struct browser *browser, size_t height)
{
    const struct item *items = browser->page.items.items;
    size_t count = browser->page.items.count, *top = &page_state(browser)->top;
    size_t before = browser->cursor, after = browser->cursor;
    while (before && !items[before - 1].key)
        before--;
    while (after + 1 < count && !items[after + 1].key)
        after++;
    if (after + 1 == count)
        keep_item_in_view(top, after, count, height);
    *top = before ? *top : 0;
    keep_item_in_view(top, browser->cursor, count, height);
}

static void draw_items(struct browser *browser, size_t y, size_t height)
{
    scroll(browser, height);
    const struct item *items = browser->page.items.items;
    size_t top = page_state(browser)->top, end = MIN(top + height, browser->page.items.count);
    for (size_t i = top, next; i < end; i = next) {
        for (next = i + 1; next < end && items[i].table && items[next].table == items[i].table;)
            next++;
        if (items[i].table)
            draw_table(browser, &items[i], next - i, y + i - top);
        else
            screen_put(1, y + i - top, SIZE_MAX,
                       draw_cursor(browser, &items[i], y + i - top, items[i].style), items[i].text);
    }
}

void keep_in_view(size_t *top, size_t row, size_t count, size_t height)
{
    size_t context = MIN((size_t)CONTEXT_ROWS, (height - 1) / 2);
    bool is_far = row + height < *top + 1 || row >= *top + height + context;
    if (is_far)
        *top = row - MIN(row, height / 2);
    *top = MIN(*top, row - MIN(row, context));
    *top = MAX(*top, row + context + 1 - MIN(row + context + 1, height));
    *top = MIN(*top, count - MIN(count, height));
}

static const char *hints_for_sheet(const struct browser *browser)
{
    const struct entry *entry = browser_entry(browser);
    const struct view_kind *view = page_state(browser)->request.kind;
    if (browser_symbol(browser))
        return "arrows move  [ ] set range start, end  Enter source  Esc back";
    if (browser_item(browser)->link.view)
        return "Enter open its view  v views  / search  Esc back";
    if (entry->time || entry->match)
        return "Space show only this  v views  / search  Esc back";
    if (view->argument == TAKES_FUNCTIONS)
        return "Enter follow  s source  a instructions  c callers  e edit";
    if (!entry->function)
        return "v views  / search  Esc back";
    return "Enter source  c callers  g flames  v views  / search";
}

static void describe_cell(const struct browser *browser, struct text *line)
{
    const struct chart *chart = &browser->page.report.sheet.chart;
    char symbol = browser_symbol(browser);
    const struct row *function = chart->symbols[symbol & 0x7f].function;
    const struct sheet_table *table = browser_item(browser)->table;
    text_printf(line, "At %.3f s", (double)cell_start_us(chart, page_state(browser)->cell) / 1e6);
    if (table && equal(vec_last(&table->columns)->field.name, LEVELS_FIELD))
        return;
    text_printf(line, ": %s",
                function        ? function->name
                : symbol == ' ' ? "nothing"
                : symbol == '.' ? "mostly nothing"
                                : "others");
}

static void draw_footer(const struct browser *browser)
{
    const struct warning *warning = first_warning(browser);
    size_t last = screen_height() - 1, count = browser->view.warnings.list.count;
    SCOPED_TEXT line = {0};
    SCOPED_TEXT advised = {0};
    if (warning && last) {
        text_printf(&line, "%zu warning%s (w): %s", count, count > 1 ? "s" : "",
                    advised_warning(&advised, warning));
        screen_put(0, last - 1, SIZE_MAX, STYLE_WARM, text_string(&line));
    }
    text_truncate(&line, 0);
    text_add(&line, text_string(&browser->message));
    if (!line.chars.count && browser_symbol(browser) && page_state(browser)->cell)
        describe_cell(browser, &line);
    enum style style = line.chars.count ? STYLE_BOLD : STYLE_DIM;
    if (!line.chars.count)
        text_printf(&line, "? keys  q quit  %s",
                    page_state(browser)->kind->hints ?: hints_for_sheet(browser));
    screen_put(0, last, SIZE_MAX, style, text_string(&line));
}

void draw(struct browser *browser)
{
    const struct page *page = &browser->page;
    struct page_state *state = page_state(browser);
    size_t top = rows_above(browser), height = rows_on_screen(browser);
    screen_clear();
    draw_title(browser);
    screen_put(0, 1u + has_filters(browser), SIZE_MAX, STYLE_BOLD, text_string(&page->heading));
    if (state->kind->draw && browser_item(browser)->key)
        state->kind->draw(browser, top, height);
    else
        draw_items(browser, top, height);
    draw_footer(browser);
}
