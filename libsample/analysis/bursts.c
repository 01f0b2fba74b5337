#include "bursts.h"

#include "ownership.h"

enum {
    SHORTEST_US = 20000,
    LARGE_US = 100000,
    LONGEST_PAUSE_US = 50000, /* off the CPU, within one stretch */
    GLANCE_US = 10000,
    FEWEST_SAMPLES = 10,
    ALIKE = 3,        /* a stretch is like one that is up to so many times as long */
    MANY_ALIKE = 5,   /* so many make it a habit */
    STEADY_SPANS = 8, /* after so many, a stretch outlives... */
    STRAY_SPANS = 2,  /* ...this many elsewhere */
    NEIGHBOURS = 6,
    BLUR_PART = 10,
    LEAST_SURPRISE = 8, /* the times that chance should have broken a stretch */
};

struct stretch {
    struct burst burst;
    const struct span *first, *last;
    size_t last_place, spans, height; /* `height` counts from the root */
    bool is_inlined;
    double total_before, with_strays; /* of the values */
    double score;
};

struct search {
    const struct stacks *stacks;
    int64_t step_us;          /* spans that start sooner after one are taken to be like it */
    VEC(struct stretch) open; /* by row */
    VEC(double) totals;
    double total;
    id_vec touched, frames;
    VEC(struct stretch) closed, candidates;
    struct ownership ownership;
};

static void search_free(struct search *search)
{
    vec_free(&search->open);
    vec_free(&search->totals);
    vec_free(&search->touched);
    vec_free(&search->frames);
    vec_free(&search->closed);
    vec_free(&search->candidates);
    ownership_free(&search->ownership);
}

static int64_t length_of(const struct stretch *stretch)
{
    return stretch->burst.end_us - stretch->burst.start_us;
}

static sp_error *close_stretch(struct search *search, struct stretch *stretch)
{
    if (stretch->spans && length_of(stretch) >= SHORTEST_US / ALIKE)
        TRY(vec_push(&search->closed, *stretch));
    stretch->spans = 0;
    return NULL;
}

static sp_error *expand(struct search *search, const struct span *span)
{
    sp_sample sample = stacks_sample(search->stacks, span->sample);
    return stacks_expand(search->stacks, &sample, &search->frames);
}

/* `first` to `last` count as one span, with the stack that is in `frames`. */
static sp_error *extend_stretches(struct search *search, const struct lane *lane, size_t place,
                                  const struct span *first, const struct span *last, double value)
{
    const struct stacks *stacks = search->stacks;
    size_t depth = search->frames.count;
    search->total += value;
    for (size_t i = 0; i < depth; i++) {
        uint32_t id = search->frames.items[i];
        const struct frame *frame = &stacks->frames.items[id];
        struct stretch *stretch = &search->open.items[frame->row];
        if (stretch->spans && stretch->last_place == place)
            continue;
        size_t strays = stretch->spans >= STEADY_SPANS && !search->step_us ? STRAY_SPANS : 0;
        if (!stretch->spans)
            TRY(vec_push(&search->touched, frame->row));
        else if (place - stretch->last_place > strays + 1 ||
                 first->start_us - stretch->burst.end_us > LONGEST_PAUSE_US)
            TRY(close_stretch(search, stretch));
        if (!stretch->spans)
            *stretch = (struct stretch){
                .burst = {frame->row, lane, .start_us = first->start_us},
                .first = first,
                .height = depth - i,
                .total_before = search->total - value,
                .is_inlined = id + 1 < stacks->first_frame.items[frame->location + 1]};
        stretch->last = last;
        stretch->last_place = place;
        stretch->spans++;
        stretch->burst.end_us = MAX(stretch->burst.end_us, span_end(last));
        stretch->burst.value += value;
        stretch->with_strays = search->total - stretch->total_before;
        stretch->burst.self += i ? 0 : value;
        search->totals.items[frame->row] += value;
    }
    return NULL;
}

/* The edges of a wait are blurred, so a trace of the work before it may seem to lie within. */
static bool is_blur(const struct span *span, const struct span *wait)
{
    return wait && span_end(span) <= span_end(wait) && BLUR_PART * span->value < wait->value;
}

