/* The perf.data converter: runs the passes, and writes the profile's header and facts. */
#include "reader.h"

/* Off-CPU totals have no timestamps, so other records define the time span. */
static struct time_span span_of(const struct perf_reader *reader)
{
    return reader->has_off_cpu ? reader->record_span : reader->sample_span;
}

static sp_header header_of(const struct perf_reader *reader)
{
    struct time_span span = span_of(reader);
    sp_header header = {.duration_ns = (int64_t)((span.last - span.first) & INT64_MAX),
                        .default_metric = "samples"};
    if (reader->clock_to_unix_ns && span.first)
        header.time_ns = (int64_t)((span.first + reader->clock_to_unix_ns) & INT64_MAX);
    for (size_t i = reader->metrics.list.count; i-- > 0;)
        if (reader->metrics.list.items[i].column)
            header.default_metric = reader->metrics.list.items[i].metric.name;
    return header;
}

static sp_error *finish(struct perf_reader *reader)
{
    sp_profile *profile = reader->profile;
    const struct perf_counts *counts = &reader->counts;
    reader->conversion->run = run_name_from(reader->digest);
    const char *run = reader->conversion->run.text;
    sp_header header = header_of(reader);
    TRY(sp_profile_set_header(profile, &header));
    TRY(perf_start_trace(reader));
    trace_set_start(reader->trace, (int64_t)(span_of(reader).first & INT64_MAX));
    TRY(trace_write(reader->trace, profile, run));
    if (reader->command.chars.count)
        TRY(conversion_set_command(reader->conversion, profile, text_string(&reader->command)));
    TRY(fact_set_number(profile, run, FACT_ELAPSED, (uint64_t)header.duration_ns));
    TRY(fact_set_number(profile, run, FACT_LOST, MAX(counts->lost, counts->lost_in_summary)));
    if (counts->throttled)
        TRY(fact_set_number(profile, run, FACT_THROTTLED, counts->throttled));
    return perf_add_warnings(reader, run);
}

static sp_error *read_once(struct perf_reader *reader)
{
    /* A file that does not name its architecture was most likely recorded on this machine. */
    reader->arch = arch_host();
    TRY(profile_begin(&reader->profile));
    uint64_t start, end;
    TRY(perf_read_header(reader, &start, &end));
    if (reader->is_folder)
        TRY(perf_files_open_parts(reader->files));
    perf_files_rewind(reader->files);
    reader->files->items[0]->position.offset = start;
    reader->files->items[0]->position.end = end;
    TRY(perf_read_records(reader));
    return reader->events.count ? NULL
                                : error_format("the file ends before any event is described");
}

/* The second pass, which starts with the mappings and names that arrived too late in the first. */
static sp_error *read_again(struct perf_reader *reader)
{
    struct perf_reader fresh = {.conversion = reader->conversion,
                                .files = reader->files,
                                .queue = reader->late.found,
                                .is_second_pass = true};
    reader->late.found = (struct event_queue){0};
    perf_reader_free(reader);
    *reader = fresh;
    return read_once(reader);
}

static sp_error *read_profile(struct conversion *conversion, sp_profile **profile)
{
    SCOPED(perf_files_close) perf_file_vec files = {0};
    SCOPED(perf_reader_free)
    struct perf_reader reader = {.conversion = conversion, .files = &files};
    TRY(perf_files_open(&files, conversion));
    TRY(read_once(&reader));
    if (reader.counts.too_late && files.items[0]->window.can_seek)
        TRY(read_again(&reader));
    TRY(finish(&reader));
    *profile = TAKE(reader.profile);
    return NULL;
}

const struct converter perf_data_converter = {"perf", .streams = true, .recognizes = is_perf_data,
                                              .read = read_profile};
