#include "ledger.h"

#include <math.h>

/* From one thread's leaving a CPU to the next one's arrival. */
#define LONGEST_HANDOVER_NS (30 * NS_PER_US)
#define LONGEST_KERNEL_TICK_NS (10 * NS_PER_MS)

void ledger_init(struct ledger *ledger, struct stack_table *stacks)
{
    ledger->books = (struct books){.stacks = stacks,
                                   .sampled_metric = NO_ID,
                                   .wall_metric = NO_ID,
                                   .on_cpu.tallies = &ledger->tallies,
                                   .off_cpu.tallies = &ledger->tallies};
}

void ledger_free(struct ledger *ledger)
{
    budget_free(&ledger->books.on_cpu);
    budget_free(&ledger->books.off_cpu);
    tallies_free(&ledger->tallies);
    keyed_free(&ledger->accounts);
    vec_free(&ledger->preemptions);
}

static sp_error *close_account(struct ledger *ledger, struct account *account)
{
    TRY(account_close(&ledger->books, account, ledger->now));
    keyed_remove(&ledger->accounts, account);
    return NULL;
}

static sp_error *open_account(struct ledger *ledger, const struct event *event, uint32_t labels,
                              enum activity activity)
{
    return keyed_add(&ledger->accounts, event->tid,
                     account_open(event, labels, ledger->open_gaps ? NOT_KNOWN : activity));
}

/* Outside a gap, the first word of a thread also tells what it has been doing. */
static void learn_activity(const struct ledger *ledger, struct account *account,
                           enum activity activity)
{
    if (account->activity == NOT_KNOWN && !account->has_times && !ledger->open_gaps)
        account->activity = activity;
}

static struct entry entry_of(const struct event *event, struct aggregate_key key)
{
    const struct sample_event *sample = &event->sample;
    return (struct entry){key, sample->count, sample->weight,
                          sample->has_no_time ? 0 : (int64_t)event->time - sample->age, 0};
}

sp_error *ledger_note_sample(struct ledger *ledger, const struct event *event,
                             struct aggregate_key key)
{
    struct account *account = keyed_find(&ledger->accounts, event->tid);
    struct entry entry = entry_of(event, key);
    ledger->now = MAX(ledger->now, (int64_t)event->time);
    if (!account || (!account->has_times && ledger->books.wall_metric == NO_ID))
        return NULL;
    learn_activity(ledger, account, ON_CPU);
    return account_note_sample(&ledger->books, account, ledger->now, &entry);
}

static sp_error *enter_sample(struct ledger *ledger, const struct event *event,
                              struct aggregate_key key)
{
    const struct sample_event *sample = &event->sample;
    struct books *books = &ledger->books;
    struct entry entry = entry_of(event, key);
    struct budget *budget = key.metric == books->sampled_metric ? &books->on_cpu
                            : key.metric == books->wall_metric  ? &books->off_cpu
                                                                : NULL;
    if (!budget)
        return tallies_add(&ledger->tallies, &entry);
    TRY(ledger_note_sample(ledger, event, key));
    return sample->is_estimate ? budget_spend_estimate(budget, &entry)
                               : budget_spend(budget, &entry);
}

static sp_error *enter_switch(struct ledger *ledger, struct account *account,
                              const struct event *event)
{
    bool leaves = event->context_switch.leaves, preempted = event->context_switch.preempted;

    if (ledger->open_gaps)
        return NULL;
    learn_activity(ledger, account, leaves ? ON_CPU : BLOCKED);
    TRY(vec_extend_to(&ledger->preemptions, event->context_switch.cpu + (size_t)1));
    struct preemption *last = &ledger->preemptions.items[event->context_switch.cpu];
    bool starts_afresh = account->activity == BLOCKED || account->since == account->born_at;
    struct account *displaced =
        !leaves && starts_afresh && ledger->now - last->time < LONGEST_HANDOVER_NS
            ? keyed_find(&ledger->accounts, last->tid)
            : NULL;
    if (displaced && displaced->activity == PREEMPTED)
        displaced->is_displaced = true;
    if (leaves && preempted)
        *last = (struct preemption){event->tid, ledger->now};
    return account_switch(&ledger->books, account, ledger->now,
                          !leaves     ? ON_CPU
                          : preempted ? PREEMPTED
                                      : BLOCKED);
}