static sp_error *scan_lane(struct search *search, const struct lane *lane)
{
    const struct stacks *stacks = search->stacks;
    const struct span *long_wait = NULL;
    size_t place = 0;
    search->touched.count = 0;
    for (const struct span *first = lane->first, *next; first < lane->end; first = next) {
        double value = first->value;
        for (next = first + 1;
             next < lane->end && span_end(next) < first->start_us + search->step_us; next++)
            value += next->value;
        if (next == first + 1 && is_blur(first, long_wait))
            continue;
        if (span_end(first) - first->start_us >= SHORTEST_US / ALIKE &&
            is_waiting(stacks, first->sample))
            long_wait = first;
        TRY(expand(search, first));
        /* Time without a stack neither ends a stretch nor adds to it. */
        if (search->frames.count > 1 ||
            !is_bracketed(&stacks->rows.items[stacks->frames.items[search->frames.items[0]].row]))
            TRY(extend_stretches(search, lane, ++place, first, next - 1, value));
    }
    vec_each (row, &search->touched)
        TRY(close_stretch(search, &search->open.items[*row]));
    return NULL;
}

static bool overlap(const struct burst *a, const struct burst *b)
{
    return a->lane->run == b->lane->run && a->start_us < b->end_us && b->start_us < a->end_us;
}

static int compare_by_row(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return 4 * COMPARE(a->burst.row, b->burst.row) + 2 * COMPARE(length_of(b), length_of(a)) +
           COMPARE(a->first, b->first);
}

/* Marks the rows of some spans' stacks: those that had `from` get `to`. True if any did. */
static sp_error *mark_rows(struct search *search, const struct span *first, const struct span *end,
                           uint32_t from, uint32_t to, bool *any)
{
    for (const struct span *span = first; span < end; span++) {
        TRY(expand(search, span));
        vec_each (frame, &search->frames) {
            uint32_t row = search->stacks->frames.items[*frame].row,
                     *mark = &search->touched.items[row];
            if (*mark != from || is_bracketed(&search->stacks->rows.items[row]))
                continue;
            *mark = to;
            *any = true;
        }
    }
    return NULL;
}

/* Whether some function that is not in it runs on both sides of it. */
static sp_error *find_interruption(struct search *search, struct stretch *stretch)
{
    enum { WITHIN, BEFORE, AFTER };
    const struct lane *lane = stretch->burst.lane;
    const struct span *first = stretch->first, *end = stretch->last + 1,
                      *middle = first + (end - first) / 2;
    /* In a coarse scan, the stretch may have begun up to one step earlier. */
    while (first > lane->first && stretch->first->start_us - first[-1].start_us < search->step_us)
        first--;
    TRY(ids_reset(&search->touched, search->stacks->rows.count));
    TRY(mark_rows(search, middle, middle + 1, NO_ID, WITHIN, &(bool){false}));
    TRY(mark_rows(search, first - MIN(first - lane->first, NEIGHBOURS), first, NO_ID, BEFORE,
                  &(bool){false}));
    return mark_rows(search, end, end + MIN(lane->end - end, NEIGHBOURS), BEFORE, AFTER,
                     &stretch->burst.interrupts);
}

/* A function with most of the samples has long stretches by luck. A sleep's length is exact. */
static bool may_be_chance(const struct search *search, const struct stretch *stretch)
{
    const struct stacks *stacks = search->stacks;
    double running = 0, value = stretch->burst.value;
    double outside = search->total - stretch->with_strays;
    double others = 1 - (search->totals.items[stretch->burst.row] - value) / outside;
    if (stacks->precision != PRECISION_SAMPLED || pow(others, STRAY_SPANS + 1) > 0.5)
        return false;
    for (const struct span *span = stretch->first; span <= stretch->last; span++)
        running += is_waiting(stacks, span->sample) ? 0 : span->value;
    return running > value / 10 &&
           running / stacks->mean_weight * pow(others, STRAY_SPANS + 1) < LEAST_SURPRISE;
}

/* `same` are its function's stretches, the longest first. */
static sp_error *consider(struct search *search, struct stretch stretch, const struct stretch *same,
                          const struct stretch *end)
{
    const struct stacks *stacks = search->stacks;
    const struct lane *lane = stretch.burst.lane;
    int64_t length = length_of(&stretch), life = lane->end_us - lane->start_us, in_lane = 0;
    if (length < SHORTEST_US || 2 * length >= life ||
        is_bracketed(&stacks->rows.items[stretch.burst.row]) ||
        (stacks->precision == PRECISION_SAMPLED &&
         stretch.burst.value < FEWEST_SAMPLES * stacks->mean_weight))
        return NULL;
    if (may_be_chance(search, &stretch))
        return NULL;
    size_t alike = 0;
    double elsewhere = search->totals.items[stretch.burst.row];
    for (; same < end && ALIKE * length_of(same) >= length; same++) {
        elsewhere -= same->burst.value;
        /* Threads that stall together do not excuse each other. */
        if (overlap(&same->burst, &stretch.burst) || same->burst.lane->run != lane->run)
            continue;
        in_lane += same->burst.lane == lane ? length_of(same) : 0;
        if (++alike == MANY_ALIKE || 4 * in_lane >= life)
            return NULL;
    }
    TRY(find_interruption(search, &stretch));
    if (!stretch.burst.interrupts && (length < LARGE_US || 5 * length > life))
        return NULL;
    stretch.score = (double)length * (elsewhere < stretch.burst.value / 10 ? 1 : 0.5);
    return vec_push(&search->candidates, stretch);
}

