#include "bursts.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/profile/conventions.h"

enum {
    MIN_BURST_US = 20000,    /* 20 samples at the default rate */
    LARGE_BURST_US = 100000, /* a delay that a person notices */
    MIN_SAMPLES = 10,        /* fewer in a row are too easily a coincidence */
    CONTEXT_SPANS = 10,      /* examined on each side of a call span */
    SIMILAR_RATIO = 3,       /* a call span a third the size of another is similar to it */
    MIN_RECURRENCES = 5,     /* this many similar call spans, or waits at one site, are routine */
};
/* Significance level in may_be_chance(). Strict, since every function in a profile is tested. */
#define BURST_ALPHA 0.001
/* A function with this share of a thread's other time, or more call spans than this, is regular
 * work. Only such work is tested: a rare function has too few call spans to be significant. */
enum { REGULAR_PERCENT = 20, REGULAR_CALLS = 2 * MIN_RECURRENCES };
/* Nested call spans this close in duration are the same burst under different names. */
enum { SAME_BURST_PERCENT = 95 };

enum side { WITHIN = 1, BEFORE = 2, AFTER = 4 };

struct search {
    const struct stacks *stacks;
    struct call_spans calls; /* sorted by row, then largest first */
    call_span_vec candidates;
    id_vec rows;   /* of the stack that is being examined */
    id_vec sides;  /* by row: an `enum side` mask relative to the current candidate */
    id_vec marked; /* the rows with a nonzero mask */
    struct ownership ownership;
};

static void search_free(struct search *search)
{
    call_spans_free(&search->calls);
    vec_free(&search->candidates);
    vec_free(&search->rows);
    vec_free(&search->sides);
    vec_free(&search->marked);
    ownership_free(&search->ownership);
}

static bool overlap(const struct call_span *a, const struct call_span *b)
{
    return a->lane->run == b->lane->run && a->start_us < b->end_us && b->start_us < a->end_us;
}

static bool is_plausible_burst(const struct stacks *stacks, const struct call_span *call)
{
    const struct lane *lane = call->lane;
    return call->first > lane->first && call->last + 1 < lane->end &&
           2 * call_span_us(call) < lane->end_us - lane->start_us &&
           !is_bracketed(&stacks->rows.items[call->row]) &&
           (stacks->precision != PRECISION_SAMPLED ||
            call->value >= MIN_SAMPLES * stacks->mean_weight);
}

/* `same` points to the function's call spans, largest first. Simultaneous stalls in other threads
 * are not recurrences. */
static bool recurs(const struct call_span *call, const struct call_span *same,
                   const struct call_span *end)
{
    for (size_t similar = 0;
         same < end && same->row == call->row && SIMILAR_RATIO * same->value >= call->value;
         same++) {
        if (overlap(same, call) || same->lane->run != call->lane->run)
            continue;
        if (++similar == MIN_RECURRENCES)
            return true;
    }
    return false;
}

/* Back-to-back calls look like one, so a frequent function has some long call spans by chance. Of n
 * exponential durations, one takes a share x of the sum with probability at most n(1-x)^(n-1). */
static bool may_be_chance(const struct search *search, const struct call_span *call,
                          bool runs_nearby)
{
    struct call_span_sum all = search->calls.sums.items[call->row];
    bool is_regular = 100 * (call->lane_value - call->value) >=
                      REGULAR_PERCENT * (call->lane->total - call->value);
    return (is_regular || runs_nearby || all.count > REGULAR_CALLS) &&
           (double)all.count * pow(1 - call->value / all.value, (double)all.count - 1) >
               BURST_ALPHA;
}

static bool has_join(const struct search *search)
{
    vec_each (row, &search->rows)
        if (strstr(search->stacks->rows.items[*row].name, "pthread_join"))
            return true;
    return false;
}

static sp_error *mark_rows(struct search *search, enum side side)
{
    vec_each (row, &search->rows) {
        if (!search->sides.items[*row])
            TRY(vec_push(&search->marked, *row));
        search->sides.items[*row] |=
            is_bracketed(&search->stacks->rows.items[*row]) ? WITHIN : side;
    }
    return NULL;
}

