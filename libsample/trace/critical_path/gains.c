#include "gains.h"

/* A candidate needs a bit in a 32-bit mask, and at least 1/20 of the path. */
enum { MAX_CANDIDATES = 32, MIN_SHARE_DIVISOR = 20 };

/* A function is limited if halving it gains less than this share of the expected time. */
enum { MIN_GAIN_PERCENT = 80 };

enum step_kind { STEP_WORK, STEP_HANDOFF, STEP_EXIT };

/* STEP_WORK is a sample or a sleep. */
struct step {
    int64_t start, length;
    uint32_t thread;
    union {
        uint32_t call_path;
        uint32_t waker; /* a thread */
    };
    uint8_t kind;
    bool is_on_path, is_detour, takes_cpu;
};

struct candidate {
    uint32_t function;
    int64_t on_path;
    double depth; /* distance from the root, weighted by `on_path` time */
};

struct backlog {
    int64_t done_at;   /* in replay time */
    uint32_t function; /* the dominant function, by Boyer-Moore majority vote */
    int64_t votes;
};

/* A thread cannot finish before both its own work and its chain's work are done. */
struct backlogs {
    struct backlog own, chain;
};

struct replay {
    const struct path *path;
    const struct history *history;
    struct work *work;
    int64_t sample_ns; /* the largest sample weight */
    int64_t cpu_count;
    VEC(struct step) steps;
    VEC(struct candidate) candidates; /* innermost first */
    VEC(uint32_t) masks;              /* by call path: a bit for each candidate that it contains */
    VEC(struct backlogs) backlogs;    /* by thread */
    VEC(int64_t) losses;              /* by the function that takes over */
};

static void replay_free(struct replay *replay)
{
    vec_free(&replay->steps);
    vec_free(&replay->candidates);
    vec_free(&replay->masks);
    vec_free(&replay->backlogs);
    vec_free(&replay->losses);
}

static sp_error *add_step(struct replay *replay, struct step step, uint32_t stack,
                          const struct path_span *span)
{
    step.is_on_path = span != NULL;
    step.is_detour = span && span->is_detour;
    TRY(work_call_path(replay->work, stack, &step.call_path));
    return vec_push(&replay->steps, step);
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return 4 * COMPARE(a->start, b->start) + 2 * COMPARE(b->kind, a->kind) +
           COMPARE(a->thread, b->thread);
}

/* Off the path, run-queue time counts as idle: the halved function would free its CPU. */
static sp_error *list_steps(struct replay *replay)
{
    const struct history *history = replay->history;
    const struct path *path = replay->path;
    vec_each (item, &replay->work->items) {
        const struct path_span *span = path_span_at(path, item->thread, item->time);
        replay->sample_ns = MAX(replay->sample_ns, item->on_cpu ? item->weight : 0);
        if (span ? !span->wait : item->on_cpu)
            TRY(add_step(replay,
                         (struct step){item->time, item->weight, .thread = item->thread,
                                       .takes_cpu = item->on_cpu &&
                                                    path->roles.items[item->thread].need == NEEDED},
                         work_key(replay->work, item).stack, span));
    }
    vec_each (span, &path->spans)
        if (span->wait && span->wait->is_sampled)
            TRY(add_step(replay,
                         (struct step){span->from, span->to - span->from, .thread = span->thread},
                         span->wait->key.stack, span));
    SCOPED(int_map_free) struct int_map cpus = {0};
    for (uint32_t id = 0; id < history->threads.count; id++) {
        const struct thread_history *thread = &history->threads.items[id];
        vec_each (slice, &thread->slices)
            TRY(int_map_put(&cpus, slice->cpu, 0));
        vec_each (wait, &thread->waits)
            if (wait->kind == WAIT_EXTERNAL && !wait->has_timed_out &&
                path->roles.items[id].exits_by_itself && wait->start < wait->end &&
                !path_span_at(path, id, wait->start + (wait->end - wait->start) / 2))
                TRY(add_step(replay,
                             (struct step){wait->start, wait->end - wait->start, .thread = id},
                             wait->key.stack, NULL));
        if (path->roles.items[id].need != KILLED)
            TRY(vec_push(&replay->steps,
                         (struct step){thread->exited, .thread = id, .kind = STEP_EXIT}));
    }
    vec_each (handoff, &path->handoffs)
        TRY(vec_push(&replay->steps, (struct step){handoff->time, .thread = handoff->to,
                                                   .waker = handoff->from, .kind = STEP_HANDOFF}));
    replay->cpu_count = MAX((int64_t)cpus.entries.count, 1);
    vec_sort(&replay->steps, compare_steps);
    return NULL;
}

