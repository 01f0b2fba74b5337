#include "inference.h"

#include <math.h>

/* Pseudo-counts, in waits. The prior on the waker's kind is weak, so that a few waits decide it.
 * The prior on leads is strong, since the waits are spread over LEAD_CLASSES counts. */
#define PRIOR_WAITS 0.25
#define PRIOR_LEADS 16.0
/* The penalty for a likely bystander: a thread that waits only for timers and locks, and outlives
 * the group's waits or is killed. It is a heuristic, and strong evidence overrides it. */
#define BYSTANDER_PENALTY 0.25
/* These bound the cost of inferring one wait, and of training one group. */
enum { MAX_SHORTLIST = 64, NEIGHBOURS = 24, MAX_TRAINING_WAITS = 200, EM_ROUNDS = 20 };

void inference_free(struct inference *inference)
{
    vec_each (group, &inference->groups) {
        vec_free(&group->training);
        vec_free(&group->models);
    }
    interner_free(&inference->group_keys);
    vec_free(&inference->groups);
    vec_free(&inference->shortlist);
    vec_free(&inference->pool);
    vec_free(&inference->kind_counts);
    vec_free(&inference->is_dependent);
    vec_free(&inference->candidates);
}

static uint32_t kind_of(const struct inference *inference, uint32_t thread)
{
    return thread == NO_ID ? NO_ID - 1 : inference->work->main_call_paths.items[thread];
}

static sp_error *find_group(struct inference *inference, uint32_t thread,
                            const struct thread_wait *wait, struct wait_group **group)
{
    uint32_t key[] = {kind_of(inference, thread), wait->key.stack, wait->kind}, id;
    TRY(intern(&inference->group_keys, key, sizeof key, &id));
    TRY(vec_extend_to(&inference->groups, id + 1));
    *group = &inference->groups.items[id];
    return NULL;
}

static sp_error *count_waits(struct inference *inference, uint32_t id)
{
    const struct thread_history *thread = &inference->index->history->threads.items[id];
    vec_each (wait, &thread->waits) {
        struct wait_group *group;
        TRY(find_group(inference, id, wait, &group));
        group->wait_count++;
        if (wait->end != STILL_OPEN &&
            !(wait == vec_last(&thread->waits) && is_killed(inference->index, id)))
            group->last_end = MAX(group->last_end, wait->end);
        inference->is_dependent.items[id] |= wait->is_sampled && wait->kind != WAIT_EXTERNAL &&
                                             !wait->is_for_lock && wait->key.state != STATE_DISK;
    }
    return NULL;
}

static sp_error *choose_training_waits(struct inference *inference, uint32_t id)
{
    const struct thread_history *thread = &inference->index->history->threads.items[id];
    for (uint32_t i = 0; i < thread->waits.count; i++) {
        const struct thread_wait *wait = &thread->waits.items[i];
        struct wait_group *group;
        TRY(find_group(inference, id, wait, &group));
        if (wait->end != STILL_OPEN &&
            group->visited++ % (1 + group->wait_count / MAX_TRAINING_WAITS) == 0)
            TRY(vec_push(&group->training, (struct wait_ref){id, i}));
    }
    return NULL;
}

static int compare_by_awake_time(const void *left, const void *right, void *context)
{
    const int64_t *awake_ns = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return 2 * COMPARE(awake_ns[b], awake_ns[a]) + COMPARE(a, b);
}

static sp_error *build_shortlist(struct inference *inference)
{
    id_vec *shortlist = &inference->shortlist;
    SCOPED(int_map_free) struct int_map kinds = {0};
    for (uint32_t id = 0; id < inference->index->history->threads.count; id++)
        TRY(vec_push(shortlist, id));
    vec_sort_with(shortlist, compare_by_awake_time, inference->index->awake_ns.items);
    size_t first_count = 0;
    vec_each (thread, shortlist) {
        uint32_t id = *thread;
        if (int_map_get(&kinds, kind_of(inference, id)) != NO_ID)
            continue;
        TRY(int_map_put(&kinds, kind_of(inference, id), 0));
        *thread = shortlist->items[first_count];
        shortlist->items[first_count++] = id;
    }
    shortlist->count = MIN(shortlist->count, (size_t)MAX_SHORTLIST);
    return NULL;
}

