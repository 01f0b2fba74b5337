#include "call_spans.h"

#include "libsample/profile/facts.h"

/* Without wall time a gap may hide a wait, so samples must cover most of a call span. Not all of
 * it: interrupts and the recorder leave gaps even in a thread that never waits. */
#define MAX_GAP_SHARE 0.2
/* A program counts as never blocking if its waits could explain only a small part of such gaps. */
#define MAX_BLOCKED_SHARE (MAX_GAP_SHARE / 4)

struct lane_sum {
    const struct span *last; /* the last span added, so that recursion counts once */
    double value;
};

struct scan {
    const struct stacks *stacks;
    struct call_spans *calls;
    int64_t min_us;
    bool gaps_may_be_waits; /* gaps may be waits that the metric or filters hide */
    double untimed_share;   /* the share of CPU time without timestamps, which adds gaps */
    call_span_vec open;     /* the current stack's call spans, root first */
    id_vec frames;
    VEC(struct lane_sum) lane_sums; /* by row */
};

static void scan_free(struct scan *scan)
{
    vec_free(&scan->open);
    vec_free(&scan->frames);
    vec_free(&scan->lane_sums);
}

void call_spans_free(struct call_spans *calls)
{
    vec_free(&calls->list);
    vec_free(&calls->sums);
}

static sp_error *close_from(struct scan *scan, size_t depth)
{
    for (; scan->open.count > depth; scan->open.count--) {
        const struct call_span *call = vec_last(&scan->open);
        double length = (double)call_span_us(call);
        scan->calls->sums.items[call->row].count++;
        if (call_span_us(call) >= scan->min_us &&
            (!scan->gaps_may_be_waits ||
             (double)call->covered_us >= (1 - MAX_GAP_SHARE) * (1 - scan->untimed_share) * length))
            TRY(vec_push(&scan->calls->list, *call));
    }
    return NULL;
}

/* The number of open call spans that the expanded stack continues. */
static size_t shared_depth(const struct scan *scan, const struct span *span)
{
    const struct frame *frames = scan->stacks->frames.items;
    size_t depth = 0;
    while (depth < MIN(scan->open.count, scan->frames.count)) {
        const struct call_span *call = &scan->open.items[depth];
        const struct frame *open_frame = &frames[call->frame],
                           *new_frame = &frames[scan->frames.items[scan->frames.count - 1 - depth]];
        if (open_frame->row != new_frame->row ||
            (scan->gaps_may_be_waits &&
             span->start_us - call->end_us >
                 MIN(call->covered_us, scan->min_us) + 2 * span->duration_us))
            break;
        depth++;
        if (open_frame->line != new_frame->line)
            break;
    }
    return depth;
}

static sp_error *expand(struct scan *scan, const struct span *span, uint32_t *root)
{
    TRY(expand_sample(scan->stacks, span->sample, &scan->frames));
    *root = scan->stacks->frames.items[*vec_last(&scan->frames)].row;
    return NULL;
}

/* Expands `first` and checks that its stack locates the thread. A truncated stack does not. Nor
 * does a lone frame after which the open call continues: it may be a callee or an interrupt. */
static sp_error *check_stack(struct scan *scan, const struct lane *lane, const struct span *first,
                             const struct span *last, bool *is_usable)
{
    const struct row *rows = scan->stacks->rows.items;
    uint32_t open = scan->open.count ? scan->open.items[0].row : NO_ID, next = NO_ID, root;
    if (stacks_sample(scan->stacks, first->sample).depth == 1 && last + 1 < lane->end)
        TRY(expand(scan, last + 1, &next));
    TRY(expand(scan, first, &root));
    if (is_bracketed(&rows[root]))
        *is_usable = scan->frames.count > 1 && (open == NO_ID || is_bracketed(&rows[open]));
    else
        *is_usable = open == NO_ID || root == open || next != open;
    return NULL;
}

