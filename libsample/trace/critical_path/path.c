#include "path.h"

#include "goroutines.h"
#include "slack.h"

#define NO_GUESS INT64_MAX

/* A part of a chain that remains to be walked. */
struct chain_range {
    uint32_t node;
    int64_t from, to;
    bool is_detour;
    bool is_guess; /* the choice of chain is a guess, back to `from` */
};

struct walk {
    struct path *path;
    struct thread_index index;
    struct inference inference;
    struct activity_graph graph;
    struct migrations migrations;

    VEC(struct chain_range) ranges; /* a stack, with the latest on top */
    int64_t guess_from; /* the start of the earliest wait at which the chain was guessed */
    concurrency_vec chain_counts; /* computed at the first guess */
};

static void walk_free(struct walk *walk)
{
    thread_index_free(&walk->index);
    inference_free(&walk->inference);
    activity_graph_free(&walk->graph);
    migrations_free(&walk->migrations);
    vec_free(&walk->ranges);
    vec_free(&walk->chain_counts);
}

void path_free(struct path *path)
{
    vec_free(&path->spans);
    vec_free(&path->roles);
    vec_free(&path->handoffs);
}

const struct path_span *path_span_at(const struct path *path, uint32_t thread, int64_t time)
{
    const struct path_span *span = vec_floor(&path->spans, from, (uint64_t)time);
    return span && span->thread == thread && time < span->to ? span : NULL;
}

/* A chain can pass through a thread that is awake, or in a wait that no other thread ends. */
static sp_error *count_chains(struct walk *walk)
{
    if (walk->chain_counts.count)
        return NULL;
    vec_each (node, &walk->graph.nodes) {
        const struct thread_history *thread = &walk->index.history->threads.items[node->thread];
        bool is_own_wait =
            node->activity && node->woken_at != STILL_OPEN &&
            (node->waker == NO_ID ||
             (node->has_guessed_waker && thread->waits.items[node->activity - 1].may_end_alone));
        TRY(concurrency_add(&walk->chain_counts,
                            is_own_wait ? activity_end(thread, node->activity - 1) : node->woken_at,
                            activity_end(thread, node->activity)));
    }
    concurrency_sum(&walk->chain_counts);
    return NULL;
}

/* That no thread ended a wait is certain if no other chain was possible during it. */
static sp_error *is_waker_in_doubt(struct walk *walk, const struct chain_node *node,
                                   const struct thread_wait *wait, bool *result)
{
    *result = node->has_guessed_waker;
    if (!*result || node->waker != NO_ID)
        return NULL;
    TRY(count_chains(walk));
    *result = concurrency_peak(&walk->chain_counts, wait->start, node->woken_at) > 1;
    return NULL;
}

/* Moves *time back, at most to `from`, until only one chain is possible and the guess is moot. */
static sp_error *extend_guess(struct walk *walk, int64_t from, int64_t *time)
{
    TRY(count_chains(walk));
    *time = MAX(MIN(*time, walk->guess_from), from);
    const struct concurrency *level = vec_floor(&walk->chain_counts, time, (uint64_t)(*time - 1));
    for (; level && level->count > 1 && *time > from;
         level = level > walk->chain_counts.items ? level - 1 : NULL)
        *time = MAX((int64_t)level->time, from);
    walk->guess_from = *time == from ? walk->guess_from : NO_GUESS;
    return NULL;
}

/* Emits the span from `span.from` to the end of `range`, and shortens the range. */
static sp_error *emit_span(struct walk *walk, struct chain_range *range, struct path_span span)
{
    span.thread = walk->graph.nodes.items[range->node].thread;
    span.is_detour = range->is_detour;
    span.from = MIN(MAX(span.from, range->from), range->to);
    span.basis = range->is_guess ? BASIS_GUESSED : span.basis;
    struct path_span guess = span;
    guess.basis = BASIS_GUESSED;
    guess.from = guess.to = range->to;
    if (walk->guess_from != NO_GUESS)
        TRY(extend_guess(walk, span.from, &guess.from));
    span.to = guess.from;
    range->to = span.from;
    if (guess.from < guess.to)
        TRY(vec_push(&walk->path->spans, guess));
    return span.from < span.to ? vec_push(&walk->path->spans, span) : NULL;
}

static sp_error *check_inference(struct walk *walk, const struct chain_node *node,
                                 const struct thread_wait *wait, int64_t length)
{
    struct waker inferred;
    if (!walk->index.history->has_wakers || node->has_guessed_waker || wait->kind == WAIT_SPIN)
        return NULL;
    TRY(waker_find(&walk->inference, node->thread, node->activity - 1, false, &inferred));
    walk->path->judged_ns += length;
    if (inferred.thread ==
        (node->waker == NO_ID ? NO_ID : walk->graph.nodes.items[node->waker].thread))
        walk->path->agreed_ns += length;
    return NULL;
}

static sp_error *walk_migration(struct walk *walk, struct chain_range here,
                                const struct migration *migration)
{
    const struct thread_history *thread = &walk->index.history->threads.items[migration->from];
    bool has_moved = migration->from != walk->graph.nodes.items[here.node].thread;
    /* A sample at the very end of a span would fall outside it. */
    TRY(emit_span(walk, &here, (struct path_span){.from = migration->left_at + 1}));
    here.node =
        walk->graph.first_node.items[migration->from] + activity_at(thread, migration->left_at);
    here.to = MIN(here.to, (int64_t)migration->time - 1);
    walk->path->has_migrated |= has_moved;
    here.is_guess |= has_moved && here.is_detour;
    if (has_moved && !here.is_detour)
        walk->guess_from = MIN(walk->guess_from, here.to);
    return vec_push(&walk->ranges, here);
}

