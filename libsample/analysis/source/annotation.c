#include "annotation.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/profile/conventions.h"

/* The self cost at which a function is worth listing, and its missing lines worth a warning. */
enum { MIN_OVERVIEW_PERCENT = 1, MIN_WARNING_PERCENT = 5 };

static int compare_by_cost(const void *left, const void *right)
{
    const struct line_total *a = left, *b = right;
    int order =
        2 * COMPARE(b->total.self, a->total.self) + COMPARE(b->total.inclusive, a->total.inclusive);
    return order ? order : 2 * COMPARE(a->row, b->row) + COMPARE(a->line, b->line);
}

/* Rust's two manglings: v0, and Itanium's with a hash. */
static bool is_rust_symbol(const char *name)
{
    const size_t size = strlen(name), hash_size = strlen("17h0123456789abcdefE");
    return starts_with(name, "_R") || (starts_with(name, "_ZN") && size > hash_size &&
                                       starts_with(name + size - hash_size, "17h"));
}

/* A runtime that gave lines for other functions has none for this one, whatever its flags. */
static const char *cause_of_no_lines(const struct stacks *stacks, const struct row *row)
{
    if (equal(row->library, LIBRARY_V8))
        return "runtime-stub";
    if (!is_jit_library(row->library))
        return is_rust_symbol(row->system_name) ? "rust-lines" : NULL;
    if (starts_with(row->name, "JS:^") || starts_with(row->name, "JS:~"))
        return "unoptimized-script";
    for (sp_location_id id = 0; id < sp_profile_location_count(stacks->profile); id++) {
        sp_location location = sp_profile_location(stacks->profile, id);
        if (location.line_count && location.lines[0].line > 0 &&
            is_jit_library(mapping_path(stacks->profile, location.mapping)))
            return "runtime-stub";
    }
    return "jit-lines";
}

/* Chooses the rows in `order` that have line numbers. */
static sp_error *choose_functions(const struct stacks *stacks, struct annotation_request request,
                                  const struct total *totals, const id_vec *order,
                                  struct warnings *warnings, struct annotation *annotation)
{
    SCOPED_MEMORY bool *has_lines = NULL;
    TRY(allocate(has_lines, stacks->rows.count));
    vec_each (line, &annotation->lines)
        has_lines[line->row] |= line->line > 0;
    SCOPED(ownership_free) struct ownership ownership = {0};
    TRY(ownership_of(stacks->profile, &ownership));
    size_t without_lines = 0;
    vec_each (id, order) {
        const struct row *row = &stacks->rows.items[*id];
        double percent = stacks_percent(stacks, totals[*id].self);
        bool is_first = !annotation->functions.count;
        if (!request.regex &&
            (percent <= 0 || is_bracketed(row) ||
             (percent < MIN_OVERVIEW_PERCENT && !is_first && request.is_overview)))
            continue;
        if (!has_lines[*id] && !request.regex && owner_of_row(&ownership, row) == OWNER_USER)
            TRY(vec_push(&annotation->by_cost,
                         (struct line_total){.row = *id, .file = row->file, .total = totals[*id]}));
        if (has_lines[*id] && annotation->functions.count < request.limit)
            TRY(vec_push(&annotation->functions,
                         (struct annotated_function){.row = *id, .total = totals[*id]}));
        else if (has_lines[*id])
            annotation->unlisted++;
        else if ((request.regex || percent >= MIN_WARNING_PERCENT || is_first) && !without_lines++)
            TRY(warn_because(warnings, "no-lines", cause_of_no_lines(stacks, row),
                             "%s%s%s has no line numbers", row->name, *row->library ? " in " : "",
                             row->library));
    }
    return NULL;
}

/* `by_cost` also gets the `hottest` lines overall, even if their functions were not chosen. */
static sp_error *assign_lines(const struct stacks *stacks, size_t hottest,
                              struct annotation *annotation)
{
    SCOPED_MEMORY id_vec function_of_row = {0};
    TRY(ids_reset(&function_of_row, stacks->rows.count));
    for (uint32_t i = 0; i < annotation->functions.count; i++)
        function_of_row.items[annotation->functions.items[i].row] = i;
    vec_each (line, &annotation->lines) {
        uint32_t id = function_of_row.items[line->row];
        if (id >= annotation->functions.count) {
            if (hottest && line->line > 0 && line->total.self > 0)
                TRY(vec_push(&annotation->by_cost, *line));
            continue;
        }
        struct annotated_function *function = &annotation->functions.items[id];
        function->first = function->first ? function->first : line;
        function->end = line + 1;
        TRY(vec_push(&annotation->by_cost, *line));
    }
    vec_sort(&annotation->by_cost, compare_by_cost);
    size_t kept = 0;
    vec_each (line, &annotation->by_cost)
        if (kept < hottest || function_of_row.items[line->row] != NO_ID)
            annotation->by_cost.items[kept++] = *line;
    annotation->by_cost.count = kept;
    return NULL;
}

sp_error *annotation_query(const struct stacks *stacks, struct annotation_request request,
                           struct warnings *warnings, struct annotation *annotation)
{
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY id_vec order = {0};
    TRY(totals_by_row(stacks, &totals));
    TRY(request.regex ? rank_matching_rows(stacks, request.regex, totals.items, &order)
                      : rank_rows(stacks, totals.items, false, 0, &order));
    uint32_t only_row = request.regex && order.count == 1 ? order.items[0] : NO_ID;
    TRY(totals_by_line_of(stacks, only_row, &annotation->lines));
    TRY(choose_functions(stacks, request, totals.items, &order, warnings, annotation));
    return assign_lines(stacks, request.regex ? 0 : MAX(request.limit, (size_t)HOTTEST_LINES),
                        annotation);
}

void annotation_free(struct annotation *annotation)
{
    vec_free(&annotation->functions);
    vec_free(&annotation->by_cost);
    vec_free(&annotation->lines);
}
