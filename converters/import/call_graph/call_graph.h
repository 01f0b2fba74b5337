/* Stacks for profilers that record only who called whom. */
#pragma once

#include "libsample/base/vec.h"

/* A value of one metric that leaves a node: spent in its own code, or passed to a callee. */
struct flow {
    uint32_t metric, node;
    uint32_t callee;         /* SP_NONE if the value is spent here */
    sp_location_id location; /* in `node` */
    sp_location_id leaf;     /* one more frame to charge a spent value to, or SP_NONE */
    int64_t value;           /* positive; with a callee, the weight of this caller among others */
};

/* All zeros is an empty one. Nodes are functions, which the reader numbers densely from 0. */
struct call_graph {
    VEC(struct flow) flows;
    uint32_t calls_metric;
    /* Outside calls_metric, weights are measured costs: what they leave over has no caller. */
    bool weights_are_costs;
};

struct call {
    uint32_t caller, callee;
    sp_location_id site, entry;
};

MUST_USE sp_error *call_graph_add_cost(struct call_graph *graph, uint32_t metric, uint32_t node,
                                       sp_location_id location, uint64_t cost);
/* A callee's cost in this metric is shared among its callers by weight. */
MUST_USE sp_error *call_graph_add_weight(struct call_graph *graph, uint32_t metric,
                                         struct call call, uint64_t weight);
/* Charges calls_metric to the callee's entry. */
MUST_USE sp_error *call_graph_add_calls(struct call_graph *graph, struct call call, uint64_t count);
void call_graph_free(struct call_graph *graph);

/*
 * Numbers the groups of nodes that call each other in a circle, so that a callee's group never
 * comes after its caller's. A node outside any cycle is a group of its own. Reorders the flows.
 */
MUST_USE sp_error *call_graph_find_groups(struct call_graph *graph, id_vec *group_of_node);

/* Adds the samples, and the warning that they are estimates. The graph is used up. */
MUST_USE sp_error *call_graph_write_stacks(struct call_graph *graph, const sp_limits *limits,
                                           const char *run, sp_profile *profile);
