#include "call_graph.h"

static sp_error *add_flow(struct call_graph *graph, struct flow flow, uint64_t value)
{
    if (value > INT64_MAX)
        return error_limit("the value %" PRIu64 " is too large for a profile", value);
    flow.value = (int64_t)value;
    return value ? vec_push(&graph->flows, flow) : NULL;
}

sp_error *call_graph_add_cost(struct call_graph *graph, uint32_t metric, uint32_t node,
                              sp_location_id location, uint64_t cost)
{
    return add_flow(graph, (struct flow){metric, node, SP_NONE, location, SP_NONE, 0}, cost);
}

sp_error *call_graph_add_weight(struct call_graph *graph, uint32_t metric, struct call call,
                                uint64_t weight)
{
    return add_flow(graph, (struct flow){metric, call.caller, call.callee, call.site, SP_NONE, 0},
                    weight);
}

sp_error *call_graph_add_calls(struct call_graph *graph, struct call call, uint64_t count)
{
    /* A cost of the caller with the callee as the leaf, so each count keeps its true caller. */
    struct flow counted = {graph->calls_metric, call.caller, SP_NONE, call.site, call.entry, 0};
    TRY(add_flow(graph, counted, count));
    return call_graph_add_weight(graph, graph->calls_metric, call, count);
}

void call_graph_free(struct call_graph *graph)
{
    vec_free(&graph->flows);
}
