#include "history.h"

static void life_free(struct life *life)
{
    vec_free(&life->waits);
    vec_free(&life->stints);
}

void history_free(struct history *history)
{
    vec_each (life, &history->lives)
        life_free(life);
    vec_free(&history->lives);
    int_map_free(&history->latest);
    int_map_free(&history->creators);
    keyed_free(&history->holders);
}

static struct life *life_of(const struct history *history, uint32_t tid)
{
    uint32_t id = int_map_get(&history->latest, tid);
    return id == NO_ID ? NULL : &history->lives.items[id];
}

uint32_t history_life_at(const struct history *history, uint32_t tid, int64_t time)
{
    uint32_t id = int_map_get(&history->latest, tid);
    while (id != NO_ID && history->lives.items[id].born > time)
        id = history->lives.items[id].namesake;
    return id;
}

static struct past_wait *open_wait(const struct life *life)
{
    return life->waits.count && vec_last(&life->waits)->end == STILL_OPEN ? vec_last(&life->waits)
                                                                          : NULL;
}

static sp_error *add_life(struct history *history, const struct event *event)
{
    bool is_new = event->kind == EVENT_FORK;
    struct life life = {.pid = event->pid,
                        .tid = event->tid,
                        .parent_pid = is_new ? event->fork.parent_pid : 0,
                        .parent =
                            is_new ? int_map_get(&history->latest, event->fork.parent_tid) : NO_ID,
                        .namesake = int_map_get(&history->latest, event->tid),
                        .born = (int64_t)event->time,
                        .died = STILL_OPEN,
                        .unsure_since = is_new ? 0 : (int64_t)event->time};
    TRY(int_map_put(&history->latest, event->tid, history->lives.count));
    return vec_push(&history->lives, life);
}

static sp_error *begin_wait(struct history *history, struct life *life, struct past_wait wait)
{
    struct past_wait *last = life->waits.count ? vec_last(&life->waits) : NULL;
    wait.start = MAX(wait.start, last ? last->start : life->born);
    if (last)
        last->end = MIN(last->end, wait.start);
    wait.end = MAX(wait.end, wait.start);
    life->times_out_at = 0;
    life->was_spinning = wait.kind == WAIT_SPIN;
    history->size++;
    return vec_push(&life->waits, wait);
}

static void end_wait(const struct life *life, struct past_wait *wait, int64_t time)
{
    wait->end = MAX(time, wait->start);
    int64_t early = life->times_out_at - wait->end - 2 * (int64_t)wait->blur_ns;
    wait->has_timed_out = life->times_out_at && early <= 0 && !wait->is_sleep;
    if (life->times_out_at && early <= 0)
        wait->kind = WAIT_OUTSIDE;
    else if (life->times_out_at && wait->is_sleep) /* a recorder that is late misses its start */
        wait->kind = early > MAX(LONGEST_DELAY_NS, (wait->end - wait->start) / 4) ? WAIT_UNKNOWN
                                                                                  : WAIT_OUTSIDE;
}

/* The thread that had the lock has woken this one, which is likely to have it now. */
static void pass_lock(struct history *history, const struct life *life, struct past_wait *wait)
{
    struct lock_holder *holder = keyed_find(&history->holders, life->lock);
    if (!holder)
        return;
    /* A reading can show its new holder before the end of the wait is told. */
    bool has_it = holder->tid == life->tid;
    wait->peer = has_it ? holder->previous : holder->tid;
    wait->is_peer_sure = !has_it && holder->was_read && history->has_switches;
    if (history->has_switches)
        *holder = (struct lock_holder){life->tid, false, wait->peer};
}

static uint32_t lock_key(uint32_t pid, uint64_t address)
{
    return (uint32_t)hash_int(address ^ id_pair(pid, 0)) | 1;
}

/* `tid` is 0 if the reading does not tell. */
static sp_error *note_holder(struct history *history, uint32_t lock, uint32_t tid)
{
    if (!keyed_find(&history->holders, lock))
        TRY(keyed_add(&history->holders, lock, (struct lock_holder){0}));
    struct lock_holder *holder = keyed_find(&history->holders, lock);
    if (tid)
        *holder =
            (struct lock_holder){tid, true, tid == holder->tid ? holder->previous : holder->tid};

    return NULL;
}

