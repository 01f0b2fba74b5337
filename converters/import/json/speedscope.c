/*
 * speedscope's file: a table of frames, and a profile for each thread. A "sampled" profile lists
 * stacks with their weights, and an "evented" one the times at which frames open and close.
 */
#include "json.h"

#include "converters/import/named_frames.h"
#include "libsample/profile/timeline.h"
#include "libsample/profile/unit_scale.h"

#include <math.h>

enum { MAX_METRICS = 4 }; /* samples, time, space and weight */

struct reader {
    const struct conversion *conversion;
    sp_profile *profile;
    bool is_own_export;
    bool counts_samples; /* in the first metric */
    bool has_fractions;  /* among the values that have no unit */
    id_vec locations;    /* by frame */
    id_vec open, stack;  /* outermost first, and innermost first */
    struct moment_log log;

    /* Of the current profile: */
    size_t column;
    double scale; /* from its unit to the metric's */
    bool is_time;
    sp_labels_id labels;
};

static void reader_free(struct reader *reader)
{
    vec_free(&reader->locations);
    vec_free(&reader->open);
    vec_free(&reader->stack);
    vec_free(&reader->log.moments);
}

/* The frames with one name and file. */
struct functions {
    struct interner keys;
    id_vec of_frame;
    VEC(int64_t) first_lines;
};

static void functions_free(struct functions *functions)
{
    interner_free(&functions->keys);
    vec_free(&functions->of_frame);
    vec_free(&functions->first_lines);
}

/* Some producers give the line that ran, and others the function's first. So the lowest stands for
 * the first, which a function needs to be told from a namesake in another file. */
static sp_error *find_functions(const json_t *frames, struct functions *functions)
{
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        SCOPED_TEXT key = {0};
        uint32_t id;
        text_printf(&key, "%s\n%s", json_text_of(frame, "name"), json_text_of(frame, "file"));
        TRY(text_check(&key));
        TRY(intern_string(&functions->keys, text_string(&key), &id));
        TRY(vec_push(&functions->of_frame, id));
        TRY(vec_extend_to(&functions->first_lines, id + 1));
        int64_t line = json_line_of(frame, "line", 1), *first = &functions->first_lines.items[id];
        *first = line && (!*first || line < *first) ? line : *first;
    }
    return NULL;
}

static sp_error *read_frames(struct reader *reader, const json_t *root)
{
    const json_t *frames;
    SCOPED(functions_free) struct functions functions = {0};
    TRY(json_get_array(json_object_get(root, "shared"), "frames", &frames));
    TRY(find_functions(frames, &functions));
    TRY(vec_extend_to(&reader->locations, functions.of_frame.count));
    for (size_t i = 0; i < functions.of_frame.count; i++) {
        const json_t *frame = json_array_get(frames, i);
        SCOPED_TEXT name = {0}, path = {0};
        conversion_add_frame_name(reader->conversion, &name, json_text_of(frame, "name"));
        add_path_of_url(&path, json_text_of(frame, "file"));
        TRY(error_first(text_check(&name), text_check(&path)));
        sp_function function = {
            name.chars.count ? text_string(&name) : FRAME_UNKNOWN, .file = text_string(&path),
            .start_line = functions.first_lines.items[functions.of_frame.items[i]]};
        TRY(add_named_frame(reader->profile, SP_NONE, function,
                            reader->is_own_export ? 0 : json_line_of(frame, "line", 1),
                            &reader->locations.items[i]));
    }
    return NULL;
}

static bool has_fractions(const json_t *profile)
{
    const json_t *weights = json_object_get(profile, "weights"),
                 *events = json_object_get(profile, "events");
    for (size_t i = 0; i < MAX(json_array_size(weights), json_array_size(events)); i++) {
        double value = json_number_value(json_array_get(weights, i)
                                             ?: json_object_get(json_array_get(events, i), "at"));
        if (value != round(value))
            return equal(json_text_of(profile, "unit"), "none");
    }
    return false;
}

/* Equal weights show that a producer wrote each sample, and did not sum them. */
static bool lists_single_samples(const json_t *profile)
{
    const json_t *weights = json_object_get(profile, "weights");
    for (size_t i = 1; i < json_array_size(weights); i++)
        if (!json_equal(json_array_get(weights, i), json_array_get(weights, 0)))
            return false;
    return weights && unit_scale_of(json_text_of(profile, "unit")).kind == UNIT_TIME;
}

