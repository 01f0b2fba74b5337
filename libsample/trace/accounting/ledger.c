#include "ledger.h"

#include <math.h>

/* A switch-in this soon after a preemption on the same CPU is taken to be its cause. */
#define MAX_CONTEXT_SWITCH_NS (30 * NS_PER_US)
#define MAX_KERNEL_TICK_NS (10 * NS_PER_MS) /* CONFIG_HZ=100 */

static void reset_totals(struct ledger *ledger)
{
    struct account_context *context = &ledger->context;
    struct measured_total *const totals[][2] = {{&context->on_cpu},
                                                {&context->off_cpu},
                                                {&context->in_kernel, &context->on_cpu},
                                                {&context->short_waits, &context->off_cpu},
                                                {&context->long_waits, &context->off_cpu}};
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        total_free(totals[i][0]);
        *totals[i][0] = (struct measured_total){&ledger->aggregates, .whole = totals[i][1]};
    }
}

static sp_error *flush_off_cpu(struct account_context *context)
{
    TRY(total_flush(&context->short_waits));
    TRY(total_flush(&context->long_waits));
    return total_flush(&context->off_cpu);
}

void ledger_init(struct ledger *ledger, struct stack_table *stacks)
{
    ledger->context = (struct account_context){
        .stacks = stacks, .sampled_metric = NO_ID, .wall_metric = NO_ID, .tick_ns = INT64_MAX};
    reset_totals(ledger);
}

void ledger_free(struct ledger *ledger)
{
    reset_totals(ledger);
    aggregates_free(&ledger->aggregates);
    keyed_free(&ledger->accounts);
    vec_free(&ledger->preemptions);
}

static sp_error *close_account(struct ledger *ledger, struct account *account)
{
    TRY(account_close(&ledger->context, account, ledger->now));
    keyed_remove(&ledger->accounts, account);
    return NULL;
}

static sp_error *open_account(struct ledger *ledger, const struct event *event, uint32_t labels,
                              enum sched_state state)
{
    return keyed_add(&ledger->accounts, event->tid,
                     account_open(event, labels, ledger->open_gaps ? UNKNOWN_STATE : state));
}

/* Outside a gap, a thread's first event also reveals the state that it was in before. */
static void infer_state(const struct ledger *ledger, struct account *account,
                        enum sched_state state)
{
    if (account->state == UNKNOWN_STATE && !account->has_times && !ledger->open_gaps)
        account->state = state;
}

static struct entry entry_of(const struct event *event, struct aggregate_key key)
{
    const struct sample_event *sample = &event->sample;
    return (struct entry){key, sample->count, sample->weight,
                          sample->has_no_time ? 0 : (int64_t)event->time - sample->age,
                          .waits = event->wait.count};
}

sp_error *ledger_observe_sample(struct ledger *ledger, const struct event *event,
                                struct aggregate_key key)
{
    struct account *account = keyed_find(&ledger->accounts, event->tid);
    struct entry entry = entry_of(event, key);
    ledger->now = MAX(ledger->now, (int64_t)event->time);
    if (!account || (!account->has_times && ledger->context.wall_metric == NO_ID))
        return NULL;
    infer_state(ledger, account, ON_CPU);
    return account_add_sample(&ledger->context, account, ledger->now, &entry);
}

static sp_error *apply_sample(struct ledger *ledger, const struct event *event,
                              struct aggregate_key key)
{
    const struct sample_event *sample = &event->sample;
    struct account_context *context = &ledger->context;
    struct entry entry = entry_of(event, key);
    struct measured_total *total = key.metric == context->sampled_metric ? &context->on_cpu
                                   : key.metric == context->wall_metric  ? &context->off_cpu
                                                                         : NULL;
    if (!total)
        return aggregates_add(&ledger->aggregates, &entry);
    if (sample->is_from_tracer)
        return total_add_estimate(&context->in_kernel, &entry);
    TRY(ledger_observe_sample(ledger, event, key));
    return sample->is_estimate ? total_add_estimate(total, &entry) : total_charge(total, &entry);
}

static sp_error *apply_switch(struct ledger *ledger, struct account *account,
                              const struct event *event)
{
    bool leaves = event->context_switch.leaves, preempted = event->context_switch.preempted;
    if (ledger->open_gaps)
        return NULL;
    infer_state(ledger, account, leaves ? ON_CPU : BLOCKED);
    TRY(vec_extend_to(&ledger->preemptions, event->context_switch.cpu + (size_t)1));
    struct preemption *last = &ledger->preemptions.items[event->context_switch.cpu];
    bool was_woken = account->state == BLOCKED || account->since == account->created_at;
    struct account *displaced =
        !leaves && was_woken && ledger->now - last->time < MAX_CONTEXT_SWITCH_NS
            ? keyed_find(&ledger->accounts, last->tid)
            : NULL;
    if (displaced && displaced->state == PREEMPTED)
        displaced->is_displaced = true;
    if (leaves && preempted)
        *last = (struct preemption){event->tid, ledger->now};
    return account_switch(&ledger->context, account, ledger->now,
                          !leaves     ? ON_CPU
                          : preempted ? PREEMPTED
                                      : BLOCKED);
}

