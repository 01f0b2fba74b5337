#include "bursts.h"

#include "libsample/analysis/select/ownership.h"

#include "libsample/profile/conventions.h"

enum {
    SHORTEST_US = 20000,
    LARGE_US = 100000, /* a person notices such a delay */
    FEWEST_SAMPLES = 10,
    ALIKE = 3,      /* a stay is like one that is up to so many times as long */
    MANY_ALIKE = 5, /* so many make a habit */
};
/* The chance at which a run of ordinary calls may pass for one stay. */
#define FALSE_ALARM 0.001

enum side { WITHIN = 1, BEFORE = 2, AFTER = 4 };

struct search {
    const struct stacks *stacks;
    struct stays stays; /* by row, and the largest first */
    stay_vec candidates;
    id_vec frames;
    id_vec sides,
        marked; /* by row, the sides of a stay on which it is; and the rows that have any */
    struct ownership ownership;
};

static void search_free(struct search *search)
{
    stays_free(&search->stays);
    vec_free(&search->candidates);
    vec_free(&search->frames);
    vec_free(&search->sides);
    vec_free(&search->marked);
    ownership_free(&search->ownership);
}

static bool overlap(const struct stay *a, const struct stay *b)
{
    return a->lane->run == b->lane->run && a->start_us < b->end_us && b->start_us < a->end_us;
}

static bool may_stand_out(const struct stacks *stacks, const struct stay *stay)
{
    const struct lane *lane = stay->lane;
    return stay->first > lane->first && stay->last + 1 < lane->end &&
           2 * stay_length(stay) < lane->end_us - lane->start_us &&
           !is_bracketed(&stacks->rows.items[stay->row]) &&
           (stacks->precision != PRECISION_SAMPLED ||
            stay->value >= FEWEST_SAMPLES * stacks->mean_weight);
}

/* `same` are its function's stays, the largest first. Threads that stall together do not excuse
 * each other. */
static bool is_habit(const struct stay *stay, const struct stay *same, const struct stay *end)
{
    for (size_t alike = 0;
         same < end && same->row == stay->row && ALIKE * same->value >= stay->value; same++) {
        if (overlap(same, stay) || same->lane->run != stay->lane->run)
            continue;
        if (++alike == MANY_ALIKE)
            return true;
    }
    return false;
}

/*
 * Calls that follow each other look like one, so a function that comes often has some long stays by
 * luck. If their lengths are exponential, this is the chance of one so long, given the others' sum.
 */
static bool may_be_chance(const struct search *search, const struct stay *stay, bool comes_nearby)
{
    struct stay_sum all = search->stays.sums.items[stay->row];
    bool is_usual = 5 * (stay->in_lane - stay->value) >= stay->lane->total - stay->value;
    return (is_usual || comes_nearby || all.count > 2 * (size_t)MANY_ALIKE) &&
           (double)all.count * pow(1 - stay->value / all.value, (double)all.count - 1) >
               FALSE_ALARM;
}

static sp_error *expand(struct search *search, const struct span *span)
{
    sp_sample sample = stacks_sample(search->stacks, span->sample);
    return stacks_expand(search->stacks, &sample, &search->frames);
}

static bool has_join(const struct search *search)
{
    vec_each (frame, &search->frames)
        if (strstr(search->stacks->rows.items[search->stacks->frames.items[*frame].row].name,
                   "pthread_join"))
            return true;
    return false;
}

static bool has_row(const struct search *search, uint32_t row)
{
    vec_each (frame, &search->frames)
        if (search->stacks->frames.items[*frame].row == row)
            return true;
    return false;
}

static sp_error *mark_frames(struct search *search, enum side side)
{
    vec_each (frame, &search->frames) {
        uint32_t row = search->stacks->frames.items[*frame].row;
        if (!search->sides.items[row])
            TRY(vec_push(&search->marked, row));
        search->sides.items[row] |= is_bracketed(&search->stacks->rows.items[row]) ? WITHIN : side;
    }
    return NULL;
}

