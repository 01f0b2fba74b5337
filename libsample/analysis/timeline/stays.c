#include "stays.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

/* Interrupts and the recorder itself take so much from a thread that never waits. */
#define USUAL_GAPS 0.2

struct lane_sum {
    const struct span *last; /* that was added */
    double value;
};

struct scan {
    const struct stacks *stacks;
    struct stays *stays;
    int64_t shortest_us;
    bool has_idle_gaps;   /* a thread may have waited where the view shows nothing */
    double untimed_share; /* of a gap, so much may be time on a CPU that no sample saw */
    stay_vec open;        /* from the root */
    id_vec frames;
    VEC(struct lane_sum) counted; /* by row */
};

static void scan_free(struct scan *scan)
{
    vec_free(&scan->open);
    vec_free(&scan->frames);
    vec_free(&scan->counted);
}

void stays_free(struct stays *stays)
{
    vec_free(&stays->list);
    vec_free(&stays->sums);
}

static sp_error *close_from(struct scan *scan, size_t depth)
{
    for (; scan->open.count > depth; scan->open.count--) {
        const struct stay *stay = vec_last(&scan->open);
        double length = (double)stay_length(stay);
        scan->stays->sums.items[stay->row].count++;
        if (stay_length(stay) >= scan->shortest_us &&
            (!scan->has_idle_gaps ||
             (double)stay->covered_us >= (1 - USUAL_GAPS) * (1 - scan->untimed_share) * length))
            TRY(vec_push(&scan->stays->list, *stay));
    }
    return NULL;
}

/* How many of the open stays a stack goes on with. */
static size_t shared_depth(const struct scan *scan, const struct span *span)
{
    const struct frame *frames = scan->stacks->frames.items;
    size_t depth = 0;
    while (depth < MIN(scan->open.count, scan->frames.count)) {
        const struct stay *stay = &scan->open.items[depth];
        const struct frame *was = &frames[stay->frame],
                           *is = &frames[scan->frames.items[scan->frames.count - 1 - depth]];
        if (was->row != is->row ||
            (scan->has_idle_gaps &&
             span->start_us - stay->end_us >
                 MIN(stay->covered_us, scan->shortest_us) + 2 * span->duration_us))
            break;
        depth++;
        if (was->line != is->line)
            break;
    }
    return depth;
}

static sp_error *expand(struct scan *scan, const struct span *span, uint32_t *root)
{
    const struct stacks *stacks = scan->stacks;
    sp_sample sample = stacks_sample(stacks, span->sample);
    TRY(stacks_expand(stacks, &sample, &scan->frames));
    *root = stacks->frames.items[*vec_last(&scan->frames)].row;
    return NULL;
}

/*
 * Expands `first`, and finds whether that shows where the thread was. A cut stack does not. Nor
 * does a leaf that was recorded without callers, if the open stay goes on just after it: it may be
 * a callee or an interrupt.
 */
static sp_error *shows_place(struct scan *scan, const struct lane *lane, const struct span *first,
                             const struct span *last, bool *shows)
{
    const struct row *rows = scan->stacks->rows.items;
    uint32_t open = scan->open.count ? scan->open.items[0].row : NO_ID, next = NO_ID, root;
    if (stacks_sample(scan->stacks, first->sample).depth == 1 && last + 1 < lane->end)
        TRY(expand(scan, last + 1, &next));
    TRY(expand(scan, first, &root));
    if (is_bracketed(&rows[root]))
        *shows = scan->frames.count > 1 && (open == NO_ID || is_bracketed(&rows[open]));
    else
        *shows = open == NO_ID || root == open || next != open;
    return NULL;
}

