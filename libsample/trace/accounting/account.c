#include "account.h"

#include <math.h>

/* Less unsampled time than this is not worth the memory for the thread's labels. */
#define MIN_LABELLED_NS (2 * NS_PER_MS)
/* A shorter-lived thread's unsampled time is put down to its start and exit. */
#define SHORT_LIFETIME_NS (20 * NS_PER_MS)

struct account account_open(const struct event *event, uint32_t labels, enum sched_state state)
{
    return (struct account){.labels = labels,
                            .state = state,
                            .since = (int64_t)event->time,
                            .created_at = (int64_t)event->time,
                            .last_stack = NO_ID};
}

static struct aggregate_key thread_unsampled_key(const struct account_context *context,
                                                 const struct account *account,
                                                 enum thread_state state,
                                                 enum unsampled_cause cause)
{
    struct aggregate_key key = unsampled_key(
        state == STATE_RUNNING ? context->sampled_metric : context->wall_metric, state, cause);
    key.thread_labels = account->labels;
    return key;
}

static int64_t ticks_before(const struct sampled_wait *wait, int64_t time)
{
    int64_t distance = time - 1 - wait->tick;
    return distance / wait->period - (distance % wait->period < 0);
}

/* The entry for the part of a sampled wait from `start` to `end`. */
static struct entry wait_entry(const struct account *account, int64_t start, int64_t end,
                               bool is_woken)
{
    const struct sampled_wait *wait = &account->wait;
    struct entry entry = {wait->key, ticks_before(wait, end) - ticks_before(wait, start),
                          end - start, .ended_at = end};
    entry.key.state = is_woken ? STATE_RUNNABLE : entry.key.state;
    return entry;
}

/* A tracer's tick cuts a short wait short, or delays its end. Within those bounds, it would have
 * been like the most similar of the recent ones. */
static int64_t undisturbed_length(const struct account *account, int64_t now)
{
    const int64_t *recent = account->recent_waits_ns;
    int64_t until_tick = account->wait.tick - account->since, length = now - account->since,
            similar = *recent;
    for (size_t i = 1; i < COUNT_OF(account->recent_waits_ns); i++)
        if (llabs(recent[i] - length) < llabs(similar - length))
            similar = recent[i];
    return MAX(MAX(MIN(similar, length), until_tick), MIN_WAIT_NS);
}

/* A wait that was certain to be sampled is charged its exact length. Any other is an estimate,
 * which also represents the similar waits that were not sampled. */
static sp_error *charge_wait(struct account_context *context, struct account *account, int64_t now)
{
    struct sampled_wait *wait = &account->wait;
    int64_t start = account->since;
    int64_t woken = wait->woken_at ? MIN(MAX(wait->woken_at, start), now) : now;
    struct measured_total *similar =
        now - start < context->tick_ns ? &context->short_waits : &context->long_waits;
    if (!wait->period) {
        similar->remaining += now - start;
        account->uncharged[STATE_SLEEPING] += woken - start;
        account->uncharged[STATE_RUNNABLE] += now - woken;
        account->by_cause[UNSAMPLED_SHORT_WAITS] += now - start;
        return NULL;
    }
    int64_t sampled_ns = (wait->has_ended ? woken : now) - start;
    double multiplicity = wait_multiplicity(wait->chance, sampled_ns, wait->period);
    struct entry parts[] = {wait_entry(account, start, woken, false),
                            wait_entry(account, woken, now, true)};
    if (!wait->is_counted) {
        parts[0].waits = wait->is_from_tracer && multiplicity > 1
                             ? (double)wait->period / (double)undisturbed_length(account, now)
                             : multiplicity;
        parts[0].count += !parts[0].count && !parts[1].count;
    }
    wait->is_counted = true;
    wait->chance = multiplicity > 1 ? wait->chance : 1;
    for (struct entry *part = parts; part < parts + COUNT_OF(parts); part++) {
        if (multiplicity <= 1 || (wait->has_ended && part > parts)) {
            TRY(total_charge(&context->off_cpu, part));
            continue;
        }
        similar->remaining += part->length = part->weight;
        part->weight = llround((double)part->length * multiplicity);
        account->uncharged[part->key.state] += part->length - part->weight;
        if (part->weight)
            TRY(total_add_estimate(similar, part));
    }
    return NULL;
}

