#include "timer.h"

/* By then, a sample has nearly always shown whether the outer call is gone. */
enum { MAX_UNSETTLED = 4096 };
/* A single sample says nothing about a call's length. */
enum { MIN_PERIODS_TO_ESTIMATE = 2 };

static void thread_free(struct calling_thread *thread)
{
    vec_free(&thread->calls);
    vec_free(&thread->inner);
}

void call_timer_free(struct call_timer *timer)
{
    vec_each (thread, &timer->threads)
        thread_free(thread);
    keyed_free(&timer->threads);
    call_sums_free(&timer->sums);
    free(timer->function);
}

static void set_state(struct calling_thread *thread, int64_t now, enum thread_state state)
{
    int64_t length = MAX(now - thread->since, 0);
    thread->clock.running_ns += thread->state == STATE_RUNNING ? length : 0;
    thread->clock.runnable_ns += thread->state == STATE_RUNNABLE ? length : 0;
    thread->clock.waiting_ns += thread->state == STATE_SLEEPING ? length : 0;
    for (size_t i = 0; thread->state != STATE_RUNNING && i < thread->calls.count; i++) {
        struct open_call *call = &thread->calls.items[i];
        call->sampled.waiting_ns +=
            call->is_in_sampled_wait && thread->state == STATE_SLEEPING ? length : 0;
        call->is_in_sampled_wait = false;
    }
    thread->since += length;
    thread->state = state;
}

static bool is_trusted(const struct open_call *call)
{
    return call->presence == PRESENCE_UNKNOWN || call->presence == PRESENCE_PROVEN;
}

/* The outermost call that the latest sample gave no reason to doubt, or NULL. */
static struct open_call *enclosing_call(const struct calling_thread *thread)
{
    vec_each (call, &thread->calls)
        if (is_trusted(call))
            return call;
    return NULL;
}

static sp_error *add_ended(struct call_timer *timer, struct ended_call *call, bool is_recursive)
{
    call->sum.key.is_recursive = is_recursive && call->is_timed;
    TRY(call_sums_add(&timer->sums, &call->sum, call->is_timed));
    call_tags_close(&timer->ledger->aggregates.call_tags, call->tag, call->sum.key.own_class);
    return NULL;
}

static sp_error *settle_inner(struct call_timer *timer, struct calling_thread *thread, size_t first,
                              bool are_recursive)
{
    for (size_t i = first; i < thread->inner.count; i++)
        TRY(add_ended(timer, &thread->inner.items[i], are_recursive));
    thread->inner.count = first;
    return NULL;
}

static sp_error *settle_all(struct call_timer *timer, struct calling_thread *thread)
{
    const struct open_call *enclosing = enclosing_call(thread);
    if (enclosing)
        TRY(settle_inner(timer, thread, enclosing->first_inner, true));
    vec_each (call, &thread->calls)
        call->first_inner = 0;
    return settle_inner(timer, thread, 0, false);
}

static sp_error *describe_ended(struct call_timer *timer, const struct calling_thread *thread,
                                const struct open_call *open, bool is_seen, struct ended_call *call)
{
    bool is_estimated =
        !is_seen && own_time(open->sampled) >= MIN_PERIODS_TO_ESTIMATE * timer->period_ns;
    *call = (struct ended_call){{.key.is_estimated = is_estimated,
                                 .started_at = open->started_at,
                                 .ended_at = thread->since},
                                open->tag,
                                is_seen || is_estimated};
    if (is_estimated) {
        call->sum.times = open->sampled;
        call->sum.ended_at = open->started_at + own_time(open->sampled) + open->sampled.runnable_ns;
    }
    if (is_seen)
        call->sum.times =
            (struct call_times){MAX(thread->clock.running_ns - open->at_start.running_ns, 0),
                                MAX(thread->clock.runnable_ns - open->at_start.runnable_ns, 0),
                                MAX(thread->clock.waiting_ns - open->at_start.waiting_ns, 0)};
    TRY(intern(&timer->ledger->context.stacks->distinct, open->sites, sizeof open->sites,
               &call->sum.key.stack));
    return thread_labels(timer->processes, &(struct event){.pid = thread->pid, .tid = thread->tid},
                         &call->sum.key.thread_labels);
}

static sp_error *end_innermost(struct call_timer *timer, struct calling_thread *thread,
                               bool is_seen)
{
    struct open_call open = thread->calls.items[--thread->calls.count];
    struct ended_call call;
    TRY(describe_ended(timer, thread, &open, is_seen, &call));
    if (is_seen && open.first_inner < thread->inner.count)
        TRY(settle_inner(timer, thread, open.first_inner, true));
    TRY(vec_push(&thread->inner, call));
    return thread->calls.count && thread->inner.count < MAX_UNSETTLED ? NULL
                                                                      : settle_all(timer, thread);
}