/*
 * Marks the functions of the spans next to a stay, going away from it. A join ends a phase. If the
 * nearest span is in the stay's function, it is not shown where the call ended.
 */
static sp_error *mark_side(struct search *search, const struct stay *stay, enum side side)
{
    ptrdiff_t count =
        side == BEFORE ? stay->first - stay->lane->first : stay->lane->end - stay->last - 1;
    size_t taken = 0;
    for (ptrdiff_t away = 1; away <= count && taken < FEWEST_SAMPLES; away++) {
        const struct span *span = side == BEFORE ? stay->first - away : stay->last + away;
        if (is_runnable(search->stacks, span) || (side == AFTER && span_end(span) <= stay->end_us))
            continue;
        TRY(expand(search, span));
        if (has_join(search) || (!taken && has_row(search, stay->row)))
            return NULL;
        TRY(mark_frames(search, side));
        taken++;
    }
    return NULL;
}

static const struct span *largest_span(const struct stacks *stacks, const struct stay *stay)
{
    const struct span *largest = stay->first;
    for (const struct span *span = stay->first; span <= stay->last; span++)
        largest = span->value > largest->value && !is_runnable(stacks, span) ? span : largest;
    return largest;
}

/* Whether some function that is not in it runs on both sides of it. */
static sp_error *find_interruption(struct search *search, const struct stay *stay, bool *interrupts)
{
    *interrupts = false;
    TRY(expand(search, largest_span(search->stacks, stay)));
    if (has_join(search))
        return NULL;
    TRY(mark_frames(search, WITHIN));
    TRY(expand(search, stay->first)); /* the largest may be unseen */
    if (!has_join(search))
        TRY(mark_frames(search, WITHIN));
    TRY(mark_side(search, stay, BEFORE));
    TRY(mark_side(search, stay, AFTER));
    bool may_interrupt = !may_be_chance(search, stay, search->sides.items[stay->row] != WITHIN);
    vec_each (row, &search->marked) {
        *interrupts |= may_interrupt && search->sides.items[*row] == (BEFORE | AFTER);
        search->sides.items[*row] = 0;
    }
    search->marked.count = 0;
    return NULL;
}

/* A thread idles where it waits for other threads, or at a place where it often waits, but not for
 * a lock or a disk. */
static sp_error *find_idleness(struct search *search, const struct stay *stay, bool *is_idle)
{
    const struct stacks *stacks = search->stacks;
    const struct span *wait = largest_span(stacks, stay);

    double waiting = 0;
    for (const struct span *span = stay->first; span <= stay->last; span++)
        waiting += equal(state_of_sample(stacks, span->sample), "sleeping") ? span->value : 0;

    sp_sample place = stacks_sample(stacks, wait->sample);
    *is_idle = 2 * waiting > stay->value &&
               !label_find(stacks->profile, place.labels, LABEL_LOCK_SHAPE).key;
    if (!*is_idle || label_find(stacks->profile, place.labels, LABEL_LOCK).key)
        return NULL;
    size_t visits = 0;
    each_span (span, stay->lane)
        visits += span->sample == wait->sample && (span < stay->first || span > stay->last);
    *is_idle = visits >= MANY_ALIKE;
    return NULL;
}

static sp_error *consider(struct search *search, const struct stay *stay, const struct stay *same)
{
    bool interrupts, is_idle;
    if (stay_length(stay) < SHORTEST_US || !may_stand_out(search->stacks, stay) ||
        is_habit(stay, same, vec_last(&search->stays.list) + 1) ||
        may_be_chance(search, stay, false))
        return NULL;
    TRY(find_interruption(search, stay, &interrupts));
    if (!interrupts)
        return NULL;
    TRY(find_idleness(search, stay, &is_idle));
    return is_idle ? NULL : vec_push(&search->candidates, *stay);
}

