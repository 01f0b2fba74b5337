/*
 * The Firefox Profiler's processed format, version 49, which every later release upgrades. The
 * Gecko format would be simpler, but its samples have no weights.
 */
#include "tables.h"

#include "converters/export/export.h"
#include "libsample/analysis/timeline/activity.h"
#include "libsample/analysis/timeline/replay.h"
#include "libsample/base/escape.h"
#include "libsample/profile/unit_scale.h"

/* The profiler selects samples by start time, so long ones are split. These limit the pieces. */
enum { PIECES_PER_RUN = 2000, TOTAL_PIECES = 200000 };
#define MAX_WAIT_GAP_MS 0.002 /* timestamps are rounded to microseconds */

struct point {
    double time_ms, weight;
    double cpu_us;  /* since the previous point */
    uint32_t stack; /* NO_ID for a gap in the thread's samples */
};

struct wait_marker {
    double start_ms, end_ms;
    uint32_t stack;
    enum category category;
};

struct writer {
    struct export *export;
    struct firefox_shared shared;
    struct replay replay;
    struct unit_scale unit;
    double interval_us, piece_us;
    struct interner runs;
};

struct track {
    struct firefox_tables tables;
    VEC(struct point) points;
    VEC(struct wait_marker) waits;
    double end_us, cpu_us;
};

static void writer_free(struct writer *writer)
{
    firefox_shared_free(&writer->shared);
    replay_free(&writer->replay);
    interner_free(&writer->runs);
}

static void track_free(struct track *track)
{
    firefox_tables_free(&track->tables);
    vec_free(&track->points);
    vec_free(&track->waits);
}

static double weight_of(const struct writer *writer, int64_t value)
{
    return (double)value * (double)writer->unit.factor /
           (writer->unit.kind == UNIT_TIME       ? NS_PER_MS
            : writer->unit.kind == UNIT_FRACTION ? MILLIONTHS
                                                 : 1);
}

static sp_error *add_point(struct track *track, double time_us, double weight, uint32_t stack)
{
    double time_ms =
        fmax(time_us / 1e3, track->points.count ? vec_last(&track->points)->time_ms : 0);
    TRY(vec_push(&track->points, (struct point){time_ms, weight, track->cpu_us, stack}));
    track->cpu_us = 0;
    return NULL;
}

static sp_error *add_step(const struct writer *writer, struct track *track, const struct step *step)
{
    bool is_timed = step->start_us != SP_NO_TIME, is_time = writer->unit.kind == UNIT_TIME;
    double weight = weight_of(writer, step->value),
           start = is_timed ? (double)step->start_us : track->end_us,
           length = writer->replay.has_times ? (double)step->duration_us
                    : is_time                ? fabs(weight) * 1e3
                                             : writer->interval_us;
    enum category category = category_of_state(writer->shared.stacks, step->sample, CATEGORY_USER);
    uint32_t stack;
    TRY(firefox_add_stack(&track->tables, step->sample, &stack));
    /* The profiler extends a sample to the next one, so a gap needs an empty sample. */
    if (track->points.count && start - track->end_us > 2 * writer->interval_us)
        TRY(add_point(track, track->end_us, 0, NO_ID));
    size_t pieces = is_timed && is_time ? 1 + (size_t)(length / writer->piece_us) : 1;
    for (size_t i = 0; i < pieces; i++) {
        TRY(add_point(track, start + length * (double)i / (double)pieces, weight / (double)pieces,
                      stack));
        track->cpu_us = category == CATEGORY_USER ? length / (double)pieces : 0;
    }
    track->end_us = fmax(track->end_us, start + length);
    if (category == CATEGORY_USER || !is_timed)
        return NULL;
    struct wait_marker *last = track->waits.count ? vec_last(&track->waits) : NULL;
    if (!last || last->stack != stack || start / 1e3 - last->end_ms > MAX_WAIT_GAP_MS)
        TRY(vec_push(&track->waits, (struct wait_marker){start / 1e3, 0, stack, category}));
    vec_last(&track->waits)->end_ms = (start + length) / 1e3;
    return NULL;
}

/* Writes `"key": [...],`, formatting each `item` with the printf arguments. */
#define PUT_COLUMN(key, item, vec, ...)                       \
    do {                                                      \
        fputs("\"" key "\": [", stream);                      \
        vec_each (item, vec) {                                \
            fputs((item) == (vec)->items ? "" : ",", stream); \
            fprintf(stream, __VA_ARGS__);                     \
        }                                                     \
        fputs("],\n", stream);                                \
    } while (0)

