/* A lane for each thread, then the bursts and the legend. The cursor has a column too. */
#include "browser.h"
#include "screen.h"

#include "libsample/analysis/select/time_range.h"
#include "libsample/analysis/select/units.h"
#include "libsample/analysis/timeline/bursts.h"
#include "tools/common/strips.h"

enum { MOST_LANES = 100, MOST_BURSTS = 10, TOTAL_WIDTH = 9, FEWEST_CELLS = 10 };

static size_t label_width(void)
{
    return MIN(screen_width() / 4, (size_t)28);
}

static size_t first_column(void)
{
    return 1 + label_width() + 1 + TOTAL_WIDTH + 1;
}

static int64_t start_of(const struct activity *activity, size_t cell)
{
    return activity->start_us + llround((double)cell * activity->cell_us);
}

/* The lane under the cursor leads to the function in the cursor's cell. */
static void point(struct browser *browser)
{
    struct sheet *sheet = &browser->sheet;
    const struct activity *activity = &sheet->activity;
    size_t *cell = &place_of(browser)->column;
    *cell = MIN(*cell, activity->width - 1);
    vec_each (item, &sheet->items) {
        if (item->id == NO_ID)
            continue;
        uint32_t key = activity->strips.items[item->id].cells[*cell].key;
        item->row = key == NO_ID ? NO_ID : activity->legend.items[key].row;
    }
}

static sp_error *add_lanes(struct browser *browser)
{
    struct sheet *sheet = &browser->sheet;
    SCOPED_TEXT line = {0};
    add_axis(&line, &sheet->activity);
    TRY(add_prose(sheet, STYLE_DIM, "%*s%s", (int)first_column() - 1, "Total ",
                  text_string(&line)));
    vec_each (strip, &sheet->activity.strips) {
        text_cut(&line, 0);
        add_strip_label(&line, strip, label_width());
        TRY(add_prose(sheet, STYLE_NONE, "%s %*s", text_string(&line), TOTAL_WIDTH,
                      format_value(strip->total, browser->view.stacks.type.unit).text));
        vec_last(&sheet->items)->key = key_of_text(strip->lane->run, (uint64_t)strip->lane->tid);
        vec_last(&sheet->items)->id = (uint32_t)(strip - sheet->activity.strips.items);
    }
    return NULL;
}

static sp_error *add_bursts(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct sheet *sheet = &browser->sheet;
    SCOPED_MEMORY stay_vec bursts = {0};
    if (equal(stacks->type.unit, "nanoseconds"))
        TRY(bursts_find(stacks, &sheet->lanes, &bursts));
    if (bursts.count)
        TRY(add_prose(sheet, STYLE_BOLD, "Bursts%s; Space zooms to one",
                      bursts.count > MOST_BURSTS ? ", the longest" : ""));
    bursts.count = MIN(bursts.count, (size_t)MOST_BURSTS);
    vec_each (burst, &bursts) {
        struct formatted_range range = time_range_format(burst->start_us, burst->end_us);
        TRY(add_prose(sheet, STYLE_NONE, "%9s at %.3f s, %s %" PRId64 ": %s",
                      format_value((double)(stay_length(burst) * NS_PER_US), "nanoseconds").text,
                      (double)burst->start_us / 1e6, burst->lane->comm, burst->lane->tid,
                      stacks->rows.items[burst->row].name));
        struct item *item = vec_last(&sheet->items);
        item->key = key_of_text(range.text, (uint64_t)burst->lane->tid);
        item->row = burst->row;
        TRY(allocated(item->margin = arena_string(&sheet->arena, range.text)));
    }
    return NULL;
}