static int compare_by_time(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return 2 * COMPARE(b->on_path, a->on_path) + COMPARE(a->function, b->function);
}

static int compare_by_depth(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return 4 * COMPARE(b->depth / (double)b->on_path, a->depth / (double)a->on_path) +
           compare_by_time(a, b);
}

static sp_error *choose_candidates(struct replay *replay)
{
    const struct work *work = replay->work;
    SCOPED_VEC(int64_t) on_path = {0};
    SCOPED_MEMORY id_vec counted_in = {0}; /* by function: the last call path that counted it */
    int64_t length = vec_last(&replay->path->spans)->to - replay->path->spans.items[0].from;
    TRY(vec_extend_to(&on_path, work->call_paths.keys.count));
    TRY(vec_extend_to(&replay->candidates, work->names.keys.count));
    TRY(ids_reset(&counted_in, work->names.keys.count));
    vec_each (step, &replay->steps)
        if (step->is_on_path)
            on_path.items[step->call_path] += step->length;
    for (uint32_t call_path = 0; call_path < on_path.count; call_path++) {
        struct function_list functions = call_path_functions(work, call_path);
        for (size_t i = 0; i < functions.count; i++) {
            struct candidate *candidate = &replay->candidates.items[functions.ids[i]];
            if (counted_in.items[functions.ids[i]] == call_path)
                continue;
            counted_in.items[functions.ids[i]] = call_path;
            candidate->function = functions.ids[i];
            candidate->on_path += on_path.items[call_path];
            candidate->depth += (double)on_path.items[call_path] * (double)(functions.count - i);
        }
    }
    vec_sort(&replay->candidates, compare_by_time);
    replay->candidates.count = MIN(replay->candidates.count, (size_t)MAX_CANDIDATES);
    while (replay->candidates.count &&
           MIN_SHARE_DIVISOR * vec_last(&replay->candidates)->on_path < length)
        replay->candidates.count--;
    vec_sort(&replay->candidates, compare_by_depth);
    return NULL;
}

static sp_error *build_masks(struct replay *replay)
{
    TRY(vec_extend_to(&replay->masks, replay->work->call_paths.keys.count));
    for (uint32_t call_path = 0; call_path < replay->masks.count; call_path++) {
        struct function_list functions = call_path_functions(replay->work, call_path);
        for (size_t i = 0; i < functions.count; i++)
            for (uint32_t bit = 0; bit < replay->candidates.count; bit++)
                if (replay->candidates.items[bit].function == functions.ids[i])
                    replay->masks.items[call_path] |= 1u << bit;
    }
    return NULL;
}

static void add_to_backlog(const struct replay *replay, struct backlog *backlog,
                           const struct step *step, int64_t length, int64_t now)
{
    struct function_list functions = call_path_functions(replay->work, step->call_path);
    backlog->votes = backlog->done_at > now ? backlog->votes : 0;
    backlog->done_at = MAX(backlog->done_at, now) + length;
    if (!functions.count)
        return;
    backlog->function = backlog->votes > 0 ? backlog->function : functions.ids[0];
    backlog->votes =
        MAX(backlog->votes, 0) + (backlog->function == functions.ids[0] ? length : -length);
}

static struct backlog later_of(struct backlog a, struct backlog b)
{
    return a.done_at > b.done_at ? a : b;
}

/* Advances *now past a backlog, and returns the delay. One sample's weight is forgiven, since a
 * sample may represent far less time than that. */
static int64_t catch_up(struct replay *replay, struct backlog backlog, int64_t *now)
{
    int64_t loss = MAX(backlog.done_at - replay->sample_ns - *now, 0);
    replay->losses.items[backlog.function] += loss;
    *now += loss;
    return loss;
}

