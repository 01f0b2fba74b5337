#include "account.h"

/* Less than this is not worth the memory that it takes to say whose it was. */
#define NOTABLE_NS (2 * NS_PER_MS)
#define SHORT_LIFE_NS (20 * NS_PER_MS)

struct account account_open(const struct event *event, uint32_t labels, enum activity activity)
{
    return (struct account){.pid = event->pid,
                            .tid = event->tid,
                            .labels = labels,
                            .activity = activity,
                            .since = (int64_t)event->time,
                            .born_at = (int64_t)event->time,
                            .last_stack = NO_ID};
}

static struct aggregate_key unseen_key(const struct books *books, const struct account *account,
                                       enum thread_state state, enum unseen_cause cause)
{
    return (struct aggregate_key){.stack = STACK_OF_UNSAMPLED,
                                  .metric = state == STATE_RUNNING ? books->sampled_metric
                                                                   : books->wall_metric,
                                  .thread_labels = account->labels,
                                  .state = (uint16_t)state,
                                  .cause = (uint16_t)cause};
}

static int64_t ticks_before(const struct seen_wait *wait, int64_t time)
{
    int64_t distance = time - 1 - wait->tick;
    return distance / wait->period - (distance % wait->period < 0);
}

/* The part of a seen wait from `start` to `end`. */
static struct entry wait_entry(const struct account *account, int64_t start, int64_t end,
                               bool is_woken)
{
    const struct seen_wait *wait = &account->wait;
    struct entry entry = {wait->key, ticks_before(wait, end) - ticks_before(wait, start),
                          end - start, end, 0};
    entry.key.state = is_woken ? STATE_RUNNABLE : entry.key.state;
    return entry;
}

/*
 * A wait that is longer than the distance between ticks meets one for certain, and gets its exact
 * length. A shorter one that does meet a tick stands for the like of it that do not.
 */
static sp_error *pay_wait(struct books *books, struct account *account, int64_t now)
{
    struct seen_wait *wait = &account->wait;
    int64_t start = account->since;
    int64_t woken = wait->woken_at ? MIN(MAX(wait->woken_at, start), now) : now;
    if (!wait->period) {
        account->owed[STATE_SLEEPING] += woken - start;
        account->owed[STATE_RUNNABLE] += now - woken;
        account->missed[UNSEEN_SHORT_WAITS] += now - start;
        return NULL;
    }
    wait->is_long |= now - start >= wait->period;
    struct entry parts[] = {wait_entry(account, start, woken, false),
                            wait_entry(account, woken, now, true)};
    for (struct entry *part = parts; part < parts + COUNT_OF(parts); part++) {
        if (wait->is_long) {
            TRY(budget_spend(&books->off_cpu, part));
            continue;
        }
        account->owed[part->key.state] += part->weight - part->count * wait->period;
        part->length = part->weight;
        part->weight = part->count * wait->period;
        if (part->count)
            TRY(budget_spend_estimate(&books->off_cpu, part));
    }
    return NULL;
}

static void give_up_preempted(struct account *account, int64_t length)
{
    account->owed[STATE_RUNNABLE] += length;
    account->missed[UNSEEN_PREEMPTED] += length;
}

static sp_error *close_interval(struct books *books, struct account *account, int64_t now)
{
    now = MAX(now, account->since);
    int64_t length = now - account->since;
    if (account->activity == ON_CPU) {
        account->ran_ns += length;
        books->not_off_cpu_ns += length;
    } else if (account->activity == NOT_KNOWN) {
        books->not_off_cpu_ns += length;
        account->last_stack = NO_ID;
    } else {
        books->off_cpu.left += length;
        if (account->activity == BLOCKED)
            TRY(pay_wait(books, account, now));
        else if (account->is_displaced)
            give_up_preempted(account, length);
        else
            account->preempted_ns += length;
    }
    account->since = now;
    return NULL;
}

sp_error *account_switch(struct books *books, struct account *account, int64_t now,
                         enum activity activity)
{
    TRY(close_interval(books, account, now));
    account->activity = activity;
    account->wait = (struct seen_wait){0};
    account->is_displaced = false;
    return NULL;
}

sp_error *account_advance(struct books *books, struct account *account, int64_t now)
{
    bool is_long = account->wait.period && now - account->since >= account->wait.period;
    return is_long ? close_interval(books, account, now) : NULL;
}

