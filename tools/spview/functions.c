/* The table of functions, and one function's callers and callees. */
#include "pages.h"

#include "libsample/analysis/report/callers.h"
#include "libsample/analysis/report/flat.h"
#include "libsample/analysis/timeline/idle_threads.h"

static sp_error *fill_functions(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct page *page = &browser->page;
    bool by_inclusive = page_state(browser)->is_inverted;
    SCOPED(flat_free) struct flat flat = {0};
    SCOPED(idle_threads_free) struct idle_threads idle = {0};
    if (!filters_pick_samples(&browser->options.filters))
        TRY(idle_threads_find(stacks, &idle));
    TRY(flat_query_without(stacks, idle.has_sample.items, by_inclusive, SIZE_MAX, &flat));
    *page = (struct page){.columns = {"Self", "Inclusive", "Function"},
                          .has_names = true,
                          .has_errors = stacks->precision == PRECISION_SAMPLED,
                          .has_locations = true};
    text_printf(&page->heading, "Functions by %s cost", by_inclusive ? "inclusive" : "self");
    if (idle.count)
        text_printf(&page->heading, ", excluding %zu idle thread%s (%.1f%%)", idle.count,
                    idle.count > 1 ? "s" : "", stacks_percent(stacks, idle.total));
    vec_each (row, &flat.rows) {
        struct item item = function_item(browser, row->row);
        item.self = row->self;
        item.inclusive = row->inclusive;
        item.error = by_inclusive ? row->inclusive_error : row->self_error;
        item.style = style_for_share(stacks_percent(stacks, row->self));
        TRY(vec_push(&page->items, item));
    }
    return flat.rows.count ? NULL : add_text(page, STYLE_NONE, "There are no samples to show.");
}

const struct page_kind functions_page = {
    "Enter source  c callers  t tree  g flames  l timeline  / search", .fill = fill_functions,
    .option = "--flat"};

static sp_error *add_neighbours(struct browser *browser, const edge_vec *edges, uint32_t function,
                                bool are_callers)
{
    struct page *page = &browser->page;
    TRY(add_text(page, STYLE_BOLD, are_callers ? "Called by" : "Calls to"));
    size_t before = page->items.count;
    vec_each (edge, edges) {
        if ((are_callers ? edge->callee : edge->caller) != function || !edge->value)
            continue;
        struct item item = function_item(browser, are_callers ? edge->caller : edge->callee);
        item.key = key_of_text(edge->file, item.key + 2 * (uint64_t)edge->line + are_callers);
        item.inclusive = edge->value;
        item.file = edge->file;
        item.line = edge->line;
        item.style = style_for_share(stacks_percent(&browser->view.stacks, edge->value));
        TRY(vec_push(&page->items, item));
    }
    return page->items.count > before ? NULL : add_text(page, STYLE_DIM, "  none");
}

static sp_error *fill_callers(struct browser *browser)
{
    uint32_t function = page_function(browser, page_state(browser));
    SCOPED_MEMORY edge_vec edges = {0};
    browser->page = (struct page){
        .columns = {NULL, "Inclusive", "Function"}, .has_names = true, .has_locations = true};
    TRY(set_function_heading(browser, function));
    TRY(edges_build_for(&browser->view.stacks, function, &edges, &(bool){false}));
    vec_sort(&edges, compare_edges_by_cost);
    TRY(add_neighbours(browser, &edges, function, true));
    return add_neighbours(browser, &edges, function, false);
}

const struct page_kind callers_page = {"Enter source  c callers  e edit call site  Esc back",
                                       .needs_function = true, .fill = fill_callers,
                                       .option = "--callers"};
