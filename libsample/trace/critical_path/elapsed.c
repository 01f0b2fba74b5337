#include "elapsed.h"

#include "exit_initiators.h"
#include "gains.h"
#include "gaps.h"
#include "run_queues.h"
#include "sharing.h"

#include "libsample/profile/conventions.h"

#include <math.h>

/* Limits memory: at this many waits and slices, the path so far is charged from a guessed end. */
enum { MAX_HISTORY_SIZE = 2000000 };

#define UNKNOWN_KEY unsampled_key(0, STATE_UNKNOWN, UNSAMPLED_UNEXPLAINED)

/* The waits on the path that are under a period, or those that are longer; see
 * accounting/account.h. */
struct wait_stratum {
    struct measured_total unsampled[BASIS_COUNT];
    VEC(struct entry) represented; /* by the sampled ones, beyond themselves */
};

struct charging {
    struct elapsed *elapsed;
    struct work work;
    struct path path;
    struct sharing sharing;
    limit_vec limits;
    /* Samples are estimates, charged against the exact length of the spans that contain them. */
    struct measured_total awake[BASIS_COUNT];
    struct wait_stratum waits[2];
    struct measured_total gaps[BASIS_COUNT]; /* inferred between samples; see gaps.h */
    path_sample_vec samples;

    struct aggregates unsampled; /* all threads' unsampled awake time, by cause */
    double late_share;           /* the share of `unsampled` that lies between samples */
    int64_t unseen_waits_ns;     /* all threads' short waits within awake spans, not yet charged */
};

static void charging_free(struct charging *charging)
{
    work_free(&charging->work);
    path_free(&charging->path);
    sharing_free(&charging->sharing);
    vec_free(&charging->limits);
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        total_free(&charging->awake[basis]);
        total_free(&charging->waits[0].unsampled[basis]);
        total_free(&charging->waits[1].unsampled[basis]);
        total_free(&charging->gaps[basis]);
    }
    vec_free(&charging->waits[0].represented);
    vec_free(&charging->waits[1].represented);
    vec_free(&charging->samples);
    aggregates_free(&charging->unsampled);
}

static sp_error *add_limit_labels(const struct charging *charging, const struct limit *limit,
                                  uint32_t *set)
{
    const struct interner *names = &charging->work.names;
    const sp_label labels[] = {{LABEL_LIMITED, .text = interned(names, limit->function)},
                               {limit->is_certain ? LABEL_LIMITED_BY : LABEL_TIED_WITH,
                                .text = interned(names, limit->successor)},
                               {LABEL_GAIN, .number = limit->gain_percent, .unit = "percent"}};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        TRY(label_sets_add(charging->elapsed->label_sets, labels[i], set));
    return NULL;
}

static sp_error *make_path_key(struct charging *charging, enum basis basis,
                               struct aggregate_key *key)
{
    static const char *const names[BASIS_COUNT] = {PATH_KNOWN, PATH_GUESSED, PATH_SHARED};
    uint32_t call_path;
    key->metric = charging->elapsed->metric;
    TRY(label_sets_add(charging->elapsed->label_sets,
                       (sp_label){.key = LABEL_PATH, .text = names[basis]}, &key->own_labels));
    if (!charging->limits.count || basis == BASIS_SHARED)
        return NULL;
    TRY(work_call_path(&charging->work, key->stack, &call_path));
    struct function_list functions = call_path_functions(&charging->work, call_path);
    vec_each (limit, &charging->limits)
        for (size_t i = 0; i < functions.count; i++)
            if (functions.ids[i] == limit->function)
                return add_limit_labels(charging, limit, &key->own_labels);
    return NULL;
}

static sp_error *estimate_gaps(struct charging *charging)
{
    TRY(gaps_find(charging->elapsed->ledger->context.stacks, &charging->samples));
    vec_each (gap, &charging->samples) {
        TRY(make_path_key(charging, BASIS_GUESSED, &gap->entry.key));
        TRY(vec_push(&charging->gaps[charging->path.spans.items[gap->span].basis].estimates,
                     gap->entry));
    }
    return NULL;
}

