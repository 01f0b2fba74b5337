#include "slack.h"

/* Slack below 1/25 of the time is a tie: a wrong choice then overlooks a gain of at most 4%. */
enum { TIE_DIVISOR = 25 };

struct builder {
    struct activity_graph *graph;
    const struct thread_history *threads;
    struct inference *inference;
    id_vec next_node;      /* by thread: its first node without a chain */
    VEC(bool) is_pending;  /* by thread: it has a node in `pending` */
    id_vec pending;        /* a stack; each node needs the chain of the one above */
    KEYED(int64_t) slacks; /* by thread and stack */
};

static void builder_free(struct builder *builder)
{
    vec_free(&builder->next_node);
    vec_free(&builder->is_pending);
    vec_free(&builder->pending);
    keyed_free(&builder->slacks);
}

void activity_graph_free(struct activity_graph *graph)
{
    vec_free(&graph->nodes);
    vec_free(&graph->first_node);
    vec_free(&graph->exits_in_tie);
}

uint32_t chain_at(const struct activity_graph *graph, uint32_t id, int64_t time)
{
    const struct chain_node *nodes = graph->nodes.items;
    while (id != NO_ID && nodes[id].since > time)
        id = nodes[id].depth && nodes[nodes[id].skip].since > time ? nodes[id].skip
                                                                   : nodes[id].predecessor;
    return id;
}

/* The skip pointers form a skew-binary random-access list, so searching is logarithmic. */
static void set_predecessor(struct chain_node *nodes, uint32_t id, uint32_t predecessor,
                            int64_t since)
{
    struct chain_node *node = &nodes[id];
    node->predecessor = predecessor;
    node->since = since;
    node->skip = id;
    if (predecessor == NO_ID)
        return;
    const struct chain_node *near = &nodes[predecessor], *far = &nodes[near->skip];
    node->depth = near->depth + 1;
    node->slept = near->slept;
    node->skip =
        near->depth - far->depth == far->depth - nodes[far->skip].depth ? far->skip : predecessor;
}

/* A thread that polls between sleeps needs one sleep to notice a flag. 0 if it does not poll. */
static int64_t polling_interval(const struct thread_history *thread, uint32_t activity,
                                int64_t since)
{
    const struct thread_wait *last = NULL;
    while (activity-- > 0 && (last || thread->waits.items[activity].end > since)) {
        const struct thread_wait *wait = &thread->waits.items[activity];
        if (wait->kind == WAIT_EXTERNAL && last)
            return wait->key.stack == last->key.stack ? last->end - last->start : 0;
        last = wait->kind == WAIT_EXTERNAL ? wait : last;
    }
    return 0;
}

bool polls(const struct thread_history *thread)
{
    return polling_interval(thread, (uint32_t)thread->waits.count, 0) > 0;
}

bool exited_in_tie(const struct activity_graph *graph, const struct thread_history *thread,
                   uint32_t id, int64_t end)
{
    return graph->exits_in_tie.items[id] ||
           end - thread->exited <= (end - thread->created) / TIE_DIVISOR +
                                       polling_interval(thread, (uint32_t)thread->waits.count, 0);
}

static sp_error *choose_chain(struct builder *builder, uint32_t id)
{
    struct activity_graph *graph = builder->graph;
    struct chain_node *nodes = graph->nodes.items, *node = &nodes[id];
    if (!node->activity) {
        set_predecessor(nodes, id, node->waker, builder->threads[node->thread].created);
        return NULL;
    }
    const struct thread_wait *wait = wait_before(&builder->threads[node->thread], node->activity);
    set_predecessor(nodes, id, id - 1, wait->start);
    int64_t *slack;
    int64_t idle = MAX(MIN(node->woken_at, builder->inference->index->end) - wait->start,
                       (int64_t)wait->margin_ns);
    TRY(keyed_find_or_add(&builder->slacks, id_pair(node->thread, wait->key.stack), slack, 0));
    *slack += idle;
    if (node->waker == NO_ID) {
        node->slept += idle;
        return NULL;
    }
    const struct chain_node *waker = &nodes[node->waker];
    const struct thread_history *waking = &builder->threads[waker->thread];
    int64_t lookback = MAX(
        TIE_DIVISOR * (*slack - polling_interval(waking, waker->activity, wait->start)), 2 * idle);
    uint32_t ours = chain_at(graph, id - 1, node->woken_at - lookback),
             theirs = chain_at(graph, node->waker, node->woken_at - lookback);
    /* Threads of one kind may still have different tasks, one of which may be to sleep. */
    bool is_as_busy = waker->slept - node->slept <= lookback;
    bool follows;
    if (wait->is_for_lock)
        follows =
            is_as_busy && work_is_shared(builder->inference->work, node->thread, waker->thread);
    else
        follows = ours == theirs || (ours != NO_ID && theirs != NO_ID && is_as_busy &&
                                     work_is_shared(builder->inference->work, nodes[ours].thread,
                                                    nodes[theirs].thread));
    node->is_tie = !follows && !wait->is_for_lock;
    bool ends =
        waker->activity == waking->waits.count && waking->exited <= wait->end + TYPICAL_LATENCY_NS;
    graph->exits_in_tie.items[waker->thread] |= node->is_tie && ends;
    if (follows)
        set_predecessor(nodes, id, node->waker, node->woken_at);
    *slack = follows || ends ? 0 : *slack;
    return NULL;
}

