/* Pages for choosing a view, a metric or a thread. */
#include "navigation.h"
#include "pages.h"
#include "screen.h"
#include "sheet_items.h"

#include "libsample/analysis/report/labels.h"
#include "tools/views/catalogue.h"

static sp_error *add_view(struct page *page, const struct view_kind *view, const char *argument)
{
    TRY(add_text(page, STYLE_NONE, "%c  %-13s %s%s", view->key ?: ' ', view->title,
                 argument ? "the total by " : "", argument ?: view->help));
    make_selectable(page, page->items.count - 1);
    vec_last(&page->items)->link = (struct view_link){view->name, .argument = argument};
    return NULL;
}

static sp_error *fill_views(struct browser *browser)
{
    struct page *page = &browser->page;
    SCOPED(interner_free) struct interner labels = {0};
    text_add(&page->heading, "Select a view");
    for (size_t i = 0; view_at(i); i++) {
        const struct view_kind *view = view_at(i);
        bool has_its_metric = own_metric(view, browser->profile, browser->view.stacks.type.name);
        if (view->argument != TAKES_LABEL &&
            (has_its_metric || view_applies(view, &browser->view.stacks)))
            TRY(add_view(page, view, NULL));
    }
    TRY(find_label_keys(&browser->view.stacks.selection, &labels));
    for (size_t i = 0; view_at(i); i++)
        for (size_t label = 0; view_at(i)->argument == TAKES_LABEL && label < labels.keys.count;
             label++) {
            const char *key;
            TRY(intern_copy(&browser->strings, interned(&labels, label), &key));
            TRY(add_view(page, view_at(i), key));
        }
    return NULL;
}

static sp_error *pick_view(struct browser *browser, uint32_t key, bool *is_handled)
{
    struct view_link link = browser_item(browser)->link;
    *is_handled = key == PRESS_ENTER && link.view;
    if (!*is_handled)
        return NULL;
    TRY(browser_back(browser));
    return open_view(browser, link);
}

const struct page_kind views_page = {"Enter open  Esc back", fill_views, .is_overlay = true,
                                     .press = pick_view};

/* Offers the last item, with `value` as the option's new value. */
static void offer(struct page *page, const char *value)
{
    make_selectable(page, page->items.count - 1);
    vec_last(&page->items)->value = value;
}

static void start_at(struct page *page, const char *current)
{
    page->start = 0;
    vec_each (item, &page->items)
        if (item->value && current && equal(item->value, current))
            page->start = (size_t)(item - page->items.items);
}

/* Sets the option and returns to the previous page. */
static sp_error *pick(struct browser *browser, const char **option)
{
    const char *value = browser_item(browser)->value;
    browser->history.count--;
    sp_error *error = browser_set_option(browser, option, value);
    return error ? error_first(error, browser_rebuild(browser)) : NULL;
}

static sp_error *fill_metrics(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    text_add(&browser->page.heading, "Select a metric");
    for (size_t i = 0; i < sp_profile_metric_count(browser->profile); i++) {
        struct stacks metric = {.selection = stacks->selection};
        stacks_total_of(&metric, i);
        TRY(add_text(&browser->page, STYLE_NONE, "%10s  %-14s  %s",
                     format_value((double)metric.total, metric.type.unit).text, metric.type.name,
                     words_for_metric(&metric).meaning));
        offer(&browser->page, metric.type.name);
    }
    start_at(&browser->page, stacks->type.name);
    return NULL;
}

static sp_error *pick_metric(struct browser *browser, uint32_t key, bool *is_handled)
{
    *is_handled = key == PRESS_ENTER;
    return *is_handled ? pick(browser, &browser->options.stacks.metric) : NULL;
}

const struct page_kind metrics_page = {"Enter select  Esc back", fill_metrics, .is_overlay = true,
                                       .press = pick_metric};

/* A view has a single --tagfocus, so selecting a thread replaces the one on the command line. */
static sp_error *offer_initial_filter(struct browser *browser)
{
    const char *filter = browser->initial_options.filters.tag_focus;
    if (!filter || starts_with(filter, "tid="))
        return NULL;
    TRY(add_text(&browser->page, STYLE_WARM, "--tagfocus %s (selecting another row replaces it)",
                 filter));
    offer(&browser->page, filter);
    return NULL;
}

static sp_error *fill_threads(struct browser *browser)
{
    struct page *page = &browser->page;
    struct view_options options = browser->options;
    options.filters.tag_focus = NULL;
    page->report.request =
        (struct view_request){view_named("by-label"), "thread", .rows = ROWS_NOT_GIVEN};
    TRY(report_open_view(&page->report, &options, &page->report.view));
    TRY(report_fill(&page->report));
    text_add(&page->heading, "Select a thread");
    TRY(add_text(page, STYLE_NONE, "all threads"));
    offer(page, NULL);
    TRY(offer_initial_filter(browser));
    TRY(list_sheet(page));
    vec_each (item, &page->items)
        if (item->entry) {
            item->value = item->entry->match;
            item->key = item->value ? item->key : 0;
        }
    start_at(page, browser->options.filters.tag_focus);
    return NULL;
}

static sp_error *pick_thread(struct browser *browser, uint32_t key, bool *is_handled)
{
    *is_handled = key == PRESS_ENTER;
    return *is_handled ? pick(browser, &browser->options.filters.tag_focus) : NULL;
}

const struct page_kind threads_page = {"Enter select  / search  Esc back", fill_threads,
                                       .is_overlay = true, .press = pick_thread};
