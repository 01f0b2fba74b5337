#include "timer.h"

#include "libsample/unwind/stack_copy.h"

/* By then, a sample has nearly always shown whether the outer call is gone. */
enum { MAX_UNSETTLED = 4096 };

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
    thread->since += length;
    thread->state = state;
}

static sp_error *add_ended(struct call_timer *timer, struct ended_call *call, bool is_recursive)
{
    call->sum.key.is_recursive = is_recursive;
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
    for (size_t i = 0; !first && i < thread->calls.count; i++)
        thread->calls.items[i].first_inner = 0;
    return NULL;
}

static sp_error *describe_ended(struct call_timer *timer, const struct calling_thread *thread,
                                const struct open_call *open, bool is_seen, struct ended_call *call)
{
    *call = (struct ended_call){
        {.started_at = open->started_at, .ended_at = thread->since}, open->tag, is_seen};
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
    return thread->calls.count && thread->inner.count < MAX_UNSETTLED
               ? NULL
               : settle_inner(timer, thread, 0, thread->calls.count > 0);
}

static sp_error *abandon_calls(struct call_timer *timer, struct calling_thread *thread)
{
    while (thread->calls.count)
        TRY(end_innermost(timer, thread, false));
    return NULL;
}

static sp_error *abandon_all_calls(struct call_timer *timer)
{
    vec_each (thread, &timer->threads)
        TRY(abandon_calls(timer, thread));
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
    return abandon_all_calls(timer);
}

static sp_error *apply_to_thread(struct call_timer *timer, struct calling_thread *thread,
                                 const struct event *event)
{
    int64_t now = (int64_t)event->time;
    if (event->kind == EVENT_EXIT || (event->kind == EVENT_NAME && event->name.is_exec)) {
        TRY(abandon_calls(timer, thread));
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
        return abandon_all_calls(timer);
    case EVENT_GAP:
        return event->gap.kind == GAP_IN_SWITCHES ? abandon_all_calls(timer) : NULL;
    case EVENT_END:
        count_pause(timer, (int64_t)event->time, timer->paused_since);
        if (!event->end.continues)
            return abandon_all_calls(timer);
        vec_each (thread, &timer->threads)
            TRY(settle_inner(timer, thread, 0, true));
        return NULL;
    default: {
        struct calling_thread *thread =
            keyed_find(&timer->threads, event->kind == EVENT_WAKE ? event->wake.tid : event->tid);
        return thread ? apply_to_thread(timer, thread, event) : NULL;
    }
    }
}

/* Whether the sample's stack may still contain the call. */
static bool may_be_inside(const struct open_call *call, const struct event *sample, uint64_t sp)
{
    struct stack_copy copy = {sp - sample->capture.below_sp, sample->stack};
    uint64_t word;
    return sp <= call->frame.slot &&
           (!stack_read(&copy, call->frame.slot, &word) || word == call->frame.return_address);
}

static sp_error *tag_of(struct call_timer *timer, struct open_call *call, uint32_t *tag)
{
    if (call->tag == NO_CALL_TAG)
        TRY(call_tags_open(&timer->ledger->aggregates.call_tags, &call->tag));
    *tag = call->tag;
    return NULL;
}

sp_error *call_timer_tag(struct call_timer *timer, const struct event *sample, uint32_t *tag)
{
    const struct stack_capture *capture = &sample->capture;
    struct calling_thread *thread = keyed_find(&timer->threads, sample->tid);
    *tag = NO_CALL_TAG;
    if (!thread || capture->cause == UNSAMPLED_TRACING || capture->cause == UNSAMPLED_BREAKPOINTS)
        return NULL;
    uint64_t sp = capture->registers.values[timer->ledger->context.stacks->walker.arch->sp];
    for (size_t i = 0; i < thread->calls.count;) {
        struct open_call *call = &thread->calls.items[i];
        if (capture->source != STACK_CAPTURED || !capture->has_registers ||
            may_be_inside(call, sample, sp))
            return tag_of(timer, call, tag);
        /* The thread may be on another stack, and an off-CPU sample may have been read late. */
        if (sp > call->frame.slot || sample->kind != EVENT_SAMPLE) {
            i++;
            continue;
        }
        /* The frame was overwritten, so the calls since then are not inside it. */
        struct ended_call gone;
        TRY(describe_ended(timer, thread, call, false, &gone));
        TRY(add_ended(timer, &gone, i > 0));
        memmove(call, call + 1, (--thread->calls.count - i) * sizeof *call);
        if (!thread->calls.count)
            TRY(settle_inner(timer, thread, 0, false));
    }
    return NULL;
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