static struct chain_node make_node(const struct builder *builder, uint32_t thread,
                                   uint32_t activity, struct waker waker)
{
    const struct thread_wait *wait = wait_before(&builder->threads[thread], activity);
    struct chain_node node = {thread, activity, NO_ID, .woken_at = builder->threads[thread].created,
                              .has_guessed_waker = waker.is_guess};
    if (waker.thread != NO_ID)
        node.waker = builder->graph->first_node.items[waker.thread] + waker.activity;
    if (wait)
        node.woken_at = waker.thread != NO_ID ? waker.at : wait->woken_by ?: wait->end;
    return node;
}

/* With inexact times, two threads woken by a third can appear to have woken each other. */
static sp_error *break_cycle(struct builder *builder, struct chain_node *node)
{
    struct waker waker = {.thread = NO_ID};
    const struct thread_wait *wait = wait_before(&builder->threads[node->thread], node->activity);
    if (wait)
        TRY(waker_infer(builder->inference, node->thread, wait, wait->end,
                        builder->is_pending.items, &waker));
    waker.is_guess = true;
    *node = make_node(builder, node->thread, node->activity, waker);
    return NULL;
}

/* Chooses chains up to the node `last`, each after its waker's. */
static sp_error *resolve_up_to(struct builder *builder, uint32_t last)
{
    struct chain_node *nodes = builder->graph->nodes.items;
    TRY(vec_push(&builder->pending, last));
    while (builder->pending.count) {
        uint32_t goal = *vec_last(&builder->pending), thread = nodes[goal].thread,
                 id = builder->next_node.items[thread];
        builder->is_pending.items[thread] = id <= goal;
        if (id > goal) {
            builder->pending.count--;
            continue;
        }
        uint32_t waker = nodes[id].waker, other = waker == NO_ID ? NO_ID : nodes[waker].thread;
        if (other != NO_ID && waker >= builder->next_node.items[other]) {
            TRY(builder->is_pending.items[other] ? break_cycle(builder, &nodes[id])
                                                 : vec_push(&builder->pending, waker));
            continue;
        }
        TRY(choose_chain(builder, id));
        builder->next_node.items[thread]++;
    }
    return NULL;
}

static sp_error *add_nodes(struct builder *builder, uint32_t id)
{
    const struct thread_history *thread = &builder->threads[id];
    TRY(vec_push(&builder->graph->nodes,
                 make_node(builder, id, 0, waker_of_creation(builder->inference->index, id))));
    for (uint32_t i = 0; i < thread->waits.count; i++) {
        struct waker waker = {.thread = NO_ID};
        if (thread->waits.items[i].end != STILL_OPEN)
            TRY(waker_find(builder->inference, id, i, true, &waker));
        TRY(vec_push(&builder->graph->nodes, make_node(builder, id, i + 1, waker)));
    }
    return NULL;
}

sp_error *activity_graph_build(struct activity_graph *graph, struct inference *inference)
{
    const struct history *history = inference->index->history;
    SCOPED(builder_free)
    struct builder builder = {graph, history->threads.items, .inference = inference};
    size_t count = 0;
    vec_each (thread, &history->threads) {
        TRY(vec_push(&graph->first_node, (uint32_t)count));
        count += thread->waits.count + 1;
    }
    TRY(vec_reserve(&graph->nodes, count));
    TRY(vec_extend_to(&graph->exits_in_tie, history->threads.count));
    TRY(vec_extend_to(&builder.is_pending, history->threads.count));
    TRY(vec_append(&builder.next_node, graph->first_node.items, graph->first_node.count));
    for (uint32_t id = 0; id < history->threads.count; id++)
        TRY(add_nodes(&builder, id));
    for (uint32_t id = 0; id < history->threads.count; id++)
        TRY(resolve_up_to(&builder, graph->first_node.items[id] +
                                        (uint32_t)history->threads.items[id].waits.count));
    return NULL;
}
