#include "idle.h"

sp_error *find_idle_threads(const struct report *report, const struct stacks *stacks,
                            struct idle_threads *idle)
{
    return wants_summary(report) && !filters_pick_samples(&report->view->options.filters)
               ? idle_threads_find(stacks, idle)
               : NULL;
}

void mention_idle_threads(struct sheet *sheet, const struct stacks *stacks,
                          const struct idle_threads *idle)
{
    if (idle->count)
        sheet_add(sheet, BLOCK_OMISSION, STYLE_NONE,
                  "%s (%.1f%%) is in %zu idle thread%s (%s), left out here",
                  format_value((double)idle->total, stacks->type.unit).text,
                  stacks_percent(stacks, idle->total), idle->count, idle->count == 1 ? "" : "s",
                  text_string(&idle->names));
}
