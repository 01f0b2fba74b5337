/*
 * V8's .cpuprofile: a call tree, and for each sample its node and the microseconds since the one
 * before. V8 samples by the clock, whether the thread runs or not. A node also counts its samples
 * by line, but without their times.
 */
#include "json.h"

#include "converters/import/named_frames.h"
#include "libsample/profile/timeline.h"

#include <math.h>

struct node {
    const json_t *json;
    uint32_t parent;         /* NO_ID for the root */
    sp_location_id location; /* without a line, as V8 gives none for a call */
    uint64_t sample_count;
};

struct tick {
    uint64_t node; /* the sort key, so it must come first */
    int64_t time_us, length_us;
};

struct reader {
    const struct conversion *conversion;
    sp_profile *profile;
    sp_labels_id labels;
    VEC(struct node) nodes;
    struct int_map node_of_id;
    VEC(struct tick) ticks;
    id_vec stack;
};

static void reader_free(struct reader *reader)
{
    vec_free(&reader->nodes);
    int_map_free(&reader->node_of_id);
    vec_free(&reader->ticks);
    vec_free(&reader->stack);
}

static sp_error *add_location(struct reader *reader, const json_t *node, int64_t line,
                              sp_location_id *id)
{
    const json_t *frame = json_object_get(node, "callFrame");
    SCOPED_TEXT path = {0}, name = {0};
    sp_mapping_id mapping = SP_NONE;
    int64_t start_line = json_line_of(frame, "lineNumber", 0);
    add_path_of_url(&path, json_text_of(frame, "url"));
    text_add(&name, json_text_of(frame, "functionName"));
    if (!name.chars.count)
        text_printf(&name, "(anonymous %s:%" PRId64 ":%" PRId64 ")", base_name(text_string(&path)),
                    start_line, json_line_of(frame, "columnNumber", 0));
    TRY(error_first(text_check(&path), text_check(&name)));
    TRY(add_named_library(reader->profile, path.chars.count ? "[jit]" : LIBRARY_V8, &mapping));
    sp_function function = {text_string(&name), .file = text_string(&path), start_line};
    return add_named_frame(reader->profile, mapping, function, line, id);
}

static sp_error *find_node(const struct reader *reader, const json_t *value, uint32_t *index)
{
    int64_t id;
    TRY(json_to_integer(value, 1, "a node's id", &id));
    *index = int_map_get(&reader->node_of_id, (uint64_t)id);
    return *index == NO_ID ? error_format("there is no node %" PRId64, id) : NULL;
}

static sp_error *read_nodes(struct reader *reader, const json_t *root)
{
    const json_t *nodes;
    TRY(json_get_array(root, "nodes", &nodes));
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        struct node node = {json_array_get(nodes, i), .parent = NO_ID};
        int64_t id;
        TRY(json_to_integer(json_object_get(node.json, "id"), 1, "a node's id", &id));
        if (int_map_get(&reader->node_of_id, (uint64_t)id) != NO_ID)
            return error_format("two nodes have the id %" PRId64, id);
        TRY(int_map_put(&reader->node_of_id, (uint64_t)id, i));
        TRY(add_location(reader, node.json, 0, &node.location));
        TRY(vec_push(&reader->nodes, node));
    }
    /* A file has either of these. */
    for (uint32_t index = 0, child; index < reader->nodes.count; index++) {
        struct node *node = &reader->nodes.items[index];
        const json_t *children = json_object_get(node->json, "children"),
                     *parent = json_object_get(node->json, "parent");
        if (json_is_number(parent))
            TRY(find_node(reader, parent, &node->parent));
        for (size_t i = 0; i < json_array_size(children); i++) {
            TRY(find_node(reader, json_array_get(children, i), &child));
            reader->nodes.items[child].parent = index;
        }
    }
    return NULL;
}

static int compare_times(const void *left, const void *right)
{
    const struct tick *a = left, *b = right;
    return COMPARE(a->time_us, b->time_us);
}

static int compare_nodes(const void *left, const void *right)
{
    return 2 * compare_leading_u64(left, right) + compare_times(left, right);
}

/* As in Chrome's tools, a sample lasts until the next one. A few come out of order. */
static sp_error *read_ticks(struct reader *reader, const json_t *root, int64_t duration_us)
{
    const json_t *samples, *deltas;
    TRY(json_get_array(root, "samples", &samples));
    TRY(json_get_array(root, "timeDeltas", &deltas));
    if (json_array_size(samples) != json_array_size(deltas))
        return error_format("there are %zu samples, but %zu times", json_array_size(samples),
                            json_array_size(deltas));
    int64_t now = 0, delta;
    for (size_t i = 0; i < json_array_size(samples); i++) {
        uint32_t node;
        TRY(find_node(reader, json_array_get(samples, i), &node));
        TRY(json_to_integer(json_array_get(deltas, i), 1, "a sample's time", &delta));
        if (imaxabs(now += delta) > MAX_MOMENT_US)
            return error_limit("the time of sample %zu is out of range", i + 1);
        TRY(vec_push(&reader->ticks, (struct tick){node, .time_us = MAX(now, 0)}));
        reader->nodes.items[node].sample_count++;
    }
    vec_sort(&reader->ticks, compare_times);
    vec_each (tick, &reader->ticks)
        tick->length_us = MAX(
            (tick == vec_last(&reader->ticks) ? duration_us : tick[1].time_us) - tick->time_us, 0);
    return NULL;
}