static sp_error *describe_wait(struct history *history, struct life *life, struct past_wait *wait,
                               const struct event *event, struct aggregate_key key)
{
    const struct awaited *awaited = &event->wait.awaited;
    wait->is_seen = true;
    wait->key = key;
    wait->kind = awaited->kind;
    wait->peer = awaited->peer;
    wait->is_sleep = awaited->is_sleep;
    wait->is_for_lock = awaited->lock_shape != LOCK_NONE;
    life->times_out_at =
        awaited->timeout_ns ? wait->start + awaited->timeout_ns : awaited->deadline;
    wait->may_end_alone = awaited->kind == WAIT_UNKNOWN || awaited->kind == WAIT_SHARED_FUTEX ||
                          awaited->is_sleep || awaited->may_be_signalled ||
                          (life->times_out_at && wait->blur_ns);
    life->lock = wait->is_for_lock ? lock_key(life->pid, awaited->lock) : 0;
    return life->lock ? note_holder(history, life->lock, awaited->peer) : NULL;
}

static void end_stint(struct life *life, int64_t time)
{
    if (life->stints.count)
        vec_last(&life->stints)->end = MIN(vec_last(&life->stints)->end, time);
}

static sp_error *add_stint(struct history *history, struct life *life, struct stint stint)
{
    stint.life = (uint32_t)(life - history->lives.items);
    history->size++;
    return vec_push(&life->stints, stint);
}

/* With a sample that follows the last one too closely for another thread's to lie between. */
static sp_error *extend_stint(struct history *history, struct life *life, struct stint sample)
{
    struct stint *last = life->stints.count ? vec_last(&life->stints) : NULL;
    if (last && last->cpu == sample.cpu &&
        sample.start - last->end < (sample.end - sample.start) / 2) {
        last->end = MAX(last->end, sample.end);
        return NULL;
    }
    sample.start = last ? MAX(sample.start, last->end) : sample.start;
    return sample.start < sample.end ? add_stint(history, life, sample) : NULL;
}

static sp_error *note_switch(struct history *history, struct life *life, const struct event *event)
{
    int64_t time = (int64_t)event->time;
    history->has_switches = true;
    end_stint(life, time);
    if (!event->context_switch.leaves)
        TRY(add_stint(history, life,
                      (struct stint){time, STILL_OPEN, .cpu = event->context_switch.cpu}));
    struct past_wait unseen = {time, STILL_OPEN, .may_end_alone = true};
    if (life->unsure_since && !event->context_switch.leaves) {
        unseen.start = life->unsure_since;
        TRY(begin_wait(history, life, unseen));
    }
    life->unsure_since = 0;
    if (open_wait(life)) {
        pass_lock(history, life, open_wait(life));
        end_wait(life, open_wait(life), time);
    }
    return event->context_switch.leaves && !event->context_switch.preempted
               ? begin_wait(history, life, unseen)
               : NULL;
}

static sp_error *note_look(struct history *history, struct life *life, const struct event *event,
                           struct aggregate_key key)
{
    history->look_period = event->sample.weight;
    if (life->unsure_since)
        TRY(begin_wait(history, life, (struct past_wait){life->unsure_since, .end = STILL_OPEN}));
    life->unsure_since = 0;
    struct past_wait *wait = open_wait(life);
    return wait && wait->start <= (int64_t)event->wait.read_at
               ? describe_wait(history, life, wait, event, key)
               : NULL;
}

/* Without switches, a wait is told as a sample without weight, and then in pieces. */
static sp_error *note_blocked(struct history *history, struct life *life, const struct event *event,
                              struct aggregate_key key)
{
    const struct sample_event *sample = &event->sample;
    int64_t end = (int64_t)event->time - sample->age;
    if (sample->weight) {
        if (life->waits.count) {
            pass_lock(history, life, vec_last(&life->waits));
            end_wait(life, vec_last(&life->waits), end);
        }
        return NULL;
    }

    TRY(begin_wait(history, life, (struct past_wait){end, end, .blur_ns = event->wait.blur_ns}));
    return describe_wait(history, life, vec_last(&life->waits), event, key);
}

static sp_error *note_running(struct history *history, struct life *life, const struct event *event,
                              struct aggregate_key key, bool spins)
{
    int64_t time = (int64_t)event->time, half = MIN(event->sample.weight, NS_PER_S) / 2;
    bool goes_on = spins && life->was_spinning && life->waits.count;
    life->unsure_since = 0;
    life->was_spinning = spins;
    if (!history->has_switches)
        TRY(extend_stint(history, life,
                         (struct stint){time - half, time + half, .cpu = event->sample.cpu}));
    if (open_wait(life))
        end_wait(life, open_wait(life), time);
    if (goes_on)
        vec_last(&life->waits)->end = MAX(vec_last(&life->waits)->end, time + half);
    if (!spins || goes_on)
        return NULL;
    return begin_wait(history, life,
                      (struct past_wait){MAX(time - half, awake_from(life, life->waits.count)),
                                         time + half, .key = key, .blur_ns = (uint32_t)(2 * half),
                                         .kind = WAIT_SPIN, .is_seen = true});
}

