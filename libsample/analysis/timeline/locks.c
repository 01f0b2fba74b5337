#include "locks.h"

#include "lanes.h"
#include "libsample/analysis/select/ownership.h"
#include "lock_kinds.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

static const struct row unknown_holder = {HOLDER_UNKNOWN, "", "", .library = ""},
                        gone_holder = {HOLDER_GONE, "", "", .library = ""},
                        unseen_holder = {FRAME_UNSAMPLED, "", "", .library = ""};

/* From `time` on, `waiters` threads sleep on a lock; before, they have lost `lost` microseconds. */
struct queue_length {
    uint64_t time;
    double waiters, lost;
};

/* The waiters of one lock, in one process of one run. */
struct queue {
    uint32_t lock;
    VEC(struct queue_length) lengths;
};

/* Of the time that threads slept on a lock. */
struct held {
    double lost, with_owner, seen;
};

struct search {
    const struct stacks *shown, *all;
    struct locks *locks;
    struct ownership ownership;
    struct interner lock_ids, waiting_threads, queue_ids;
    VEC(struct queue) queues;
    id_vec lock_of_sample;  /* of `shown`; NO_ID for none */
    id_vec frame_of_sample; /* of `all`; NO_ID until it is needed */
    id_vec frames;
    struct interner part_keys;
    id_vec part_places;
    struct lanes waits, holders;
    VEC(struct held) held; /* by lock */
};