/* The path's next thread waits for the previous; at a join or start, also for all exited ones. */
static struct backlog backlog_between(const struct replay *replay, const struct step *last,
                                      const struct step *next, struct backlog exited)
{
    const struct thread_history *threads = replay->history->threads.items;
    struct backlog own = replay->backlogs.items[last->thread].own;
    return threads[last->thread].exited <= next->start ||
                   threads[next->thread].created >= last->start
               ? later_of(own, exited)
               : own;
}

/* Replays the run with the function in `mask` halved, and returns the time gained. */
static int64_t gain_by_halving(struct replay *replay, uint32_t mask, bool needs_tied)
{
    struct backlogs *all = replay->backlogs.items;
    struct backlog exited = {0}, machine = {0};
    const struct step *last = NULL; /* on the path */
    int64_t gain = 0, now = 0;
    memset(all, 0, replay->backlogs.count * sizeof *all);
    memset(replay->losses.items, 0, replay->losses.count * sizeof(int64_t));
    vec_each (step, &replay->steps) {
        struct backlogs *backlogs = &all[step->thread];
        now = MAX(now, step->start - gain);
        if (step->is_on_path && !step->is_detour) {
            if (last && last->thread != step->thread)
                gain -= catch_up(
                    replay, backlog_between(replay, last, step, later_of(exited, machine)), &now);
            last = step;
        }
        if (step->kind == STEP_HANDOFF) {
            backlogs->chain = all[step->waker].chain;
        } else if (step->kind == STEP_EXIT) {
            if (needs_tied || replay->path->roles.items[step->thread].need == NEEDED)
                exited = later_of(exited, later_of(backlogs->own, backlogs->chain));
        } else {
            int64_t length =
                replay->masks.items[step->call_path] & mask ? step->length / 2 : step->length;
            gain += step->is_on_path ? step->length - length : 0;
            add_to_backlog(replay, &backlogs->own, step, length, now);
            add_to_backlog(replay, &backlogs->chain, step, length, now);
            if (step->takes_cpu)
                add_to_backlog(replay, &machine, step, length / replay->cpu_count, now);
        }
    }
    return gain - catch_up(replay, later_of(exited, machine), &now);
}

static int64_t time_outside(const struct replay *replay, uint32_t mask, uint32_t others)
{
    int64_t time = 0;
    vec_each (step, &replay->steps) {
        uint32_t has = step->is_on_path ? replay->masks.items[step->call_path] : 0;
        time += has & mask && !(has & others) ? step->length : 0;
    }
    return time;
}

sp_error *limits_find(const struct path *path, const struct history *history, struct work *work,
                      limit_vec *limits)
{
    SCOPED(replay_free) struct replay replay = {path, history, .work = work};
    /* If work migrates between threads, one thread's backlog delays nothing. */
    if (history->threads.count < 2 || !path->spans.count || path->has_migrated)
        return NULL;
    TRY(list_steps(&replay));
    TRY(choose_candidates(&replay));
    TRY(build_masks(&replay));
    TRY(vec_extend_to(&replay.backlogs, history->threads.count));
    TRY(vec_extend_to(&replay.losses, work->names.keys.count));
    uint32_t limited = 0;
    for (int needs_tied = 0; needs_tied <= 1; needs_tied++) {
        /* Uneven sample spacing alone creates backlogs, so measure that as a baseline. */
        int64_t baseline = gain_by_halving(&replay, 0, needs_tied);
        for (uint32_t i = 0; i < replay.candidates.count; i++) {
            const struct candidate *candidate = &replay.candidates.items[i];
            if (2 * time_outside(&replay, 1u << i, limited) < candidate->on_path)
                continue;
            int64_t gain = MAX(gain_by_halving(&replay, 1u << i, needs_tied) - baseline, 0);
            if (2 * 100 * gain >= MIN_GAIN_PERCENT * candidate->on_path)
                continue;
            struct limit limit = {candidate->function,
                                  .gain_percent =
                                      (100 * gain + candidate->on_path - 1) / candidate->on_path,
                                  !needs_tied};
            for (uint32_t function = 0; function < replay.losses.count; function++)
                if (replay.losses.items[function] > replay.losses.items[limit.successor])
                    limit.successor = function;
            limited |= 1u << i;
            TRY(vec_push(limits, limit));
        }
    }
    return NULL;
}
