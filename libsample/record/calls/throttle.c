#include "throttle.h"

/* Where hits are cheaper, the recorder could not keep up with the rate that they allow. */
#define MIN_COST_NS (5 * NS_PER_US)
enum { HITS_PER_CALL = 2 };
/* A short run is counted whole, however slowly. */
#define MAX_DEBT_NS (2 * NS_PER_S)
enum { FREE_CALLS = 20000 };

/* A hit's cost, and as much again of the program's own time. */
static int64_t allowed_gap(const struct throttle *throttle)
{
    return 2 * MAX(throttle->cost_ns, MIN_COST_NS);
}

int64_t throttle_rate(const struct throttle *throttle)
{
    return NS_PER_S / (HITS_PER_CALL * allowed_gap(throttle));
}

/* A tracer's clock lacks the cost of the hits. */
static sp_error *observe_hit(struct throttle *throttle, const struct event *event)
{
    const struct breakpoint_event *hit = &event->breakpoint;
    struct throttled_thread *thread;
    int64_t now = (int64_t)event->time;
    TRY(keyed_find_or_add(&throttle->threads, event->tid, thread, (struct throttled_thread){0}));
    int64_t own = hit->has_clock ? own_time(hit->clock) : now - thread->preempted_ns,
            gap = own - thread->own_ns + (hit->has_clock ? throttle->cost_ns : 0);
    gap = MAX(MIN(gap, now - throttle->last_hit_at), 0);
    throttle->debt_ns = MAX(throttle->debt_ns + allowed_gap(throttle) - gap, 0);
    throttle->last_hit_at = now;
    throttle->calls += hit->is_entry;
    thread->own_ns = own;
    return NULL;
}

sp_error *throttle_observe(struct throttle *throttle, const struct event *event)
{
    if (event->kind == EVENT_BREAKPOINT)
        return observe_hit(throttle, event);
    struct throttled_thread *thread = keyed_find(&throttle->threads, event->tid);
    if (thread && event->kind == EVENT_EXIT)
        keyed_remove(&throttle->threads, thread);
    if (!thread || event->kind != EVENT_SWITCH)
        return NULL;
    int64_t now = (int64_t)event->time;
    thread->preempted_ns += thread->preempted_at ? now - thread->preempted_at : 0;
    thread->preempted_at =
        event->context_switch.leaves && event->context_switch.preempted ? now : 0;
    return NULL;
}

bool throttle_is_due(struct throttle *throttle)
{
    bool is_due = throttle->debt_ns > MAX_DEBT_NS && throttle->calls > FREE_CALLS;
    if (is_due)
        throttle->debt_ns = throttle->calls = 0;
    return is_due;
}