static void search_free(struct search *search)
{
    ownership_free(&search->ownership);
    interner_free(&search->lock_ids);
    interner_free(&search->waiting_threads);
    interner_free(&search->queue_ids);
    vec_each (queue, &search->queues)
        vec_free(&queue->lengths);
    vec_free(&search->queues);
    vec_free(&search->lock_of_sample);
    vec_free(&search->frame_of_sample);
    vec_free(&search->frames);
    interner_free(&search->part_keys);
    vec_free(&search->part_places);
    vec_free(&search->held);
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
    bool is_variable = !starts_with(name, "0x"), is_shared = ends_with(name, SHARED_LOCK_MARK);
    int64_t value = stacks_sample(stacks, index).values[stacks->metric],
            pid = is_variable || is_shared ? 0 : label_of(stacks, index, "pid").number,
            address = label_of(stacks, index, LABEL_LOCK_ADDRESS).number;
    uint32_t *id = &search->lock_of_sample.items[index], thread, frame = 0;
    uint64_t key[] = {(uintptr_t)name, (uint64_t)pid, is_variable ? (uint64_t)address : run};
    TRY(intern(&search->lock_ids, key, sizeof key, id));
    if (*id == search->locks->list.count)
        TRY(vec_push(&search->locks->list,
                     (struct lock){name, kind, pid, .address = (uint64_t)address}));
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

static sp_error *add_holding(struct search *search, uint32_t lock, uint32_t sample, double value)
{
    uint32_t *frame = &search->frame_of_sample.items[sample];
    if (*frame == NO_ID)
        TRY(find_frame(search, search->all, sample, frame));
    struct lock_part part = part_at(search->all, *frame, value);
    if (!is_bracketed(part.row)) {
        part.state = state_of_sample(search->all, sample);
        part.awaited = label_of(search->all, sample, LABEL_LOCK).text;
    }
    return add_part(search, lock, true, part);
}

static sp_error *add_nameless_part(struct search *search, uint32_t lock, const struct row *row,
                                   double value)
{
    return value < 1 ? NULL
                     : add_part(search, lock, true,
                                (struct lock_part){row, "", 0, "", "", .value = value});
}

static sp_error *add_to_queue(struct search *search, const struct lane *waiter,
                              const struct span *wait)
{
    const struct stacks *stacks = search->shown;
    uint32_t lock = search->lock_of_sample.items[wait->sample], id;
    if (equal(state_of_sample(stacks, wait->sample), "runnable"))
        return add_nameless_part(search, lock, &gone_holder, wait->value);
    search->held.items[lock].lost += wait->value;
    search->held.items[lock].with_owner +=
        label_of(stacks, wait->sample, LABEL_HOLDER).key ? wait->value : 0;
    const char *name = label_of(stacks, wait->sample, LABEL_LOCK).text;
    uint64_t key[] = {(uintptr_t)waiter->run,
                      ends_with(name, SHARED_LOCK_MARK) ? 0 : (uint64_t)waiter->pid,
                      starts_with(name, "0x")
                          ? strtoull(name, NULL, 16)
                          : (uint64_t)label_of(stacks, wait->sample, LABEL_LOCK_ADDRESS).number};
    TRY(intern(&search->queue_ids, key, sizeof key, &id));
    TRY(vec_extend_to(&search->queues, id + 1));
    search->queues.items[id].lock = lock;
    /* A short wait stands for those like it that were not seen. */
    int64_t length = MAX(wait->duration_us, 1);
    double waiters = wait->value / (double)(length * NS_PER_US);
    const struct queue_length steps[] = {{(uint64_t)wait->start_us, waiters, 0},
                                         {(uint64_t)(wait->start_us + length), -waiters, 0}};
    return vec_append(&search->queues.items[id].lengths, steps, COUNT_OF(steps));
}

static void sum_queue(struct queue *queue)
{
    vec_sort(&queue->lengths, compare_leading_u64);
    for (struct queue_length *next = queue->lengths.items + 1; next <= vec_last(&queue->lengths);
         next++) {
        next->waiters += next[-1].waiters;
        next->lost = next[-1].lost + next[-1].waiters * (double)(next->time - next[-1].time);
    }
}

static double lost_before(const struct queue *queue, int64_t time)
{
    const struct queue_length *length = vec_floor(&queue->lengths, time, (uint64_t)time);
    return length ? length->lost + length->waiters * (double)((uint64_t)time - length->time) : 0;
}

/* A sample on a CPU tells of the instant at which it was taken, and a wait of all its length. */
static sp_error *add_hold(struct search *search, const struct lane *holder, const struct span *span,
                          int64_t address)
{
    uint64_t key[] = {(uintptr_t)holder->run, (uint64_t)holder->pid, (uint64_t)address};
    uint32_t id = interner_find(&search->queue_ids, key, sizeof key);
    key[1] = 0;
    id = id == NO_ID ? interner_find(&search->queue_ids, key, sizeof key) : id;
    if (id == NO_ID)
        return NULL;
    const struct queue *queue = &search->queues.items[id];
    int64_t end = span_end(span),
            length = is_waiting(search->all, span->sample) ? MAX(span->duration_us, 1) : 1;
    double value = span->value *
                   (lost_before(queue, end) - lost_before(queue, MAX(end - length, 0))) /
                   (double)length;
    if (value < 1)
        return NULL;
    search->held.items[queue->lock].seen += value;
    return add_holding(search, queue->lock, span->sample, value);
}

static sp_error *add_holds(struct search *search, const struct lane *holder,
                           const struct span *span)
{
    const sp_profile *profile = search->all->profile;
    sp_labels_id labels = stacks_sample(search->all, span->sample).labels;
    for (size_t i = 0; i < sp_labels_size(profile, labels); i++)
        if (equal(sp_labels_get(profile, labels, i).key, LABEL_HOLDS))
            TRY(add_hold(search, holder, span, sp_labels_get(profile, labels, i).number));
    return NULL;
}

/* The holders' samples are estimates, and must fit within the time that was lost to them. */
static sp_error *fit_holders(struct search *search, uint32_t lock)
{
    struct held held = search->held.items[lock];
    vec_each (part, &search->locks->list.items[lock].holders)
        if (held.seen > held.lost && part->row != &gone_holder)
            part->value *= held.lost / held.seen;
    TRY(add_nameless_part(search, lock, &unseen_holder, held.with_owner - held.seen));
    return add_nameless_part(search, lock, &unknown_holder,
                             held.lost - fmax(held.with_owner, held.seen));
}

static sp_error *add_holders(struct search *search, struct warnings *warnings)
{
    TRY(lanes_build(search->shown, warnings, &search->waits));
    TRY(lanes_build(search->all, warnings, &search->holders));
    TRY(vec_extend_to(&search->held, search->locks->list.count));
    TRY(ids_reset(&search->frame_of_sample, search->all->sample_count));
    vec_each (lane, &search->waits.list)
        each_span (span, lane)
            if (search->lock_of_sample.items[span->sample] != NO_ID)
                TRY(add_to_queue(search, lane, span));
    vec_each (queue, &search->queues)
        sum_queue(queue);
    vec_each (lane, &search->holders.list)
        each_span (span, lane)
            TRY(add_holds(search, lane, span));
    for (uint32_t lock = 0; lock < search->held.count; lock++)
        TRY(fit_holders(search, lock));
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

static sp_error *keep_telling_addresses(struct locks *locks)
{
    SCOPED(int_map_free) struct int_map counts = {0}; /* by name, less 1 */
    vec_each (lock, &locks->list)
        TRY(int_map_put(&counts, (uintptr_t)lock->name,
                        int_map_get(&counts, (uintptr_t)lock->name) + 1));
    vec_each (lock, &locks->list)
        lock->address = int_map_get(&counts, (uintptr_t)lock->name) ? lock->address : 0;
    return NULL;
}

sp_error *locks_query(const struct stacks *shown, const struct stacks *all,
                      struct warnings *warnings, struct locks *locks)
{
    SCOPED(search_free) struct search search = {shown, all, .locks = locks};
    TRY(ownership_of(shown->profile, &search.ownership));
    for (sp_labels_id id = 0; id < sp_profile_labels_count(shown->profile); id++)
        locks->were_recorded |= label_find(shown->profile, id, "state").key ||
                                label_find(shown->profile, id, LABEL_LOCK).key;
    TRY(add_waits(&search));
    if (locks->list.count && profile_has_timeline(shown->profile))
        TRY(add_holders(&search, warnings));
    vec_each (lock, &locks->list) {
        fold_lines(&lock->holders);
        vec_sort(&lock->holders, compare_parts);
        vec_sort(&lock->waiters, compare_parts);
    }
    vec_sort(&locks->list, compare_locks);
    return keep_telling_addresses(locks);
}