/* `first` to `last` count as one span, with the first's stack. */
static sp_error *add_spans(struct scan *scan, const struct lane *lane, const struct span *first,
                           const struct span *last)
{
    const struct stacks *stacks = scan->stacks;
    double value = 0;
    int64_t covered = 0;
    for (const struct span *span = first; span <= last; span++) {
        value += span->value;
        covered += span->duration_us;
    }
    bool shows;
    TRY(shows_place(scan, lane, first, last, &shows));
    if (!shows) {
        vec_each (stay, &scan->open)
            stay->covered_us += covered;
        return NULL;
    }
    TRY(close_from(scan, shared_depth(scan, first)));
    size_t count = scan->frames.count;
    for (uint32_t depth = 0; depth < count; depth++) {
        uint32_t frame = scan->frames.items[count - 1 - depth],
                 row = stacks->frames.items[frame].row;
        if (depth == scan->open.count)
            TRY(vec_push(&scan->open, (struct stay){row, lane, first, .start_us = first->start_us,
                                                    .depth = depth}));
        struct stay *stay = &scan->open.items[depth];
        stay->frame = frame;
        stay->last = last;
        stay->end_us = MAX(stay->end_us, span_end(last));
        stay->covered_us += covered;
        stay->value += value;
        stay->self += depth + 1 == count ? value : 0;
        struct lane_sum *sum = &scan->counted.items[row];
        if (sum->last == first)
            continue;
        scan->stays->sums.items[row].value += value;
        *sum = (struct lane_sum){
            first,
            value +
                (sum->last && sum->last >= lane->first && sum->last < lane->end ? sum->value : 0)};
    }
    return NULL;
}

bool is_runnable(const struct stacks *stacks, const struct span *span)
{
    return stacks->kind == METRIC_KIND_WALL &&
           equal(state_of_sample(stacks, span->sample), "runnable");
}

/* The edges of a wait are blurred, so the work before it may seem to lie within. */
static sp_error *scan_lane(struct scan *scan, const struct lane *lane, int64_t step_us)
{
    int64_t waits_until = 0;
    size_t known = scan->stays->list.count;
    for (const struct span *first = lane->first, *last; first < lane->end; first = last + 1) {
        for (last = first; last + 1 < lane->end && span_end(last + 1) < first->start_us + step_us;)
            last++;
        if (span_end(last) <= waits_until || (first == last && is_runnable(scan->stacks, first)))
            continue;
        if (first->duration_us >= scan->shortest_us && is_waiting(scan->stacks, first->sample))
            waits_until = span_end(first);
        TRY(add_spans(scan, lane, first, last));
    }
    TRY(close_from(scan, 0));
    for (size_t i = known; i < scan->stays->list.count; i++)
        scan->stays->list.items[i].in_lane =
            scan->counted.items[scan->stays->list.items[i].row].value;
    return NULL;
}

/* The only thread of a program that always wanted a CPU was preempted in its gaps. */
static bool has_idle_gaps(const struct stacks *stacks, const struct lanes *lanes)
{
    struct facts facts = facts_of_profile(stacks->profile);
    bool never_blocks =
        lanes->list.count == 1 && facts.of[FACT_BLOCKED].text &&
        facts.of[FACT_BLOCKED].number < USUAL_GAPS / 4 * facts.of[FACT_ELAPSED].number;
    return stacks->selection.is_partial || !(stacks->kind == METRIC_KIND_WALL || never_blocks);
}

sp_error *stays_find(const struct stacks *stacks, const struct lanes *lanes, int64_t shortest_us,
                     int64_t step_us, struct stays *stays)
{
    SCOPED(scan_free)
    struct scan scan = {stacks, stays, shortest_us, has_idle_gaps(stacks, lanes),
                        .untimed_share =
                            stacks->total > 0 ? lanes->untimed / (double)stacks->total : 0};
    TRY(vec_extend_to(&stays->sums, stacks->rows.count));
    TRY(vec_extend_to(&scan.counted, stacks->rows.count));
    vec_each (lane, &lanes->list)
        TRY(scan_lane(&scan, lane, step_us));
    return NULL;
}