static sp_error *add_legend(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct sheet *sheet = &browser->sheet;
    TRY(add_prose(sheet, STYLE_BOLD,
                  "Capitals run and small letters wait; . is mostly empty, * and - are others"));
    for (uint32_t key = 0; key < sheet->activity.legend.count; key++) {
        const struct legend_entry *entry = &sheet->activity.legend.items[key];
        char symbol = symbol_of_key(&sheet->activity, key);
        if (strchr("*-", symbol))
            continue;
        TRY(add_prose(sheet, style_of_key(&sheet->activity, key), "%c %9s %5.1f%%  %s", symbol,
                      format_value(entry->value, stacks->type.unit).text,
                      stacks_percent(stacks, llround(entry->value)),
                      stacks->rows.items[entry->row].name));
        vec_last(&sheet->items)->key =
            browser->row_keys.items[entry->row] + 2 * (uint64_t)entry->is_wait;
        vec_last(&sheet->items)->row = entry->row;
    }
    double untimed = stacks_percent(stacks, llround(sheet->lanes.untimed));
    return untimed < SLIGHT_PERCENT
               ? NULL
               : add_prose(sheet, STYLE_DIM,
                           "%.0f%% of the total has no known time, and is in no lane.", untimed);
}

static sp_error *fill_timeline(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct sheet *sheet = &browser->sheet;
    size_t cells = MAX(screen_width() - MIN(screen_width(), first_column()), (size_t)FEWEST_CELLS);
    TRY(lanes_build(stacks, &browser->view.warnings, &sheet->lanes));
    TRY(activity_query(stacks, &sheet->lanes, cells, MOST_LANES, &sheet->activity));
    text_printf(&sheet->heading, "%s; a cell is %s",
                stacks->kind == METRIC_KIND_HEAP
                    ? "When these blocks were allocated (sprep draws the heap's size)"
                    : "The timeline",
                format_value(sheet->activity.cell_us * NS_PER_US, "nanoseconds").text);
    TRY(add_lanes(browser));
    TRY(add_bursts(browser));
    TRY(add_legend(browser));
    point(browser);
    return NULL;
}

static void draw_cells(struct browser *browser, const struct item *item, size_t y)
{
    const struct activity *activity = &browser->sheet.activity;
    if (item->id == NO_ID)
        return;
    const struct strip *strip = &activity->strips.items[item->id];
    size_t current = item == browser_item(browser) ? place_of(browser)->column : SIZE_MAX;
    for (size_t cell = 0; cell < activity->width; cell++)
        screen_put(first_column() + cell, y, 1,
                   style_of_key(activity, strip->cells[cell].key) |
                       (cell == current ? LOOK_REVERSED : 0),
                   (char[]){symbol_of_cell(activity, strip, cell, browser->view.stacks.type), 0});
    if (current != SIZE_MAX && !browser->message.chars.count && current > 0)
        text_printf(&browser->message, "At %.3f s: %s", (double)start_of(activity, current) / 1e6,
                    item->row == NO_ID ? "nothing"
                                       : browser->view.stacks.rows.items[item->row].name);
}

static sp_error *set_range(struct browser *browser, const char *range)
{
    struct view_options options = browser->options;
    TRY(intern_copy(&browser->strings, range, &options.filters.time));
    place_of(browser)->column = 0;
    return browser_set_options(browser, options);
}

static sp_error *press_in_timeline(struct browser *browser, uint32_t key, bool *is_taken)
{
    const struct activity *activity = &browser->sheet.activity;
    const char *burst = browser_item(browser)->margin;
    size_t *cell = &place_of(browser)->column;
    *is_taken = activity->width && (key == PRESS_LEFT || key == PRESS_RIGHT || key == '[' ||
                                    key == ']' || (key == ' ' && burst));
    if (!*is_taken)
        return NULL;
    if (key == ' ')
        return set_range(browser, burst);
    if (key == '[' || key == ']')
        return set_range(
            browser, time_range_format(start_of(activity, key == '[' ? *cell : 0),
                                       start_of(activity, key == '[' ? activity->width : *cell + 1))
                         .text);
    *cell = key == PRESS_RIGHT ? *cell + 1 : *cell - (*cell > 0);
    point(browser);
    return NULL;
}

const struct page_kind timeline_page = {
    "arrows move  [ ] start, end a range here  Enter source  Esc back", .fill = fill_timeline,
    "--timeline", .draw_item = draw_cells, press_in_timeline};
