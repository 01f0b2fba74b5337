#include "switches.h"

#include "libsample/record/procfs.h"

/* Threads in a known wait that one tick checks for having been woken; the rest take turns. */
enum { CHECKS_PER_TICK = 4 };

static sp_error *add_thread(struct switches *switches, uint32_t pid, uint32_t tid,
                            enum thread_place place, int64_t now)
{
    TRY(int_map_put(&switches->by_tid, tid, switches->threads.count));
    return vec_push(
        &switches->threads,
        (struct watched_thread){.wait = {.pid = pid, .tid = tid}, .place = place, .since = now});
}

sp_error *switches_watch(struct switches *switches, uint32_t pid, uint32_t tid, int64_t now)
{
    return add_thread(switches, pid, tid, NOT_KNOWN, now);
}

static void close_interval(struct watched_thread *thread, int64_t now)
{
    int64_t length = MAX(now - thread->since, 0);
    if (thread->place == PREEMPTED)
        thread->wait.runnable_ns += length;
    else if (thread->place == BLOCKED)
        thread->blocked_ns += length;
    thread->since += length;
}

static sp_error *retire(struct switches *switches, struct watched_thread *thread, int64_t now)
{
    close_interval(thread, now);
    TRY(wait_flush(switches->sampler, &thread->wait));
    TRY(send_total(switches->sampler->channel, &thread->wait, ACCOUNT_BLOCKED, thread->blocked_ns));
    uint32_t tid = thread->wait.tid;
    *thread = switches->threads.items[--switches->threads.count];
    TRY(int_map_put(&switches->by_tid, thread->wait.tid,
                    (size_t)(thread - switches->threads.items)));
    return int_map_put(&switches->by_tid, tid, NO_ID);
}

sp_error *switches_observe(struct switches *switches, const struct event *event)
{
    int64_t now = (int64_t)event->time;
    uint32_t known = int_map_get(&switches->by_tid, event->tid);
    if (known == NO_ID && event->kind == EVENT_FORK)
        return add_thread(switches, event->pid, event->tid, PREEMPTED, now);
    if (known == NO_ID)
        return event->kind == EVENT_NAME && event->name.drops_mappings
                   ? add_thread(switches, event->pid, event->tid, ON_CPU, now)
                   : NULL;
    struct watched_thread *thread = &switches->threads.items[known];
    if (event->kind == EVENT_EXIT)
        return retire(switches, thread, now);
    if (event->kind != EVENT_SWITCH && event->kind != EVENT_SAMPLE)
        return NULL;
    bool leaves = event->kind == EVENT_SWITCH && event->context_switch.leaves;
    /* Time waiting for a CPU is shared out over the stacks of the samples around it. */
    if (event->kind == EVENT_SAMPLE && thread->wait.runnable_ns && thread->has_run)
        TRY(wait_flush(switches->sampler, &thread->wait));
    thread->has_run |= event->kind == EVENT_SAMPLE;
    close_interval(thread, now);
    thread->place = !leaves ? ON_CPU : event->context_switch.preempted ? PREEMPTED : BLOCKED;
    return wait_end(switches->sampler, &thread->wait);
}

static bool has_been_woken(const struct wait *wait)
{
    struct task_status status;
    return !task_status_read(wait->pid, wait->tid, &status) || status.state == 'R';
}

static sp_error *sample_thread(struct switches *switches, struct watched_thread *thread,
                               int64_t weight, bool check)
{
    struct wait *wait = &thread->wait;
    enum wait_look look = LOOK_AWAKE;
    if (!wait->has_stack || !check || !has_been_woken(wait))
        TRY(wait_sample(switches->sampler, wait, weight, &look));
    if (thread->place == NOT_KNOWN)
        thread->place = look == LOOK_BLOCKED ? BLOCKED : ON_CPU;
    return look == LOOK_AWAKE && thread->place == BLOCKED
               ? wait_sample_woken(switches->sampler, wait, weight)
               : NULL;
}

sp_error *switches_tick(struct switches *switches, int64_t now, int64_t weight, bool flush)
{
    size_t count = switches->threads.count, first = switches->next_to_check, checks = 0;
    for (size_t i = 0; i < count; i++) {
        struct watched_thread *thread = &switches->threads.items[(first + i) % count];
        bool check = thread->wait.has_stack && checks++ < CHECKS_PER_TICK;
        if (check)
            switches->next_to_check = (first + i + 1) % count;
        if (thread->place == BLOCKED || thread->place == NOT_KNOWN)
            TRY(sample_thread(switches, thread, weight, check));
        if (flush) {
            close_interval(thread, now);
            TRY(wait_flush(switches->sampler, &thread->wait));
        }
    }
    return NULL;
}

sp_error *switches_finish(struct switches *switches, int64_t now)
{
    while (switches->threads.count)
        TRY(retire(switches, vec_last(&switches->threads), now));
    return NULL;
}

void switches_free(struct switches *switches)
{
    vec_free(&switches->threads);
    int_map_free(&switches->by_tid);
}