static sp_error *choose_metric(struct reader *reader, const char *unit)
{
    struct unit_scale scale = unit_scale_of(unit);
    sp_metric metric = {METRIC_WEIGHT, reader->has_fractions ? UNIT_MILLIONTHS : "count"};
    if (scale.kind == UNIT_TIME || scale.kind == UNIT_SIZE)
        metric = scale.kind == UNIT_TIME ? (sp_metric){"time", "nanoseconds"}
                                         : (sp_metric){"space", "bytes"};
    else if (equal(unit, "none"))
        scale.factor = reader->has_fractions ? MILLIONTHS : 1;
    else
        return error_format("'%.40s' is not a unit", unit);
    reader->is_time = scale.kind == UNIT_TIME;
    reader->scale = (double)scale.factor;
    if (succeeded(sp_profile_find_metric(reader->profile, metric.name, &reader->column)))
        return NULL;
    reader->column = sp_profile_metric_count(reader->profile);
    return sp_profile_add_metric(reader->profile, metric.name, metric.unit);
}

static sp_error *find_frame(const struct reader *reader, const json_t *value, sp_location_id *id)
{
    int64_t index;
    TRY(json_to_integer(value, 1, "a frame", &index));
    if (index < 0 || (uint64_t)index >= reader->locations.count)
        return error_format("there is no frame %" PRId64, index);
    *id = reader->locations.items[index];
    return NULL;
}

static sp_error *open_frame(struct reader *reader, sp_location_id id)
{
    TRY(check_depth(&reader->conversion->options->limits, reader->open.count + 1));
    return vec_push(&reader->open, id);
}

/* Adds the open frames as a stack. */
static sp_error *add_stack(struct reader *reader, int64_t start, int64_t weight)
{
    int64_t values[MAX_METRICS] = {reader->counts_samples};
    uint32_t id;
    if (!weight)
        return NULL;
    values[reader->column] = weight;
    reader->stack.count = 0;
    for (size_t i = reader->open.count; i-- > 0;)
        TRY(vec_push(&reader->stack, reader->open.items[i]));
    sp_sample sample = {reader->stack.items, reader->stack.count, values, reader->labels};
    TRY(profile_add_numbered_sample(reader->profile, &sample, &id));
    int64_t start_us = start / NS_PER_US, length_us = (start + weight) / NS_PER_US - start_us;
    sp_moment moment = {id, start_us, length_us, weight};
    if (!reader->is_time || weight < 0)
        return NULL;
    return moment_is_valid(&moment) && start >= 0 ? moment_log_add(&reader->log, moment)
                                                  : error_limit("a time is out of range");
}

static sp_error *read_sampled(struct reader *reader, const json_t *profile, int64_t start)
{
    const json_t *samples, *weights;
    TRY(json_get_array(profile, "samples", &samples));
    TRY(json_get_array(profile, "weights", &weights));
    if (json_array_size(samples) != json_array_size(weights))
        return error_format("there are %zu samples, but %zu weights", json_array_size(samples),
                            json_array_size(weights));
    /* The format has no negative weights, so a difference is exported as two profiles. */
    bool is_negated =
        reader->is_own_export && starts_with(json_text_of(profile, "name"), "Decreases. ");
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *stack = json_array_get(samples, i);
        int64_t weight;
        TRY(json_to_integer(json_array_get(weights, i), reader->scale, "a weight", &weight));
        if (weight < 0 || weight >= INT64_MAX / 2 - start || !json_is_array(stack))
            return error_format("sample %zu is not a stack with a valid weight", i + 1);
        reader->open.count = 0;
        for (size_t depth = 0; depth < json_array_size(stack); depth++) {
            sp_location_id id;
            TRY(find_frame(reader, json_array_get(stack, depth), &id));
            TRY(open_frame(reader, id));
        }
        TRY(add_stack(reader, start, is_negated ? -weight : weight));
        start += weight;
    }
    return NULL;
}

static sp_error *apply_event(struct reader *reader, const json_t *event, int64_t origin,
                             int64_t *now)
{
    const char *type = json_text_of(event, "type");
    int64_t at;
    sp_location_id id = SP_NONE;
    TRY(json_to_integer(json_object_get(event, "at"), reader->scale, "its time", &at));
    TRY(find_frame(reader, json_object_get(event, "frame"), &id));
    if (at - origin < *now)
        return error_format("its time is out of order");
    if (reader->open.count)
        TRY(add_stack(reader, *now, at - origin - *now));
    *now = at - origin;
    if (equal(type, "O"))
        return open_frame(reader, id);
    if (!equal(type, "C") || !reader->open.count || *vec_last(&reader->open) != id)
        return error_format("it neither opens a frame nor closes the innermost one");
    reader->open.count--;
    return NULL;
}

