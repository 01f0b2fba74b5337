#include "source.h"

#include "departures.h"
#include "look.h"
#include "wakes.h"

#include "libsample/base/keyed.h"
#include "libsample/record/clock.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/perf/stream.h"
#include "libsample/record/synthesize.h"

enum {
    MAX_TICK_RATE = 2000,
    CHECKS_PER_TICK = 4, /* threads in a known wait take turns at being asked if they were woken */
    LOOKS_PER_ROUND = 64,
    ROOMY_RING = 1 << 20,
    /* Of many threads, those in a long wait are set aside, and asked far less often. */
    MANY_THREADS = 64,
    DORMANT_AFTER_TICKS = 100,
    TICKS_PER_DORMANT_CHECK = 32,
};

enum knowledge { AWAKE, UNSURE, IN_UNSEEN_WAIT, IN_SEEN_WAIT };

struct watched_thread {
    uint32_t pid, tid;
    enum knowledge knowledge;
    int64_t seen_at; /* IN_SEEN_WAIT; a tick */
};

struct waits {
    struct stream switches;
    struct departures departures;
    struct wakes wakes;
    struct looker looker;
    KEYED(struct watched_thread) threads, dormant;
    struct ticker ticker;
    int64_t tick, dormant_turn;
    int64_t usual_delay_ns; /* from a tick to its first look */
    size_t next_to_look, next_to_check;
    bool has_backlog;
    int64_t next_reading_at; /* of the contended locks */
};

static sp_error *prepare(struct source *source, bool *denied)
{
    struct waits *waits = source->state;
    SCOPED_MEMORY id_vec threads = {0};
    waits->switches = (struct stream){.recorder = source->recorder,
                                      .attributes = dummy_event(),
                                      .gap = GAP_IN_SWITCHES,
                                      .wake_divisor = 4};
    waits->switches.attributes.context_switch = true;
    departures_ask(&waits->departures, &waits->switches);
    TRY(list_target_threads(source->recorder, &threads));
    TRY(stream_map(&waits->switches, source->recorder->sampling.switch_ring_size, SMALLEST_RING,
                   denied));
    TRY(stream_open(&waits->switches, &threads, denied));
    TRY(wakes_open(&waits->wakes, source->recorder, &threads));
    /* Before the threads are announced, so that their accounts miss no switch. */
    return stream_enable(&waits->switches);
}

static sp_error *start(struct source *source)
{
    struct waits *waits = source->state;
    struct random random = random_from_system();
    uint32_t rate = MIN(source->recorder->options->rate, (uint32_t)MAX_TICK_RATE);
    waits->ticker = (struct ticker){monotonic_ns(), choose_period(rate, &random)};
    waits->next_reading_at = INT64_MAX;
    waits->usual_delay_ns = 30 * NS_PER_US;
    uint32_t metric;
    TRY(trace_add_metric(source->recorder->trace, WALL_METRIC, ROLE_WALL, &metric));
    return looker_start(&waits->looker, source->recorder, metric);
}

static int64_t deadline(struct source *source, int64_t now)
{
    struct waits *waits = source->state;
    /* Watching a ring costs at each tick, and a large one does not fill between two. */
    bool may_fill = waits->switches.ring_size < ROOMY_RING || waits->ticker.period > 2 * NS_PER_MS;
    stream_watch(&waits->switches, may_fill);
    stream_watch(&waits->wakes.stream, may_fill);
    return waits->has_backlog
               ? now
               : MIN(ticker_time(&waits->ticker, waits->tick + 1), waits->next_reading_at);
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct waits *waits = source->state;
    TRY(stream_collect(&waits->wakes.stream, now));
    return stream_collect(&waits->switches, now);
}

static sp_error *rouse(struct waits *waits, struct watched_thread *thread)
{
    TRY(keyed_add(&waits->threads, thread->tid, *thread));
    keyed_remove(&waits->dormant, thread);
    return NULL;
}