static sp_error *note_wake(struct history *history, const struct event *event)
{
    history->has_wakers |= !event->wake.creates;
    if (event->wake.creates)
        return int_map_put(&history->creators, event->wake.tid, event->tid);
    const struct life *woken = life_of(history, event->wake.tid);
    struct past_wait *wait = woken ? open_wait(woken) : NULL;
    if (wait && !wait->waker) {
        wait->woken_by_then = (int64_t)event->time;
        wait->waker = event->wake.from_interrupt ? WAKER_INTERRUPT : event->tid;
    }
    return NULL;
}

static void note_end(struct life *life, int64_t time)
{
    end_stint(life, time);
    if (life->waits.count && vec_last(&life->waits)->end > time)
        end_wait(life, vec_last(&life->waits), time);
}

static sp_error *apply_to_living(struct history *history, struct life *life,
                                 const struct event *event, struct aggregate_key key, bool spins)
{
    switch (event->kind) {
    case EVENT_QUIT:
        life->calls_exit = event->quit.ends_process;
        life->has_quit = !life->calls_exit;
        if (life->calls_exit)
            return NULL;
        /* fall through */
    case EVENT_EXIT:
        note_end(life, (int64_t)event->time);

        life->died = MAX((int64_t)event->time, awake_from(life, life->waits.count));
        return NULL;
    case EVENT_SWITCH:
        return note_switch(history, life, event);
    case EVENT_OFFCPU_SAMPLE:
        return note_look(history, life, event, key);
    case EVENT_WOKEN:
        if (open_wait(life) && !open_wait(life)->woken_by_then)
            open_wait(life)->woken_by_then = (int64_t)event->time;
        return NULL;
    case EVENT_SAMPLE:
        if (key.state == STATE_SLEEPING || key.state == STATE_DISK)
            return note_blocked(history, life, event, key);
        return key.state == STATE_RUNNING && event->sample.count
                   ? note_running(history, life, event, key, spins)
                   : NULL;
    default:
        return NULL;
    }
}

sp_error *history_apply(struct history *history, const struct event *event,
                        struct aggregate_key key, bool spins)
{
    struct life *life = life_of(history, event->tid);
    bool is_exec = event->kind == EVENT_NAME && event->name.is_exec;
    if (event->kind == EVENT_FORK || (!life && (is_exec || event->kind == EVENT_FOUND)))
        return add_life(history, event);
    if (event->kind == EVENT_LOCK_READING)
        return note_holder(history, lock_key(event->pid, event->reading.lock),
                           event->reading.holder);
    if (event->kind == EVENT_WAKE)
        return note_wake(history, event);
    if (event->kind == EVENT_GAP)
        vec_each (other, &history->lives) {
            note_end(other, (int64_t)event->time);
            other->unsure_since = event->gap.begins ? 0 : (int64_t)event->time;
        }
    if (life && event->kind == EVENT_POST_MORTEM)
        life->killer = event->post_mortem.was_killed ? KILLER_SIBLING : KILLER_NONE;
    /* A thread that calls exec takes over the id of the main one, whose exit has been told. */
    if (life && is_exec) {
        life->died = STILL_OPEN;
        life->has_quit = false;
    }
    return life && life->died == STILL_OPEN ? apply_to_living(history, life, event, key, spins)
                                            : NULL;
}

sp_error *history_forget(struct history *history, int64_t now)
{
    size_t kept = 0;
    int_map_free(&history->latest);
    int_map_free(&history->creators);
    history->latest = history->creators = (struct int_map){0};
    keyed_free(&history->holders);
    history->size = 0;
    vec_each (life, &history->lives) {
        if (life->died != STILL_OPEN) {
            life_free(life);
            continue;
        }
        /* It may still be on its CPU. */
        bool runs = life->stints.count && vec_last(&life->stints)->end == STILL_OPEN;
        if (runs)
            life->stints.items[0] =
                (struct stint){now, STILL_OPEN, vec_last(&life->stints)->cpu, (uint32_t)kept};
        life->stints.count = runs;
        /* More pieces of the last one may follow. */
        if (life->waits.count) {
            struct past_wait *wait = life->waits.items;
            *wait = *vec_last(&life->waits);
            wait->start = MAX(wait->start, now);
            wait->end = MAX(wait->end, now);
            life->waits.count = 1;
        }
        life->born = now;
        life->parent = life->namesake = NO_ID;
        history->lives.items[kept++] = *life;
    }
    history->lives.count = kept;
    for (size_t i = 0; i < kept; i++)
        TRY(int_map_put(&history->latest, history->lives.items[i].tid, i));
    return NULL;
}