static sp_error *abandon_calls(struct call_timer *timer, struct calling_thread *thread, int64_t now)
{
    set_state(thread, now, thread->state);
    while (thread->calls.count)
        TRY(end_innermost(timer, thread, false));
    return NULL;
}

static sp_error *abandon_all_calls(struct call_timer *timer, const struct event *event)
{
    vec_each (thread, &timer->threads)
        TRY(abandon_calls(timer, thread, (int64_t)event->time));
    return NULL;
}

static sp_error *begin_call(struct call_timer *timer, struct calling_thread *thread,
                            const struct event *event)
{
    struct sites *sites = timer->ledger->context.stacks->sites;
    struct process *process;
    struct site *function, *caller;
    TRY(process_of(timer->processes, event->pid, &process));
    struct site_finder finder = {sites, process, NULL, event->time};
    TRY(site_of_kind(&finder, event->breakpoint.pc, SITE_WHOLE_FUNCTION, &function));
    TRY(site_of_kind(&finder, event->breakpoint.top, SITE_IN_CALL, &caller));
    return vec_push(&thread->calls, (struct open_call){call_frame_at_entry(&event->breakpoint),
                                                       {function ? function->code.id : SITE_UNKNOWN,
                                                        caller ? caller->code.id : SITE_UNKNOWN},
                                                       .started_at = (int64_t)event->time,
                                                       .at_start = thread->clock,
                                                       .first_inner = thread->inner.count});
}

static sp_error *apply_hit(struct call_timer *timer, const struct event *event)
{
    const struct breakpoint_event *hit = &event->breakpoint;
    struct calling_thread *thread;
    TRY(keyed_find_or_add(&timer->threads, event->tid, thread,
                          (struct calling_thread){.pid = event->pid, .tid = event->tid}));
    set_state(thread, (int64_t)event->time, STATE_RUNNING);
    thread->clock = hit->has_clock ? hit->clock : thread->clock;
    timer->costs.hit_ns = hit->has_clock ? hit->cost_ns : timer->costs.hit_ns;
    enum call_fate fate = FATE_IS_GONE;
    while (thread->calls.count &&
           (fate = call_fate(vec_last(&thread->calls)->frame, hit)) >= FATE_RETURNS)
        TRY(end_innermost(timer, thread, fate == FATE_RETURNS));
    if (hit->is_entry && fate != FATE_LOOPS)
        TRY(begin_call(timer, thread, event));
    thread->clock.running_ns -= timer->costs.hit_ns;
    return NULL;
}

static void count_pause(struct call_timer *timer, int64_t now, bool is_paused)
{
    timer->paused_ns += timer->paused_since ? MAX(now - timer->paused_since, 0) : 0;
    timer->paused_since = is_paused ? now : 0;
}

static sp_error *apply_counting(struct call_timer *timer, const struct event *event)
{
    const struct counting_event *counting = &event->counting;
    if (!timer->function)
        TRY(allocated(timer->function = strdup((const char *)event->text.data)));
    timer->costs = counting->costs;
    count_pause(timer, (int64_t)event->time, counting->is_paused);
    return abandon_all_calls(timer, event);
}

static sp_error *apply_to_thread(struct call_timer *timer, struct calling_thread *thread,
                                 const struct event *event)
{
    int64_t now = (int64_t)event->time;
    if (event->kind == EVENT_EXIT || (event->kind == EVENT_NAME && event->name.is_exec)) {
        TRY(abandon_calls(timer, thread, now));
        thread_free(thread);
        keyed_remove(&timer->threads, thread);
    } else if (event->kind == EVENT_SWITCH) {
        set_state(thread, now,
                  !event->context_switch.leaves     ? STATE_RUNNING
                  : event->context_switch.preempted ? STATE_RUNNABLE
                                                    : STATE_SLEEPING);
    } else if (event->kind == EVENT_SAMPLE) {
        thread->clock.running_ns -= timer->costs.sample_ns;
    } else if (thread->state == STATE_SLEEPING && event->kind == EVENT_STOPPED) {
        thread->state = STATE_UNKNOWN;
    } else if (thread->state == STATE_SLEEPING &&
               (event->kind == EVENT_WOKEN || event->kind == EVENT_WAKE)) {
        set_state(thread, now, STATE_RUNNABLE);
    }
    return NULL;
}