/* A preempted thread shows no stack, but it is between two samples. */
static sp_error *pay_preempted(struct books *books, struct account *account,
                               const struct entry *sample)
{
    int64_t length = account->preempted_ns;
    account->preempted_ns = 0;
    bool follows_closely =
        account->last_stack != NO_ID && account->ran_ns <= sample->weight + sample->weight / 2;
    if (!length || !follows_closely) {
        give_up_preempted(account, length);
        return NULL;
    }
    struct entry entry = {unseen_key(books, account, STATE_RUNNABLE, UNSEEN_PREEMPTED), 0, length,
                          sample->ended_at - sample->weight, 0};
    TRY(stack_between(books->stacks, account->last_stack, sample->key.stack, &entry.key.stack));
    if (stack_sites(books->stacks, entry.key.stack).ids[0] != SITE_UNSAMPLED) {
        entry.key.cause = UNSEEN_UNEXPLAINED;
        books->inferred_ns += length;
    }
    return budget_spend(&books->off_cpu, &entry);
}

sp_error *account_note_sample(struct books *books, struct account *account, int64_t now,
                              const struct entry *entry)
{
    if (account->has_times) {
        account->owed[entry->key.state] -= entry->weight;
        return NULL;
    }
    if (account->activity != ON_CPU || entry->key.metric != books->sampled_metric)
        return NULL;
    TRY(close_interval(books, account, now));
    TRY(pay_preempted(books, account, entry));
    account->last_stack = entry->key.stack;
    account->ran_ns = 0;
    return NULL;
}

void account_note_look(struct account *account, const struct event *look, struct aggregate_key key)
{
    account->wait.key = key;
    account->wait.tick = (int64_t)look->wait.tick;
    account->wait.period = look->sample.weight;
}

void account_note_woken(struct account *account, int64_t now)
{
    /* It was not so a tick earlier, as far as is known. */
    if (!account->wait.woken_at)
        account->wait.woken_at = MAX(now - account->wait.period / 2, (account->since + now) / 2);
}

void account_note_times(struct books *books, struct account *account, const struct event *event)
{
    const struct times_event *times = &event->times;
    int64_t off_cpu = times->has_exited ? times->runnable_ns
                                        : (int64_t)event->time - account->since - times->on_cpu_ns;
    account->since = (int64_t)event->time;
    account->activity = NOT_KNOWN;
    account->has_times = true;
    account->missed[times->cause] += times->cause ? times->on_cpu_ns + times->runnable_ns : 0;
    account->owed[STATE_RUNNING] += times->on_cpu_ns;
    account->owed[STATE_RUNNABLE] += times->runnable_ns;
    account->owed[STATE_SLEEPING] += off_cpu - times->runnable_ns;
    books->on_cpu.left += times->on_cpu_ns;
    books->not_off_cpu_ns += times->on_cpu_ns;
    books->off_cpu.left += off_cpu;
}

static enum unseen_cause likely_cause(const struct account *account, enum thread_state state)
{
    const int64_t *missed = account->missed;
    if (missed[UNSEEN_PRIVILEGED])
        return UNSEEN_PRIVILEGED;
    if (state == STATE_RUNNABLE)
        return missed[UNSEEN_SHORT_WAITS] > missed[UNSEEN_PREEMPTED] ? UNSEEN_SHORT_WAITS
                                                                     : UNSEEN_PREEMPTED;
    enum unseen_cause cause =
        missed[UNSEEN_MANY_THREADS] > missed[UNSEEN_BUSY] ? UNSEEN_MANY_THREADS : UNSEEN_BUSY;
    if (missed[cause] > account->owed[state] / 2)
        return cause;
    if (state == STATE_SLEEPING)
        return UNSEEN_SHORT_WAITS;
    return account->since - account->born_at < SHORT_LIFE_NS ? UNSEEN_SHORT_LIVED
                                                             : UNSEEN_UNEXPLAINED;
}

sp_error *account_close(struct books *books, struct account *account, int64_t now)
{
    TRY(close_interval(books, account, account->has_times ? account->since : now));
    give_up_preempted(account, account->preempted_ns);
    account->owed[STATE_SLEEPING] += account->owed[STATE_DISK];
    enum thread_state last = books->wall_metric == NO_ID ? STATE_RUNNING : STATE_SLEEPING;
    for (enum thread_state state = STATE_RUNNING; state <= last; state++) {
        struct aggregate_key key = unseen_key(books, account, state, likely_cause(account, state));
        key.thread_labels = account->owed[state] < NOTABLE_NS ? NO_LABELS : key.thread_labels;
        TRY(budget_claim(state == STATE_RUNNING ? &books->on_cpu : &books->off_cpu, key,
                         account->owed[state]));
    }
    account->preempted_ns = 0;
    memset(account->owed, 0, sizeof account->owed);
    memset(account->missed, 0, sizeof account->missed);
    return NULL;
}