static void add_unsampled_preemption(struct account *account, int64_t length)
{
    account->uncharged[STATE_RUNNABLE] += length;
    account->by_cause[UNSAMPLED_PREEMPTED] += length;
}

static sp_error *close_interval(struct account_context *context, struct account *account,
                                int64_t now)
{
    now = MAX(now, account->since);
    int64_t length = now - account->since;
    if (account->state == ON_CPU) {
        account->ran_ns += length;
        context->not_off_cpu_ns += length;
    } else if (account->state == UNKNOWN_STATE) {
        context->not_off_cpu_ns += length;
        account->last_stack = NO_ID;
    } else {
        context->off_cpu.remaining += length;
        if (account->state == BLOCKED)
            TRY(charge_wait(context, account, now));
        else if (account->is_stopped)
            TRY(total_claim(
                &context->off_cpu,
                thread_unsampled_key(context, account, STATE_RUNNABLE, UNSAMPLED_TRACING), length));
        else if (account->wait.period)
            TRY(total_charge(&context->off_cpu,
                             &(struct entry){account->wait.key, 1, length, .ended_at = now}));
        else if (account->is_displaced)
            add_unsampled_preemption(account, length);
        else
            account->preempted_ns += length;
    }
    account->since = now;
    return NULL;
}

sp_error *account_switch(struct account_context *context, struct account *account, int64_t now,
                         enum sched_state state)
{
    int64_t *recent = account->recent_waits_ns, length = now - account->since;
    TRY(close_interval(context, account, now));
    /* A sampled wait may have been disturbed. */
    if (account->state == BLOCKED && !account->wait.is_from_tracer) {
        memmove(recent + 1, recent, sizeof account->recent_waits_ns - sizeof *recent);
        *recent = length;
    }
    account->state = state;
    account->wait = (struct sampled_wait){0};
    account->is_displaced = account->is_stopped = false;
    return NULL;
}

sp_error *account_advance(struct account_context *context, struct account *account, int64_t now)
{
    bool is_long = account->state == BLOCKED && account->wait.period &&
                   now - account->since >= account->wait.period;
    return is_long ? close_interval(context, account, now) : NULL;
}

/* A preempted thread has no stack of its own; infer one from the samples on either side. */
static sp_error *charge_preempted(struct account_context *context, struct account *account,
                                  const struct entry *sample)
{
    int64_t length = account->preempted_ns;
    account->preempted_ns = 0;
    bool follows_closely =
        account->last_stack != NO_ID && account->ran_ns <= sample->weight + sample->weight / 2;
    if (!length || !follows_closely) {
        add_unsampled_preemption(account, length);
        return NULL;
    }
    struct entry entry = {
        thread_unsampled_key(context, account, STATE_RUNNABLE, UNSAMPLED_PREEMPTED), 0, length,
        .ended_at = sample->ended_at - sample->weight};
    TRY(stack_between(context->stacks, account->last_stack, sample->key.stack, &entry.key.stack));
    if (stack_sites(context->stacks, entry.key.stack).ids[0] != SITE_UNSAMPLED) {
        entry.key.cause = UNSAMPLED_UNEXPLAINED;
        context->inferred_ns += length;
    }
    return total_charge(&context->off_cpu, &entry);
}

sp_error *account_add_sample(struct account_context *context, struct account *account, int64_t now,
                             const struct entry *entry)
{
    if (account->has_times) {
        account->uncharged[entry->key.state] -= entry->weight;
        return NULL;
    }
    if (account->state != ON_CPU || entry->key.metric != context->sampled_metric)
        return NULL;
    TRY(close_interval(context, account, now));
    TRY(charge_preempted(context, account, entry));
    account->last_stack = entry->key.stack;
    account->ran_ns = 0;
    return NULL;
}

