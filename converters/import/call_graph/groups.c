/* Tarjan's strongly connected components, without recursion. */
#include "call_graph.h"

struct visit {
    size_t next_flow;
    uint32_t order;   /* of discovery, from 1; 0 if not yet seen */
    uint32_t lowlink; /* Tarjan's lowlink: the earliest reachable ungrouped node */
};

struct search {
    const struct call_graph *graph;
    struct visit *visits;
    uint32_t *group_of_node;
    id_vec path, ungrouped;
    uint32_t seen, group_count;
};

static void search_free(struct search *search)
{
    free(search->visits);
    vec_free(&search->path);
    vec_free(&search->ungrouped);
}

static sp_error *enter(struct search *search, uint32_t node)
{
    search->visits[node].order = search->visits[node].lowlink = ++search->seen;
    TRY(vec_push(&search->path, node));
    return vec_push(&search->ungrouped, node);
}

static void leave(struct search *search, uint32_t node)
{
    const struct visit *visit = &search->visits[node];
    if (--search->path.count) {
        struct visit *caller = &search->visits[*vec_last(&search->path)];
        caller->lowlink = MIN(caller->lowlink, visit->lowlink);
    }
    if (visit->lowlink != visit->order)
        return;
    while (search->group_of_node[node] == SP_NONE)
        search->group_of_node[search->ungrouped.items[--search->ungrouped.count]] =
            search->group_count;
    search->group_count++;
}

static sp_error *search_from(struct search *search, uint32_t root)
{
    const struct flow *flows = search->graph->flows.items;
    TRY(enter(search, root));
    while (search->path.count) {
        uint32_t node = *vec_last(&search->path);
        struct visit *visit = &search->visits[node];
        if (visit->next_flow == search->graph->flows.count ||
            flows[visit->next_flow].node != node) {
            leave(search, node);
            continue;
        }
        uint32_t callee = flows[visit->next_flow++].callee;
        if (callee == SP_NONE || search->group_of_node[callee] != SP_NONE)
            continue;
        if (search->visits[callee].order)
            visit->lowlink = MIN(visit->lowlink, search->visits[callee].order);
        else
            TRY(enter(search, callee));
    }
    return NULL;
}

static int compare_ends(const void *left, const void *right)
{
    const struct flow *a = left, *b = right;
    return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(a->callee, b->callee);
}

sp_error *call_graph_find_groups(struct call_graph *graph, id_vec *group_of_node)
{
    uint32_t node_count = 0;
    vec_each (flow, &graph->flows) {
        uint32_t last = flow->callee == SP_NONE ? flow->node : MAX(flow->node, flow->callee);
        node_count = MAX(node_count, last + 1);
    }
    TRY(ids_reset(group_of_node, node_count));
    SCOPED(search_free)
    struct search search = {.graph = graph, .group_of_node = group_of_node->items};
    TRY(allocate(search.visits, node_count));
    vec_sort(&graph->flows, compare_ends);
    for (size_t i = graph->flows.count; i-- > 0;)
        search.visits[graph->flows.items[i].node].next_flow = i;
    for (uint32_t node = 0; node < node_count; node++)
        if (!search.visits[node].order)
            TRY(search_from(&search, node));
    return NULL;
}