/* Walks through one node, and pushes what precedes it. */
static sp_error *walk_node(struct walk *walk, struct chain_range here)
{
    const struct chain_node *node = &walk->graph.nodes.items[here.node];
    const struct thread_history *thread = &walk->index.history->threads.items[node->thread];
    const struct thread_wait *wait = wait_before(thread, node->activity);
    struct chain_range detour = {.node = NO_ID};
    const struct migration *migration =
        migration_into(&walk->migrations, node->thread,
                       MAX(activity_start(thread, node->activity), here.from), here.to);
    if (migration)
        return walk_migration(walk, here, migration);
    TRY(emit_span(walk, &here, (struct path_span){.from = activity_start(thread, node->activity)}));
    if (wait && here.to > MAX(here.from, node->since - 1)) {
        TRY(check_inference(walk, node, wait, here.to - MAX(wait->start, here.from)));
        bool is_in_doubt;
        TRY(is_waker_in_doubt(walk, node, wait, &is_in_doubt));
        struct path_span woken = {node->woken_at, .wait = wait,
                                  .is_woken = node->waker == NO_ID || wait->kind != WAIT_EXTERNAL,
                                  .basis = is_in_doubt ? BASIS_GUESSED : BASIS_KNOWN};
        TRY(emit_span(walk, &here, woken));
        /* Whichever thread held the lock, the chain before a lock wait is the waiter's. */
        bool decides = !wait->is_for_lock || node->predecessor == node->waker;
        bool is_guess = decides && (is_in_doubt || node->is_tie);
        here.is_guess |= is_guess && here.is_detour;
        if (is_guess && !here.is_detour)
            walk->guess_from = MIN(walk->guess_from, wait->start);
        if (node->waker == NO_ID)
            TRY(emit_span(walk, &here, (struct path_span){wait->start, .wait = wait}));
        else if (node->predecessor != node->waker)
            detour = (struct chain_range){node->waker, MAX(node->since, here.from), here.to, true,
                                          here.is_guess || is_in_doubt};
    }
    TRY(vec_push(&walk->ranges,
                 (struct chain_range){node->predecessor, here.from, MIN(here.to, node->since),
                                      here.is_detour, here.is_guess}));
    return vec_push(&walk->ranges, detour);
}

/* A thread that does the same work as the path is needed, however it exits. */
static sp_error *assign_roles(struct walk *walk, struct work *work)
{
    const struct history *history = walk->index.history;
    SCOPED_MEMORY id_vec on_path = {0}; /* sample counts, by call path */
    SCOPED_MEMORY id_vec team_sizes = {0};
    TRY(vec_extend_to(&on_path, work->call_paths.keys.count));
    TRY(vec_extend_to(&team_sizes, work->call_paths.keys.count));
    vec_each (call_path, &work->main_call_paths)
        if (*call_path != NO_ID)
            team_sizes.items[*call_path]++;
    vec_each (item, &work->items) {
        const struct path_span *span = path_span_at(walk->path, item->thread, item->time);
        if (item->on_cpu && span && !span->is_detour)
            on_path.items[work->call_path_of_stack.items[work_key(work, item).stack]]++;
    }
    for (uint32_t id = 0; id < history->threads.count; id++) {
        uint32_t call_path = work->main_call_paths.items[id];
        struct role role = {.need = NEEDED};
        if (is_killed(&walk->index, id))
            role.need = KILLED;
        else if (exited_in_tie(&walk->graph, &history->threads.items[id], id, walk->index.end))
            role.need = MAYBE_STOPPED;
        role.exits_by_itself =
            role.need == NEEDED || (role.need != KILLED && !polls(&history->threads.items[id]));
        if (call_path != NO_ID &&
            2 * on_path.items[call_path] >= work_sample_count(work, id, call_path))
            role.need = NEEDED;
        /* A team that exits in a tie has more likely run out of work than been told to stop. */
        bool is_in_team = call_path != NO_ID && team_sizes.items[call_path] > 1;
        role.is_bystander = (role.need == KILLED || (role.need != NEEDED && !is_in_team)) &&
                            duty_cycle(&walk->index, id) > 0.5;
        TRY(vec_push(&walk->path->roles, role));
    }
    return NULL;
}

sp_error *path_walk(struct path *path, struct history *history, struct work *work, uint32_t thread,
                    enum basis basis, int64_t start, int64_t end)
{
    SCOPED(walk_free) struct walk walk = {.path = path};
    TRY(thread_index_build(&walk.index, history, end));
    TRY(inference_start(&walk.inference, &walk.index, work));
    TRY(activity_graph_build(&walk.graph, &walk.inference));
    TRY(migrations_find(&walk.migrations, history, work));
    uint32_t last =
        walk.graph.first_node.items[thread] + (uint32_t)history->threads.items[thread].waits.count;
    walk.guess_from = basis == BASIS_GUESSED ? end - 1 : NO_GUESS;
    TRY(vec_push(&walk.ranges, (struct chain_range){last, start, .to = end}));
    while (walk.ranges.count) {
        struct chain_range range = walk.ranges.items[--walk.ranges.count];
        range.node = chain_at(&walk.graph, range.node, range.to);
        if (range.node != NO_ID && range.from < range.to)
            TRY(walk_node(&walk, range));
    }
    vec_each (node, &walk.graph.nodes)
        if (node->waker != NO_ID && node->predecessor == node->waker)
            TRY(vec_push(&path->handoffs,
                         (struct handoff){node->since, walk.graph.nodes.items[node->waker].thread,
                                          node->thread}));
    vec_sort(&path->spans, compare_leading_u64);
    return assign_roles(&walk, work);
}
