#include "locks.h"

#include "lanes.h"
#include "lock_kinds.h"
#include "ownership.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

static const struct row unknown_holder = {HOLDER_UNKNOWN, "", "", .library = ""},
                        gone_holder = {HOLDER_GONE, "", "", .library = ""},
                        unseen_holder = {FRAME_UNSAMPLED, "", "", .library = ""};

struct search {
    const struct stacks *shown, *all;
    struct locks *locks;
    struct ownership ownership;
    struct interner lock_ids, waiting_threads, lane_ids;
    id_vec lock_of_sample;  /* of `shown`; NO_ID for none */
    id_vec frame_of_sample; /* of `all`; NO_ID until it is needed */
    id_vec frames;
    struct interner part_keys;
    id_vec part_places;
    struct lanes waits, holders;
};

static void search_free(struct search *search)
{
    ownership_free(&search->ownership);
    interner_free(&search->lock_ids);
    interner_free(&search->waiting_threads);
    interner_free(&search->lane_ids);
    vec_free(&search->lock_of_sample);
    vec_free(&search->frame_of_sample);
    vec_free(&search->frames);
    interner_free(&search->part_keys);
    vec_free(&search->part_places);
    lanes_free(&search->waits);
    lanes_free(&search->holders);
}

void locks_free(struct locks *locks)
{
    vec_each (lock, &locks->list) {
        vec_free(&lock->waiters);
        vec_free(&lock->holders);
    }
    vec_free(&locks->list);
}

static sp_label label_of(const struct stacks *stacks, uint32_t sample, const char *key)
{
    return label_find(stacks->profile, stacks_sample(stacks, sample).labels, key);
}

static sp_error *find_frame(struct search *search, const struct stacks *stacks, uint32_t index,
                            uint32_t *frame)
{
    sp_sample sample = stacks_sample(stacks, index);
    TRY(stacks_expand(stacks, &sample, &search->frames));
    *frame = telling_frame(&search->ownership, stacks, &search->frames);
    return NULL;
}

static struct lock_part part_at(const struct stacks *stacks, uint32_t position, double value)
{
    const struct frame *frame = &stacks->frames.items[position];
    return (struct lock_part){
        &stacks->rows.items[frame->row], frame->file, frame->line, "", "", .value = value};
}

static sp_error *add_part(struct search *search, uint32_t lock, bool holds, struct lock_part part)
{
    struct lock *owner = &search->locks->list.items[lock];
    lock_part_vec *parts = holds ? &owner->holders : &owner->waiters;
    uint64_t key[] = {id_pair(lock, holds), (uintptr_t)part.row,   (uintptr_t)part.file,
                      (uint64_t)part.line,  (uintptr_t)part.state, (uintptr_t)part.awaited};
    uint32_t id;
    TRY(intern(&search->part_keys, key, sizeof key, &id));
    if (id < search->part_places.count) {
        parts->items[search->part_places.items[id]].value += part.value;
        return NULL;
    }
    TRY(vec_push(&search->part_places, (uint32_t)parts->count));
    return vec_push(parts, part);
}

static sp_error *add_wait(struct search *search, uint32_t index, const char *kind)
{
    const struct stacks *stacks = search->shown;
    const char *name = label_of(stacks, index, LABEL_LOCK).text;
    uint64_t run = (uintptr_t)label_of(stacks, index, LABEL_RUN).text;
    int64_t value = stacks_sample(stacks, index).values[stacks->metric],
            pid = starts_with(name, "0x") ? label_of(stacks, index, "pid").number : 0;
    uint32_t *id = &search->lock_of_sample.items[index], thread, frame = 0;
    uint64_t key[] = {(uintptr_t)name, (uint64_t)pid, pid ? run : 0};
    TRY(intern(&search->lock_ids, key, sizeof key, id));
    if (*id == search->locks->list.count)
        TRY(vec_push(&search->locks->list, (struct lock){name, kind, .pid = pid}));
    uint64_t waiter[] = {*id, run, (uint64_t)label_of(stacks, index, "tid").number};
    size_t known = search->waiting_threads.keys.count;
    TRY(intern(&search->waiting_threads, waiter, sizeof waiter, &thread));
    search->locks->list.items[*id].threads += thread == known;
    search->locks->list.items[*id].lost += value;
    TRY(find_frame(search, stacks, index, &frame));
    return add_part(search, *id, false, part_at(stacks, frame, (double)value));
}

/* A lock's kind is told by frames that the filters may hide, so by the profile's own stack. */
static sp_error *add_waits(struct search *search)
{
    const struct stacks *stacks = search->shown;
    SCOPED_VEC(bool) is_done = {0};
    TRY(vec_extend_to(&is_done, stacks->sample_count));
    TRY(ids_reset(&search->lock_of_sample, stacks->sample_count));
    for (size_t source = 0; source < sp_profile_sample_count(stacks->profile); source++) {
        uint32_t index = selected_index(&stacks->selection, source);
        if (index == NO_ID || is_done.items[index] || !*label_of(stacks, index, LABEL_LOCK).text)
            continue;
        is_done.items[index] = true;
        sp_sample whole = sp_profile_sample(stacks->profile, source);
        struct lock_kind kind = lock_kind_of(stacks->profile, &whole);
        int64_t value = stacks_sample(stacks, index).values[stacks->metric];
        search->locks->idle += kind.is_lock ? 0 : value;
        if (kind.is_lock && value)
            TRY(add_wait(search, index, kind.name));
    }
    return NULL;
}

