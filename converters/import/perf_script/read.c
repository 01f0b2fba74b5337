/*
 * The text output of `perf script`. syntax.h parses single lines, this file groups each heading and
 * the frames below it into a sample, and frames.h builds the stack. The fields vary with perf's -F
 * option, so an ambiguous line counts as a heading only if a call chain follows it.
 */
#include "frames.h"

#include "converters/import/bad_lines.h"
#include "converters/import/perf_names.h"
#include "libsample/profile/timeline.h"

enum {
    MAX_METRICS = 128, /* every sample holds a value for each */
    LINES_TO_DETECT = 40,
};

enum state {
    BETWEEN_SAMPLES,
    IN_SAMPLE,
    IN_RECORD, /* a PERF_RECORD_ line can have indented lines below it */
};

struct reader {
    struct conversion *conversion;
    sp_profile *profile;
    struct frames frames;
    struct bad_lines bad;
    struct text comm;
    struct interner events; /* in the order of `metrics` */
    struct event_metrics metrics;
    struct moment_log log; /* by perf's clock */
    bool has_headings;     /* -F ip,sym leaves them empty */
    bool after_blank, after_frame;

    enum state state;
    struct heading heading;
    const char *heading_line; /* NULL if it was empty */
    size_t heading_number;
    bool has_chain, double_spaced, truncated;
};

static void reader_free(struct reader *reader)
{
    frames_free(&reader->frames);
    text_free(&reader->comm);
    interner_free(&reader->events);
    vec_free(&reader->log.moments);
    event_metrics_free(&reader->metrics);
}

static sp_error *find_metric(struct reader *reader, size_t *index)
{
    struct span event = reader->heading.event;
    uint32_t id;
    TRY(intern(&reader->events, event.size ? event.text : "", event.size, &id));
    if (id == MAX_METRICS - 1)
        return error_limit("there are more than %d kinds of event", MAX_METRICS - 1);
    if (id == reader->metrics.list.count)
        TRY(event_metrics_add(&reader->metrics, interned(&reader->events, id), NULL));
    TRY(event_metric_use(&reader->metrics.list.items[id], reader->profile));
    *index = reader->metrics.list.items[id].column;
    return NULL;
}

/* pprof drops a numeric label of 0 unless it has a unit. */
static sp_label id_label(const char *key, int64_t id)
{
    return (sp_label){.key = key, .number = id, .unit = id ? "" : "id"};
}

static sp_error *add_labels(struct reader *reader, sp_labels_id *id)
{
    const struct heading *heading = &reader->heading;
    sp_label labels[4] = {{.key = LABEL_RUN, .text = reader->conversion->run.text}};
    size_t count = 1;
    if (heading->has_pid)
        labels[count++] = id_label("pid", heading->pid);
    if (heading->has_tid)
        labels[count++] = id_label("tid", heading->tid);
    if (heading->comm.size) {
        text_truncate(&reader->comm, 0);
        text_add_bytes(&reader->comm, heading->comm.text, heading->comm.size);
        TRY(text_check(&reader->comm));
        labels[count++] = (sp_label){.key = "comm", .text = text_string(&reader->comm)};
    }
    return sp_profile_add_labels(reader->profile, labels, count, id);
}

static sp_error *log_moment(struct reader *reader, uint32_t sample, size_t metric, int64_t value)
{
    int64_t end = reader->heading.time_us;
    if (!reader->heading.has_time || end == SP_NO_TIME)
        return NULL;
    bool is_time = equal(sp_profile_metric(reader->profile, metric).unit, "nanoseconds");
    int64_t length = is_time ? MIN(MAX(value / NS_PER_US, 0), end) : 0;
    return moment_log_add(
        &reader->log, (sp_moment){sample, end - length, length, MAX(is_time ? length : value, 1)});
}

static sp_error *finish_sample(struct reader *reader)
{
    bool in_sample = reader->state == IN_SAMPLE;
    reader->state = BETWEEN_SAMPLES;
    if (!in_sample)
        return NULL;
    if (!reader->heading.is_certain && !reader->frames.chain.count) {
        bad_lines_add(&reader->bad, reader->heading_number, reader->heading_line,
                      "is neither a sample nor a frame");
        return NULL;
    }
    reader->has_headings |= reader->heading_line != NULL;
    int64_t values[MAX_METRICS] = {1};
    size_t metric = 0;
    if (reader->heading.has_period) {
        TRY(find_metric(reader, &metric));
        values[metric] = reader->heading.period;
    }
    sp_sample sample = {.values = values};
    TRY(add_labels(reader, &sample.labels));
    TRY(frames_take_stack(&reader->frames, reader->truncated, &sample));
    uint32_t id;
    TRY(profile_add_numbered_sample(reader->profile, &sample, &id));
    return log_moment(reader, id, metric, values[metric]);
}

