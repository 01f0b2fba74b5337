#include "elapsed.h"

#include "exit_initiators.h"
#include "gains.h"
#include "gaps.h"
#include "sharing.h"

#include "libsample/profile/conventions.h"

/* With so large a history, the path so far is settled from a guess at where it then is. */
enum { LARGEST_HISTORY = 2000000 };

struct charging {
    struct elapsed *elapsed;
    struct work work;
    struct path path;
    struct sharing sharing;
    limit_vec limits;
    /* Samples are estimates, and are paid from the exact length of the legs that they fell in. */
    struct budget awake[BASIS_COUNT], short_waits[BASIS_COUNT];
    struct budget gaps[BASIS_COUNT]; /* between samples, where the recorder may have been late */
    mark_vec marks;

    struct tallies unseen; /* time for which any thread was awake, by its cause */
    double late_share;     /* of that */
};

static void charging_free(struct charging *charging)
{
    work_free(&charging->work);
    path_free(&charging->path);
    sharing_free(&charging->sharing);
    vec_free(&charging->limits);
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        budget_free(&charging->awake[basis]);
        budget_free(&charging->short_waits[basis]);
        budget_free(&charging->gaps[basis]);
    }
    vec_free(&charging->marks);

    tallies_free(&charging->unseen);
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

static sp_error *move_to_path(struct charging *charging, enum basis basis,
                              struct aggregate_key *key)
{
    static const char *const names[BASIS_COUNT] = {PATH_KNOWN, PATH_GUESSED, PATH_SHARED};
    uint32_t route;
    key->metric = charging->elapsed->metric;
    TRY(label_sets_add(charging->elapsed->label_sets,
                       (sp_label){.key = LABEL_PATH, .text = names[basis]}, &key->own_labels));
    if (!charging->limits.count || basis == BASIS_SHARED)
        return NULL;
    TRY(work_route_of(&charging->work, key->stack, &route));
    struct function_list functions = route_functions(&charging->work, route);
    vec_each (limit, &charging->limits)
        for (size_t i = 0; i < functions.count; i++)
            if (functions.ids[i] == limit->function)
                return add_limit_labels(charging, limit, &key->own_labels);
    return NULL;
}

static sp_error *estimate_gaps(struct charging *charging)
{
    TRY(gaps_find(charging->elapsed->ledger->books.stacks, &charging->marks));
    vec_each (gap, &charging->marks) {
        TRY(move_to_path(charging, BASIS_GUESSED, &gap->entry.key));
        TRY(vec_push(&charging->gaps[charging->path.legs.items[gap->leg].basis].estimates,
                     gap->entry));
    }
    return NULL;
}

static sp_error *charge_work(struct charging *charging, const struct work_item *item)
{
    const struct path *path = &charging->path;
    struct entry entry = {work_key(&charging->work, item), 0, item->weight, item->ended_at, 0};
    const struct leg *leg = path_leg_at(path, item->life, item->time);
    int64_t sharers = sharing_count(
        &charging->sharing, &charging->elapsed->history.lives.items[item->life], item->time);
    if (leg ? leg->wait != NULL : !sharers)
        return NULL;
    if (leg && charging->late_share > 0)
        TRY(vec_push(&charging->marks,
                     (struct mark){(uint32_t)(leg - path->legs.items), item->runs, entry}));
    enum basis basis = leg ? leg->basis : BASIS_SHARED;
    entry.weight /= leg ? 1 : sharers;
    TRY(move_to_path(charging, basis, &entry.key));
    return vec_push(&charging->awake[basis].estimates, entry);
}

/* As in the ledger, a short wait that was seen stands for the like of it that were not. */
static sp_error *charge_wait(struct charging *charging, const struct leg *leg)
{
    const struct past_wait *wait = leg->wait;
    struct budget *budget = &charging->short_waits[leg->basis];
    struct entry entry = {wait->key, 0, leg->to - leg->from, leg->to, 0};
    int64_t length = wait->end - wait->start, period = charging->elapsed->history.look_period;
    budget->left += entry.weight;
    if (!wait->is_seen)
        return NULL;
    entry.key.state = leg->is_woken && wait->kind != WAIT_SPIN ? STATE_RUNNABLE : entry.key.state;
    TRY(move_to_path(charging, leg->basis, &entry.key));
    if (length >= period || wait->kind == WAIT_SPIN)
        return budget_spend(budget, &entry);
    entry.length = entry.weight;
    entry.weight = entry.weight * period / MAX(length, 1);
    return vec_push(&budget->estimates, entry);
}