/* A waker mostly blocks at the wake-up or keeps running. One that blocked long before implies a
 * long run-queue wait, so the prior flattens with the share of awake time spent without a CPU. */
static void set_lead_priors(struct inference *inference)
{
    static const double on_idle_machine[LEAD_CLASSES] = {.001, .001, .002, .006, .15,
                                                         .25,  .15,  .09,  .35};
    double awake = 1, running = 1;
    for (size_t id = 0; id < inference->index->history->threads.count; id++) {
        awake += (double)inference->index->awake_ns.items[id];
        vec_each (slice, &inference->index->history->threads.items[id].slices)
            running += (double)(MIN(slice->end, inference->index->end) - slice->start);
    }
    double load = inference->index->history->has_switches ? fmax(1 - running / awake, 0) : 0;
    for (int lead = 0; lead < LEAD_CLASSES; lead++)
        inference->lead_priors[lead] = (1 - load) * on_idle_machine[lead] + load / LEAD_CLASSES;
}

sp_error *inference_start(struct inference *inference, const struct thread_index *index,
                          const struct work *work)
{
    inference->index = index;
    inference->work = work;
    set_lead_priors(inference);
    TRY(build_shortlist(inference));
    size_t threads = inference->index->history->threads.count;
    TRY(vec_extend_to(&inference->is_dependent, threads));
    for (uint32_t id = 0; id < threads; id++)
        TRY(count_waits(inference, id));
    for (uint32_t id = 0; id < threads; id++)
        TRY(choose_training_waits(inference, id));
    return NULL;
}

static void score(const struct thread_index *index, const struct thread_wait *wait, int64_t time,
                  struct candidate *candidate)
{
    const struct thread_history *thread = &index->history->threads.items[candidate->thread];
    bool ends = candidate->activity == thread->waits.count;
    int64_t until = activity_end(thread, candidate->activity), lead = until - time,
            width = MAX(MIN_LATENCY_NS,
                        MAX(wait->margin_ns,
                            ends ? 0 : thread->waits.items[candidate->activity].margin_ns));
    /* An exit after the wake-up that is part of the process's exit is no evidence. */
    bool was_killed = ends && (lead > 0 || wait->margin_ns) && is_killed(index, candidate->thread);
    for (candidate->lead = LEAD_ZERO;
         llabs(lead) > width && candidate->lead && candidate->lead < LEAD_RUNNING; width *= 4)
        candidate->lead = lead > 0 ? candidate->lead + 1 : candidate->lead - 1;
    if (candidate->lead < LEAD_RUNNING && !was_killed) {
        int64_t cycle = until - (candidate->activity ? activity_end(thread, candidate->activity - 1)
                                                     : thread->created);
        candidate->likelihood = fmax((double)cycle / (double)width, 1);
        return;
    }
    double duty = duty_cycle(index, candidate->thread),
           in_wait = (double)(time - activity_start(thread, candidate->activity)) /
                     (double)MAX(time - wait->start, 1);
    candidate->lead = LEAD_RUNNING;
    candidate->likelihood = 1 / fmin(fmax(duty, in_wait), 1);
}

static bool descends_from(const struct thread_history *threads, const struct thread_history *thread,
                          uint32_t pid)
{
    while (thread->pid != pid && thread->parent != NO_ID)
        thread = &threads[thread->parent];
    return thread->pid == pid;
}

