/* The table of functions, and one function's callers and callees. */
#include "browser.h"

#include "libsample/analysis/report/edges.h"
#include "libsample/analysis/report/flat.h"
#include "libsample/analysis/select/units.h"
#include "libsample/analysis/timeline/idle_threads.h"

static sp_error *fill_functions(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    struct sheet *sheet = &browser->sheet;
    bool by_inclusive = place_of(browser)->is_flipped;
    SCOPED_FLAT flat = {0};
    SCOPED_IDLE_THREADS idle = {0};
    if (!filters_pick_samples(&browser->options.filters))
        TRY(idle_threads_find(stacks, &idle));
    TRY(flat_query_without(stacks, idle.has_sample.items, by_inclusive, SIZE_MAX, &flat));
    *sheet = (struct sheet){.columns = {"In itself", "With callees", "Function"},
                            .has_names = true,
                            .has_errors = stacks->precision == PRECISION_SAMPLED,
                            .has_places = true};
    text_printf(&sheet->heading, "Functions by their cost %s",
                by_inclusive ? "with callees" : "in themselves");
    if (idle.count)
        text_printf(&sheet->heading, ", less %zu idle thread%s (%.1f%%)", idle.count,
                    idle.count > 1 ? "s" : "", stacks_percent(stacks, idle.total));
    vec_each (row, &flat.rows) {
        struct item item = function_item(browser, row->row);
        item.self = row->self;
        item.inclusive = row->inclusive;
        item.error = by_inclusive ? row->inclusive_error : row->self_error;
        item.style = style_for_share(stacks_percent(stacks, row->self));
        TRY(vec_push(&sheet->items, item));
    }
    return flat.rows.count ? NULL : add_prose(sheet, STYLE_NONE, "There are no samples to show.");
}

const struct page_kind functions_page = {
    "Enter source  c callers  t tree  g flames  l timeline  / search", .fill = fill_functions,
    .option = "--flat"};

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return 4 * COMPARE(llabs(b->value), llabs(a->value)) +
           2 * COMPARE(id_pair(a->caller, a->callee), id_pair(b->caller, b->callee)) +
           COMPARE(a->line, b->line);
}

static sp_error *add_neighbours(struct browser *browser, const edge_vec *edges, uint32_t subject,
                                bool are_callers)
{
    struct sheet *sheet = &browser->sheet;
    TRY(add_prose(sheet, STYLE_BOLD, are_callers ? "Called by" : "Calls to"));
    size_t before = sheet->items.count;
    vec_each (edge, edges) {
        if ((are_callers ? edge->callee : edge->caller) != subject || !edge->value)
            continue;
        struct item item = function_item(browser, are_callers ? edge->caller : edge->callee);
        item.key = key_of_text(edge->file, item.key + 2 * (uint64_t)edge->line + are_callers);
        item.inclusive = edge->value;
        item.file = edge->file;
        item.line = edge->line;
        item.style = style_for_share(stacks_percent(&browser->view.stacks, edge->value));
        TRY(vec_push(&sheet->items, item));
    }
    return sheet->items.count > before ? NULL : add_prose(sheet, STYLE_DIM, "  nothing");
}

static sp_error *fill_callers(struct browser *browser)
{
    uint32_t subject = browser_subject(browser);
    SCOPED_MEMORY edge_vec edges = {0};
    browser->sheet = (struct sheet){
        .columns = {NULL, "With callees", "Function"}, .has_names = true, .has_places = true};
    TRY(head_with_function(browser, subject));
    TRY(edges_build_for(&browser->view.stacks, subject, &edges, &(bool){false}));
    vec_sort(&edges, compare_edges);
    TRY(add_neighbours(browser, &edges, subject, true));
    return add_neighbours(browser, &edges, subject, false);
}

const struct page_kind callers_page = {"Enter its source  c its callers  e edit the call  Esc back",
                                       true, fill_callers, .option = "--callers"};
