/* Turns a call graph into stacks; call_graph.h describes the method. */
#include "call_graph.h"

#include "libsample/base/input.h"
#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/input_limits.h"
#include "libsample/profile/runs.h"

/* Proportional splitting can grow exponentially, so it may add only this many stacks in total. */
enum { MAX_EXTRA_STACKS = 1 << 16 };

/* A path from a root into a group, and the amount that flows along it. */
struct path {
    uint32_t parent;      /* SP_NONE at a root, which has no frames */
    uint32_t next;        /* another path into the same group */
    sp_location_id site;  /* of the last call */
    sp_location_id cycle; /* the frame of the cycle that made that call, or SP_NONE */
    int64_t amount;
};

struct group {
    int64_t total, assigned;
    int64_t weight, weight_seen;
    uint32_t first_path, path_count;
};

struct stack_writer {
    struct call_graph *graph;
    const sp_limits *limits;
    sp_profile *profile;
    sp_labels_id labels;
    id_vec group_of_node, cycle_frames, stack;
    struct group *groups;
    VEC(struct path) paths;
    int64_t *values;
    uint64_t extra_stacks_left, frames_left;
    size_t cycle_count, unsplit_count;
};

struct flow_span {
    struct flow *begin, *end;
};

static void stack_writer_free(struct stack_writer *writer)
{
    vec_free(&writer->group_of_node);
    vec_free(&writer->cycle_frames);
    vec_free(&writer->stack);
    vec_free(&writer->paths);
    free(writer->groups);
    free(writer->values);
}

static uint32_t group_id(const struct stack_writer *writer, uint32_t node)
{
    return writer->group_of_node.items[node];
}

static struct group *group_of(const struct stack_writer *writer, uint32_t node)
{
    return &writer->groups[group_id(writer, node)];
}

static bool stays_in_group(const struct stack_writer *writer, const struct flow *flow)
{
    return flow->callee != SP_NONE &&
           group_id(writer, flow->callee) == group_id(writer, flow->node);
}

/* Rounds down. `part` is at most `whole`. */
static int64_t share_of(int64_t amount, int64_t part, int64_t whole)
{
    return whole ? (int64_t)((__int128)amount * part / whole) : 0;
}

static const char *function_name_at(const sp_profile *profile, sp_location_id id)
{
    sp_location location = sp_profile_location(profile, id);
    return location.line_count ? sp_profile_function(profile, location.lines[0].function).name
                               : FRAME_UNKNOWN;
}

/* A cycle takes the name of its alphabetically first member, so that it matches between runs. */
static sp_error *name_cycles(struct stack_writer *writer)
{
    size_t count = writer->group_of_node.count;
    SCOPED_MEMORY const char **names = NULL;
    TRY(allocate(names, count));
    vec_each (flow, &writer->graph->flows) {
        if (!stays_in_group(writer, flow) || flow->callee == flow->node)
            continue;
        const char *name = function_name_at(writer->profile, flow->location);
        const char **first = &names[group_id(writer, flow->node)];
        if (!*first || strcmp(name, *first) < 0)
            *first = name;
    }
    TRY(ids_reset(&writer->cycle_frames, count));
    for (size_t i = 0; i < count; i++) {
        if (!names[i])
            continue;
        SCOPED_TEXT name = {0};
        text_printf(&name, "[cycle with %s]", names[i]);
        TRY(text_check(&name));
        TRY(profile_add_named_location(writer->profile, text_string(&name),
                                       &writer->cycle_frames.items[i]));
        writer->cycle_count++;
    }
    return NULL;
}

