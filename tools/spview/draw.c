/* The title and heading above a page, its rows, and the warning and keys below it. */
#include "draw.h"

#include "screen.h"

#include "libsample/analysis/select/units.h"
#include "tools/common/advice.h"
#include "tools/common/view_options.h"

enum {
    AMOUNT_WIDTH = 10,
    SHARE_WIDTH = 7,
    ERROR_WIDTH = 5,
    PLACE_WIDTH = 26,
    ROOM_FOR_AMOUNTS = 100,
    ROOM_FOR_PLACES = 120,
    ROWS_AROUND = 2,
    TAB_STOP = 4,
};

static const struct warning *first_warning(const struct browser *browser)
{
    const struct warnings *warnings = &browser->view.warnings;
    return warnings->list.count && !warnings->list.items->is_aside ? warnings->list.items : NULL;
}

static bool has_filters(const struct browser *browser)
{
    return filters_are_set(&browser->options.filters) || browser->options.stacks.no_inlines;
}

static size_t rows_above(const struct browser *browser)
{
    return 2u + has_filters(browser) + (browser->sheet.columns[2] != NULL);
}

size_t rows_on_screen(const struct browser *browser)
{
    size_t others = rows_above(browser) + 1 + (first_warning(browser) != NULL);
    return screen_height() - MIN(others, screen_height() - 1);
}

/* The figures come first, as a command can be long. */
static void draw_title(const struct browser *browser)
{
    SCOPED_TEXT commands = {0};
    SCOPED_TEXT line = {0};
    describe_commands(&commands, browser->profile);
    size_t size = commands.chars.count;
    text_printf(&line, "%s%s", browser->state ? browser->state : "",
                text_string(&browser->view.title) + size);
    if (size)
        text_printf(&line, " - %.*s", (int)(size - strlen(": ")), text_string(&commands));
    screen_put(0, 0, SIZE_MAX, LOOK_REVERSED, text_string(&line));
    if (!has_filters(browser))
        return;
    text_cut(&line, 0);
    text_add(&line, "Filters (X clears):");
    add_filter_words(&line, &browser->options);
    screen_put(0, 1, SIZE_MAX, STYLE_WARM, text_string(&line));
}

static bool has_amount(const struct sheet *sheet, size_t column)
{
    return screen_width() >= ROOM_FOR_AMOUNTS || (sheet->has_names && !column) ||
           !sheet->columns[!column];
}

static size_t figure_width(const struct sheet *sheet, size_t column)
{
    return !sheet->columns[column] ? 0
                                   : SHARE_WIDTH + (has_amount(sheet, column) ? AMOUNT_WIDTH : 2);
}

static void add_figures(const struct browser *browser, const struct item *item, struct text *line)
{
    const struct stacks *stacks = &browser->view.stacks;
    const struct sheet *sheet = &browser->sheet;
    for (size_t column = 0; column < 2; column++) {
        int64_t value = column ? item->inclusive : item->self;
        if (!sheet->columns[column] || !value)
            text_printf(line, "%*s", (int)figure_width(sheet, column), "");
        else
            text_printf(line, "%*s%*.1f%%", (int)figure_width(sheet, column) - SHARE_WIDTH,
                        has_amount(sheet, column)
                            ? format_value((double)value, stacks->type.unit).text
                            : "",
                        SHARE_WIDTH - 1, stacks_percent(stacks, value));
        if (!sheet->has_errors || column != place_of(browser)->is_flipped)
            continue;
        if (value && item->error > 0)
            text_printf(line, " %*.*f", ERROR_WIDTH - 1, item->error < 99.95, item->error);
        else
            text_printf(line, "%*s", ERROR_WIDTH, "");
    }
    if (sheet->margin_width)
        text_printf(line, " %*s", (int)sheet->margin_width, item->margin ? item->margin : "");
    text_add(line, "  ");
}

static size_t place_width(const struct sheet *sheet)
{
    return sheet->has_places && screen_width() >= (sheet->has_errors ? ROOM_FOR_PLACES : 0)
               ? MIN((size_t)PLACE_WIDTH, screen_width() / 4)
               : 0;
}