static bool can_wake(const struct thread_history *threads, const struct thread_history *other,
                     const struct thread_history *thread, const struct thread_wait *wait)
{
    if (wait->kind == WAIT_FUTEX || wait->kind == WAIT_SPIN || wait->kind == WAIT_JOIN)
        return other->pid == thread->pid;
    /* A child forked since the pipe's peer was looked up has inherited that end. */
    return wait->kind != WAIT_PIPE || !wait->peer || other->pid == wait->peer ||
           (other->created > wait->start - PIPE_PEER_TTL_NS &&
            descends_from(threads, other, wait->peer));
}

/* The pool is the shortlist plus, if that omits threads, those that block near `time`. */
static sp_error *fill_pool(struct inference *inference, int64_t time)
{
    id_vec *pool = &inference->pool;
    pool->count = 0;
    TRY(vec_append(pool, inference->shortlist.items, inference->shortlist.count));
    if (pool->count == inference->index->history->threads.count)
        return NULL;
    const struct thread_index *index = inference->index;
    size_t place = vec_upper_bound(&index->blocks, time, (uint64_t)time),
           end = MIN(place + NEIGHBOURS, index->blocks.count);
    for (size_t i = place - MIN(place, (size_t)NEIGHBOURS); i < end; i++)
        if (!ids_contain(pool, index->blocks.items[i].thread))
            TRY(vec_push(pool, index->blocks.items[i].thread));
    return NULL;
}

static sp_error *add_candidate(struct inference *inference, struct wait_group *group,
                               struct candidate candidate)
{
    uint32_t kind = kind_of(inference, candidate.thread);
    while (candidate.model < group->models.count &&
           group->models.items[candidate.model].kind != kind)
        candidate.model++;
    if (candidate.model == group->models.count)
        TRY(vec_push(&group->models, (struct waker_model){.kind = kind}));
    return vec_push(&inference->candidates, candidate);
}

/* Candidates of the same kind, from index `first` on, split that kind's probability. */
static sp_error *share_within_kinds(struct inference *inference, size_t first, size_t kinds)
{
    struct candidate *candidates = inference->candidates.items;
    id_vec *counts = &inference->kind_counts;
    TRY(vec_extend_to(counts, kinds));
    for (size_t i = first; i < inference->candidates.count; i++)
        counts->items[candidates[i].model] = 0;
    for (size_t i = first; i < inference->candidates.count; i++)
        counts->items[candidates[i].model]++;
    for (size_t i = first; i < inference->candidates.count; i++)
        candidates[i].likelihood /= counts->items[candidates[i].model];
    return NULL;
}

static sp_error *add_candidates(struct inference *inference, struct wait_group *group, uint32_t id,
                                const struct thread_wait *wait, int64_t time)
{
    const struct thread_history *threads = inference->index->history->threads.items;
    size_t first = inference->candidates.count;
    TRY(fill_pool(inference, time));
    /* A wait for a child gets here only if no child's exit explains it. */
    if (wait->may_end_alone || wait->kind == WAIT_CHILD)
        TRY(add_candidate(inference, group,
                          (struct candidate){NO_ID, .lead = LEAD_RUNNING, .likelihood = 1}));
    vec_each (other, &inference->pool) {
        struct waker waker;
        if (*other == id || !can_wake(threads, &threads[*other], &threads[id], wait) ||
            !waker_from(inference->index, *other, wait, time, &waker))
            continue;
        struct candidate candidate = {waker.thread, waker.activity, .at = waker.at};
        score(inference->index, wait, time, &candidate);
        bool outlives =
            threads[*other].exited > group->last_end + wait->margin_ns + MIN_LATENCY_NS ||
            is_killed(inference->index, *other);
        if (!inference->is_dependent.items[*other] && outlives && threads[id].parent != *other)
            candidate.likelihood *= BYSTANDER_PENALTY;
        TRY(add_candidate(inference, group, candidate));
    }
    return share_within_kinds(inference, first, group->models.count);
}