/* Times are relative to the first sample. Periods of different events are not comparable. */
static sp_error *add_timeline(struct reader *reader, sp_header *header)
{
    int64_t first = INT64_MAX, last = 0;
    vec_each (moment, &reader->log.moments) {
        first = MIN(first, moment->start_us + moment->duration_us);
        last = MAX(last, moment->start_us + moment->duration_us);
    }
    vec_each (moment, &reader->log.moments) {
        int64_t end = moment->start_us + moment->duration_us - first,
                start = MAX(end - moment->duration_us, 0);
        TRY(profile_add_moment(reader->profile,
                               (sp_moment){moment->sample, start, end - start,
                                           reader->metrics.list.count > 1 ? 1 : moment->weight}));
    }
    header->duration_ns = MAX(last - first, 0) * NS_PER_US;
    return moment_log_record_grain(&reader->log, reader->profile, reader->conversion->run.text);
}

static sp_error *begin_sample(struct reader *reader, const struct heading *heading,
                              const char *line, size_t number)
{
    TRY(finish_sample(reader));
    reader->state = heading->is_record ? IN_RECORD : IN_SAMPLE;
    reader->heading = *heading;
    reader->heading_line = line;
    reader->heading_number = number;
    reader->has_chain = reader->double_spaced = reader->truncated = false;
    reader->after_frame = heading->frame != NULL;
    return heading->frame ? frames_push(&reader->frames, heading->frame) : NULL;
}

static sp_error *read_frame(struct reader *reader, const char *line, size_t number)
{
    if (reader->state == BETWEEN_SAMPLES && reader->after_blank && !reader->has_headings)
        TRY(begin_sample(reader, &(struct heading){0}, NULL, number));
    if (reader->state == BETWEEN_SAMPLES)
        bad_lines_add(&reader->bad, number, line, "is a frame outside any sample");
    if (reader->state != IN_SAMPLE)
        return NULL;
    if (!reader->has_chain) {
        /* With a call chain, an address in the heading is a data address. */
        reader->frames.chain.count = 0;
        reader->double_spaced = reader->after_blank && reader->heading_line;
    }
    reader->has_chain = reader->after_frame = true;
    return frames_push(&reader->frames, line);
}

/* An editor may have turned a frame's tab into spaces, or removed it. */
static bool is_untabbed_frame(const struct reader *reader, const char *line,
                              const struct heading *heading)
{
    if (heading->is_certain || reader->state != IN_SAMPLE || !starts_with_address(line))
        return false;
    return reader->has_chain || (reader->heading.is_certain && !reader->heading.frame);
}

static sp_error *read_blank(struct reader *reader)
{
    bool is_complete = reader->has_chain ? !reader->double_spaced : !reader->heading.is_certain;
    return is_complete || reader->state == IN_RECORD ? finish_sample(reader) : NULL;
}

static sp_error *read_line(struct reader *reader, const char *line, size_t number)
{
    if (!*line)
        return read_blank(reader);
    bool after_frame = reader->after_frame && reader->state == IN_SAMPLE;
    reader->after_frame = false;
    if (*line == '\t' && starts_with_address(line))
        return read_frame(reader, line, number);
    if (*line == '\t' && reader->state == IN_RECORD)
        return NULL;
    struct heading heading = parse_heading(line);
    /* A thread's name can start with "#" too. */
    if (*line == '#' && !(heading.has_time && heading.has_tid && line[1] != ' '))
        return NULL;
    struct source_text source;
    if (after_frame && !heading.is_certain && !heading.frame && parse_source(line, &source))
        return frames_set_source(&reader->frames, &source);
    if (is_untabbed_frame(reader, line, &heading))
        return read_frame(reader, line, number);
    /* Stray text inside a call chain must not become the heading of the remaining frames. */
    if (!heading.is_certain && reader->state == IN_SAMPLE && !reader->after_blank &&
        (reader->has_chain || (reader->heading.is_certain && !heading.frame))) {
        bad_lines_add(&reader->bad, number, line, "is neither a sample nor a frame");
        return NULL;
    }
    return begin_sample(reader, &heading, line, number);
}