/* Marks the functions on one side of a call span, moving outwards. Stops at a join, which ends a
 * phase, and at once if the adjacent span is in the same function: the call's end is then
 * unknown. */
static sp_error *mark_side(struct search *search, const struct call_span *call, enum side side)
{
    ptrdiff_t count =
        side == BEFORE ? call->first - call->lane->first : call->lane->end - call->last - 1;
    size_t taken = 0;
    for (ptrdiff_t distance = 1; distance <= count && taken < CONTEXT_SPANS; distance++) {
        const struct span *span = side == BEFORE ? call->first - distance : call->last + distance;
        if (is_runnable(search->stacks, span) || (side == AFTER && span_end(span) <= call->end_us))
            continue;
        TRY(stacks_expand_rows(search->stacks, span->sample, &search->rows));
        if (has_join(search) || (!taken && ids_contain(&search->rows, call->row)))
            return NULL;
        TRY(mark_rows(search, side));
        taken++;
    }
    return NULL;
}

static const struct span *largest_span(const struct stacks *stacks, const struct call_span *call)
{
    const struct span *largest = call->first;
    for (const struct span *span = call->first; span <= call->last; span++)
        largest = span->value > largest->value && !is_runnable(stacks, span) ? span : largest;
    return largest;
}

/* A call span interrupts if some function outside it runs both before and after it. */
static sp_error *check_interrupts(struct search *search, const struct call_span *call,
                                  bool *interrupts)
{
    *interrupts = false;
    TRY(stacks_expand_rows(search->stacks, largest_span(search->stacks, call)->sample,
                           &search->rows));
    if (has_join(search))
        return NULL;
    TRY(mark_rows(search, WITHIN));
    /* The largest span may be unsampled time, so the first is read too. */
    TRY(stacks_expand_rows(search->stacks, call->first->sample, &search->rows));
    if (!has_join(search))
        TRY(mark_rows(search, WITHIN));
    TRY(mark_side(search, call, BEFORE));
    TRY(mark_side(search, call, AFTER));
    bool may_interrupt = !may_be_chance(search, call, search->sides.items[call->row] != WITHIN);
    vec_each (row, &search->marked) {
        *interrupts |= may_interrupt && search->sides.items[*row] == (BEFORE | AFTER);
        search->sides.items[*row] = 0;
    }
    search->marked.count = 0;
    return NULL;
}

/* Sleeping is idle at a condition variable or barrier, or at a site where the thread often sleeps.
 * Waiting for a lock or a disk is not. */
static sp_error *check_idle(struct search *search, const struct call_span *call, bool *is_idle)
{
    const struct stacks *stacks = search->stacks;
    const struct span *wait = largest_span(stacks, call);
    double waiting = 0;
    for (const struct span *span = call->first; span <= call->last; span++)
        waiting += equal(state_of_sample(stacks, span->sample), "sleeping") ? span->value : 0;
    *is_idle =
        2 * waiting > call->value && !stacks_label(stacks, wait->sample, LABEL_LOCK_SHAPE).key;
    if (!*is_idle || stacks_label(stacks, wait->sample, LABEL_LOCK).key)
        return NULL;
    size_t visits = 0;
    each_span (span, call->lane)
        visits += span->sample == wait->sample && (span < call->first || span > call->last);
    *is_idle = visits >= MIN_RECURRENCES;
    return NULL;
}

static sp_error *test_candidate(struct search *search, const struct call_span *call,
                                const struct call_span *same)
{
    bool interrupts, is_idle;
    if (call_span_us(call) < MIN_BURST_US || !is_plausible_burst(search->stacks, call) ||
        recurs(call, same, vec_last(&search->calls.list) + 1) || may_be_chance(search, call, false))
        return NULL;
    TRY(check_interrupts(search, call, &interrupts));
    if (!interrupts)
        return NULL;
    TRY(check_idle(search, call, &is_idle));
    return is_idle ? NULL : vec_push(&search->candidates, *call);
}

static int compare_by_duration(const void *left, const void *right)
{
    const struct call_span *a = left, *b = right;
    return 8 * COMPARE(call_span_us(b), call_span_us(a)) + 4 * COMPARE(a->start_us, b->start_us) +
           2 * COMPARE(a->lane, b->lane) + COMPARE(a->depth, b->depth);
}