/* Exits go missing along with mappings, so either kind of gap leaves the threads unknown. */
static sp_error *enter_gap(struct ledger *ledger, bool begins)
{
    ledger->open_gaps += begins ? 1 : -1;
    vec_each (account, &ledger->accounts)
        if (!account->has_times)
            TRY(account_switch(&ledger->books, account, ledger->now, NOT_KNOWN));
    return NULL;
}

static struct aggregate_key unseen_key(uint32_t metric, enum thread_state state,
                                       enum unseen_cause cause)
{
    return (struct aggregate_key){.stack = STACK_OF_UNSAMPLED,
                                  .metric = metric,
                                  .state = (uint16_t)state,
                                  .cause = (uint16_t)cause};
}

static sp_error *enter_missed(struct ledger *ledger, enum unseen_cause cause, int64_t amount)
{
    struct books *books = &ledger->books;
    if (cause == UNSEEN_SHORT_LIVED)
        return add_checked(&ledger->short_lived_ns, amount);
    return budget_claim(&books->on_cpu, unseen_key(books->sampled_metric, STATE_RUNNING, cause),
                        amount);
}

/*
 * Where the kernel may not be sampled, what is left is time there, and at the starts and ends of
 * threads. The kernel's own split is only sampled at its tick, so it decides within those bounds.
 */
static int64_t time_in_kernel(const struct ledger *ledger, const struct end_event *end)
{
    int64_t system_ns = end->system_ns;
    int64_t most = ledger->books.on_cpu.left,
            least = ledger->throttled ? 0 : most - ledger->short_lived_ns;
    /* Ticks that the timer itself missed must not pass for kernel time. */
    int64_t tick_error = (int64_t)(4 * sqrt((double)(system_ns + LONGEST_KERNEL_TICK_NS) *
                                            (double)LONGEST_KERNEL_TICK_NS));
    return MAX(MIN(MIN(MAX(system_ns, least), most), system_ns + tick_error + end->uncounted_ns),
               0);
}

static sp_error *close_on_cpu(struct ledger *ledger, const struct end_event *end)
{
    struct budget *budget = &ledger->books.on_cpu;
    struct aggregate_key key = unseen_key(ledger->books.sampled_metric, STATE_RUNNING,
                                          UNSEEN_UNEXPLAINED),
                         kernel = key, short_lived = key, switching = key, stolen = key;
    stolen.cause = UNSEEN_STOLEN;
    switching.cause = UNSEEN_SWITCHING;
    kernel.stack = STACK_OF_KERNEL;
    short_lived.cause = UNSEEN_SHORT_LIVED;
    TRY(budget_settle(budget));
    budget->left = end->total - budget->spent - ledger->overdraft;
    TRY(budget_pay_claims(budget));
    TRY(budget_pay(budget, stolen, end->stolen_ns));
    ledger->kernel_ns = end->hides_kernel ? time_in_kernel(ledger, end) : 0;
    TRY(budget_pay(budget, kernel, ledger->kernel_ns + end->kernel_events));
    TRY(budget_pay(budget, short_lived, ledger->short_lived_ns));
    TRY(budget_pay(budget, switching, end->unclocked_ns));
    key.cause = ledger->throttled ? UNSEEN_THROTTLED : UNSEEN_UNEXPLAINED;
    return budget_pay(budget, key, INT64_MAX);
}

/* With the kernel's total of CPU time, this makes up the threads' lives. */
static sp_error *close_off_cpu(struct books *books, bool had_gaps)
{
    struct budget *budget = &books->off_cpu;
    TRY(budget_settle(budget));
    budget->left += books->not_off_cpu_ns - books->on_cpu.spent;
    TRY(budget_pay_claims(budget));
    enum unseen_cause cause = had_gaps ? UNSEEN_LOST : UNSEEN_UNEXPLAINED;
    return budget_pay(budget, unseen_key(books->wall_metric, STATE_UNKNOWN, cause), INT64_MAX);
}