static void write_samples(const struct writer *writer, const struct track *track, FILE *stream)
{
    static const char *const weight_types[] = {[UNIT_OTHER] = "samples",
                                               [UNIT_TIME] = "tracing-ms",
                                               [UNIT_SIZE] = "bytes",
                                               [UNIT_FRACTION] = "samples"};
    fputs("\"samples\": {", stream);
    PUT_COLUMN("stack", point, &track->points, point->stack == NO_ID ? "null" : "%u", point->stack);
    PUT_COLUMN("time", point, &track->points, "%.3f", point->time_ms);
    PUT_COLUMN("weight", point, &track->points, "%.15g", point->weight);
    if (writer->unit.kind == UNIT_TIME)
        PUT_COLUMN("threadCPUDelta", point, &track->points, "%.0f", point->cpu_us);
    fprintf(stream, "\"weightType\": \"%s\", \"length\": %zu},\n", weight_types[writer->unit.kind],
            track->points.count);
}

static sp_error *write_markers(struct track *track, FILE *stream)
{
    uint32_t waiting, runnable;
    TRY(intern_string(&track->tables.strings, "Waiting", &waiting));
    TRY(intern_string(&track->tables.strings, "Waiting for a CPU", &runnable));
    fputs("\"markers\": {", stream);
    PUT_COLUMN("name", wait, &track->waits, "%u",
               wait->category == CATEGORY_WAITING ? waiting : runnable);
    PUT_COLUMN("startTime", wait, &track->waits, "%.3f", wait->start_ms);
    PUT_COLUMN("endTime", wait, &track->waits, "%.3f", wait->end_ms);
    PUT_COLUMN("category", wait, &track->waits, "%d", wait->category);
    PUT_COLUMN("data", wait, &track->waits, "{\"type\":\"Wait\",\"cause\":{\"stack\":%u}}",
               wait->stack);
    put_constant_column(stream, "phase", "1", track->waits.count); /* an interval */
    fprintf(stream, "\"length\": %zu},\n", track->waits.count);
    return NULL;
}

/* The main thread's name, or this thread's if the view excludes the main thread. */
static const char *process_name(const struct writer *writer, const struct lane *lane)
{
    vec_each (thread, &writer->replay.threads)
        if (thread->lane.tid == lane->pid && thread->lane.run == lane->run)
            return thread->lane.comm;
    return lane->comm;
}

static sp_error *write_identity(struct writer *writer, const struct lane *lane, FILE *stream)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *label =
        lane->tid || writer->replay.threads.count > 1 ? lane_label(&arena, lane) : "All threads";
    uint32_t run;
    TRY(allocated(label));
    TRY(intern_string(&writer->runs, lane->run, &run));
    fputs("\"name\": ", stream);
    put_escaped(stream, label, ESCAPE_JSON);
    fputs(", \"processName\": ", stream);
    put_escaped(stream, lane->pid == lane->tid ? label : process_name(writer, lane), ESCAPE_JSON);
    /* Runs can reuse ids, so those of later runs get a suffix. */
    fprintf(stream, run ? ", \"pid\": \"%" PRId64 ".%u\"" : ", \"pid\": \"%" PRId64 "\"", lane->pid,
            run);
    fprintf(stream, run ? ", \"tid\": \"%" PRId64 ".%u\"" : ", \"tid\": %" PRId64, lane->tid, run);
    fprintf(stream, ", \"isMainThread\": %s, \"processType\": \"default\", ",
            lane->pid == lane->tid ? "true" : "false");
    return NULL;
}

static sp_error *write_thread(struct writer *writer, const struct replayed_thread *thread,
                              FILE *stream)
{
    SCOPED(track_free) struct track track = {.tables.shared = &writer->shared};
    vec_each (step, &thread->steps)
        TRY(add_step(writer, &track, step));
    TRY(add_point(&track, track.end_us, 0, NO_ID));
    fputs(thread == writer->replay.threads.items ? "\n{" : ",\n{", stream);
    TRY(write_identity(writer, &thread->lane, stream));
    fprintf(stream,
            "\"processStartupTime\": 0, \"processShutdownTime\": null, \"registerTime\": %.3f, "
            "\"unregisterTime\": %.3f, \"pausedRanges\": [],\n",
            track.points.items->time_ms, vec_last(&track.points)->time_ms);
    write_samples(writer, &track, stream);
    TRY(write_markers(&track, stream));
    firefox_write_tables(&track.tables, stream);
    fputs("}", stream);
    return NULL;
}