static void draw_columns(const struct browser *browser, size_t y)
{
    const struct sheet *sheet = &browser->sheet;
    SCOPED_TEXT line = {0};
    text_add(&line, " ");
    for (size_t column = 0; column < 2; column++) {
        const char *heading = sheet->columns[column] ? sheet->columns[column] : "";
        size_t width = figure_width(sheet, column);
        text_printf(&line, "%*s", (int)width,
                    strlen(heading) < width || !width ? heading
                    : column                          ? "+callees"
                                                      : "Itself");
        if (sheet->has_errors && column == place_of(browser)->is_flipped)
            text_printf(&line, "%*s", ERROR_WIDTH, "+/-");
    }
    text_printf(&line, "%*s  %s", (int)(sheet->margin_width + (sheet->margin_width > 0)), "",
                sheet->columns[2]);
    screen_put(0, y, SIZE_MAX, STYLE_BOLD, text_string(&line));
    screen_put(screen_width() - place_width(sheet) + 1, y, SIZE_MAX, STYLE_BOLD, "Where");
}

/* Tabs become spaces, and the first `skipped` characters go. */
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

static void draw_place(const struct browser *browser, const struct item *item, size_t y,
                       unsigned look)
{
    size_t width = place_width(&browser->sheet);
    SCOPED_TEXT place = {0};
    if (item->file && *item->file && item->line > 0)
        text_printf(&place, "%s:%" PRId64, base_name(item->file), item->line);
    else if (item->row != NO_ID)
        text_add(&place, base_name(browser->view.stacks.rows.items[item->row].library));
    if (width)
        screen_put_name(screen_width() - width + 1, y, width - 1, look, text_string(&place));
}

static void draw_item(struct browser *browser, const struct item *item, size_t y)
{
    const struct sheet *sheet = &browser->sheet;
    const struct page_place *place = place_of(browser);
    bool is_current = item == browser_item(browser) && item->key;
    unsigned look = is_current ? LOOK_REVERSED : item->style,
             text_look = look | (is_sought(browser, item->text) ? LOOK_UNDERLINED : 0);
    SCOPED_TEXT line = {0};
    text_add(&line, is_current ? ">" : " ");
    if (!item->is_prose)
        add_figures(browser, item, &line);
    screen_put(0, y, SIZE_MAX, look, text_string(&line));
    size_t x = line.chars.count, right = screen_width() - (item->is_prose ? 0 : place_width(sheet)),
           room = right - MIN(x, right), indent = MIN((size_t)item->indent, room / 2);
    if (sheet->has_names && !item->is_prose) {
        screen_put_name(x + indent, y, room - indent, text_look, item->text);
        draw_place(browser, item, y, is_current ? look : STYLE_DIM);
    } else {
        text_cut(&line, 0);
        add_code(&line, item->text, item->is_prose ? 0 : place->column);
        screen_put(x + indent, y, room - indent, text_look, text_string(&line));
    }
    if (place->kind->draw_item)
        place->kind->draw_item(browser, item, y);
}

void keep_in_view(size_t *top, size_t row, size_t count, size_t height)
{
    size_t around = MIN((size_t)ROWS_AROUND, (height - 1) / 2);
    bool is_far = row + height < *top + 1 || row >= *top + height + around;
    if (is_far)
        *top = row - MIN(row, height / 2);
    *top = MIN(*top, row - MIN(row, around));
    *top = MAX(*top, row + around + 1 - MIN(row + around + 1, height));
    *top = MIN(*top, count - MIN(count, height));
}

static void draw_foot(const struct browser *browser)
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
    text_cut(&line, 0);
    text_printf(&line, "? keys  q quit  %s", place_of(browser)->kind->hints);
    if (browser->message.chars.count)
        screen_put(0, last, SIZE_MAX, STYLE_BOLD, text_string(&browser->message));
    else
        screen_put(0, last, SIZE_MAX, STYLE_DIM, text_string(&line));
}

void draw(struct browser *browser)
{
    const struct sheet *sheet = &browser->sheet;
    struct page_place *place = place_of(browser);
    size_t top = rows_above(browser), height = rows_on_screen(browser);
    screen_clear();
    draw_title(browser);
    screen_put(0, 1u + has_filters(browser), SIZE_MAX, STYLE_BOLD, text_string(&sheet->heading));
    if (sheet->columns[2])
        draw_columns(browser, top - 1);
    if (place->kind->draw && browser_item(browser)->key) {
        place->kind->draw(browser, top, height);
    } else {
        keep_in_view(&place->top, browser->cursor, sheet->items.count, height);
        for (size_t i = place->top; i < MIN(place->top + height, sheet->items.count); i++)
            draw_item(browser, &sheet->items.items[i], top + i - place->top);
    }
    draw_foot(browser);
}