static sp_error *find_stack(struct reader *reader, uint32_t index)
{
    reader->stack.count = 0;
    for (; index != NO_ID; index = reader->nodes.items[index].parent) {
        const struct node *node = &reader->nodes.items[index];
        const char *name = json_text_of(json_object_get(node->json, "callFrame"), "functionName");
        if (reader->stack.count == reader->nodes.count)
            return error_format("the nodes form a cycle");
        if (reader->stack.count && node->parent == NO_ID && equal(name, "(root)"))
            break;
        TRY(check_depth(&reader->conversion->options->limits, reader->stack.count + 1));
        TRY(vec_push(&reader->stack, node->location));
    }
    return NULL;
}

static sp_error *add_tick(struct reader *reader, struct tick tick, int64_t count)
{
    sp_sample sample = {reader->stack.items, reader->stack.count,
                        (int64_t[]){count, tick.length_us * NS_PER_US}, reader->labels};
    sp_moment moment = {0, tick.time_us, tick.length_us, MAX(tick.length_us, 1)};
    return sp_profile_add_timed_sample(reader->profile, &sample, &moment, 1);
}

/* A step that visits each of `count` places once, and leaves no stretch of them for last. */
static uint64_t scattering_step(uint64_t count)
{
    for (uint64_t step = (uint64_t)((double)count * (sqrt(5) - 1) / 2);; step++) {
        uint64_t a = count, b = step;
        while (b) {
            uint64_t rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return step;
    }
}

static double ticks_on_line(const json_t *lines, size_t index)
{
    return fmin(fmax(json_number_value(json_object_get(json_array_get(lines, index), "ticks")), 0),
                INT32_MAX);
}

/* Each line gets its share of the node's samples, spread evenly over their times. */
static sp_error *add_node(struct reader *reader, const struct tick *ticks)
{
    const struct node *node = &reader->nodes.items[ticks->node];
    const json_t *lines = json_object_get(node->json, "positionTicks");
    uint64_t count = node->sample_count, step = scattering_step(count), done = 0;
    double total = 0, passed = 0;
    TRY(find_stack(reader, (uint32_t)ticks->node));
    for (size_t i = 0; i < json_array_size(lines); i++)
        total += ticks_on_line(lines, i);
    for (size_t i = 0; done < count; i++) {
        passed += ticks_on_line(lines, i);
        uint64_t end = passed < total ? (uint64_t)round((double)count * passed / total) : count;
        TRY(add_location(reader, node->json, json_line_of(json_array_get(lines, i), "line", 1),
                         &reader->stack.items[0]));
        for (; done < end; done++)
            TRY(add_tick(reader, ticks[done * step % count], 1));
    }
    return NULL;
}

static sp_error *add_samples(struct reader *reader)
{
    if (!reader->ticks.count)
        return error_format("the file contains no samples");
    struct tick before_first = {.length_us = reader->ticks.items->time_us};
    vec_sort(&reader->ticks, compare_nodes);
    for (size_t i = 0; i < reader->ticks.count;
         i += reader->nodes.items[reader->ticks.items[i].node].sample_count)
        TRY(add_node(reader, &reader->ticks.items[i]));
    if (!before_first.length_us)
        return NULL;
    reader->stack.count = 1;
    TRY(profile_add_named_location(reader->profile, FRAME_UNSAMPLED, &reader->stack.items[0]));
    return add_tick(reader, before_first, 0);
}

static sp_error *read_cpuprofile(struct conversion *conversion, sp_profile **profile)
{
    SCOPED_JSON *root = NULL;
    int64_t start_us, end_us;
    TRY(json_parse_input(conversion, &root));
    TRY(profile_begin(profile));
    TRY(sp_profile_add_metric(*profile, METRIC_WALL, "nanoseconds"));
    SCOPED(reader_free) struct reader reader = {conversion, .profile = *profile};
    TRY(profile_add_run_label(*profile, conversion->run.text, &reader.labels));
    TRY(read_nodes(&reader, root));
    TRY(json_to_integer(json_object_get(root, "startTime"), 1, "startTime", &start_us));
    TRY(json_to_integer(json_object_get(root, "endTime"), 1, "endTime", &end_us));
    if (end_us < start_us || end_us - start_us > MAX_MOMENT_US)
        return error_format("endTime is out of range");
    TRY(read_ticks(&reader, root, end_us - start_us));
    TRY(add_samples(&reader));
    return sp_profile_set_header(*profile,
                                 &(sp_header){.duration_ns = (end_us - start_us) * NS_PER_US,
                                              .default_metric = METRIC_WALL});
}

/* Chrome's traces and heap profiles have call frames too. */
static bool recognizes_cpuprofile(struct bytes start)
{
    return begins_json_object(start) &&
           (bytes_contain(start, "\"callFrame\"") || bytes_contain(start, "\"timeDeltas\"")) &&
           !bytes_contain(start, "\"traceEvents\"") && !bytes_contain(start, "\"selfSize\"");
}

const struct converter cpuprofile_converter = {
    "cpuprofile", .is_text = true, .size_divisor = JSON_SIZE_DIVISOR,
    .recognizes = recognizes_cpuprofile, .read = read_cpuprofile};