static sp_error *read_evented(struct reader *reader, const json_t *profile, int64_t origin,
                              int64_t now)
{
    const json_t *events;
    TRY(json_get_array(profile, "events", &events));
    reader->open.count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        TRY(error_context(apply_event(reader, json_array_get(events, i), origin, &now), "event %zu",
                          i + 1));
    return reader->open.count
               ? warning_add(reader->profile, reader->conversion->run.text, "open-frames",
                             "some frames never close, so they end at the last event")
               : NULL;
}

/* The format has no thread ids, so the profile's number stands for one. */
static sp_error *label_thread(struct reader *reader, const json_t *profile, size_t number,
                              bool is_only)
{
    sp_label labels[] = {{LABEL_RUN, .text = reader->conversion->run.text},
                         {"tid", .number = (int64_t)number},
                         {"comm", .text = json_text_of(profile, "name")}};
    /* A single profile is named after the command, which may hold secrets. */
    return sp_profile_add_labels(reader->profile, labels, is_only ? 1 : COUNT_OF(labels),
                                 &reader->labels);
}

static sp_error *read_start(struct reader *reader, const json_t *profile, int64_t *start)
{
    TRY(choose_metric(reader, json_text_of(profile, "unit")));
    return json_to_integer(json_object_get(profile, "startValue"), reader->scale, "startValue",
                           start);
}

static sp_error *read_thread(struct reader *reader, const json_t *profile, int64_t first_time)
{
    const char *type = json_text_of(profile, "type");
    int64_t start = 0;
    TRY(read_start(reader, profile, &start));
    int64_t origin = reader->is_time ? first_time : start;
    if (equal(type, "sampled"))
        return read_sampled(reader, profile, start - origin);
    return equal(type, "evented") ? read_evented(reader, profile, origin, start - origin)
                                  : error_format("'%.40s' is not a type of profile", type);
}

static sp_error *finish(struct reader *reader, bool has_times)
{
    sp_header header = {.default_metric =
                            sp_profile_metric(reader->profile, reader->counts_samples).name};
    for (size_t i = 0; has_times && i < reader->log.moments.count; i++) {
        sp_moment moment = reader->log.moments.items[i];
        header.duration_ns =
            MAX(header.duration_ns, (moment.start_us + moment.duration_us) * NS_PER_US);
        TRY(profile_add_moment(reader->profile, moment));
    }
    TRY(moment_log_record_grain(&reader->log, reader->profile, reader->conversion->run.text));
    return sp_profile_set_header(reader->profile, &header);
}

static sp_error *read_speedscope(struct conversion *conversion, sp_profile **profile)
{
    SCOPED_JSON *root = NULL;
    const json_t *threads;
    TRY(json_parse_input(conversion, &root));
    TRY(json_get_array(root, "profiles", &threads));
    TRY(profile_begin_without_metrics(profile));
    SCOPED(reader_free)
    struct reader reader = {conversion, *profile,
                            .is_own_export =
                                starts_with(json_text_of(root, "exporter"), "libsample@")};
    TRY(read_frames(&reader, root));
    size_t count = json_array_size(threads);
    if (!count)
        return error_format("the file contains no profile");
    reader.counts_samples = !reader.is_own_export;
    for (size_t i = 0; i < count; i++) {
        reader.has_fractions |= has_fractions(json_array_get(threads, i));
        reader.counts_samples &= lists_single_samples(json_array_get(threads, i));
    }
    if (reader.counts_samples)
        TRY(sp_profile_add_metric(*profile, "samples", "count"));
    int64_t first_time = INT64_MAX, start = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(error_context(read_start(&reader, json_array_get(threads, i), &start), "profile %zu",
                          i + 1));
        first_time = reader.is_time ? MIN(first_time, start) : first_time;
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *thread = json_array_get(threads, i);
        TRY(label_thread(&reader, thread, i + 1, count == 1));
        TRY(error_context(read_thread(&reader, thread, first_time), "profile %zu", i + 1));
    }
    /* An export says so if its order means nothing. */
    return finish(&reader, !json_is_false(json_object_get(root, "inTimeOrder")));
}

static bool recognizes_speedscope(struct bytes start)
{
    return begins_json_object(start) &&
           (bytes_contain(start, "www.speedscope.app") || bytes_contain(start, "\"profiles\"") ||
            (bytes_contain(start, "\"shared\"") && bytes_contain(start, "\"frames\"") &&
             !bytes_contain(start, "\"meta\"")));
}

const struct converter speedscope_converter = {
    "speedscope", .is_text = true, .size_divisor = JSON_SIZE_DIVISOR,
    .recognizes = recognizes_speedscope, .read = read_speedscope};
