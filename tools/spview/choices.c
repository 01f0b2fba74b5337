/* Lists to pick a metric or a thread from. */
#include "browser.h"
#include "screen.h"

#include "libsample/analysis/report/labels.h"
#include "libsample/analysis/select/units.h"

/* The option's value is in the item's margin, which prose does not show. */
static sp_error *offer(struct browser *browser, const char *value, const char *current)
{
    struct sheet *sheet = &browser->sheet;
    struct item *item = vec_last(&sheet->items);
    item->key = key_of_text(value ? value : "", sheet->items.count == 1);
    if (value && current && equal(value, current))
        sheet->start = sheet->items.count - 1;
    return value ? allocated(item->margin = arena_string(&sheet->arena, value)) : NULL;
}

/* Leaves the list, and shows the page before it with the option set. */
static sp_error *pick(struct browser *browser, struct view_options *options, const char **option)
{
    const char *value = browser_item(browser)->margin;
    if (value)
        TRY(intern_copy(&browser->strings, value, option));
    browser->places.count--;
    sp_error *error = browser_set_options(browser, *options);
    return error ? error_first(error, browser_refill(browser)) : NULL;
}

static sp_error *fill_metrics(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    text_add(&browser->sheet.heading, "Pick a metric");
    for (size_t i = 0; i < sp_profile_metric_count(browser->profile); i++) {
        struct stacks metric = {.selection = stacks->selection};
        stacks_total_of(&metric, i);
        TRY(add_prose(&browser->sheet, STYLE_NONE, "%14s  %s",
                      format_value((double)metric.total, metric.type.unit).text, metric.type.name));
        TRY(offer(browser, metric.type.name, stacks->type.name));
    }
    return NULL;
}

static sp_error *pick_metric(struct browser *browser, uint32_t key, bool *is_taken)
{
    struct view_options options = browser->options;
    *is_taken = key == PRESS_ENTER;
    return *is_taken ? pick(browser, &options, &options.stacks.metric) : NULL;
}

const struct page_kind metrics_page = {"Enter pick  Esc back", .fill = fill_metrics,
                                       .press = pick_metric};

/* A view has one such filter, so a thread takes the place of any that was given. */
static const char *given_filter(const struct browser *browser)
{
    const char *given = browser->given.filters.tag_focus;
    return given && !starts_with(given, "tid=") ? given : NULL;
}

static struct view_options for_all_threads(const struct browser *browser)
{
    struct view_options options = browser->options;
    options.filters.tag_focus = NULL;
    return options;
}

static sp_error *fill_threads(struct browser *browser)
{
    struct view_options options = for_all_threads(browser);
    SCOPED_VIEW view = {0};
    SCOPED_LABEL_GROUPS threads = {0};
    SCOPED_TEXT value = {0};
    TRY(view_open(&view, browser->profile, &options));
    TRY(labels_query(&view.stacks, "tid", &threads));
    const char *unit = view.stacks.type.unit;
    text_printf(&browser->sheet.heading, "Pick a thread%s",
                threads.has_states ? ": its total, and what of that it ran" : "");
    TRY(add_prose(&browser->sheet, STYLE_NONE, "%10s %6s %*s all threads",
                  format_value((double)view.stacks.total, unit).text, "",
                  threads.has_states ? 10 : 0, ""));
    TRY(offer(browser, NULL, NULL));
    if (given_filter(browser)) {
        TRY(add_prose(&browser->sheet, STYLE_WARM,
                      "--tagfocus %s, which any other row here replaces", given_filter(browser)));
        TRY(offer(browser, given_filter(browser), browser->options.filters.tag_focus));
    }
    vec_each (thread, &threads.rows) {
        bool is_thread = !equal(thread->value, "[none]");
        TRY(add_prose(
            &browser->sheet, is_thread ? STYLE_NONE : STYLE_DIM, "%10s %5.1f%% %*s %s %s",
            format_value((double)thread->total, unit).text,
            stacks_percent(&view.stacks, thread->total), threads.has_states ? 10 : 0,
            threads.has_states ? format_value((double)thread->by_state[0], unit).text : "",
            is_thread ? thread->name : "of no one", is_thread ? thread->value : "thread"));
        text_cut(&value, 0);
        text_printf(&value, "tid=%s", thread->value);
        if (is_thread)
            TRY(offer(browser, text_string(&value), browser->options.filters.tag_focus));
    }
    return text_check(&value);
}

static sp_error *pick_thread(struct browser *browser, uint32_t key, bool *is_taken)
{
    struct view_options options = for_all_threads(browser);
    *is_taken = key == PRESS_ENTER;
    return *is_taken ? pick(browser, &options, &options.filters.tag_focus) : NULL;
}

const struct page_kind threads_page = {"Enter pick  / search  Esc back", .fill = fill_threads,
                                       .press = pick_thread};
