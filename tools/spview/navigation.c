#include "navigation.h"

#include "pages.h"
#include "sheet_items.h"

#include "tools/views/catalogue.h"

const struct page_kind *page_for(const struct view_kind *view)
{
    return view == view_named("tree") ? &tree_page : &sheet_page;
}

sp_error *state_for_view(const struct browser *browser, const struct view_kind *view,
                         struct page_state *state)
{
    const struct page_state *current = page_state(browser);
    const struct entry *entry = browser_entry(browser);
    bool was_chosen = current->cursor_key || current->request.kind->argument == TAKES_FUNCTIONS;
    uint32_t row =
        view->argument == TAKES_FUNCTIONS || was_chosen ? browser_function(browser) : NO_ID;
    if (view->argument == TAKES_FUNCTIONS && row == NO_ID)
        return error_argument("there is no function under the cursor");
    *state = (struct page_state){page_for(view),
                                 {view, .rows = ROWS_NOT_GIVEN},
                                 .function = row == NO_ID ? 0 : browser->row_keys.items[row],
                                 .place = entry->is_line ? key_of_place(entry) : 0};
    return NULL;
}

/* `metric` may be NULL. The current page is rebuilt. */
static sp_error *switch_metric(struct browser *browser, const char *metric)
{
    return metric && !equal(metric, browser->view.stacks.type.name)
               ? browser_set_option(browser, &browser->options.stacks.metric, metric)
               : NULL;
}

sp_error *open_view(struct browser *browser, struct view_link link)
{
    const struct view_kind *view = view_named(link.view);
    struct page_state state;
    TRY(state_for_view(browser, view, &state));
    if (link.argument)
        TRY(intern_copy(&browser->strings, link.argument, &state.request.argument));
    TRY(switch_metric(browser,
                      link.metric
                          ?: own_metric(view, browser->profile, browser->view.stacks.type.name)));
    return browser_open(browser, state);
}

sp_error *follow(struct browser *browser)
{
    const struct view_kind *source = view_named("source");
    const struct entry *entry = browser_entry(browser);
    struct page_state state;
    if (browser_item(browser)->link.view)
        return open_view(browser, browser_item(browser)->link);
    if (!entry->callee && page_state(browser)->request.kind == source)
        return error_argument("this line has no significant call; c lists all calls");
    TRY(state_for_view(browser, source, &state));
    if (entry->callee) {
        state.function = key_of_row(entry->callee);
        state.place = 0;
    }
    const struct sheet_table *table = browser_item(browser)->table;
    TRY(switch_metric(browser, table ? table->metric.name : NULL));
    return browser_open(browser, state);
}