/* The first span that can reach past `time`; those of a lane hardly overlap. */
static const struct span *first_reaching(const struct lane *lane, int64_t time)
{
    size_t after = upper_bound(lane->first, (size_t)(lane->end - lane->first), sizeof *lane->first,
                               offsetof(struct span, start_us), (uint64_t)time);
    return lane->first + (after ? after - 1 : 0);
}

static sp_error *add_holding(struct search *search, uint32_t lock, uint32_t sample, double value)
{
    uint32_t *frame = &search->frame_of_sample.items[sample];
    if (*frame == NO_ID)
        TRY(find_frame(search, search->all, sample, frame));
    struct lock_part part = part_at(search->all, *frame, value);
    if (!is_bracketed(part.row)) {
        part.state = label_of(search->all, sample, "state").text;
        part.awaited = label_of(search->all, sample, LABEL_LOCK).text;
    }
    return add_part(search, lock, true, part);
}

static sp_error *add_holders_of(struct search *search, const struct lane *waiter,
                                const struct span *wait)
{
    uint32_t lock = search->lock_of_sample.items[wait->sample];
    uint64_t key[] = {(uintptr_t)waiter->run,
                      (uint64_t)label_of(search->shown, wait->sample, LABEL_HOLDER).number};
    uint32_t lane = interner_find(&search->lane_ids, key, sizeof key);
    struct lock_part rest = {
        key[1] ? &unseen_holder : &unknown_holder, "", 0, "", "", .value = wait->value};
    if (equal(label_of(search->shown, wait->sample, "state").text, "runnable")) {
        rest.row = &gone_holder;
    } else if (key[1] && lane != NO_ID) {
        const struct lane *holder = &search->holders.list.items[lane];
        int64_t from = wait->start_us, end = MAX(span_end(wait), from + 1);
        for (const struct span *span = first_reaching(holder, from);
             span < holder->end && span->start_us < end; span++) {
            int64_t to = MIN(span_end(span), end);
            double value = wait->value * (double)(to - MAX(span->start_us, from)) /
                           (double)(end - wait->start_us);
            if (value <= 0)
                continue;
            TRY(add_holding(search, lock, span->sample, value));
            rest.value -= value;
            from = to;
        }
    }
    return rest.value >= 1 ? add_part(search, lock, true, rest) : NULL;
}

static sp_error *add_holders(struct search *search, struct warnings *warnings)
{
    TRY(lanes_build(search->shown, warnings, &search->waits));
    TRY(lanes_build(search->all, warnings, &search->holders));
    TRY(ids_reset(&search->frame_of_sample, search->all->sample_count));
    vec_each (lane, &search->holders.list) {
        uint64_t key[] = {(uintptr_t)lane->run, (uint64_t)lane->tid};
        TRY(intern(&search->lane_ids, key, sizeof key, &(uint32_t){0}));
    }
    vec_each (lane, &search->waits.list)
        each_span (span, lane)
            if (search->lock_of_sample.items[span->sample] != NO_ID)
                TRY(add_holders_of(search, lane, span));
    return NULL;
}

static int compare_activities(const void *left, const void *right)
{
    const struct lock_part *a = left, *b = right;
    int order = strcmp(a->row->name, b->row->name);
    order = order ? order : strcmp(a->state, b->state);
    return order ? order : strcmp(a->awaited, b->awaited);
}

static int compare_parts(const void *left, const void *right)
{
    const struct lock_part *a = left, *b = right;
    int order = a->value != b->value ? COMPARE(b->value, a->value) : compare_activities(a, b);
    return order ? order : COMPARE(a->line, b->line);
}

static void fold_lines(lock_part_vec *parts)
{
    size_t kept = 0;
    vec_sort(parts, compare_activities);
    vec_each (part, parts) {
        struct lock_part *last = kept ? &parts->items[kept - 1] : NULL;
        part->line_value = part->value;
        if (!last || compare_activities(last, part) != 0) {
            parts->items[kept++] = *part;
            continue;
        }
        double sum = last->value + part->value;
        *last = part->value > last->line_value ? *part : *last;
        last->value = sum;
    }
    parts->count = kept;
}

static int compare_locks(const void *left, const void *right)
{
    const struct lock *a = left, *b = right;
    int order = a->lost != b->lost ? COMPARE(b->lost, a->lost) : strcmp(a->name, b->name);
    return order ? order : COMPARE(a->pid, b->pid);
}

sp_error *locks_query(const struct stacks *shown, const struct stacks *all,
                      struct warnings *warnings, struct locks *locks)
{
    SCOPED(search_free) struct search search = {shown, all, .locks = locks};
    TRY(ownership_of(shown->profile, &search.ownership));
    TRY(add_waits(&search));
    if (locks->list.count && profile_has_timeline(shown->profile))
        TRY(add_holders(&search, warnings));
    vec_each (lock, &locks->list) {
        fold_lines(&lock->holders);
        vec_sort(&lock->holders, compare_parts);
        vec_sort(&lock->waiters, compare_parts);
    }
    vec_sort(&locks->list, compare_locks);
    return NULL;
}
