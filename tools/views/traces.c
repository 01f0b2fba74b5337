/* --traces: the heaviest whole stacks, or a weighted random sample of them. */
#include "report.h"

#include "libsample/analysis/report/traces.h"

enum { DEFAULT_TRACES = 5 };

struct frame_row {
    struct entry entry;
    int64_t trace, depth;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(entry, line), FIELD(frame_row, trace),
                                    FIELD(frame_row, depth)};

static const struct sheet_column columns[] = {NAME_COLUMN("Function, then its callers"),
                                              PLACE_COLUMN("At", COLUMN_WORD)};

static void add_trace(struct report *report, const struct whole_stack *stack, int64_t number)
{
    const struct stacks *stacks = &report->view->stacks;
    sheet_heading(&report->sheet, "%s (%.1f%%)",
                  format_value((double)stack->value, stacks->type.unit).text,
                  stacks_percent(stacks, stack->value));
    begin_table(&report->sheet, stacks, frame_row, COLUMNS(columns));
    for (size_t i = 0; i < stack->depth; i++) {
        const struct row *function = &stacks->rows.items[stack->rows[i]];
        struct frame_row row = {entry_for(function, i ? 0 : stack->value, stack->value), number,
                                (int64_t)i};
        row.entry.is_line = true;
        sheet_add_row(&report->sheet, &row.entry);
    }
}

static sp_error *fill_traces(struct report *report)
{
    const struct view_request *request = &report->request;
    SCOPED(traces_free) struct traces traces = {0};
    struct random random = random_from_system();
    size_t limit = request->random && request->rows == ROWS_NOT_GIVEN
                       ? DEFAULT_TRACES
                       : section_limit(report, DEFAULT_TRACES);
    TRY(traces_query(&report->view->stacks, request->random ? &random : NULL, limit, &traces));
    sheet_set_keys(&report->sheet, keys);
    vec_each (stack, &traces.stacks)
        add_trace(report, stack, stack - traces.stacks.items);
    sheet_more(&report->sheet, traces.unlisted, "stacks");
    return NULL;
}

const struct view_kind traces_view = {"traces", "Stacks", "the heaviest whole stacks", fill_traces,
                                      .granularity = BY_LINE};
