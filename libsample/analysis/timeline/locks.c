#include "locks.h"

#include "lanes.h"
#include "lock_kinds.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

#define HOLDER_RELEASED "[released; the waiter had no CPU yet]"
static const struct row unknown_holder = {"[holder not known]", "", "", .library = ""},
                        released_holder = {HOLDER_RELEASED, "", "", .library = ""},
                        unsampled_holder = {FRAME_UNSAMPLED, "", "", .library = ""};

/* At `time` the queue changes by `delta` to `waiters`; `lost` is the wait time so far, in us. */
struct queue_length {
    uint64_t time;
    double delta, waiters, lost;
};

/* The waiters of one lock, in one process of one run. */
struct queue {
    uint32_t lock;
    VEC(struct queue_length) lengths;
};

/* A lock's wait time: in total, with a known holder, and matched to a sample of the holder. */
struct wait_time {
    double lost, with_holder, sampled;
};

struct search {
    const struct stacks *shown, *all;
    struct locks *locks;
    struct ownership ownership;
    struct interner lock_ids, waiting_threads, queue_ids;
    VEC(struct queue) queues;
    id_vec lock_of_sample;  /* by sample of `shown`; NO_ID if it is not a lock wait */
    id_vec frame_of_sample; /* by sample of `all`; NO_ID until first use */
    id_vec frames;
    struct interner part_keys;
    id_vec part_indices;
    struct lanes waits, holders;
    VEC(struct wait_time) times; /* by lock */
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
    vec_free(&search->part_indices);
    vec_free(&search->times);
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

static sp_error *find_frame(struct search *search, const struct stacks *stacks, uint32_t index,
                            uint32_t *frame)
{
    TRY(expand_sample(stacks, index, &search->frames));
    *frame = representative_frame(&search->ownership, stacks, &search->frames);
    return NULL;
}

static struct lock_part part_at(const struct stacks *stacks, uint32_t position, double value)
{
    const struct frame *frame = &stacks->frames.items[position];
    return (struct lock_part){
        &stacks->rows.items[frame->row], frame->file, frame->line, "", "", .value = value};
}

static sp_error *add_part(struct search *search, uint32_t lock, bool is_holder,
                          struct lock_part part)
{
    struct lock *owner = &search->locks->list.items[lock];
    lock_part_vec *parts = is_holder ? &owner->holders : &owner->waiters;
    uint64_t key[] = {id_pair(lock, is_holder), (uintptr_t)part.row,   (uintptr_t)part.file,
                      (uint64_t)part.line,      (uintptr_t)part.state, (uintptr_t)part.wait_target};
    uint32_t id;
    TRY(intern(&search->part_keys, key, sizeof key, &id));
    if (id < search->part_indices.count) {
        parts->items[search->part_indices.items[id]].value += part.value;
        return NULL;
    }
    TRY(vec_push(&search->part_indices, (uint32_t)parts->count));
    return vec_push(parts, part);
}

static sp_error *add_wait(struct search *search, uint32_t index, const char *kind)
{
    const struct stacks *stacks = search->shown;
    const char *name = stacks_label(stacks, index, LABEL_LOCK).text;
    uint64_t run = (uintptr_t)stacks_label(stacks, index, LABEL_RUN).text;
    bool is_variable = !starts_with(name, "0x"), is_shared = ends_with(name, SHARED_LOCK_MARK);
    int64_t value = stacks_value(stacks, index),
            pid = is_variable || is_shared ? 0 : stacks_label(stacks, index, "pid").number,
            address = stacks_label(stacks, index, LABEL_LOCK_ADDRESS).number;
    uint32_t *id = &search->lock_of_sample.items[index], thread, frame = 0;
    uint64_t key[] = {(uintptr_t)name, (uint64_t)pid, is_variable ? (uint64_t)address : run};
    TRY(intern(&search->lock_ids, key, sizeof key, id));
    if (*id == search->locks->list.count)
        TRY(vec_push(&search->locks->list,
                     (struct lock){name, kind, pid, .address = (uint64_t)address}));
    uint64_t waiter[] = {*id, run, (uint64_t)stacks_label(stacks, index, "tid").number};
    size_t known = search->waiting_threads.keys.count;
    TRY(intern(&search->waiting_threads, waiter, sizeof waiter, &thread));
    search->locks->list.items[*id].threads += thread == known;
    search->locks->list.items[*id].lost += value;
    TRY(find_frame(search, stacks, index, &frame));
    return add_part(search, *id, false, part_at(stacks, frame, (double)value));
}

/* The lock's kind comes from the unfiltered stack, since filters may hide the frames it needs. */
static sp_error *add_waits(struct search *search)
{
    const struct stacks *stacks = search->shown;
    SCOPED_VEC(bool) is_done = {0};
    TRY(vec_extend_to(&is_done, stacks->sample_count));
    TRY(ids_reset(&search->lock_of_sample, stacks->sample_count));
    for (size_t source = 0; source < sp_profile_sample_count(stacks->profile); source++) {
        uint32_t index = selected_index(&stacks->selection, source);
        if (index == NO_ID || is_done.items[index] ||
            !*stacks_label(stacks, index, LABEL_LOCK).text)
            continue;
        is_done.items[index] = true;
        sp_sample unfiltered = sp_profile_sample(stacks->profile, source);
        const char *kind = lock_kind_of(stacks->profile, &unfiltered);
        int64_t value = stacks_value(stacks, index);
        search->locks->idle += *kind ? 0 : value;
        if (*kind && value)
            TRY(add_wait(search, index, kind));
    }
    return NULL;
}

static sp_error *charge_holder(struct search *search, uint32_t lock, uint32_t sample, double value)
{
    uint32_t *frame = &search->frame_of_sample.items[sample];
    if (*frame == NO_ID)
        TRY(find_frame(search, search->all, sample, frame));
    struct lock_part part = part_at(search->all, *frame, value);
    if (!is_bracketed(part.row)) {
        part.state = state_of_sample(search->all, sample);
        part.wait_target = stacks_label(search->all, sample, LABEL_LOCK).text;
    }
    return add_part(search, lock, true, part);
}

static sp_error *add_pseudo_holder(struct search *search, uint32_t lock, const struct row *row,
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
        return add_pseudo_holder(search, lock, &released_holder, wait->value);
    search->times.items[lock].lost += wait->value;
    search->times.items[lock].with_holder +=
        waits_for_holder(stacks, wait->sample) ? wait->value : 0;
    const char *name = stacks_label(stacks, wait->sample, LABEL_LOCK).text;
    uint64_t key[] = {
        (uintptr_t)waiter->run, ends_with(name, SHARED_LOCK_MARK) ? 0 : (uint64_t)waiter->pid,
        starts_with(name, "0x")
            ? strtoull(name, NULL, 16)
            : (uint64_t)stacks_label(stacks, wait->sample, LABEL_LOCK_ADDRESS).number};
    TRY(intern(&search->queue_ids, key, sizeof key, &id));
    TRY(vec_extend_to(&search->queues, id + 1));
    search->queues.items[id].lock = lock;
    /* Short waits are sampled, so one span may represent several waiters. */
    int64_t length = MAX(wait->duration_us, 1);
    double waiters = wait->value / (double)(length * NS_PER_US);
    const struct queue_length steps[] = {{(uint64_t)wait->start_us, .delta = waiters},
                                         {(uint64_t)(wait->start_us + length), .delta = -waiters}};
    return vec_append(&search->queues.items[id].lengths, steps, COUNT_OF(steps));
}

static void integrate_queue(struct queue *queue)
{
    vec_sort(&queue->lengths, compare_leading_u64);
    struct queue_length last = {0};
    vec_each (next, &queue->lengths) {
        next->waiters = last.waiters + next->delta;
        next->lost = last.lost + last.waiters * (double)(next->time - last.time);
        last = *next;
    }
}

static double lost_before(const struct queue *queue, int64_t time)
{
    const struct queue_length *length = vec_floor(&queue->lengths, time, (uint64_t)time);
    return length ? length->lost + length->waiters * (double)((uint64_t)time - length->time) : 0;
}

/* Weights a holder's span by the mean queue length: at the instant of an on-CPU sample, or over the
 * whole of an off-CPU span. */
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
    search->times.items[queue->lock].sampled += value;
    return charge_holder(search, queue->lock, span->sample, value);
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

/* Holder samples are estimates, so they are scaled down or padded to the measured wait time. */
static sp_error *reconcile_holders(struct search *search, uint32_t lock)
{
    struct wait_time times = search->times.items[lock];
    vec_each (part, &search->locks->list.items[lock].holders)
        if (times.sampled > times.lost && part->row != &released_holder)
            part->value *= times.lost / times.sampled;
    TRY(add_pseudo_holder(search, lock, &unsampled_holder, times.with_holder - times.sampled));
    return add_pseudo_holder(search, lock, &unknown_holder,
                             times.lost - fmax(times.with_holder, times.sampled));
}

static sp_error *add_holders(struct search *search, struct warnings *warnings)
{
    TRY(lanes_build(search->shown, warnings, &search->waits));
    TRY(lanes_build(search->all, warnings, &search->holders));
    TRY(vec_extend_to(&search->times, search->locks->list.count));
    TRY(ids_reset(&search->frame_of_sample, search->all->sample_count));
    vec_each (lane, &search->waits.list)
        each_span (span, lane)
            if (search->lock_of_sample.items[span->sample] != NO_ID)
                TRY(add_to_queue(search, lane, span));
    vec_each (queue, &search->queues)
        integrate_queue(queue);
    vec_each (lane, &search->holders.list)
        each_span (span, lane)
            TRY(add_holds(search, lane, span));
    for (uint32_t lock = 0; lock < search->times.count; lock++)
        TRY(reconcile_holders(search, lock));
    return NULL;
}

static int compare_activities(const void *left, const void *right)
{
    const struct lock_part *a = left, *b = right;
    int order = strcmp(a->row->name, b->row->name);
    order = order ? order : strcmp(a->state, b->state);
    return order ? order : strcmp(a->wait_target, b->wait_target);
}

static int compare_parts(const void *left, const void *right)
{
    const struct lock_part *a = left, *b = right;
    int order = a->value != b->value ? COMPARE(b->value, a->value) : compare_activities(a, b);
    return order ? order : COMPARE(a->line, b->line);
}

static void merge_lines(lock_part_vec *parts)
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

static sp_error *clear_unneeded_addresses(struct locks *locks)
{
    SCOPED(int_map_free) struct int_map counts = {0}; /* by name: the number of locks, minus 1 */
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
        merge_lines(&lock->holders);
        vec_sort(&lock->holders, compare_parts);
        vec_sort(&lock->waiters, compare_parts);
    }
    vec_sort(&locks->list, compare_locks);
    return clear_unneeded_addresses(locks);
}