static sp_error *charge_work(struct charging *charging, const struct work_item *item)
{
    const struct path *path = &charging->path;
    struct entry entry = {work_key(&charging->work, item), 0, item->weight,
                          .ended_at = item->ended_at};
    const struct path_span *span = path_span_at(path, item->thread, item->time);
    int64_t sharers = sharing_count(
        &charging->sharing, &charging->elapsed->history.threads.items[item->thread], item->time);
    if (span ? span->wait != NULL : !sharers)
        return NULL;
    if (span && charging->late_share > 0)
        TRY(vec_push(&charging->samples, (struct path_sample){(uint32_t)(span - path->spans.items),
                                                              item->on_cpu, entry}));
    enum basis basis = span ? span->basis : BASIS_SHARED;
    entry.weight /= span ? 1 : sharers;
    TRY(make_path_key(charging, basis, &entry.key));
    return vec_push(&charging->awake[basis].estimates, entry);
}

/* As in the ledger, a sampled short wait represents the similar waits that were not sampled. */
static sp_error *charge_wait(struct charging *charging, const struct path_span *span)
{
    const struct thread_wait *wait = span->wait;
    int64_t length = wait->end - wait->start, period = charging->elapsed->history.offcpu_period;
    struct wait_stratum *stratum = &charging->waits[length >= period];
    struct entry entry = {wait->key, 0, span->to - span->from, .ended_at = span->to};
    if (!wait->is_sampled) {
        stratum->unsampled[span->basis].remaining += entry.weight;
        return NULL;
    }
    entry.key.state = span->is_woken && wait->kind != WAIT_SPIN ? STATE_RUNNABLE : entry.key.state;
    struct entry others = entry;
    others.length = entry.weight;
    others.weight = llround((double)entry.weight *
                            (wait_multiplicity(wait->chance, length, wait->period_ns) - 1));
    if (others.weight && wait->kind != WAIT_SPIN)
        TRY(vec_push(&stratum->represented, others));
    TRY(make_path_key(charging, span->basis, &entry.key));
    return entry.weight ? aggregates_add(&charging->elapsed->ledger->aggregates, &entry) : NULL;
}

static sp_error *charge_unsampled(struct charging *charging, struct measured_total *total,
                                  enum basis basis, struct aggregate_key key, int64_t amount)
{
    TRY(make_path_key(charging, basis, &key));
    return total_charge_up_to(total, key, amount);
}

/* With switch records, the ledger has already placed all the preempted time that it can. */
static bool lies_between_samples(const struct charging *charging, const struct aggregate_key *key)
{
    return key->cause == UNSAMPLED_BUSY ||
           (key->cause == UNSAMPLED_PREEMPTED && !charging->elapsed->history.has_switches);
}

static sp_error *sum_unsampled(struct charging *charging)
{
    const struct ledger *ledger = charging->elapsed->ledger;
    double all = 0, late = 0;
    for (uint32_t id = 0; id < ledger->aggregates.sums.count; id++) {
        const struct aggregate_key *key = interned(&ledger->aggregates.keys, id);
        int64_t untimed = ledger->aggregates.sums.items[id].untimed;
        if (key->metric == ledger->context.wall_metric && key->cause == UNSAMPLED_SHORT_WAITS &&
            !charging->elapsed->history.has_switches)
            charging->unseen_waits_ns += MAX(untimed, 0);
        bool is_awake = key->metric == ledger->context.sampled_metric ||
                        (key->metric == ledger->context.wall_metric &&
                         key->state == STATE_RUNNABLE && key->cause != UNSAMPLED_SHORT_WAITS);
        if (!is_awake || untimed <= 0 ||
            (key->stack != STACK_OF_UNSAMPLED && key->stack != STACK_OF_KERNEL))
            continue;
        all += (double)untimed;
        late += lies_between_samples(charging, key) ? (double)untimed : 0;
        TRY(aggregates_add(&charging->unsampled,
                           &(struct entry){{key->stack, .state = key->state, .cause = key->cause},
                                           .weight = untimed}));
    }
    charging->late_share = late > 0 ? late / all : 0;
    return NULL;
}