/* If other frames end with a library, a last frame without one is truncated. */
static sp_error *read_unended_line(struct reader *reader, const char *line, size_t number)
{
    if (!*line || *line == '#' || ends_with(line, ")"))
        return read_line(reader, line, number);
    struct source_text source;
    if (!reader->frames.has_libraries || parse_source(line, &source)) {
        TRY(warn_of_unended_line(reader->conversion, reader->profile, number));
        return read_line(reader, line, number);
    }
    reader->truncated = *line == '\t';
    bad_lines_add(&reader->bad, number, line, "is cut off by the end of the file");
    return NULL;
}

static sp_error *finish_profile(struct reader *reader)
{
    size_t first_event = sp_profile_metric_count(reader->profile) > 1;
    const char *name = succeeded(sp_profile_find_metric(reader->profile, METRIC_CPU, &(size_t){0}))
                           ? METRIC_CPU
                           : sp_profile_metric(reader->profile, first_event).name;
    sp_header header = {.default_metric = name};
    TRY(add_timeline(reader, &header));
    return sp_profile_set_header(reader->profile, &header);
}

static sp_error *read_perf_script(struct conversion *conversion, sp_profile **profile)
{
    TRY(profile_begin(profile));
    SCOPED(reader_free)
    struct reader reader = {
        .conversion = conversion,
        .profile = *profile,
        .frames = {.profile = *profile, .limits = &conversion->options->limits},
    };
    bool unended = ends_mid_line(bytes_of(&conversion->bytes));
    struct lines lines = lines_of(&conversion->bytes);
    for (char *line; (line = lines_next(&lines));) {
        sp_error *error = NULL;
        if (is_source_code(line))
            continue;
        drop_trailing_fields(line);
        if (lines.has_nul)
            bad_lines_add(&reader.bad, lines.number, line, "contains a NUL byte");
        else if (unended && lines.at >= lines.end)
            error = read_unended_line(&reader, line, lines.number);
        else
            error = read_line(&reader, line, lines.number);
        if (error)
            return error_context(error, "line %zu", lines.number);
        reader.after_blank = !*line;
        line_progress(conversion, &lines);
    }
    TRY(finish_sample(&reader));
    TRY(bad_lines_report(&reader.bad, conversion, *profile));
    TRY(event_metrics_warn(&reader.metrics, *profile, conversion->run.text));
    return finish_profile(&reader);
}

/* A tab, then an address that is padded to 16 columns. */
static bool is_padded_frame(const char *line)
{
    const char *address = skip_blanks(line);
    return *line == '\t' && starts_with_address(line) &&
           address + strcspn(address, " ") == line + 17;
}

static bool names_library(const char *line)
{
    struct frame_text frame;
    return parse_frame(line, &frame) && frame.library.size && strchr("/[", *frame.library.text);
}

static bool proves_format(const struct heading *heading)
{
    if (heading->frame)
        return (heading->is_certain && (heading->has_time || heading->has_period)) ||
               names_library(heading->frame);
    return heading->event.size && heading->has_tid && (heading->has_time || heading->has_period);
}

static bool recognizes_perf_script(struct bytes start)
{
    SCOPED_MEMORY byte_vec copy = {0};
    if (!succeeded(copy_text(start, &copy)))
        return false;
    struct lines lines = lines_of(&copy);
    size_t others = 0, records = 0;
    bool after_heading = false;
    for (const char *line; others < LINES_TO_DETECT && (line = lines_next(&lines));) {
        if (lines.has_nul)
            return false;
        if (starts_with(line, "# perf version : "))
            return true;
        if (!*line || *line == '#')
            continue;
        struct heading heading = parse_heading(line);
        if (is_padded_frame(line) || (after_heading && names_library(line)) ||
            proves_format(&heading))
            return true;
        after_heading = heading.is_certain;
        records += heading.is_record && strstr(line, ": PERF_RECORD_");
        others += !heading.is_record;
    }
    /* A system's mapping records can fill the whole prefix that format detection receives. */
    return records > 4 * others;
}

const struct converter perf_script_converter = {.name = "perf-script",
                                                .is_text = true,
                                                .recognizes = recognizes_perf_script,
                                                .read = read_perf_script};
