/* The page that shows any view, and its keys for code, charts and rows that can filter. */
#include "pages.h"
#include "screen.h"
#include "sheet_items.h"

#include "libsample/analysis/select/time_range.h"

#include <ctype.h>

enum { SCROLL_COLUMNS = 8 };

/* Starts on the costliest row of code at a place, or anywhere for 0; false if there is none. */
static bool start_on_costliest(struct page *page, uint64_t place)
{
    int64_t largest = 0;
    vec_each (item, &page->items)
        if (item->entry && vec_last(&item->table->columns)->kind == COLUMN_CODE &&
            llabs(item->entry->inclusive) > largest &&
            (!place || key_of_place(item->entry) == place)) {
            page->start = (size_t)(item - page->items.items);
            largest = llabs(item->entry->inclusive);
        }
    return largest;
}

static void describe_view(struct text *heading, const struct view_request *request)
{
    const char *help = request->kind->help;
    if (request->kind->argument == TAKES_LABEL)
        text_printf(heading, "The total by %s", request->argument);
    else
        text_printf(heading, "%c%.*s", toupper(*help), (int)strcspn(help + 1, ";"), help + 1);
}

static sp_error *fill_sheet(struct browser *browser)
{
    struct page *page = &browser->page;
    struct page_state *state = page_state(browser);
    const struct view_kind *view = state->request.kind;
    describe_view(&page->heading, &state->request);
    if (view->argument == TAKES_FUNCTIONS && state->function) {
        uint32_t row = page_function(browser, state);
        if (row == NO_ID)
            return add_text(page, STYLE_NONE, "No samples of this function match the filters.");
        text_truncate(&page->heading, 0);
        text_add(&page->heading, browser->view.stacks.rows.items[row].name);
        TRY(update_argument(browser, state));
        page->report.request = state->request;
    }
    if (!view->covers_all_metrics)
        add_metric_notes(&page->report.sheet, &browser->view.stacks);
    TRY(report_fill(&page->report));
    TRY(list_sheet(page));
    state->cell = MIN(state->cell, page->report.sheet.chart.width - 1);
    if (view->argument == TAKES_FUNCTIONS && !start_on_costliest(page, state->place))
        start_on_costliest(page, 0);
    return NULL;
}

static sp_error *press_in_chart(struct browser *browser, uint32_t key)
{
    const struct chart *chart = &browser->page.report.sheet.chart;
    size_t *cell = &page_state(browser)->cell;
    if (key == '[' || key == ']') {
        struct formatted_range range =
            time_range_format(cell_start_us(chart, key == '[' ? *cell : 0),
                              cell_start_us(chart, key == '[' ? chart->width : *cell + 1));
        *cell = 0;
        return browser_set_option(browser, &browser->options.filters.time, range.text);
    }
    *cell = key == PRESS_RIGHT ? MIN(*cell + 1, chart->width - 1) : *cell - (*cell > 0);
    return NULL;
}

/* A range is of calls, and what they did is in the metric of its table. */
static sp_error *show_only(struct browser *browser, const struct entry *entry)
{
    struct view_options options = browser->options;
    const char *metric = browser_item(browser)->table->metric.name;
    options.stacks.metric = entry->is_range ? metric : options.stacks.metric;
    TRY(intern_copy(&browser->strings, entry->match, &options.filters.tag_focus));
    return browser_set_options(browser, options);
}

static sp_error *press_in_sheet(struct browser *browser, uint32_t key, bool *is_handled)
{
    const struct entry *entry = browser_entry(browser);
    struct filters *filters = &browser->options.filters;
    size_t *column = &page_state(browser)->scroll_x;
    bool is_sideways = key == PRESS_LEFT || key == PRESS_RIGHT;
    *is_handled = true;
    if (browser_symbol(browser) && (is_sideways || key == '[' || key == ']'))
        return press_in_chart(browser, key);
    if (key == ' ' && entry->time)
        return browser_set_option(browser, &filters->time, entry->time);
    if ((key == ' ' || (key == PRESS_ENTER && !entry->function)) && entry->match)
        return show_only(browser, entry);
    if (is_sideways)
        *column = key == PRESS_RIGHT ? *column + SCROLL_COLUMNS
                                     : *column - MIN(*column, (size_t)SCROLL_COLUMNS);
    *is_handled = is_sideways;
    return NULL;
}

const struct page_kind sheet_page = {.fill = fill_sheet, .press = press_in_sheet};