/* Divides the remainder among causes in the same proportions as all threads' unsampled time. */
static sp_error *attribute_remainder(struct charging *charging, enum basis basis)
{
    struct measured_total *awake = &charging->awake[basis], *gaps = &charging->gaps[basis];
    gaps->remaining = (int64_t)(charging->late_share * (double)awake->remaining);
    TRY(total_flush(gaps));
    double placed = (double)gaps->charged / MAX(charging->late_share * (double)awake->remaining, 1);
    awake->remaining -= gaps->charged;
    for (uint32_t id = 0; id < charging->unsampled.sums.count; id++) {
        struct aggregate_key key =
            *(const struct aggregate_key *)interned(&charging->unsampled.keys, id);
        double amount = (double)charging->unsampled.sums.items[id].weight;
        TRY(make_path_key(charging, basis, &key));
        TRY(total_claim(
            awake, key,
            (int64_t)(lies_between_samples(charging, &key) ? amount * (1 - placed) : amount)));
    }
    return total_charge_claims(awake);
}

static sp_error *close_awake(struct charging *charging, enum basis basis)
{
    struct measured_total *awake = &charging->awake[basis];
    TRY(total_flush(awake));
    TRY(attribute_remainder(charging, basis));
    /* Most waits are off the path, so they explain only what nothing else does. */
    int64_t waited = MIN(charging->unseen_waits_ns, MAX(awake->remaining, 0));
    charging->unseen_waits_ns -= waited;
    TRY(charge_unsampled(charging, awake, basis,
                         unsampled_key(0, STATE_SLEEPING, UNSAMPLED_SHORT_WAITS), waited));
    return charge_unsampled(charging, awake, basis, UNKNOWN_KEY, INT64_MAX);
}

/* A sampled wait is often known where the unsampled ones that it represents are guessed. */
static sp_error *close_waits(struct charging *charging, struct wait_stratum *stratum)
{
    double all = 0;
    for (enum basis basis = 0; basis < BASIS_COUNT; basis++)
        all += (double)stratum->unsampled[basis].remaining;
    for (enum basis basis = 0; basis < BASIS_COUNT; basis++) {
        struct measured_total *total = &stratum->unsampled[basis];
        total->aggregates = &charging->elapsed->ledger->aggregates;
        for (size_t i = 0; total->remaining && i < stratum->represented.count; i++) {
            struct entry entry = stratum->represented.items[i];
            entry.weight = llround((double)entry.weight * (double)total->remaining / all);
            TRY(make_path_key(charging, basis, &entry.key));
            TRY(vec_push(&total->estimates, entry));
        }
        TRY(total_flush(total));
        TRY(charge_unsampled(charging, total, basis,
                             unsampled_key(0, STATE_SLEEPING, UNSAMPLED_SHORT_WAITS), INT64_MAX));
    }
    return NULL;
}

/* Time outside all spans, such as the command's start-up, is unsampled with `default_basis`. */
static sp_error *charge(struct charging *charging, enum basis default_basis, int64_t length)
{
    struct elapsed *elapsed = charging->elapsed;
    struct aggregates *aggregates = &elapsed->ledger->aggregates;
    TRY(sum_unsampled(charging));
    for (int basis = 0; basis < BASIS_COUNT; basis++)
        charging->awake[basis].aggregates = charging->gaps[basis].aggregates = aggregates;
    vec_each (item, &charging->work.items)
        TRY(charge_work(charging, item));
    TRY(estimate_gaps(charging));
    charging->awake[BASIS_SHARED].remaining = charging->sharing.awake_ns;
    length -= charging->sharing.awake_ns;
    TRY(vec_append(&charging->path.spans, charging->sharing.waits.items,
                   charging->sharing.waits.count));
    vec_each (span, &charging->path.spans) {
        if (span->wait)
            TRY(charge_wait(charging, span));
        else
            charging->awake[span->basis].remaining += span->to - span->from;
        length -= span->to - span->from;
    }
    for (enum basis basis = 0; basis < BASIS_COUNT; basis++)
        TRY(close_awake(charging, basis));
    for (size_t i = 0; i < COUNT_OF(charging->waits); i++)
        TRY(close_waits(charging, &charging->waits[i]));
    elapsed->judged_ns += charging->path.judged_ns;
    elapsed->agreed_ns += charging->path.agreed_ns;
    return charge_unsampled(charging, &(struct measured_total){aggregates, .remaining = length},
                            default_basis, UNKNOWN_KEY, length);
}

