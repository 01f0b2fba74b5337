#include "counts.h"

#include <math.h>

/* These were chosen by comparing with exact counts from callgrind, on the programs of the
 * benchmark. */

/* How strongly a branch is drawn towards even odds, as a weight in instructions. */
#define SMOOTHING 0.5
/* A block without a sample may still have run, so it counts as this much of one. */
#define PRIOR_SAMPLES 0.01
/* If such a block's flow would bring fewer samples than this, it is reported as never run. */
#define COLD_SAMPLES 0.5
enum { ROUNDS = 300 }; /* more change the counts by less than their error */

enum side { IN, OUT };

struct flow_edge {
    uint32_t other, next; /* the node at its other end, and this node's next edge on that side */
};

struct flow_node {
    double samples, size;
    double log_flow, log_factors[2]; /* by side */
    uint32_t first_edges[2];
};

/* The blocks, and then a node for all that is outside the function and one for indirect jumps. */
struct flow_graph {
    VEC(struct flow_node) nodes;
    VEC(struct flow_edge) edges;
};

static void flow_graph_free(struct flow_graph *graph)
{
    vec_free(&graph->nodes);
    vec_free(&graph->edges);
}

static sp_error *add_edge(struct flow_graph *graph, uint32_t from, uint32_t to)
{
    const uint32_t ends[] = {[IN] = to, [OUT] = from};
    for (enum side side = IN; side <= OUT; side++) {
        uint32_t *first = &graph->nodes.items[ends[side]].first_edges[side];
        TRY(vec_push(&graph->edges, (struct flow_edge){ends[!side], *first}));
        *first = (uint32_t)graph->edges.count - 1;
    }
    return NULL;
}

static bool has_edges(const struct flow_graph *graph, uint32_t id, enum side side)
{
    return graph->nodes.items[id].first_edges[side] != NO_ID;
}

/* An indirect jump may be a tail call, or reach any block that nothing else does. */
static sp_error *build_graph(struct flow_graph *graph, const struct basic_blocks *blocks)
{
    uint32_t outside = (uint32_t)blocks->list.count, indirect = outside + 1;
    for (uint32_t id = 0; id <= indirect; id++)
        TRY(vec_push(&graph->nodes,
                     (struct flow_node){.size = id < outside ? blocks->list.items[id].count : 0,
                                        .first_edges = {NO_ID, NO_ID}}));
    TRY(add_edge(graph, outside, 0));
    TRY(add_edge(graph, indirect, outside));
    for (uint32_t id = 0; id < outside; id++)
        for (size_t i = 0; i < 2; i++) {
            uint32_t to = blocks->list.items[id].successors[i];
            to = to == LEAVES_FUNCTION ? outside : to == JUMPS_INDIRECTLY ? indirect : to;
            if (to != NO_ID)
                TRY(add_edge(graph, id, to));
        }
    for (uint32_t id = 0; id < outside; id++)
        if (!has_edges(graph, id, IN))
            TRY(add_edge(graph, indirect, id));
    /* Without such a jump, those blocks are where exceptions land. */
    return has_edges(graph, indirect, IN) ? NULL : add_edge(graph, outside, indirect);
}

/* An instruction that stalls gets many samples for each time that it runs. Taking the mean of the
 * square roots damps that; adding 1 first keeps it linear for sparse samples. */
static sp_error *add_samples(struct flow_graph *graph, const struct basic_blocks *blocks,
                             const struct hit *hits, size_t hit_count)
{
    SCOPED_VEC(double) samples = {0}; /* by instruction */
    TRY(vec_extend_to(&samples, blocks->instructions.count));
    for (size_t i = 0; i < hit_count; i++) {
        size_t after = vec_upper_bound(&blocks->instructions, address, hits[i].address);
        samples.items[after ? after - 1 : 0] += hits[i].samples;
    }
    for (size_t id = 0; id < blocks->list.count; id++) {
        struct basic_block block = blocks->list.items[id];
        double roots = 0;
        for (size_t i = block.first; i < block.first + block.count; i++)
            roots += sqrt(samples.items[i] + 1);
        graph->nodes.items[id].samples = block.count * (pow(roots / block.count, 2) - 1);
    }
    return NULL;
}

/* The logarithm of the sum of the neighbours' factors. Every node has edges on both sides. */
static double log_neighbours(const struct flow_graph *graph, const struct flow_node *node,
                             enum side side)
{
    double sum = -INFINITY;
    for (uint32_t at = node->first_edges[side]; at != NO_ID; at = graph->edges.items[at].next) {
        double term = graph->nodes.items[graph->edges.items[at].other].log_factors[!side];
        sum = isinf(sum) ? term : fmax(sum, term) + log1p(exp(-fabs(sum - term)));
    }
    return sum;
}

static void refit(const struct flow_graph *graph, struct flow_node *node)
{
    double in = log_neighbours(graph, node, IN), out = log_neighbours(graph, node, OUT);
    double guess = node->size > 0 ? log((node->samples + PRIOR_SAMPLES) / node->size) : 0;
    node->log_flow = (node->size * guess + SMOOTHING * (in + out)) / (node->size + 2 * SMOOTHING);
    node->log_factors[IN] = node->log_flow - in;
    node->log_factors[OUT] = node->log_flow - out;
}

sp_error *estimate_counts(const struct basic_blocks *blocks, const struct hit *hits,
                          size_t hit_count, struct block_counts *counts)
{
    SCOPED(flow_graph_free) struct flow_graph graph = {0};
    if (!blocks->list.count)
        return NULL;
    TRY(build_graph(&graph, blocks));
    struct flow_node *nodes = graph.nodes.items;
    TRY(add_samples(&graph, blocks, hits, hit_count));
    /* Sweeps in both directions carry a change through a chain of blocks in one round. */
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < graph.nodes.count; i++)
            refit(&graph, &nodes[round % 2 ? graph.nodes.count - 1 - i : i]);
    for (size_t i = 0; i < blocks->list.count; i++) {
        double flow = exp(nodes[i].log_flow);
        bool is_cold = nodes[i].samples == 0 && flow * nodes[i].size < COLD_SAMPLES;
        TRY(vec_push(&counts->of_block, is_cold ? 0 : flow));
    }
    counts->entries = exp(nodes[blocks->list.count].log_factors[OUT] + nodes[0].log_factors[IN]);
    return NULL;
}