static sp_error *pay_unseen(struct charging *charging, struct budget *budget, enum basis basis,
                            struct aggregate_key key, int64_t amount)
{
    TRY(move_to_path(charging, basis, &key));
    return budget_pay(budget, key, amount);
}

/* Switches show where a thread was preempted as far as that can be known; ticks alone do not. */
static bool lies_between_samples(const struct charging *charging, const struct aggregate_key *key)
{
    return key->cause == UNSEEN_BUSY ||
           (key->cause == UNSEEN_PREEMPTED && !charging->elapsed->history.has_switches);
}

static sp_error *list_unseen(struct charging *charging)
{
    const struct ledger *ledger = charging->elapsed->ledger;
    double all = 0, late = 0;
    for (uint32_t id = 0; id < ledger->tallies.sums.count; id++) {
        const struct aggregate_key *key = interned(&ledger->tallies.keys, id);
        int64_t untimed = ledger->tallies.sums.items[id].untimed;
        bool is_awake = key->metric == ledger->books.sampled_metric ||
                        (key->metric == ledger->books.wall_metric && key->state == STATE_RUNNABLE &&
                         key->cause != UNSEEN_SHORT_WAITS);
        if (!is_awake || untimed <= 0 ||
            (key->stack != STACK_OF_UNSAMPLED && key->stack != STACK_OF_KERNEL))
            continue;
        all += (double)untimed;
        late += lies_between_samples(charging, key) ? (double)untimed : 0;
        TRY(tallies_add(&charging->unseen,
                        &(struct entry){{key->stack, .state = key->state, .cause = key->cause},
                                        .weight = untimed}));
    }
    charging->late_share = late > 0 ? late / all : 0;
    return NULL;
}

/* What is left has the causes that all threads' unseen time has, in proportion. */
static sp_error *explain_rest(struct charging *charging, enum basis basis)
{
    struct budget *awake = &charging->awake[basis], *gaps = &charging->gaps[basis];
    gaps->left = (int64_t)(charging->late_share * (double)awake->left);
    TRY(budget_settle(gaps));
    double placed = (double)gaps->spent / MAX(charging->late_share * (double)awake->left, 1);
    awake->left -= gaps->spent;
    for (uint32_t id = 0; id < charging->unseen.sums.count; id++) {
        struct aggregate_key key =
            *(const struct aggregate_key *)interned(&charging->unseen.keys, id);
        double amount = (double)charging->unseen.sums.items[id].weight;
        TRY(move_to_path(charging, basis, &key));
        TRY(budget_claim(
            awake, key,
            (int64_t)(lies_between_samples(charging, &key) ? amount * (1 - placed) : amount)));
    }
    return budget_pay_claims(awake);
}

static sp_error *settle(struct charging *charging, enum basis basis)
{
    struct budget *awake = &charging->awake[basis], *waits = &charging->short_waits[basis];
    TRY(budget_settle(awake));
    TRY(budget_settle(waits));
    TRY(explain_rest(charging, basis));
    TRY(pay_unseen(charging, awake, basis,
                   (struct aggregate_key){.stack = STACK_OF_UNSAMPLED, .state = STATE_UNKNOWN},
                   INT64_MAX));
    return pay_unseen(charging, waits, basis,
                      (struct aggregate_key){.stack = STACK_OF_UNSAMPLED,
                                             .state = STATE_SLEEPING,
                                             .cause = UNSEEN_SHORT_WAITS},
                      INT64_MAX);
}

/* What no leg covers, such as the command's start, is unseen time of `usual` basis. */
static sp_error *charge(struct charging *charging, enum basis usual, int64_t length)
{
    struct elapsed *elapsed = charging->elapsed;
    struct tallies *tallies = &elapsed->ledger->tallies;
    TRY(list_unseen(charging));
    for (int basis = 0; basis < BASIS_COUNT; basis++)
        charging->awake[basis].tallies = charging->short_waits[basis].tallies =
            charging->gaps[basis].tallies = tallies;
    vec_each (item, &charging->work.items)
        TRY(charge_work(charging, item));
    TRY(estimate_gaps(charging));
    charging->awake[BASIS_SHARED].left = charging->sharing.awake_ns;
    length -= charging->sharing.awake_ns;
    TRY(vec_append(&charging->path.legs, charging->sharing.waits.items,
                   charging->sharing.waits.count));
    vec_each (leg, &charging->path.legs) {
        if (leg->wait)
            TRY(charge_wait(charging, leg));
        else
            charging->awake[leg->basis].left += leg->to - leg->from;
        length -= leg->to - leg->from;
    }
    for (enum basis basis = 0; basis < BASIS_COUNT; basis++)
        TRY(settle(charging, basis));
    elapsed->judged_ns += charging->path.judged_ns;
    elapsed->agreed_ns += charging->path.agreed_ns;
    return pay_unseen(charging, &(struct budget){tallies, .left = length}, usual,
                      (struct aggregate_key){.stack = STACK_OF_UNSAMPLED, .state = STATE_UNKNOWN},
                      length);
}

