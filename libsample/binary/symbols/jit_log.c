#include "jit_log.h"

void jit_log_free(struct jit_log *log)
{
    vec_free(&log->ranges);
    vec_free(&log->functions);
    vec_free(&log->lines);
    interner_free(&log->strings);
}

sp_error *jit_log_add(struct jit_log *log, uint64_t start, uint64_t size,
                      struct jit_function function)
{
    TRY(vec_push(&log->functions, function));
    return vec_push(&log->ranges, (struct range){start, start + size, log->functions.count - 1, 0});
}

static void sort_new_ranges(struct jit_log *log)
{
    if (log->sorted_count < log->ranges.count)
        ranges_sort(&log->ranges);
    log->sorted_count = log->ranges.count;
}

sp_error *jit_log_drop_replaced(struct jit_log *log)
{
    SCOPED(jit_log_free) struct jit_log old = *log;
    *log = (struct jit_log){0};
    sort_new_ranges(&old);
    ranges_drop_replaced(&old.ranges);
    vec_each (range, &old.ranges) {
        struct jit_function function = old.functions.items[range->value];
        for (size_t i = 0; i < function.line_count; i++) {
            struct jit_line line = old.lines.items[function.first_line + i];
            TRY(intern_copy(&log->strings, line.file, &line.file));
            TRY(vec_push(&log->lines, line));
        }
        function.first_line = (uint32_t)log->lines.count - function.line_count;
        TRY(intern_copy(&log->strings, function.name, &function.name));
        TRY(jit_log_add(log, range->start, range->end - range->start, function));
    }
    return NULL;
}

/* Prefers the last load up to `time`, or else the earliest: code may run before it is logged. */
static bool is_better(const struct jit_function *function, const struct jit_function *other,
                      uint64_t time)
{
    if (function->time == other->time)
        return function > other;
    return function->time <= time ? other->time > time || function->time > other->time
                                  : other->time > function->time;
}

static struct source_frame frame_at(const struct jit_log *log, const struct jit_function *function,
                                    uint64_t offset)
{
    struct source_frame frame = {.name = function->name, .system_name = function->name, .file = ""};
    if (!function->line_count)
        return frame;
    const struct jit_line *lines = log->lines.items + function->first_line;
    size_t end = upper_bound(lines, function->line_count, sizeof *lines, 0, offset);
    frame.file = lines[end ? end - 1 : 0].file;
    frame.line = end ? lines[end - 1].line : 0;
    return frame;
}

bool jit_log_find(struct jit_log *log, uint64_t address, uint64_t time, struct jit_match *match)
{
    sort_new_ranges(log);
    const struct jit_function *functions = log->functions.items;
    const struct range *best = NULL;
    for (const struct range *range = NULL;
         (range = ranges_find_next(&log->ranges, address, range));)
        if (!best || is_better(&functions[range->value], &functions[best->value], time))
            best = range;
    if (!best)
        return false;
    const struct jit_function *found = &functions[best->value];
    *match = (struct jit_match){frame_at(log, found, address - best->start),
                                best->start,
                                best->end,
                                found->time,
                                found->seen_at,
                                .until = UINT64_MAX};
    for (const struct range *range = NULL;
         (range = ranges_find_next(&log->ranges, address, range));) {
        const struct jit_function *other = &functions[range->value];
        match->is_reused |= other->time <= found->time && other->name != found->name;
        if (other->time > found->time)
            match->until = MIN(match->until, other->time);
    }
    return true;
}
