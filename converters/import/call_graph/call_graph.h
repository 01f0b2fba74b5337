/*
 * Estimates stacks for profilers that record only callers and callees (gprof, callgrind).
 *
 * A reader adds self costs and weighted calls (build.c). groups.c collapses each cycle into a
 * group, which makes each metric a flow through an acyclic graph. In stacks.c, a pass from the
 * leaves shares each group's inclusive value among its callers, and a pass from the roots splits
 * the flow into paths. Amounts are integers and flow is conserved, so all totals stay exact.
 */
#pragma once

#include "libsample/base/vec.h"

/* A value of one metric at a node: either a self cost or an edge to a callee. */
struct flow {
    uint32_t metric, node;
    uint32_t callee;         /* SP_NONE for a self cost */
    sp_location_id location; /* in `node` */
    sp_location_id leaf;     /* an extra leaf frame for a self cost, or SP_NONE */
    int64_t value;           /* positive; for an edge, this caller's weight */
};

/* Zero-initialize before use. Nodes are functions, which the reader numbers densely from 0. */
struct call_graph {
    VEC(struct flow) flows;
    uint32_t calls_metric;
    /* Weights are measured costs (except in calls_metric), so any remainder has no caller. */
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

/* Numbers the strongly connected components (groups), so that a callee's group never comes after
 * its caller's. A node outside any cycle is its own group. Reorders the flows. */
MUST_USE sp_error *call_graph_find_groups(struct call_graph *graph, id_vec *group_of_node);

/* Adds the samples, and a warning that the stacks are estimated. Consumes the graph. */
MUST_USE sp_error *call_graph_write_stacks(struct call_graph *graph, const sp_limits *limits,
                                           const char *run, sp_profile *profile);