void account_add_offcpu_sample(struct account *account, const struct event *event,
                               struct aggregate_key key)
{
    /* A tracer's sample adds nothing to a tick's, which may also know more. */
    if (event->sample.is_from_tracer && account->wait.chance == 1)
        return;
    account->wait.key = key;
    account->wait.has_ended = event->wait.has_ended;
    account->wait.is_from_tracer = event->sample.is_from_tracer;
    if (event->wait.has_ended)
        account->wait.woken_at = MAX((int64_t)event->wait.tick, account->since + MIN_WAIT_NS);

    account->wait.tick = (int64_t)event->wait.tick;
    account->wait.period = event->sample.weight;
    account->wait.chance = MAX(account->wait.chance, event->wait.chance);
}

void account_mark_woken(struct account *account, int64_t now)
{
    /* The thread was still blocked a tick earlier, as far as is known, so take the midpoint. */
    if (!account->wait.woken_at)
        account->wait.woken_at = MAX(now - account->wait.period / 2, (account->since + now) / 2);
}

void account_add_times(struct account_context *context, struct account *account,
                       const struct event *event)
{
    const struct times_event *times = &event->times;
    int64_t off_cpu = times->has_exited ? times->runnable_ns
                                        : (int64_t)event->time - account->since - times->on_cpu_ns;
    account->since = (int64_t)event->time;
    account->state = UNKNOWN_STATE;
    account->has_times = true;
    account->by_cause[times->cause] += times->cause ? times->on_cpu_ns + times->runnable_ns : 0;
    account->uncharged[STATE_RUNNING] += times->on_cpu_ns;
    account->uncharged[STATE_RUNNABLE] += times->runnable_ns;
    account->uncharged[STATE_SLEEPING] += off_cpu - times->runnable_ns;
    context->on_cpu.remaining += times->on_cpu_ns;
    context->not_off_cpu_ns += times->on_cpu_ns;
    context->off_cpu.remaining += off_cpu;
}

static enum unsampled_cause likely_cause(const struct account *account, enum thread_state state)
{
    const int64_t *by_cause = account->by_cause;
    if (by_cause[UNSAMPLED_PRIVILEGED])
        return UNSAMPLED_PRIVILEGED;
    if (state == STATE_RUNNABLE)
        return by_cause[UNSAMPLED_SHORT_WAITS] > by_cause[UNSAMPLED_PREEMPTED]
                   ? UNSAMPLED_SHORT_WAITS
                   : UNSAMPLED_PREEMPTED;
    enum unsampled_cause cause = by_cause[UNSAMPLED_MANY_THREADS] > by_cause[UNSAMPLED_BUSY]
                                     ? UNSAMPLED_MANY_THREADS
                                     : UNSAMPLED_BUSY;
    cause = by_cause[UNSAMPLED_BREAKPOINTS] > by_cause[cause] ? UNSAMPLED_BREAKPOINTS : cause;
    if (by_cause[cause] > account->uncharged[state] / 2)
        return cause;
    if (state == STATE_SLEEPING)
        return UNSAMPLED_SHORT_WAITS;
    return account->since - account->created_at < SHORT_LIFETIME_NS ? UNSAMPLED_SHORT_LIVED
                                                                    : UNSAMPLED_UNEXPLAINED;
}

sp_error *account_close(struct account_context *context, struct account *account, int64_t now)
{
    TRY(close_interval(context, account, account->has_times ? account->since : now));
    add_unsampled_preemption(account, account->preempted_ns);
    account->uncharged[STATE_SLEEPING] += account->uncharged[STATE_DISK];
    enum thread_state last = context->wall_metric == NO_ID ? STATE_RUNNING : STATE_SLEEPING;
    for (enum thread_state state = STATE_RUNNING; state <= last; state++) {
        struct aggregate_key key =
            thread_unsampled_key(context, account, state, likely_cause(account, state));
        key.thread_labels =
            account->uncharged[state] < MIN_LABELLED_NS ? NO_LABELS : key.thread_labels;
        TRY(total_claim(state == STATE_RUNNING ? &context->on_cpu : &context->off_cpu, key,
                        account->uncharged[state]));
    }
    account->preempted_ns = 0;
    memset(account->uncharged, 0, sizeof account->uncharged);
    memset(account->by_cause, 0, sizeof account->by_cause);
    return NULL;
}