/* The path ends in `last`, which may be NO_ID; all after its death is shared. */
static sp_error *charge_until(struct elapsed *elapsed, int64_t end, uint32_t last, enum basis basis)
{
    SCOPED(charging_free) struct charging charging = {elapsed, .work.ledger = elapsed->ledger};
    struct history *history = &elapsed->history;
    int64_t start = MIN(MAX(elapsed->start, elapsed->charged_until), end),
            turn = last == NO_ID ? start : MAX(MIN(history->lives.items[last].died, end), start);
    TRY(work_gather(&charging.work, history, elapsed->label_sets, start, end));
    if (last != NO_ID)
        TRY(path_walk(&charging.path, history, &charging.work, last, basis, start, turn));
    if (basis == BASIS_KNOWN)
        TRY(limits_find(&charging.path, history, &charging.work, &charging.limits));
    if (turn < end)
        TRY(sharing_find(&charging.sharing, history, turn, end));
    TRY(charge(&charging, last == NO_ID ? BASIS_SHARED : basis, end - start));
    elapsed->charged_until = end;
    return history_forget(history, end);
}

/* The thread that ended the last process, if none is left; else the one that ended the command. */
static sp_error *find_last(const struct history *history, uint32_t awaited_pid, int64_t end,
                           uint32_t *id)
{
    const struct life *last = NULL;
    SCOPED_MEMORY id_vec enders = {0};
    bool all_have_ended = true;
    vec_each (life, &history->lives)
        all_have_ended &= life->died <= end;
    vec_each (life, &history->lives)
        if (life->died != STILL_OPEN && (all_have_ended || life->pid == awaited_pid) &&
            (!last || life->died > last->died))
            last = life;
    TRY(enders_find(history, &enders));
    uint32_t main = last ? int_map_get(&history->latest, last->pid) : NO_ID;
    *id = main != NO_ID && enders.items[main] != NO_ID ? enders.items[main]
          : last                                       ? (uint32_t)(last - history->lives.items)
                                                       : NO_ID;
    return NULL;
}

sp_error *elapsed_close(struct elapsed *elapsed, int64_t end, uint32_t awaited_pid)
{
    if (!elapsed->metric)
        return NULL;
    uint32_t last = NO_ID;
    if (elapsed->has_end && awaited_pid)
        TRY(find_last(&elapsed->history, awaited_pid, end, &last));
    return charge_until(elapsed, end, last, BASIS_KNOWN);
}

/* A function of an OpenMP runtime that runs, and not the program's, is waiting. */
static bool spins(const struct ledger *ledger, const struct event *event, struct aggregate_key key)
{
    if (event->kind != EVENT_SAMPLE || key.metric != ledger->books.sampled_metric)
        return false;
    const struct stack_table *stacks = ledger->books.stacks;
    struct site_list sites = stack_sites(stacks, key.stack);
    for (size_t i = 0; i < sites.depth; i++) {
        const struct site *site = stacks->sites->list.items[sites.ids[i]];
        if (!site)
            return false;
        const char *name = base_name(site->image->module->path);
        if (starts_with(name, "libgomp") || starts_with(name, "libomp") ||
            starts_with(name, "libiomp"))
            return true;
        /* They yield and wake through the kernel. */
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
    if (history->size < LARGEST_HISTORY || event->kind != EVENT_SAMPLE ||
        key.state != STATE_RUNNING)
        return NULL;
    TRY(ledger_settle(elapsed->ledger));
    return charge_until(elapsed, (int64_t)event->time,
                        elapsed->has_end ? int_map_get(&history->latest, event->tid) : NO_ID,
                        BASIS_GUESSED);
}