static sp_error *set_aside(struct waits *waits)
{
    for (size_t i = waits->threads.count; i-- > 0;) {
        struct watched_thread *thread = &waits->threads.items[i];
        if (thread->knowledge != IN_SEEN_WAIT ||
            waits->tick - thread->seen_at < DORMANT_AFTER_TICKS)
            continue;
        TRY(keyed_add(&waits->dormant, thread->tid, *thread));
        keyed_remove(&waits->threads, thread);
    }
    return NULL;
}

/* The order in which a process's threads go hardly tells which one ended it. Until it is reaped,
 * the main one's flags do, unless a signal has killed them all. */
static sp_error *post_mortem(struct waits *waits, uint32_t pid)
{
    struct task_status status;
    struct event event = event_about(pid, pid, monotonic_ns());
    if (!task_status_read(pid, pid, &status) || status.exit_signal)
        return NULL;
    event.kind = EVENT_POST_MORTEM;
    event.post_mortem.was_killed = status.was_killed;
    return recorder_post(waits->looker.recorder, &event);
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct waits *waits = source->state;
    while (event->kind == EVENT_GAP && waits->dormant.count)
        TRY(rouse(waits, vec_last(&waits->dormant)));
    struct watched_thread *sleeper = keyed_find(&waits->dormant, event->tid);
    if (sleeper)
        TRY(rouse(waits, sleeper));
    struct watched_thread *thread = keyed_find(&waits->threads, event->tid);
    bool appears = event->kind == EVENT_FORK || event->kind == EVENT_FOUND ||
                   (event->kind == EVENT_NAME && event->name.is_exec);
    if (appears && !thread)
        return keyed_add(
            &waits->threads, event->tid,
            (struct watched_thread){event->pid, event->tid,
                                    .knowledge = event->kind == EVENT_FOUND ? UNSURE : AWAKE});
    if (event->kind == EVENT_GAP) {
        vec_each (other, &waits->threads)
            other->knowledge = UNSURE;
    } else if (thread && event->kind == EVENT_EXIT) {
        keyed_remove(&waits->threads, thread);
        departures_forget(&waits->departures, event->tid);
        if (event->pid == event->tid)
            return post_mortem(waits, event->pid);
    } else if (thread && event->kind == EVENT_SWITCH) {
        bool blocks = event->context_switch.leaves && !event->context_switch.preempted;
        thread->knowledge = blocks ? IN_UNSEEN_WAIT : AWAKE;
    }
    return NULL;
}

static sp_error *post_woken(struct waits *waits, struct watched_thread *thread, int64_t time)
{
    struct event woken = event_about(thread->pid, thread->tid, time);
    bool was_blocked = thread->knowledge != UNSURE;
    woken.kind = EVENT_WOKEN;
    thread->knowledge = AWAKE;
    return was_blocked ? recorder_post(waits->looker.recorder, &woken) : NULL;
}

/* The ledger drops a look unless one wait was open from its start to its end. */
static sp_error *look(struct waits *waits, struct watched_thread *thread)
{
    int64_t now = monotonic_ns();
    struct event event = event_about(thread->pid, thread->tid, now);
    if (look_at_wait(&waits->looker, &event) == LOOK_AWAKE)
        return post_woken(waits, thread, now);
    thread->knowledge = IN_SEEN_WAIT;
    thread->seen_at = waits->tick;
    event.kind = EVENT_OFFCPU_SAMPLE;
    event.wait.read_at = (uint64_t)now;
    event.sample.weight = waits->ticker.period;
    event.wait.tick = (uint64_t)(ticker_time(&waits->ticker, waits->tick) + waits->usual_delay_ns);
    TRY(departures_complete(&waits->departures, &event));
    return recorder_post(waits->looker.recorder, &event);
}

static sp_error *check_for_wake(struct waits *waits, struct watched_thread *thread)
{
    struct task_status status;
    int64_t now = monotonic_ns();
    return task_status_read(thread->pid, thread->tid, &status) && status.state == 'R'
               ? post_woken(waits, thread, now)
               : NULL;
}

