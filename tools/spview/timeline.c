/* The timeline page: one lane per thread, then the bursts and the legend. */
#include "pages.h"
#include "screen.h"

#include "libsample/analysis/select/time_range.h"
#include "libsample/analysis/select/units.h"
#include "libsample/analysis/timeline/bursts.h"
#include "tools/common/strips.h"

enum { MAX_LANES = 100, MAX_BURSTS = 10, MIN_CELLS = 10 };

static size_t first_column(void)
{
    return 1 + strip_label_width(screen_width()) + 1 + TOTAL_WIDTH + 1;
}

static int64_t start_of(const struct activity *activity, size_t cell)
{
    return activity->start_us + llround((double)cell * activity->cell_us);
}

/* Points each lane's item at the function in the cursor's column. */
static void update_lane_rows(struct browser *browser)
{
    struct page *page = &browser->page;
    const struct activity *activity = &page->activity;
    size_t *cell = &page_state(browser)->cell;
    *cell = MIN(*cell, activity->width - 1);
    vec_each (item, &page->items) {
        if (item->id == NO_ID)
            continue;
        uint32_t key = activity->strips.items[item->id].cells[*cell].key;
        item->row = key == NO_ID ? NO_ID : activity->legend.items[key].row;
    }
}

static sp_error *add_lanes(struct browser *browser)
{
    struct page *page = &browser->page;
    SCOPED_TEXT line = {0};
    add_axis(&line, &page->activity);
    TRY(add_text(page, STYLE_DIM, "%*s%s", (int)first_column() - 1, "Total ", text_string(&line)));
    vec_each (strip, &page->activity.strips) {
        text_truncate(&line, 0);
        add_strip_label(&line, strip, strip_label_width(screen_width()));
        TRY(add_text(page, STYLE_NONE, "%s %*s", text_string(&line), TOTAL_WIDTH,
                     format_value(strip->total, browser->view.stacks.type.unit).text));
        vec_last(&page->items)->key = key_of_text(strip->lane->run, (uint64_t)strip->lane->tid);
        vec_last(&page->items)->id = (uint32_t)(strip - page->activity.strips.items);
    }
    return NULL;
}

static sp_error *add_bursts(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct page *page = &browser->page;
    SCOPED_MEMORY call_span_vec bursts = {0};
    if (equal(stacks->type.unit, "nanoseconds"))
        TRY(bursts_find(stacks, &page->lanes, &bursts));
    if (bursts.count)
        TRY(add_text(page, STYLE_BOLD, "Bursts%s; Space zooms to one",
                     bursts.count > MAX_BURSTS ? " (longest only)" : ""));
    bursts.count = MIN(bursts.count, (size_t)MAX_BURSTS);
    vec_each (burst, &bursts) {
        struct formatted_range range = time_range_format(burst->start_us, burst->end_us);
        TRY(add_text(page, STYLE_NONE, "%9s at %.3f s, %s %" PRId64 ": %s",
                     format_value((double)(call_span_us(burst) * NS_PER_US), "nanoseconds").text,
                     (double)burst->start_us / 1e6, burst->lane->comm, burst->lane->tid,
                     stacks->rows.items[burst->row].name));
        struct item *item = vec_last(&page->items);
        item->key = key_of_text(range.text, (uint64_t)burst->lane->tid);
        item->row = burst->row;
        TRY(allocated(item->value = arena_string(&page->arena, range.text)));
    }
    return NULL;
}

static sp_error *add_legend(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct page *page = &browser->page;
    TRY(add_text(page, STYLE_BOLD,
                 "Uppercase: running; lowercase: waiting; . mostly empty; * and - others"));
    for (uint32_t key = 0; key < page->activity.legend.count; key++) {
        const struct legend_entry *entry = &page->activity.legend.items[key];
        char symbol = symbol_of_key(&page->activity, key);
        if (strchr("*-", symbol))
            continue;
        TRY(add_text(page, style_of_key(&page->activity, key), "%c %9s %5.1f%%  %s", symbol,
                     format_value(entry->value, stacks->type.unit).text,
                     stacks_percent(stacks, llround(entry->value)),
                     stacks->rows.items[entry->row].name));
        vec_last(&page->items)->key =
            browser->row_keys.items[entry->row] + 2 * (uint64_t)entry->is_wait;
        vec_last(&page->items)->row = entry->row;
    }
    double untimed = stacks_percent(stacks, llround(page->lanes.untimed));
    return untimed < MINOR_PERCENT
               ? NULL
               : add_text(page, STYLE_DIM,
                          "%.0f%% of the total has no timestamps and is not shown.", untimed);
}

static sp_error *fill_timeline(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct page *page = &browser->page;
    size_t cells = MAX(screen_width() - MIN(screen_width(), first_column()), (size_t)MIN_CELLS);
    TRY(lanes_build(stacks, &browser->view.warnings, &page->lanes));
    TRY(activity_query(stacks, &page->lanes, cells, MAX_LANES, &page->activity));
    text_printf(&page->heading, "%s; %s per cell",
                stacks->kind == METRIC_KIND_HEAP ? "Allocation times (sprep plots the heap's size)"
                                                 : "Timeline",
                format_value(page->activity.cell_us * NS_PER_US, "nanoseconds").text);
    TRY(add_lanes(browser));
    TRY(add_bursts(browser));
    TRY(add_legend(browser));
    update_lane_rows(browser);
    return NULL;
}

static void draw_cells(struct browser *browser, const struct item *item, size_t y)
{
    const struct activity *activity = &browser->page.activity;
    if (item->id == NO_ID)
        return;
    const struct strip *strip = &activity->strips.items[item->id];
    size_t current = item == browser_item(browser) ? page_state(browser)->cell : SIZE_MAX;
    for (size_t cell = 0; cell < activity->width; cell++)
        screen_put(first_column() + cell, y, 1,
                   style_of_key(activity, strip->cells[cell].key) |
                       (cell == current ? ATTR_REVERSED : 0),
                   (char[]){symbol_of_cell(activity, strip, cell, browser->view.stacks.type), 0});
    if (current != SIZE_MAX && !browser->message.chars.count && current > 0)
        text_printf(&browser->message, "At %.3f s: %s", (double)start_of(activity, current) / 1e6,
                    item->row == NO_ID ? "nothing"
                                       : browser->view.stacks.rows.items[item->row].name);
}

static sp_error *set_range(struct browser *browser, const char *range)
{
    page_state(browser)->cell = 0;
    return browser_set_option(browser, &browser->options.filters.time, range);
}

static sp_error *press_in_timeline(struct browser *browser, uint32_t key, bool *is_handled)
{
    const struct activity *activity = &browser->page.activity;
    const char *burst = browser_item(browser)->value;
    size_t *cell = &page_state(browser)->cell;
    *is_handled = activity->width && (key == PRESS_LEFT || key == PRESS_RIGHT || key == '[' ||
                                      key == ']' || (key == ' ' && burst));
    if (!*is_handled)
        return NULL;
    if (key == ' ')
        return set_range(browser, burst);
    if (key == '[' || key == ']')
        return set_range(
            browser, time_range_format(start_of(activity, key == '[' ? *cell : 0),
                                       start_of(activity, key == '[' ? activity->width : *cell + 1))
                         .text);
    *cell = key == PRESS_RIGHT ? *cell + 1 : *cell - (*cell > 0);
    update_lane_rows(browser);
    return NULL;
}

const struct page_kind timeline_page = {
    "arrows move  [ ] set range start, end  Enter source  Esc back", .fill = fill_timeline,
    .option = "--timeline", .draw_item = draw_cells, .press = press_in_timeline};