sp_error *call_timer_apply(struct call_timer *timer, const struct event *event)
{
    if (!timer->metrics.calls)
        return NULL;
    switch (event->kind) {
    case EVENT_BREAKPOINT:
        return apply_hit(timer, event);
    case EVENT_COUNTING:
        return apply_counting(timer, event);
    case EVENT_LOST_HITS:
        TRY(add_checked(&timer->lost, (int64_t)event->lost.count));
        return abandon_all_calls(timer, event);
    case EVENT_GAP:
        return event->gap.kind == GAP_IN_SWITCHES ? abandon_all_calls(timer, event) : NULL;
    case EVENT_END:
        count_pause(timer, (int64_t)event->time, timer->paused_since);
        if (!event->end.continues)
            return abandon_all_calls(timer, event);
        vec_each (thread, &timer->threads)
            TRY(settle_all(timer, thread));
        return NULL;
    default: {
        struct calling_thread *thread =
            keyed_find(&timer->threads, event->kind == EVENT_WAKE ? event->wake.tid : event->tid);
        return thread ? apply_to_thread(timer, thread, event) : NULL;
    }
    }
}

static sp_error *drop_gone(struct call_timer *timer, struct calling_thread *thread, size_t index)
{
    struct open_call *call = &thread->calls.items[index];
    struct ended_call gone;
    TRY(describe_ended(timer, thread, call, false, &gone));
    TRY(add_ended(timer, &gone, false));
    memmove(call, call + 1, (--thread->calls.count - index) * sizeof *call);
    return thread->calls.count ? NULL : settle_all(timer, thread);
}

static sp_error *update_presences(struct call_timer *timer, struct calling_thread *thread,
                                  const struct event *sample, uint32_t stack)
{
    for (size_t i = 0; i < thread->calls.count;) {
        struct open_call *call = &thread->calls.items[i];
        TRY(find_presence(timer->ledger->context.stacks, call->frame, call->sites, sample, stack,
                          &call->presence));
        if (is_trusted(call))
            break;
        if (call->presence == PRESENCE_GONE)
            TRY(drop_gone(timer, thread, i));
        else
            i++;
    }
    return NULL;
}

static void add_sampled_time(struct call_timer *timer, struct open_call *call,
                             const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    if (!aggregates_is_time(&timer->ledger->aggregates, sample->metric))
        return;
    call->is_in_sampled_wait = event->kind == EVENT_OFFCPU_SAMPLE;
    if (event->kind == EVENT_SAMPLE)
        *(sample->state == STATE_RUNNING    ? &call->sampled.running_ns
          : sample->state == STATE_RUNNABLE ? &call->sampled.runnable_ns
                                            : &call->sampled.waiting_ns) += sample->weight;
}

static sp_error *tag_of(struct call_timer *timer, struct open_call *call, uint32_t *tag)
{
    if (call->tag == NO_CALL_TAG)
        TRY(call_tags_open(&timer->ledger->aggregates.call_tags, &call->tag));
    *tag = call->tag;
    return NULL;
}

sp_error *call_timer_tag(struct call_timer *timer, const struct event *sample, uint32_t stack,
                         uint32_t *tag)
{
    const struct stack_capture *capture = &sample->capture;
    struct calling_thread *thread = keyed_find(&timer->threads, sample->tid);
    *tag = NO_CALL_TAG;
    if (!thread || capture->cause == UNSAMPLED_TRACING || capture->cause == UNSAMPLED_BREAKPOINTS)
        return NULL;
    /* An off-CPU sample's stack may have been read after its wait. */
    bool is_current =
             sample->kind == EVENT_SAMPLE ||
             (thread->state == STATE_SLEEPING && thread->since <= (int64_t)sample->wait.read_at),
         has_stack = is_current && capture->source == STACK_CAPTURED && capture->has_registers;
    if (has_stack)
        TRY(update_presences(timer, thread, sample, stack));
    struct open_call *call = enclosing_call(thread);
    for (size_t i = 0; !call && i < thread->calls.count; i++)
        call =
            thread->calls.items[i].presence == PRESENCE_DOUBTFUL ? &thread->calls.items[i] : NULL;
    if (call && call->presence == PRESENCE_PROVEN &&
        (has_stack || capture->source == STACK_REPEATED))
        add_sampled_time(timer, call, sample);
    return call ? tag_of(timer, call, tag) : NULL;
}

sp_error *call_timer_reset(struct call_timer *timer)
{
    call_sums_free(&timer->sums);
    timer->paused_ns = timer->lost = 0;
    vec_each (thread, &timer->threads) {
        struct account *account = keyed_find(&timer->ledger->accounts, thread->tid);
        vec_each (call, &thread->calls) {
            bool was_tagged = call->tag != NO_CALL_TAG;
            call->tag = NO_CALL_TAG;
            if (was_tagged && account)
                TRY(tag_of(timer, call, &account->wait.key.call_tag));
        }
    }
    return NULL;
}