/* Exits are lost together with mappings, so either kind of gap makes all states unknown. */
static sp_error *apply_gap(struct ledger *ledger, bool begins)
{
    ledger->open_gaps += begins ? 1 : -1;
    vec_each (account, &ledger->accounts)
        if (!account->has_times)
            TRY(account_switch(&ledger->context, account, ledger->now, UNKNOWN_STATE));
    return NULL;
}

static sp_error *apply_unsampled(struct ledger *ledger, enum unsampled_cause cause, int64_t amount,
                                 uint32_t thread_labels)
{
    struct account_context *context = &ledger->context;
    if (cause == UNSAMPLED_SHORT_LIVED)
        return add_checked(&ledger->short_lived_ns, amount);
    struct aggregate_key key = unsampled_key(context->sampled_metric, STATE_RUNNING, cause);
    key.thread_labels = thread_labels;
    return total_claim(&context->on_cpu, key, amount);
}

/* The kernel's CPU time includes part of each wake-up, which the switch records count as waiting.
 */
static sp_error *apply_kernel_time(struct account_context *context, int64_t amount)
{
    TRY(add_checked(&context->in_kernel.remaining, amount));
    int64_t overlap =
        MAX(context->on_cpu.charged + context->in_kernel.remaining - context->not_off_cpu_ns, 0);
    context->short_waits.remaining -= overlap - context->overlap_ns;
    context->overlap_ns = overlap;
    return NULL;
}

/* If the kernel cannot be sampled, the remainder is kernel time plus thread starts and exits. The
 * kernel's system time is only tick-based, so it is clamped to the range that this allows. */
static int64_t time_in_kernel(const struct ledger *ledger, const struct end_event *end)
{
    int64_t system_ns = MAX(end->system_ns - ledger->context.in_kernel.charged, 0);
    int64_t upper = ledger->context.on_cpu.remaining,
            lower = ledger->throttled ? 0 : upper - ledger->short_lived_ns;
    /* Cap at four standard errors, so that missed timer interrupts do not count as kernel time. */
    int64_t tick_error = (int64_t)(4 * sqrt((double)(end->system_ns + MAX_KERNEL_TICK_NS) *
                                            (double)MAX_KERNEL_TICK_NS));
    return MAX(MIN(MIN(MAX(system_ns, lower), upper), system_ns + tick_error + end->unsplit_ns), 0);
}

static sp_error *charge_unsampled(struct ledger *ledger, enum unsampled_cause cause, int64_t amount)
{
    struct aggregate_key key = unsampled_key(ledger->context.sampled_metric, STATE_RUNNING, cause);
    return total_charge_up_to(&ledger->context.on_cpu, key, amount);
}

static sp_error *close_on_cpu(struct ledger *ledger, const struct end_event *end)
{
    struct measured_total *total = &ledger->context.on_cpu;
    struct aggregate_key kernel = {STACK_OF_KERNEL, ledger->context.sampled_metric,
                                   .state = STATE_RUNNING};
    struct measured_total *explained = &ledger->context.in_kernel;
    TRY(total_flush(total));
    total->remaining = end->total - total->charged - ledger->excess;
    explained->remaining = MIN(explained->remaining, total->remaining);
    TRY(total_flush(explained));
    TRY(total_charge_claims(total));
    TRY(charge_unsampled(ledger, UNSAMPLED_STOLEN, end->stolen_ns));
    ledger->kernel_ns = end->hides_kernel ? time_in_kernel(ledger, end) : 0;
    TRY(total_charge_up_to(total, kernel, ledger->kernel_ns + end->kernel_events));
    TRY(charge_unsampled(ledger, UNSAMPLED_SHORT_LIVED, ledger->short_lived_ns));
    TRY(charge_unsampled(ledger, UNSAMPLED_SWITCHING, end->unclocked_ns));
    return charge_unsampled(ledger, ledger->throttled ? UNSAMPLED_THROTTLED : UNSAMPLED_UNEXPLAINED,
                            INT64_MAX);
}

/* Together with the kernel's total of CPU time, this adds up to the threads' lifetimes. */
static sp_error *close_off_cpu(struct account_context *context, bool had_gaps)
{
    struct measured_total *total = &context->off_cpu;
    TRY(flush_off_cpu(context));
    total->remaining += context->not_off_cpu_ns - context->on_cpu.charged;
    TRY(total_charge_claims(total));
    enum unsampled_cause cause = had_gaps ? UNSAMPLED_LOST : UNSAMPLED_UNEXPLAINED;
    return total_charge_up_to(total, unsampled_key(context->wall_metric, STATE_UNKNOWN, cause),
                              INT64_MAX);
}