/* Adds `first` through `last` as one span, with the stack of `first`. */
static sp_error *add_spans(struct scan *scan, const struct lane *lane, const struct span *first,
                           const struct span *last)
{
    double value = 0;
    int64_t covered = 0;
    for (const struct span *span = first; span <= last; span++) {
        value += span->value;
        covered += span->duration_us;
    }
    bool is_usable;
    TRY(check_stack(scan, lane, first, last, &is_usable));
    if (!is_usable) {
        vec_each (call, &scan->open)
            call->covered_us += covered;
        return NULL;
    }
    TRY(close_from(scan, shared_depth(scan, first)));
    size_t count = scan->frames.count;
    for (uint32_t depth = 0; depth < count; depth++) {
        uint32_t frame = scan->frames.items[count - 1 - depth],
                 row = scan->stacks->frames.items[frame].row;
        if (depth == scan->open.count)
            TRY(vec_push(
                &scan->open,
                (struct call_span){row, lane, first, .start_us = first->start_us, .depth = depth}));
        struct call_span *call = &scan->open.items[depth];
        call->frame = frame;
        call->last = last;
        call->end_us = MAX(call->end_us, span_end(last));
        call->covered_us += covered;
        call->value += value;
        call->self += depth + 1 == count ? value : 0;
        struct lane_sum *sum = &scan->lane_sums.items[row];
        if (sum->last == first)
            continue;
        scan->calls->sums.items[row].value += value;
        bool is_same_lane = sum->last && sum->last >= lane->first && sum->last < lane->end;
        *sum = (struct lane_sum){first, value + (is_same_lane ? sum->value : 0)};
    }
    return NULL;
}

bool is_runnable(const struct stacks *stacks, const struct span *span)
{
    return stacks->kind == METRIC_KIND_WALL &&
           equal(state_of_sample(stacks, span->sample), "runnable");
}

/* A wait's boundaries are imprecise, so earlier work may appear inside it. Such work is skipped. */
static sp_error *scan_lane(struct scan *scan, const struct lane *lane, int64_t step_us)
{
    int64_t wait_end_us = 0;
    size_t first_new = scan->calls->list.count;
    for (const struct span *first = lane->first, *last; first < lane->end; first = last + 1) {
        for (last = first; last + 1 < lane->end && span_end(last + 1) < first->start_us + step_us;)
            last++;
        if (span_end(last) <= wait_end_us || (first == last && is_runnable(scan->stacks, first)))
            continue;
        if (first->duration_us >= scan->min_us && is_waiting(scan->stacks, first->sample))
            wait_end_us = span_end(first);
        TRY(add_spans(scan, lane, first, last));
    }
    TRY(close_from(scan, 0));
    for (size_t i = first_new; i < scan->calls->list.count; i++)
        scan->calls->list.items[i].lane_value =
            scan->lane_sums.items[scan->calls->list.items[i].row].value;
    return NULL;
}

/* If the only thread never blocks, its gaps are preemptions and cannot hide a wait. */
static bool gaps_may_be_waits(const struct stacks *stacks, const struct lanes *lanes)
{
    struct facts facts = facts_of_profile(stacks->profile);
    bool never_blocks =
        lanes->list.count == 1 && facts.of[FACT_BLOCKED].text &&
        facts.of[FACT_BLOCKED].number < MAX_BLOCKED_SHARE * facts.of[FACT_ELAPSED].number;
    return stacks->selection.is_partial || !(stacks->kind == METRIC_KIND_WALL || never_blocks);
}

sp_error *call_spans_find(const struct stacks *stacks, const struct lanes *lanes, int64_t min_us,
                          int64_t step_us, struct call_spans *calls)
{
    SCOPED(scan_free)
    struct scan scan = {stacks, calls, min_us, gaps_may_be_waits(stacks, lanes),
                        .untimed_share =
                            stacks->total > 0 ? lanes->untimed / (double)stacks->total : 0};
    TRY(vec_extend_to(&calls->sums, stacks->rows.count));
    TRY(vec_extend_to(&scan.lane_sums, stacks->rows.count));
    vec_each (lane, &lanes->list)
        TRY(scan_lane(&scan, lane, step_us));
    return NULL;
}
