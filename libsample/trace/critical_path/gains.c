#include "gains.h"

/* Only so many functions are tried, and only those with a twentieth of the path. */
enum { MOST_FUNCTIONS = 32, LEAST_PARTS = 20 };

enum step_kind { STEP_WORK, STEP_HAND_OVER, STEP_END };

/* Work is a sample or a sleep. */
struct step {
    int64_t start, length;
    uint32_t life;
    union {
        uint32_t route;
        uint32_t giver; /* a life */
    };
    uint8_t kind;
    bool is_on_path, is_detour, takes_cpu;
};

struct candidate {
    uint32_t function;
    int64_t on_path;
    double depth; /* from the root, summed with the same weights */
};

struct backlog {
    int64_t done_at;   /* by the replay's clock */
    uint32_t function; /* that most of it is in, by a running majority vote */
    int64_t votes;
};

/* A thread cannot finish before its own work is done, nor before its chain's is. */
struct backlogs {
    struct backlog own, chain;
};

struct replay {
    const struct path *path;
    const struct history *history;
    struct work *work;
    int64_t sample_ns; /* the heaviest */
    int64_t cpu_count;
    VEC(struct step) steps;
    VEC(struct candidate) candidates; /* the innermost first */
    VEC(uint32_t) masks;              /* by route: a bit for each candidate in it */
    VEC(struct backlogs) backlogs;    /* by life */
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
                          const struct leg *leg)
{
    step.is_on_path = leg != NULL;
    step.is_detour = leg && leg->is_detour;
    TRY(work_route_of(replay->work, stack, &step.route));
    return vec_push(&replay->steps, step);
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return 4 * COMPARE(a->start, b->start) + 2 * COMPARE(b->kind, a->kind) +
           COMPARE(a->life, b->life);
}

/* Off the path, a wait for a CPU counts as idle: the function's own CPU would be free. */
static sp_error *list_steps(struct replay *replay)
{
    const struct history *history = replay->history;
    const struct path *path = replay->path;
    vec_each (item, &replay->work->items) {
        const struct leg *leg = path_leg_at(path, item->life, item->time);
        replay->sample_ns = MAX(replay->sample_ns, item->runs ? item->weight : 0);
        if (leg ? !leg->wait : item->runs)
            TRY(add_step(replay,
                         (struct step){item->time, item->weight, .life = item->life,
                                       .takes_cpu = item->runs &&
                                                    path->roles.items[item->life].need == NEEDED},
                         work_key(replay->work, item).stack, leg));
    }
    vec_each (leg, &path->legs)
        if (leg->wait && leg->wait->is_seen)
            TRY(add_step(replay, (struct step){leg->from, leg->to - leg->from, .life = leg->life},
                         leg->wait->key.stack, leg));
    SCOPED(int_map_free) struct int_map cpus = {0};
    for (uint32_t id = 0; id < history->lives.count; id++) {
        const struct life *life = &history->lives.items[id];
        vec_each (stint, &life->stints)
            TRY(int_map_put(&cpus, stint->cpu, 0));
        vec_each (wait, &life->waits)
            if (wait->kind == WAIT_OUTSIDE && !wait->has_timed_out &&
                path->roles.items[id].ends_by_itself && wait->start < wait->end &&
                !path_leg_at(path, id, wait->start + (wait->end - wait->start) / 2))
                TRY(add_step(replay,
                             (struct step){wait->start, wait->end - wait->start, .life = id},
                             wait->key.stack, NULL));
        if (path->roles.items[id].need != KILLED)
            TRY(vec_push(&replay->steps, (struct step){life->died, .life = id, .kind = STEP_END}));
    }
    vec_each (hand_over, &path->hand_overs)
        TRY(vec_push(&replay->steps,
                     (struct step){hand_over->time, .life = hand_over->to, .giver = hand_over->from,
                                   .kind = STEP_HAND_OVER}));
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
    SCOPED_MEMORY id_vec marks = {0}; /* by function */
    int64_t length = vec_last(&replay->path->legs)->to - replay->path->legs.items[0].from;
    TRY(vec_extend_to(&on_path, work->routes.keys.count));
    TRY(vec_extend_to(&replay->masks, work->routes.keys.count));
    TRY(vec_extend_to(&replay->candidates, work->names.keys.count));
    TRY(ids_reset(&marks, work->names.keys.count));
    vec_each (step, &replay->steps)
        if (step->is_on_path)
            on_path.items[step->route] += step->length;
    for (uint32_t route = 0; route < on_path.count; route++) {
        struct function_list functions = route_functions(work, route);
        for (size_t i = 0; i < functions.count; i++) {
            struct candidate *candidate = &replay->candidates.items[functions.ids[i]];
            if (marks.items[functions.ids[i]] == route)
                continue;
            marks.items[functions.ids[i]] = route;
            candidate->function = functions.ids[i];
            candidate->on_path += on_path.items[route];
            candidate->depth += (double)on_path.items[route] * (double)(functions.count - i);
        }
    }
    vec_sort(&replay->candidates, compare_by_time);
    replay->candidates.count = MIN(replay->candidates.count, (size_t)MOST_FUNCTIONS);
    while (replay->candidates.count &&
           LEAST_PARTS * vec_last(&replay->candidates)->on_path < length)
        replay->candidates.count--;
    vec_sort(&replay->candidates, compare_by_depth);
    TRY(ids_reset(&marks, work->names.keys.count));
    for (uint32_t i = 0; i < replay->candidates.count; i++)
        marks.items[replay->candidates.items[i].function] = i;
    for (uint32_t route = 0; route < on_path.count; route++) {
        struct function_list functions = route_functions(work, route);
        for (size_t i = 0; i < functions.count; i++)
            if (marks.items[functions.ids[i]] != NO_ID)
                replay->masks.items[route] |= 1u << marks.items[functions.ids[i]];
    }
    return NULL;
}