static sp_error *apply_end(struct ledger *ledger, const struct end_event *end)
{
    vec_each (account, &ledger->accounts)
        TRY(account_close(&ledger->context, account, ledger->now));
    if (!end->continues)
        keyed_free(&ledger->accounts);
    TRY(close_on_cpu(ledger, end));
    if (ledger->context.wall_metric != NO_ID)
        TRY(close_off_cpu(&ledger->context, ledger->had_gaps));
    return aggregates_flush(&ledger->aggregates);
}

/* Only a tracer can see where a preempted thread is. */
static void apply_offcpu_sample(struct ledger *ledger, struct account *account,
                                const struct event *event, struct aggregate_key key)
{
    if (!event->sample.is_from_tracer) {
        ledger->context.tick_ns = event->sample.weight;
        infer_state(ledger, account, BLOCKED);
    }
    bool is_preempted = event->sample.is_from_tracer && account->state == PREEMPTED;
    key.state = is_preempted ? STATE_RUNNABLE : key.state;
    if ((account->state == BLOCKED || is_preempted) &&
        account->since <= (int64_t)event->wait.read_at)
        account_add_offcpu_sample(account, event, key);
}

static sp_error *apply_to_account(struct ledger *ledger, struct account *account,
                                  const struct event *event, struct aggregate_key key)
{
    switch (event->kind) {
    case EVENT_EXIT:
        return close_account(ledger, account);
    case EVENT_SWITCH:
        return apply_switch(ledger, account, event);
    case EVENT_OFFCPU_SAMPLE:
        apply_offcpu_sample(ledger, account, event, key);
        return NULL;
    case EVENT_STOPPED:
        account->is_stopped |= account->state == BLOCKED;
        account->state = account->is_stopped ? PREEMPTED : account->state;
        account->wait = (struct sampled_wait){0};
        return NULL;
    case EVENT_WOKEN:
        if (account->state == BLOCKED)
            account_mark_woken(account, ledger->now);
        return NULL;
    default:
        return NULL;
    }
}

sp_error *ledger_apply(struct ledger *ledger, const struct event *event, struct aggregate_key key)
{
    struct account *account = keyed_find(&ledger->accounts, event->tid);
    bool has_accounts = ledger->context.sampled_metric != NO_ID;
    ledger->now = MAX(ledger->now, (int64_t)event->time);
    if (account && key.thread_labels != NO_LABELS)
        account->labels = key.thread_labels;
    switch (event->kind) {
    case EVENT_FORK:
        if (account)
            TRY(close_account(ledger, account));
        return has_accounts ? open_account(ledger, event, key.thread_labels, PREEMPTED) : NULL;
    case EVENT_EXISTING_THREAD:
    case EVENT_NAME:
        return has_accounts && !account &&
                       (event->kind == EVENT_EXISTING_THREAD || event->name.is_exec)
                   ? open_account(ledger, event, key.thread_labels, UNKNOWN_STATE)
                   : NULL;
    case EVENT_TIMES:
        if (!account)
            TRY(open_account(ledger, event, key.thread_labels, UNKNOWN_STATE));
        account_add_times(&ledger->context, account ? account : vec_last(&ledger->accounts), event);
        return NULL;
    case EVENT_SAMPLE:
        return apply_sample(ledger, event, key);
    case EVENT_THROTTLE:
        ledger->throttled++;
        return NULL;
    case EVENT_GAP:
        ledger->had_gaps = true;
        return apply_gap(ledger, event->gap.begins);
    case EVENT_UNSAMPLED:
        return apply_unsampled(ledger, event->unsampled.cause, event->unsampled.amount,
                               key.thread_labels);
    case EVENT_KERNEL_TIME:
        return apply_kernel_time(&ledger->context, event->unsampled.amount);
    case EVENT_END:
        return apply_end(ledger, &event->end);
    default:
        return account ? apply_to_account(ledger, account, event, key) : NULL;
    }
}

sp_error *ledger_flush(struct ledger *ledger)
{
    vec_each (account, &ledger->accounts)
        TRY(account_advance(&ledger->context, account, ledger->now));
    TRY(total_flush(&ledger->context.on_cpu));
    TRY(total_flush(&ledger->context.in_kernel));
    TRY(flush_off_cpu(&ledger->context));
    return aggregates_flush(&ledger->aggregates);
}

void ledger_reset(struct ledger *ledger)
{
    struct account_context *context = &ledger->context;
    ledger->excess = MAX(-context->on_cpu.remaining, 0);
    reset_totals(ledger);
    context->not_off_cpu_ns = context->overlap_ns = context->inferred_ns = 0;
    aggregates_clear(&ledger->aggregates);
    ledger->had_gaps = ledger->open_gaps > 0;
    ledger->throttled = ledger->short_lived_ns = ledger->kernel_ns = 0;
}