static int compare_by_length(const void *left, const void *right)
{
    const struct stay *a = left, *b = right;
    return 8 * COMPARE(stay_length(b), stay_length(a)) + 4 * COMPARE(a->start_us, b->start_us) +
           2 * COMPARE(a->lane, b->lane) + COMPARE(a->depth, b->depth);
}

static int compare_by_row(const void *left, const void *right)
{
    const struct stay *a = left, *b = right;
    return a->row != b->row       ? COMPARE(a->row, b->row)
           : a->value != b->value ? COMPARE(b->value, a->value)
                                  : compare_by_length(a, b);
}

/* Of functions that fill one stay: rare elsewhere, the user's own, named, out of line, and the
 * innermost. */
static int64_t aptness(const struct search *search, const struct stay *stay)
{
    const struct stacks *stacks = search->stacks;
    const struct row *row = &stacks->rows.items[stay->row];
    bool is_rare = search->stays.sums.items[stay->row].value < ALIKE * stay->value / 2,
         is_own = !is_system_row(&search->ownership, row),
         is_inlined = stay->frame + 1 <
                      stacks->first_frame.items[stacks->frames.items[stay->frame].location + 1];
    int64_t depth = MIN(stay->depth, (uint32_t)INT16_MAX);
    return (8 * is_rare + 4 * is_own + 2 * has_real_name(row) + !is_inlined) * (int64_t)UINT16_MAX +
           (is_own ? depth : -depth);
}

static bool is_taken(const stay_vec *bursts, const struct stay *stay)
{
    vec_each (taken, bursts)
        if (taken->lane == stay->lane && overlap(taken, stay))
            return true;
    return false;
}

static sp_error *choose(struct search *search, stay_vec *bursts)
{
    vec_sort(&search->candidates, compare_by_length);
    vec_each (leader, &search->candidates) {
        const struct stay *best = leader;
        if (is_taken(bursts, leader))
            continue;
        for (const struct stay *rival = leader + 1;
             rival <= vec_last(&search->candidates) &&
             20 * stay_length(rival) >= 19 * stay_length(leader);
             rival++)
            if (rival->lane == leader->lane && overlap(rival, leader) &&
                aptness(search, rival) > aptness(search, best))
                best = rival;
        TRY(vec_push(bursts, *best));
    }
    vec_sort(bursts, compare_by_length);
    return NULL;
}

sp_error *bursts_find(const struct stacks *stacks, const struct lanes *lanes, stay_vec *bursts)
{
    SCOPED(search_free) struct search search = {.stacks = stacks};
    TRY(stays_find(stacks, lanes, SHORTEST_US / ALIKE, 0, &search.stays));
    TRY(vec_extend_to(&search.sides, stacks->rows.count));
    vec_sort(&search.stays.list, compare_by_row);
    const struct stay *same = search.stays.list.items;
    vec_each (stay, &search.stays.list) {
        same = same->row == stay->row ? same : stay;
        TRY(consider(&search, stay, same));
    }
    if (search.candidates.count)
        TRY(ownership_of(stacks->profile, &search.ownership));
    return choose(&search, bursts);
}

/* Every report asks, so a glance at a tenth of the samples comes first. */
sp_error *large_burst_find(const struct stacks *stacks, const struct lanes *lanes,
                           struct stay *burst)
{
    SCOPED(stays_free) struct stays glance = {0};
    SCOPED_MEMORY stay_vec bursts = {0};
    bool is_likely = false;
    TRY(stays_find(stacks, lanes, LARGE_US - SHORTEST_US, SHORTEST_US / 2, &glance));
    vec_each (stay, &glance.list)
        is_likely |= may_stand_out(stacks, stay);
    if (is_likely)
        TRY(bursts_find(stacks, lanes, &bursts));
    *burst =
        bursts.count && stay_length(bursts.items) >= LARGE_US ? bursts.items[0] : (struct stay){0};
    return NULL;
}