static sp_error *write_meta(const struct writer *writer, FILE *stream)
{
    static const char *const categories[][2] = {[CATEGORY_OTHER] = {"Other", "grey"},
                                                [CATEGORY_USER] = {"Own code", "yellow"},
                                                [CATEGORY_LIBRARY] = {"Libraries", "green"},
                                                [CATEGORY_KERNEL] = {"Kernel", "orange"},
                                                [CATEGORY_WAITING] = {"Waiting", "lightblue"},
                                                [CATEGORY_RUNNABLE] = {"Waiting for a CPU", "red"}};
    SCOPED_TEXT text = {0};
    fputs("\"meta\": {\"version\": 24, \"preprocessedProfileVersion\": 49, \"product\": ", stream);
    put_escaped(stream, writer->export->title, ESCAPE_JSON);
    fprintf(
        stream,
        ",\n\"importedFrom\": \"libsample %s\", \"interval\": %.6f, \"startTime\": %.3f, "
        "\"processType\": 0, \"stackwalk\": 1, \"symbolicated\": true, "
        "\"symbolicationNotSupported\": true, \"usesOnlyOneStackType\": true, "
        "\"sourceCodeIsNotOnSearchfox\": true,\n\"sampleUnits\": {\"time\": \"ms\", "
        "\"eventDelay\": \"ms\", \"threadCPUDelta\": \"\\u00b5s\"},\n\"markerSchema\": "
        "[{\"name\": \"Wait\", \"display\": [\"marker-chart\", \"marker-table\"], \"data\": []}],"
        "\n\"categories\": [",
        sp_version(), writer->interval_us / 1e3,
        (double)sp_profile_header(writer->shared.stacks->profile).time_ns / NS_PER_MS);
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        fprintf(stream, "%s{\"name\": \"%s\", \"color\": \"%s\", \"subcategories\": [\"Other\"]}",
                i ? ", " : "", categories[i][0], categories[i][1]);
    fputs("],\n\"extra\": [{\"label\": \"Warnings\", \"entries\": [", stream);
    vec_each (warning, &writer->export->warnings->list) {
        fputs(warning == writer->export->warnings->list.items ? "{\"label\": " : ", {\"label\": ",
              stream);
        put_escaped(stream, warning->code, ESCAPE_JSON);
        fputs(", \"format\": \"string\", \"value\": ", stream);
        text_truncate(&text, 0);
        put_escaped(stream, writer->export->format_warning(&text, warning), ESCAPE_JSON);
        fputs("}", stream);
    }
    fputs("]}]},\n", stream);
    return text_check(&text);
}

static void choose_intervals(struct writer *writer)
{
    const struct stacks *stacks = writer->shared.stacks;
    double longest = 0, sum = 0;
    vec_each (thread, &writer->replay.threads) {
        longest = fmax(longest, (double)thread->lane.end_us);
        vec_each (step, &thread->steps)
            sum += (double)step->duration_us;
    }
    sp_header header = sp_profile_header(stacks->profile);
    struct unit_scale period = unit_scale_of(header.period_unit);
    writer->unit = unit_scale_of(stacks->type.unit);
    writer->interval_us = period.kind == UNIT_TIME && header.period > 0
                              ? fmax((double)header.period * (double)period.factor / NS_PER_US, 1)
                              : 1000;
    writer->piece_us =
        fmax(2 * writer->interval_us, fmax(longest / PIECES_PER_RUN, sum / TOTAL_PIECES));
}

sp_error *write_firefox(struct export *export, FILE *stream)
{
    SCOPED(writer_free) struct writer writer = {.export = export};
    TRY(firefox_shared_init(&writer.shared, export->stacks));
    TRY(replay_build(export->stacks, export->warnings, &writer.replay));
    if (!writer.replay.threads.count)
        return error_argument("no samples to export; the Firefox Profiler rejects empty profiles");
    TRY(warn_of_untimed_steps(export->stacks, &writer.replay, export->warnings));
    choose_intervals(&writer);
    fputs("{", stream);
    TRY(write_meta(&writer, stream));
    firefox_write_libraries(&writer.shared, stream);
    fputs("\"threads\": [", stream);
    vec_each (thread, &writer.replay.threads)
        TRY(write_thread(&writer, thread, stream));
    fputs("]}\n", stream);
    return NULL;
}