static double weight_of(const struct inference *inference, const struct waker_model *models,
                        const struct candidate *candidate)
{
    const struct waker_model *model = &models[candidate->model];
    /* Leave one wait out of each count, so that a coincidence cannot reinforce itself. */
    double count = fmax(model->count - 1, 0), prior = inference->lead_priors[candidate->lead],
           lead = (fmax(model->by_lead[candidate->lead] - 1, 0) + PRIOR_LEADS * prior) /
                  (count + PRIOR_LEADS);
    /* A long wake-up latency is caused by the scheduler, so do not learn it as a pattern. */
    lead = candidate->lead < LEAD_ZERO - 1 ? fmin(lead, prior) : lead;
    return (count + PRIOR_WAITS) * (candidate->thread == NO_ID ? 1 : lead) * candidate->likelihood;
}

/* One EM round: divides each training wait among its candidates, by the previous round's model. */
static void run_em_round(const struct inference *inference, const id_vec *ends,
                         const struct waker_model *previous, struct wait_group *group)
{
    const struct candidate *candidates = inference->candidates.items;
    size_t first = 0;
    vec_each (model, &group->models)
        *model = (struct waker_model){.kind = model->kind};
    vec_each (end, ends) {
        double sum = 0;
        for (size_t i = first; i < *end; i++)
            sum += weight_of(inference, previous, &candidates[i]);
        for (; first < *end; first++) {
            struct waker_model *model = &group->models.items[candidates[first].model];
            double share = weight_of(inference, previous, &candidates[first]) / sum;
            model->count += share;
            model->by_lead[candidates[first].lead] += share;
        }
    }
}

static sp_error *train(struct inference *inference, struct wait_group *group)
{
    SCOPED_MEMORY id_vec ends = {0}; /* where each training wait's candidates end */
    SCOPED_VEC(struct waker_model) previous = {0};
    inference->candidates.count = 0;
    vec_each (example, &group->training) {
        const struct thread_wait *wait =
            &inference->index->history->threads.items[example->thread].waits.items[example->wait];
        TRY(add_candidates(inference, group, example->thread, wait, wait->end));
        TRY(vec_push(&ends, (uint32_t)inference->candidates.count));
    }
    vec_free(&group->training);
    for (int round = 0; round < EM_ROUNDS; round++) {
        previous.count = 0;
        TRY(vec_append(&previous, group->models.items, group->models.count));
        run_em_round(inference, &ends, previous.items, group);
    }
    return NULL;
}

sp_error *waker_infer(struct inference *inference, uint32_t id, const struct thread_wait *wait,
                      int64_t time, const bool *is_ruled_out, struct waker *waker)
{
    struct wait_group *group;
    TRY(find_group(inference, id, wait, &group));
    if (group->training.count)
        TRY(train(inference, group));
    inference->candidates.count = 0;
    TRY(add_candidates(inference, group, id, wait, time));
    /* Some thread did end the wait, so a late recorder misordered the events: widen the margin. */
    bool lacks_waker = !inference->candidates.count && wait->is_sampled;
    if (lacks_waker && wait->margin_ns) {
        struct thread_wait widened = *wait;
        widened.margin_ns = MAX(wait->margin_ns, (uint32_t)(2 * TYPICAL_LATENCY_NS));
        TRY(add_candidates(inference, group, id, &widened, time));
    }
    double best = 0;
    *waker = (struct waker){.thread = NO_ID};
    vec_each (candidate, &inference->candidates) {
        if (is_ruled_out && candidate->thread != NO_ID && is_ruled_out[candidate->thread])
            continue;
        double weight = weight_of(inference, group->models.items, candidate);
        *waker = weight > best
                     ? (struct waker){candidate->thread, candidate->activity, .at = candidate->at}
                     : *waker;
        best = fmax(best, weight);
    }
    waker->is_guess = inference->candidates.count > 1 || lacks_waker;
    return NULL;
}