static int compare_flows(const void *left, const void *right, void *writer)
{
    const struct flow *a = left, *b = right;
    const uint32_t keys[][2] = {
        {a->metric, b->metric},     {group_id(writer, a->node), group_id(writer, b->node)},
        {a->node, b->node},         {a->callee, b->callee},
        {a->location, b->location}, {a->leaf, b->leaf},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

/* Orders flows by metric and group, sums equal ones, and drops those inside a group. */
static sp_error *fold_flows(struct stack_writer *writer)
{
    vec_sort_with(&writer->graph->flows, compare_flows, writer);
    struct flow *flows = writer->graph->flows.items;
    size_t kept = 0;
    vec_each (flow, &writer->graph->flows) {
        if (kept && compare_flows(&flows[kept - 1], flow, writer) == 0)
            TRY(add_checked(&flows[kept - 1].value, flow->value));
        else if (!stays_in_group(writer, flow))
            flows[kept++] = *flow;
    }
    writer->graph->flows.count = kept;
    return NULL;
}

/* Turns each call's weight into its share of the callee's total. Callees come first. */
static sp_error *propagate(struct stack_writer *writer, struct flow_span flows)
{
    bool are_costs =
        writer->graph->weights_are_costs && flows.begin->metric != writer->graph->calls_metric;
    for (struct flow *flow = flows.begin; flow < flows.end; flow++)
        if (flow->callee != SP_NONE)
            TRY(add_checked(&group_of(writer, flow->callee)->weight, flow->value));
    for (struct flow *flow = flows.begin; flow < flows.end; flow++) {
        if (flow->callee != SP_NONE) {
            struct group *callee = group_of(writer, flow->callee);
            int64_t shared = are_costs ? MIN(callee->total, callee->weight) : callee->total;
            callee->weight_seen += flow->value;
            flow->value = share_of(shared, callee->weight_seen, callee->weight) - callee->assigned;
            callee->assigned += flow->value;
        }
        TRY(add_checked(&group_of(writer, flow->node)->total, flow->value));
    }
    return NULL;
}

static sp_error *charge_frames(struct stack_writer *writer, size_t count)
{
    if (count > writer->frames_left)
        return error_limit("the call graph's stacks would exceed the size limit of %" PRIu64
                           " bytes",
                           limit_bytes(writer->limits));
    writer->frames_left -= count;
    return NULL;
}

static sp_error *add_path(struct stack_writer *writer, struct group *group, struct path path)
{
    if (writer->paths.count == SP_NONE)
        return error_limit("the call graph has too many paths");
    TRY(charge_frames(writer, sizeof path / sizeof(sp_location_id)));
    path.next = group->path_count++ ? group->first_path : SP_NONE;
    group->first_path = (uint32_t)writer->paths.count;
    return vec_push(&writer->paths, path);
}

static sp_error *push_frame(struct stack_writer *writer, sp_location_id frame)
{
    return frame == SP_NONE ? NULL : vec_push(&writer->stack, frame);
}

static sp_error *write_sample(struct stack_writer *writer, const struct flow *flow, struct path end)
{
    writer->stack.count = 0;
    TRY(push_frame(writer, flow->leaf));
    for (struct path path = end; path.parent != SP_NONE; path = writer->paths.items[path.parent]) {
        TRY(push_frame(writer, path.site));
        TRY(push_frame(writer, path.cycle));
    }
    TRY(check_depth(writer->limits, writer->stack.count));
    TRY(charge_frames(writer, writer->stack.count));
    writer->values[flow->metric] = end.amount;
    sp_sample sample = {writer->stack.items, writer->stack.count, writer->values, writer->labels};
    TRY(sp_profile_add_sample(writer->profile, &sample));
    writer->values[flow->metric] = 0;
    return NULL;
}

/* Moves an amount from a path into one of the flows that leave the path's group. */
static sp_error *extend(struct stack_writer *writer, uint32_t path, struct flow *flow,
                        int64_t amount)
{
    if (!amount)
        return NULL;
    flow->value -= amount;
    writer->paths.items[path].amount -= amount;
    struct path longer = {.parent = path,
                          .site = flow->location,
                          .cycle = writer->cycle_frames.items[group_id(writer, flow->node)],
                          .amount = amount};
    return flow->callee == SP_NONE ? write_sample(writer, flow, longer)
                                   : add_path(writer, group_of(writer, flow->callee), longer);
}

/* Every path gets its share of every flow: up to paths * flows results. */
static sp_error *split_in_proportion(struct stack_writer *writer, const struct group *group,
                                     struct flow_span flows)
{
    int64_t left = group->total;
    for (uint32_t path = group->first_path; path != SP_NONE;
         path = writer->paths.items[path].next) {
        int64_t amount = writer->paths.items[path].amount, seen = 0, assigned = 0;
        for (struct flow *flow = flows.begin; flow < flows.end; flow++) {
            seen += flow->value;
            int64_t share = share_of(amount, seen, left) - assigned;
            assigned += share;
            TRY(extend(writer, path, flow, share));
        }
        left -= amount;
    }
    return NULL;
}

/* Paths fill the flows in order: fewer than paths + flows results, with the same sums. */
static sp_error *split_in_order(struct stack_writer *writer, const struct group *group,
                                struct flow_span flows)
{
    uint32_t path = group->first_path;
    for (struct flow *flow = flows.begin; flow < flows.end && path != SP_NONE;) {
        TRY(extend(writer, path, flow, MIN(flow->value, writer->paths.items[path].amount)));
        if (flow->value)
            path = writer->paths.items[path].next;
        else
            flow++;
    }
    return NULL;
}

static sp_error *split_group(struct stack_writer *writer, struct flow_span flows)
{
    struct group *group = group_of(writer, flows.begin->node);
    if (group->total > group->assigned)
        TRY(add_path(writer, group,
                     (struct path){.parent = SP_NONE, .amount = group->total - group->assigned}));
    if (!group->path_count)
        return NULL;
    uint64_t extra = (group->path_count - 1) * (uint64_t)(flows.end - flows.begin - 1);
    if (extra > writer->extra_stacks_left) {
        writer->unsplit_count++;
        return split_in_order(writer, group, flows);
    }
    writer->extra_stacks_left -= extra;
    return split_in_proportion(writer, group, flows);
}

static sp_error *write_metric(struct stack_writer *writer, struct flow_span flows)
{
    memset(writer->groups, 0, writer->group_of_node.count * sizeof *writer->groups);
    writer->paths.count = 0;
    writer->extra_stacks_left = MAX_EXTRA_STACKS / sp_profile_metric_count(writer->profile);
    TRY(propagate(writer, flows));
    while (flows.end > flows.begin) {
        struct flow *first = flows.end - 1;
        while (first > flows.begin &&
               group_id(writer, first[-1].node) == group_id(writer, first->node))
            first--;
        TRY(split_group(writer, (struct flow_span){first, flows.end}));
        flows.end = first;
    }
    return NULL;
}

static sp_error *warn_of_estimates(const struct stack_writer *writer, const char *run)
{
    SCOPED_TEXT message = {0};
    text_printf(&message, "stacks and inclusive values are estimated from %s",
                writer->graph->weights_are_costs ? "call costs" : "call counts");
    if (writer->cycle_count)
        text_printf(&message, "; cycles are collapsed (%zu in all)", writer->cycle_count);
    if (writer->unsplit_count)
        text_add(&message, "; too many paths, so longer chains are arbitrary");
    TRY(text_check(&message));
    return warning_add(writer->profile, run, "estimate", "%s", text_string(&message));
}

sp_error *call_graph_write_stacks(struct call_graph *graph, const sp_limits *limits,
                                  const char *run, sp_profile *profile)
{
    SCOPED(stack_writer_free)
    struct stack_writer writer = {.graph = graph,
                                  .limits = limits,
                                  .profile = profile,
                                  .frames_left = limit_bytes(limits) / sizeof(sp_location_id)};
    TRY(profile_add_run_label(profile, run, &writer.labels));
    TRY(call_graph_find_groups(graph, &writer.group_of_node));
    TRY(allocate(writer.groups, writer.group_of_node.count));
    TRY(allocate(writer.values, sp_profile_metric_count(profile)));
    TRY(name_cycles(&writer));
    TRY(fold_flows(&writer));
    struct flow *flows = graph->flows.items;
    for (size_t begin = 0, end = 0; begin < graph->flows.count; begin = end) {
        while (end < graph->flows.count && flows[end].metric == flows[begin].metric)
            end++;
        TRY(write_metric(&writer, (struct flow_span){flows + begin, flows + end}));
    }
    return warn_of_estimates(&writer, run);
}