/* The path ends in the thread `last`, which may be NO_ID. Time after its exit is shared. */
static sp_error *charge_until(struct elapsed *elapsed, int64_t end, uint32_t last, enum basis basis)
{
    SCOPED(charging_free) struct charging charging = {elapsed, .work.ledger = elapsed->ledger};
    struct history *history = &elapsed->history;
    int64_t start = MIN(MAX(elapsed->start, elapsed->charged_until), end),
            path_end =
                last == NO_ID ? start : MAX(MIN(history->threads.items[last].exited, end), start);
    TRY(work_gather(&charging.work, history, elapsed->label_sets, start, end));
    if (last != NO_ID) {
        TRY(path_walk(&charging.path, history, &charging.work, last, basis, start, path_end));
        TRY(run_queues_follow(&charging.path, history));
    }
    if (basis == BASIS_KNOWN)
        TRY(limits_find(&charging.path, history, &charging.work, &charging.limits));
    if (path_end < end)
        TRY(sharing_find(&charging.sharing, history, path_end, end));
    TRY(charge(&charging, last == NO_ID ? BASIS_SHARED : basis, end - start));
    elapsed->charged_until = end;
    return history_trim(history, end);
}

/* The exit initiator of the last process if all have exited; otherwise that of the command. */
static sp_error *find_last_thread(const struct history *history, uint32_t awaited_pid, int64_t end,
                                  uint32_t *id)
{
    const struct thread_history *last = NULL;
    SCOPED_MEMORY id_vec initiators = {0};
    bool all_exited = true;
    vec_each (thread, &history->threads)
        all_exited &= thread->exited <= end;
    vec_each (thread, &history->threads)
        if (thread->exited != STILL_OPEN && (all_exited || thread->pid == awaited_pid) &&
            (!last || thread->exited > last->exited))
            last = thread;
    TRY(exit_initiators_find(history, &initiators));
    uint32_t main = last ? int_map_get(&history->latest, last->pid) : NO_ID;
    *id = main != NO_ID && initiators.items[main] != NO_ID ? initiators.items[main]
          : last ? (uint32_t)(last - history->threads.items)
                 : NO_ID;
    return NULL;
}

sp_error *elapsed_close(struct elapsed *elapsed, int64_t end, uint32_t awaited_pid)
{
    if (!elapsed->metric)
        return NULL;
    uint32_t last = NO_ID;
    if (elapsed->has_end && awaited_pid)
        TRY(find_last_thread(&elapsed->history, awaited_pid, end, &last));
    return charge_until(elapsed, end, last, BASIS_KNOWN);
}

/* A sample in an OpenMP runtime's own code counts as a spinning wait. */
static bool spins(const struct ledger *ledger, const struct event *event, struct aggregate_key key)
{
    if (event->kind != EVENT_SAMPLE || key.metric != ledger->context.sampled_metric)
        return false;
    const struct stack_table *stacks = ledger->context.stacks;
    struct site_list sites = stack_sites(stacks, key.stack);
    for (size_t i = 0; i < sites.depth; i++) {
        const struct site *site = stacks->sites->list.items[sites.ids[i]];
        if (!site)
            return false;
        const char *name = base_name(site->image->module->path);
        if (starts_with(name, "libgomp") || starts_with(name, "libomp") ||
            starts_with(name, "libiomp"))
            return true;
        /* The runtimes yield and wake through libc and the kernel, so skip those frames. */
        if (!event->capture.in_kernel ||
            (site->image->module->kind != MODULE_KERNEL && !starts_with(name, "libc.so")))
            return false;
    }
    return false;
}

sp_error *elapsed_apply(struct elapsed *elapsed, const struct event *event,
                        struct aggregate_key key)
{
    struct history *history = &elapsed->history;
    if (!elapsed->metric)
        return NULL;
    TRY(history_apply(history, event, key, spins(elapsed->ledger, event, key)));
    if (history->size < MAX_HISTORY_SIZE || event->kind != EVENT_SAMPLE ||
        key.state != STATE_RUNNING)
        return NULL;
    TRY(ledger_flush(elapsed->ledger));
    return charge_until(elapsed, (int64_t)event->time,
                        elapsed->has_end ? int_map_get(&history->latest, event->tid) : NO_ID,
                        BASIS_GUESSED);
}