static int compare_by_row(const void *left, const void *right)
{
    const struct call_span *a = left, *b = right;
    return a->row != b->row       ? COMPARE(a->row, b->row)
           : a->value != b->value ? COMPARE(b->value, a->value)
                                  : compare_by_duration(a, b);
}

/* Ranks the functions that could name a burst: rare elsewhere, user code, named, not inlined, and
 * finally the innermost user function or the outermost system one. */
static int64_t naming_rank(const struct search *search, const struct call_span *call)
{
    const struct stacks *stacks = search->stacks;
    const struct row *row = &stacks->rows.items[call->row];
    bool is_rare = search->calls.sums.items[call->row].value < SIMILAR_RATIO * call->value / 2,
         is_user = !is_system_row(&search->ownership, row),
         is_inlined = call->frame + 1 <
                      stacks->first_frame.items[stacks->frames.items[call->frame].location + 1];
    int64_t depth = MIN(call->depth, (uint32_t)INT16_MAX);
    return (8 * is_rare + 4 * is_user + 2 * has_real_name(row) + !is_inlined) *
               (int64_t)UINT16_MAX +
           (is_user ? depth : -depth);
}

static bool overlaps_burst(const call_span_vec *bursts, const struct call_span *call)
{
    vec_each (taken, bursts)
        if (taken->lane == call->lane && overlap(taken, call))
            return true;
    return false;
}

static sp_error *select_bursts(struct search *search, call_span_vec *bursts)
{
    vec_sort(&search->candidates, compare_by_duration);
    vec_each (longest, &search->candidates) {
        const struct call_span *best = longest;
        if (overlaps_burst(bursts, longest))
            continue;
        for (const struct call_span *other = longest + 1;
             other <= vec_last(&search->candidates) &&
             100 * call_span_us(other) >= SAME_BURST_PERCENT * call_span_us(longest);
             other++)
            if (other->lane == longest->lane && overlap(other, longest) &&
                naming_rank(search, other) > naming_rank(search, best))
                best = other;
        TRY(vec_push(bursts, *best));
    }
    vec_sort(bursts, compare_by_duration);
    return NULL;
}

sp_error *bursts_find(const struct stacks *stacks, const struct lanes *lanes, call_span_vec *bursts)
{
    SCOPED(search_free) struct search search = {.stacks = stacks};
    /* At a low rate, each frame of each sample would be a call span, though none can matter. */
    int64_t min_us =
        stacks->precision == PRECISION_SAMPLED && equal(stacks->type.unit, "nanoseconds")
            ? (int64_t)fmin(MIN_SAMPLES * stacks->mean_weight / NS_PER_US, (double)MAX_MOMENT_US)
            : 0;
    TRY(call_spans_find(stacks, lanes, MAX(min_us, (int64_t)MIN_BURST_US) / SIMILAR_RATIO, 0,
                        &search.calls));
    TRY(vec_extend_to(&search.sides, stacks->rows.count));
    vec_sort(&search.calls.list, compare_by_row);
    const struct call_span *same = search.calls.list.items;
    vec_each (call, &search.calls.list) {
        same = same->row == call->row ? same : call;
        TRY(test_candidate(&search, call, same));
    }
    if (search.candidates.count)
        TRY(ownership_of(stacks->profile, &search.ownership));
    return select_bursts(&search, bursts);
}

/* Runs for every report, so a coarse scan (a tenth of the stacks at 1 kHz) comes first. */
sp_error *large_burst_find(const struct stacks *stacks, const struct lanes *lanes,
                           struct call_span *burst)
{
    SCOPED(call_spans_free) struct call_spans coarse = {0};
    SCOPED_MEMORY call_span_vec bursts = {0};
    bool is_likely = false;
    TRY(call_spans_find(stacks, lanes, LARGE_BURST_US - MIN_BURST_US, MIN_BURST_US / 2, &coarse));
    vec_each (call, &coarse.list)
        is_likely |= is_plausible_burst(stacks, call);
    if (is_likely)
        TRY(bursts_find(stacks, lanes, &bursts));
    *burst = bursts.count && call_span_us(bursts.items) >= LARGE_BURST_US ? bursts.items[0]
                                                                          : (struct call_span){0};
    return NULL;
}