static void add_to_backlog(const struct replay *replay, struct backlog *backlog,
                           const struct step *step, int64_t length, int64_t now)
{
    struct function_list functions = route_functions(replay->work, step->route);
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

/* Waits for a backlog, and gives the time that this takes. One sample may stand for far less than
 * its weight. */
static int64_t catch_up(struct replay *replay, struct backlog backlog, int64_t *now)
{
    int64_t loss = MAX(backlog.done_at - replay->sample_ns - *now, 0);
    replay->losses.items[backlog.function] += loss;
    *now += loss;
    return loss;
}

/* The path's next thread needs its last one; at a join or a start, also all that have ended. */
static struct backlog backlog_between(const struct replay *replay, const struct step *last,
                                      const struct step *next, struct backlog ended)
{
    const struct life *lives = replay->history->lives.items;
    struct backlog own = replay->backlogs.items[last->life].own;
    return lives[last->life].died <= next->start || lives[next->life].born >= last->start
               ? later_of(own, ended)
               : own;
}

/* What is gained by halving the function in `mask`. */
static int64_t gain_by_halving(struct replay *replay, uint32_t mask, bool needs_tied)
{
    struct backlogs *all = replay->backlogs.items;
    struct backlog ended = {0}, machine = {0};
    const struct step *last = NULL; /* on the path */
    int64_t gain = 0, now = 0;
    memset(all, 0, replay->backlogs.count * sizeof *all);
    memset(replay->losses.items, 0, replay->losses.count * sizeof(int64_t));
    vec_each (step, &replay->steps) {
        struct backlogs *backlogs = &all[step->life];
        now = MAX(now, step->start - gain);
        if (step->is_on_path && !step->is_detour) {
            if (last && last->life != step->life)
                gain -= catch_up(
                    replay, backlog_between(replay, last, step, later_of(ended, machine)), &now);
            last = step;
        }
        if (step->kind == STEP_HAND_OVER) {
            backlogs->chain = all[step->giver].chain;
        } else if (step->kind == STEP_END) {
            if (needs_tied || replay->path->roles.items[step->life].need == NEEDED)
                ended = later_of(ended, later_of(backlogs->own, backlogs->chain));
        } else {
            int64_t length =
                replay->masks.items[step->route] & mask ? step->length / 2 : step->length;
            gain += step->is_on_path ? step->length - length : 0;
            add_to_backlog(replay, &backlogs->own, step, length, now);
            add_to_backlog(replay, &backlogs->chain, step, length, now);
            if (step->takes_cpu)
                add_to_backlog(replay, &machine, step, length / replay->cpu_count, now);
        }
    }
    return gain - catch_up(replay, later_of(ended, machine), &now);
}

static int64_t time_outside(const struct replay *replay, uint32_t mask, uint32_t others)
{
    int64_t time = 0;
    vec_each (step, &replay->steps) {
        uint32_t has = step->is_on_path ? replay->masks.items[step->route] : 0;
        time += has & mask && !(has & others) ? step->length : 0;
    }
    return time;
}

sp_error *limits_find(const struct path *path, const struct history *history, struct work *work,
                      limit_vec *limits)
{
    SCOPED(replay_free) struct replay replay = {path, history, .work = work};
    /* Where work moves between threads, one thread's backlog holds nothing up. */
    if (history->lives.count < 2 || !path->legs.count || path->has_migrated)
        return NULL;
    TRY(list_steps(&replay));
    TRY(choose_candidates(&replay));
    TRY(vec_extend_to(&replay.backlogs, history->lives.count));
    TRY(vec_extend_to(&replay.losses, work->names.keys.count));
    uint32_t limited = 0;
    for (int needs_tied = 0; needs_tied <= 1; needs_tied++) {
        /* Uneven distances between samples alone make threads fall behind. */
        int64_t by_chance = gain_by_halving(&replay, 0, needs_tied);
        for (uint32_t i = 0; i < replay.candidates.count; i++) {
            const struct candidate *candidate = &replay.candidates.items[i];
            if (2 * time_outside(&replay, 1u << i, limited) < candidate->on_path)
                continue;
            int64_t gain = MAX(gain_by_halving(&replay, 1u << i, needs_tied) - by_chance, 0);
            if (5 * gain >= 2 * candidate->on_path)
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