static int compare_by_score(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return 4 * COMPARE(b->score, a->score) + 2 * COMPARE(a->first, b->first) +
           COMPARE(a->burst.row, b->burst.row);
}

/* Of functions that fill one stretch: the user's own, named, out of line, and the innermost. */
static int64_t aptness(const struct search *search, const struct stretch *stretch)
{
    const struct row *row = &search->stacks->rows.items[stretch->burst.row];
    bool is_own = !is_system_row(&search->ownership, row);
    int64_t height = (int64_t)MIN(stretch->height, (size_t)INT16_MAX);
    return (4 * is_own + 2 * has_real_name(row) + !stretch->is_inlined) * (int64_t)UINT16_MAX +
           (is_own ? height : -height);
}

static bool is_taken(const burst_vec *bursts, const struct burst *burst)
{
    vec_each (taken, bursts)
        if (taken->lane == burst->lane && overlap(taken, burst))
            return true;
    return false;
}

static int compare_by_length(const void *left, const void *right)
{
    const struct burst *a = left, *b = right;
    return 4 * COMPARE(b->end_us - b->start_us, a->end_us - a->start_us) +
           2 * COMPARE(a->start_us, b->start_us) + COMPARE(a->lane, b->lane);
}

static sp_error *choose(struct search *search, burst_vec *bursts)
{
    vec_sort(&search->candidates, compare_by_score);
    vec_each (leader, &search->candidates) {
        if (is_taken(bursts, &leader->burst) || may_be_chance(search, leader))
            continue;
        const struct stretch *best = leader;
        for (const struct stretch *rival = leader + 1;
             rival <= vec_last(&search->candidates) && rival->score >= 0.95 * leader->score;
             rival++)
            if (rival->burst.lane == leader->burst.lane && overlap(&rival->burst, &leader->burst) &&
                aptness(search, rival) > aptness(search, best))
                best = rival;
        TRY(vec_push(bursts, best->burst));
        /* It would make every other function look rarer than it is in the steady work. */
        search->total -= best->burst.value;
        search->totals.items[best->burst.row] -= best->burst.value;
    }
    vec_sort(bursts, compare_by_length);
    return NULL;
}

static sp_error *find(const struct stacks *stacks, const struct lanes *lanes, int64_t step_us,
                      burst_vec *bursts)
{
    SCOPED(search_free) struct search search = {.stacks = stacks, .step_us = step_us};
    TRY(vec_extend_to(&search.open, stacks->rows.count));
    TRY(vec_extend_to(&search.totals, stacks->rows.count));
    vec_each (lane, &lanes->list)
        TRY(scan_lane(&search, lane));
    vec_sort(&search.closed, compare_by_row);
    const struct stretch *same = search.closed.items, *end = same;
    vec_each (stretch, &search.closed) {
        if (stretch == end)
            for (same = stretch;
                 end <= vec_last(&search.closed) && end->burst.row == same->burst.row;)
                end++;
        if (!step_us || length_of(stretch) > LARGE_US - 2 * step_us)
            TRY(consider(&search, *stretch, same, end));
    }
    if (search.candidates.count)
        TRY(ownership_of(stacks->profile, &search.ownership));
    return choose(&search, bursts);
}

sp_error *bursts_find(const struct stacks *stacks, const struct lanes *lanes, burst_vec *bursts)
{
    return find(stacks, lanes, 0, bursts);
}

/* Every report asks, so a glance comes first. */
sp_error *large_burst_find(const struct stacks *stacks, const struct lanes *lanes,
                           struct burst *burst)
{
    SCOPED_MEMORY burst_vec bursts = {0};
    *burst = (struct burst){0};
    TRY(find(stacks, lanes, GLANCE_US, &bursts));
    if (!bursts.count)
        return NULL;
    bursts.count = 0;
    TRY(bursts_find(stacks, lanes, &bursts));
    vec_each (found, &bursts)
        if (!burst->lane && found->interrupts && found->end_us - found->start_us >= LARGE_US)
            *burst = *found;
    return NULL;
}