static sp_error *check_for_wakes(struct waits *waits)
{
    for (size_t i = 0, checks = 0; i < waits->threads.count && checks < CHECKS_PER_TICK; i++) {
        struct watched_thread *thread =
            &waits->threads.items[waits->next_to_check++ % waits->threads.count];
        if (thread->knowledge != IN_SEEN_WAIT)
            continue;
        checks++;
        TRY(check_for_wake(waits, thread));
    }
    int64_t turn = waits->tick / TICKS_PER_DORMANT_CHECK;
    if (turn == waits->dormant_turn)
        return NULL;
    waits->dormant_turn = turn;
    if (waits->threads.count + waits->dormant.count > MANY_THREADS)
        TRY(set_aside(waits));
    return waits->dormant.count
               ? check_for_wake(waits, &waits->dormant.items[(size_t)turn % waits->dormant.count])
               : NULL;
}

/* See trace/accounting/holds.h. A holder that waits, and a lock that has been quiet for a tick,
 * need no more than one a tick. */
static sp_error *read_locks(struct waits *waits)
{
    struct futexes *futexes = &waits->looker.awaiting.futexes;
    waits->next_reading_at = INT64_MAX;
    futexes_expire(futexes, monotonic_ns());
    vec_each (lock, &futexes->locks) {
        int64_t now = monotonic_ns();
        TRY(futexes_post_reading(futexes, lock, waits->looker.recorder));
        const struct watched_thread *holder = keyed_find(&waits->threads, lock->state.holder);
        if (now - lock->contended_at < waits->ticker.period &&
            (!holder || holder->knowledge != IN_SEEN_WAIT))
            waits->next_reading_at =
                MIN(waits->next_reading_at, now + lock_reading_delay(now - lock->changed_at));
    }
    return NULL;
}

static sp_error *act(struct source *source, int64_t now)
{
    struct waits *waits = source->state;
    int64_t tick = ticker_count(&waits->ticker, now);
    bool is_new_tick = tick > waits->tick;
    if (!is_new_tick && !waits->has_backlog)
        return now < waits->next_reading_at ? NULL : read_locks(waits);
    waits->tick = tick;
    /* Few enough at a time for the rings not to fill up meanwhile. */
    size_t looks = 0;
    for (size_t i = 0; i < waits->threads.count && looks < LOOKS_PER_ROUND; i++) {
        struct watched_thread *thread =
            &waits->threads.items[waits->next_to_look++ % waits->threads.count];
        if (thread->knowledge != UNSURE && thread->knowledge != IN_UNSEEN_WAIT)
            continue;
        int64_t delay = monotonic_ns() - ticker_time(&waits->ticker, tick);
        TRY(look(waits, thread));
        if (!looks++ && is_new_tick)
            waits->usual_delay_ns += delay > waits->usual_delay_ns ? NS_PER_US : -NS_PER_US;
    }
    waits->has_backlog = looks == LOOKS_PER_ROUND;
    TRY(read_locks(waits));
    return is_new_tick ? check_for_wakes(waits) : NULL;
}

static sp_error *stop(struct source *source)
{
    struct waits *waits = source->state;
    TRY(stream_stop(&waits->switches));
    TRY(stream_stop(&waits->wakes.stream));
    return looker_stop(&waits->looker);
}

static void release(struct source *source)
{
    struct waits *waits = source->state;
    stream_free(&waits->switches);
    stream_free(&waits->wakes.stream);
    keyed_free(&waits->departures.by_thread);
    looker_free(&waits->looker);
    keyed_free(&waits->threads);
    keyed_free(&waits->dormant);
}

const struct source_kind offcpu_source = {
    "waits", sizeof(struct waits), prepare,        start, deadline, collect, observe,
    act,     .stop = stop,         .free = release};
