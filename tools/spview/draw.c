/* Draws the screen: the title and headings, the page's items, and the footer. */
#include "draw.h"

#include "screen.h"

#include "libsample/analysis/select/units.h"
#include "tools/common/advice.h"
#include "tools/common/view_options.h"

enum {
    AMOUNT_WIDTH = 10,
    SHARE_WIDTH = 7,
    ERROR_WIDTH = 5,
    LOCATION_WIDTH = 26,
    MIN_WIDTH_FOR_AMOUNTS = 100, /* a narrower screen omits some amounts, to leave room for names */
    MIN_WIDTH_FOR_LOCATIONS = 120, /* likewise the locations, on a page that also shows errors */
    CONTEXT_ROWS = 2,
};

static const struct warning *first_warning(const struct browser *browser)
{
    const struct warnings *warnings = &browser->view.warnings;
    return warnings->list.count && !warnings->list.items->is_minor ? warnings->list.items : NULL;
}

static bool has_filters(const struct browser *browser)
{
    return filters_are_set(&browser->options.filters) || browser->options.stacks.no_inlines;
}

static size_t rows_above(const struct browser *browser)
{
    return 2u + has_filters(browser) + (browser->page.columns[2] != NULL);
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

static bool has_amount(const struct page *page, size_t column)
{
    return screen_width() >= MIN_WIDTH_FOR_AMOUNTS || (page->has_names && !column) ||
           !page->columns[!column];
}

static size_t column_width(const struct page *page, size_t column)
{
    if (!page->columns[column])
        return 0;
    size_t width = SHARE_WIDTH + (has_amount(page, column) ? AMOUNT_WIDTH : 2);
    return MAX(width, strlen(page->columns[column]) + 1);
}

static void add_values(const struct browser *browser, const struct item *item, struct text *line)
{
    const struct stacks *stacks = &browser->view.stacks;
    const struct page *page = &browser->page;
    for (size_t column = 0; column < 2; column++) {
        int64_t value = column ? item->inclusive : item->self;
        if (!page->columns[column] || !value)
            text_printf(line, "%*s", (int)column_width(page, column), "");
        else
            text_printf(
                line, "%*s%*.1f%%", (int)column_width(page, column) - SHARE_WIDTH,
                has_amount(page, column) ? format_value((double)value, stacks->type.unit).text : "",
                SHARE_WIDTH - 1, stacks_percent(stacks, value));
        if (!page->has_errors || column != page_state(browser)->is_inverted)
            continue;
        if (value && item->error > 0)
            text_printf(line, " %*.*f", ERROR_WIDTH - 1, item->error < 99.95, item->error);
        else
            text_printf(line, "%*s", ERROR_WIDTH, "");
    }
    if (page->margin_width)
        text_printf(line, " %*s", (int)page->margin_width, item->margin ? item->margin : "");
    text_add(line, "  ");
}

static size_t location_width(const struct page *page)
{
    return page->has_locations && screen_width() >= (page->has_errors ? MIN_WIDTH_FOR_LOCATIONS : 0)
               ? MIN((size_t)LOCATION_WIDTH, screen_width() / 4)
               : 0;
}

static void draw_headings(const struct browser *browser, size_t y)
{
    const struct page *page = &browser->page;
    SCOPED_TEXT line = {0};
    text_add(&line, " ");
    for (size_t column = 0; column < 2; column++) {
        const char *heading = page->columns[column] ? page->columns[column] : "";
        text_printf(&line, "%*s", (int)column_width(page, column), heading);
        if (page->has_errors && column == page_state(browser)->is_inverted)
            text_printf(&line, "%*s", ERROR_WIDTH, "+/-");
    }
    text_printf(&line, "%*s  %s", (int)(page->margin_width + (page->margin_width > 0)), "",
                page->columns[2]);
    screen_put(0, y, SIZE_MAX, STYLE_BOLD, text_string(&line));
    screen_put(screen_width() - location_width(page) + 1, y, SIZE_MAX, STYLE_BOLD, "Where");
}

/* Expands tabs, and omits the first `skipped` columns. */
static void add_code(struct text *line, const char *code, size_t skipped)
{
    size_t column = 0;
    for (const char *end = code; *code; code = end) {
        size_t count = utf8_next(&end) == '\t' ? TAB_STOP - column % TAB_STOP : 1;
        for (; count; count--)
            if (column++ >= skipped)
                text_add_bytes(line, *code == '\t' ? " " : code, (size_t)(end - code));
    }
}

static void draw_location(const struct browser *browser, const struct item *item, size_t y,
                          unsigned attr)
{
    size_t width = location_width(&browser->page);
    SCOPED_TEXT location = {0};
    if (item->file && *item->file && item->line > 0)
        text_printf(&location, "%s:%" PRId64, base_name(item->file), item->line);
    else if (item->row != NO_ID)
        text_add(&location, base_name(browser->view.stacks.rows.items[item->row].library));
    if (width)
        screen_put_name(screen_width() - width + 1, y, width - 1, attr, text_string(&location));
}

static void draw_item(struct browser *browser, const struct item *item, size_t y)
{
    const struct page *page = &browser->page;
    const struct page_state *state = page_state(browser);
    bool is_current = item == browser_item(browser) && item->key;
    unsigned attr = is_current ? ATTR_REVERSED : item->style,
             text_attr = attr | (matches_search(browser, item->text) ? ATTR_UNDERLINED : 0);
    SCOPED_TEXT line = {0};
    text_add(&line, is_current ? ">" : " ");
    if (!item->is_text)
        add_values(browser, item, &line);
    screen_put(0, y, SIZE_MAX, attr, text_string(&line));
    size_t x = line.chars.count,
           right = screen_width() - (item->is_text ? 0 : location_width(page)),
           room = right - MIN(x, right), indent = MIN((size_t)item->indent, room / 2);
    if (page->has_names && !item->is_text) {
        screen_put_name(x + indent, y, room - indent, text_attr, item->text);
        draw_location(browser, item, y, is_current ? attr : STYLE_DIM);
    } else {
        text_truncate(&line, 0);
        add_code(&line, item->text, item->is_text ? 0 : state->scroll_x);
        screen_put(x + indent, y, room - indent, text_attr, text_string(&line));
    }
    if (state->kind->draw_item)
        state->kind->draw_item(browser, item, y);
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
    text_printf(&line, "? keys  q quit  %s", page_state(browser)->kind->hints);
    if (browser->message.chars.count)
        screen_put(0, last, SIZE_MAX, STYLE_BOLD, text_string(&browser->message));
    else
        screen_put(0, last, SIZE_MAX, STYLE_DIM, text_string(&line));
}

void draw(struct browser *browser)
{
    const struct page *page = &browser->page;
    struct page_state *state = page_state(browser);
    size_t top = rows_above(browser), height = rows_on_screen(browser);
    screen_clear();
    draw_title(browser);
    screen_put(0, 1u + has_filters(browser), SIZE_MAX, STYLE_BOLD, text_string(&page->heading));
    if (page->columns[2])
        draw_headings(browser, top - 1);
    if (state->kind->draw && browser_item(browser)->key) {
        state->kind->draw(browser, top, height);
    } else {
        keep_in_view(&state->top, browser->cursor, page->items.count, height);
        for (size_t i = state->top; i < MIN(state->top + height, page->items.count); i++)
            draw_item(browser, &page->items.items[i], top + i - state->top);
    }
    draw_footer(browser);
}