static sp_error *enter_end(struct ledger *ledger, const struct end_event *end)
{
    vec_each (account, &ledger->accounts)
        TRY(account_close(&ledger->books, account, ledger->now));
    if (!end->goes_on)
        keyed_free(&ledger->accounts);
    TRY(close_on_cpu(ledger, end));
    return ledger->books.wall_metric == NO_ID ? NULL
                                              : close_off_cpu(&ledger->books, ledger->had_gaps);
}

static sp_error *enter_for_thread(struct ledger *ledger, struct account *account,
                                  const struct event *event, struct aggregate_key key)
{
    switch (event->kind) {
    case EVENT_EXIT:
        return close_account(ledger, account);
    case EVENT_SWITCH:
        return enter_switch(ledger, account, event);
    case EVENT_OFFCPU_SAMPLE:
        learn_activity(ledger, account, BLOCKED);
        if (account->activity != BLOCKED || account->since > (int64_t)event->wait.read_at)
            return NULL;

        account_note_look(account, event, key);
        return NULL;
    case EVENT_WOKEN:
        if (account->activity == BLOCKED)
            account_note_woken(account, ledger->now);
        return NULL;
    default:
        return NULL;
    }
}

sp_error *ledger_apply(struct ledger *ledger, const struct event *event, struct aggregate_key key)
{
    struct account *account = keyed_find(&ledger->accounts, event->tid);
    bool is_kept = ledger->books.sampled_metric != NO_ID;
    ledger->now = MAX(ledger->now, (int64_t)event->time);
    if (account && key.thread_labels != NO_LABELS)
        account->labels = key.thread_labels;
    switch (event->kind) {
    case EVENT_FORK:
        if (account)
            TRY(close_account(ledger, account));
        return is_kept ? open_account(ledger, event, key.thread_labels, PREEMPTED) : NULL;
    case EVENT_FOUND:
    case EVENT_NAME:
        return is_kept && !account && (event->kind == EVENT_FOUND || event->name.is_exec)
                   ? open_account(ledger, event, key.thread_labels, NOT_KNOWN)
                   : NULL;
    case EVENT_TIMES:
        if (!account)
            TRY(open_account(ledger, event, key.thread_labels, NOT_KNOWN));
        account_note_times(&ledger->books, account ? account : vec_last(&ledger->accounts), event);
        return NULL;
    case EVENT_SAMPLE:
        return enter_sample(ledger, event, key);
    case EVENT_THROTTLE:
        ledger->throttled++;
        return NULL;
    case EVENT_GAP:
        ledger->had_gaps = true;
        return enter_gap(ledger, event->gap.begins);
    case EVENT_MISSED:
        return enter_missed(ledger, event->missed.cause, event->missed.amount);
    case EVENT_END:
        return enter_end(ledger, &event->end);
    default:
        return account ? enter_for_thread(ledger, account, event, key) : NULL;
    }
}

sp_error *ledger_settle(struct ledger *ledger)
{
    vec_each (account, &ledger->accounts)
        TRY(account_advance(&ledger->books, account, ledger->now));
    TRY(budget_settle(&ledger->books.on_cpu));
    return budget_settle(&ledger->books.off_cpu);
}

void ledger_start_over(struct ledger *ledger)
{
    struct books *books = &ledger->books;
    ledger->overdraft = MAX(-books->on_cpu.left, 0);
    budget_free(&books->on_cpu);
    budget_free(&books->off_cpu);
    books->on_cpu = books->off_cpu = (struct budget){.tallies = &ledger->tallies};
    books->not_off_cpu_ns = books->inferred_ns = 0;
    tallies_clear(&ledger->tallies);
    ledger->had_gaps = ledger->open_gaps > 0;
    ledger->throttled = ledger->short_lived_ns = ledger->kernel_ns = 0;
}
