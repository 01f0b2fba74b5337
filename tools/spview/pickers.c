/* Pages for selecting a metric or a thread. */
#include "pages.h"
#include "screen.h"

#include "libsample/analysis/report/labels.h"
#include "libsample/analysis/select/units.h"

/* Makes the last item selectable, with `value` as the option's new value. */
static sp_error *make_selectable(struct browser *browser, const char *value, const char *current)
{
    struct page *page = &browser->page;
    struct item *item = vec_last(&page->items);
    item->key = key_of_text(value ? value : "", page->items.count == 1);
    if (value && current && equal(value, current))
        page->start = page->items.count - 1;
    return value ? allocated(item->value = arena_string(&page->arena, value)) : NULL;
}

/* Sets the option and returns to the previous page. */
static sp_error *pick(struct browser *browser, const char **option)
{
    browser->history.count--;
    sp_error *error = browser_set_option(browser, option, browser_item(browser)->value);
    return error ? error_first(error, browser_rebuild(browser)) : NULL;
}

static sp_error *fill_metrics(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    text_add(&browser->page.heading, "Select a metric");
    for (size_t i = 0; i < sp_profile_metric_count(browser->profile); i++) {
        struct stacks metric = {.selection = stacks->selection};
        stacks_total_of(&metric, i);
        TRY(add_text(&browser->page, STYLE_NONE, "%14s  %s",
                     format_value((double)metric.total, metric.type.unit).text, metric.type.name));
        TRY(make_selectable(browser, metric.type.name, stacks->type.name));
    }
    return NULL;
}

static sp_error *pick_metric(struct browser *browser, uint32_t key, bool *is_handled)
{
    *is_handled = key == PRESS_ENTER;
    return *is_handled ? pick(browser, &browser->options.stacks.metric) : NULL;
}

const struct page_kind metrics_page = {"Enter select  Esc back", .fill = fill_metrics,
                                       .press = pick_metric};

/* A view has a single --tagfocus, so selecting a thread replaces the one on the command line. */
static const char *initial_filter(const struct browser *browser)
{
    const char *filter = browser->initial_options.filters.tag_focus;
    return filter && !starts_with(filter, "tid=") ? filter : NULL;
}

static sp_error *fill_threads(struct browser *browser)
{
    struct view_options options = browser->options;
    options.filters.tag_focus = NULL;
    SCOPED(view_free) struct view view = {0};
    SCOPED(label_groups_free) struct label_groups threads = {0};
    SCOPED_TEXT value = {0};
    TRY(view_open(&view, browser->profile, &options));
    TRY(labels_query(&view.stacks, "tid", &threads));
    const char *unit = view.stacks.type.unit;
    text_printf(&browser->page.heading, "Select a thread%s",
                threads.has_states ? " (total, share, running time)" : "");
    TRY(add_text(&browser->page, STYLE_NONE, "%10s %6s %*s all threads",
                 format_value((double)view.stacks.total, unit).text, "",
                 threads.has_states ? 10 : 0, ""));
    TRY(make_selectable(browser, NULL, NULL));
    if (initial_filter(browser)) {
        TRY(add_text(&browser->page, STYLE_WARM,
                     "--tagfocus %s (selecting another row replaces it)", initial_filter(browser)));
        TRY(make_selectable(browser, initial_filter(browser), browser->options.filters.tag_focus));
    }
    vec_each (thread, &threads.rows) {
        bool is_thread = !equal(thread->value, "[none]");
        TRY(add_text(&browser->page, is_thread ? STYLE_NONE : STYLE_DIM, "%10s %5.1f%% %*s %s %s",
                     format_value((double)thread->total, unit).text,
                     stacks_percent(&view.stacks, thread->total), threads.has_states ? 10 : 0,
                     threads.has_states ? format_value((double)thread->by_state[0], unit).text : "",
                     is_thread ? thread->name : "unknown", is_thread ? thread->value : "thread"));
        text_truncate(&value, 0);
        text_printf(&value, "tid=%s", thread->value);
        if (is_thread)
            TRY(make_selectable(browser, text_string(&value), browser->options.filters.tag_focus));
    }
    return text_check(&value);
}

static sp_error *pick_thread(struct browser *browser, uint32_t key, bool *is_handled)
{
    *is_handled = key == PRESS_ENTER;
    return *is_handled ? pick(browser, &browser->options.filters.tag_focus) : NULL;
}

const struct page_kind threads_page = {"Enter select  / search  Esc back", .fill = fill_threads,
                                       .press = pick_thread};
