/* perf.data: splitting the stream into records, and the facts of the run. */
#include "reader.h"

enum {
    HEADER_SIZE = 8,
    RECORD_ATTRIBUTES = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_ROUND = 68,
    RECORD_AUX_DATA = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_ZSTD = 81,
    RECORD_ZSTD_SIZED = 83,
    UPDATE_NAME = 2,
    UNPACK_STEP = 1 << 18,
    PROGRESS_STEP = 16 << 20,
    /* perf's stack copies are mostly zeros, and pack a few hundred times. */
    MAX_EXPANSION = 4096,
    ALWAYS_ALLOWED = 64 << 20,
};

/* The record at the cursor; false if it is not all there. A `size` below 8 is damage. */
static bool take_record(struct cursor *in, struct perf_record *record, uint16_t *size)
{
    struct cursor ahead = *in;
    record->type = cursor_u32(&ahead);
    record->misc = cursor_u16(&ahead);
    *size = cursor_u16(&ahead);
    *size = ahead.failed ? HEADER_SIZE : *size;
    record->body = cursor_split(&ahead, *size - (uint64_t)HEADER_SIZE);
    if (!ahead.failed)
        *in = ahead;
    return !ahead.failed;
}

static sp_error *read_plain_record(struct perf_reader *reader, struct perf_record record)
{
    struct cursor *in = &record.body, ahead = record.body;
    uint64_t number;
    switch (record.type) {
    case RECORD_ATTRIBUTES:
        cursor_u32(&ahead);
        ahead = cursor_split(in, cursor_u32(&ahead));
        return perf_add_event(reader, ahead, *in);
    case RECORD_EVENT_TYPE:
        number = cursor_u64(in);
        vec_each (event, &reader->events)
            if (event->config == number && event->type > 1) /* not hardware or software */
                return perf_name_event(reader, event, cursor_string(in));
        return NULL;
    case RECORD_EVENT_UPDATE:
        if (cursor_u64(in) != UPDATE_NAME)
            return NULL;
        number = cursor_u64(in);
        return perf_name_event(reader, perf_event_with_id(reader, number), cursor_string(in));
    case RECORD_BUILD_ID:
        return perf_read_build_id(reader, record.misc, *in);
    case RECORD_FEATURE:
        number = cursor_u64(in);
        return perf_read_feature(reader, number, *in);
    case RECORD_ROUND:
        /* Every CPU has been drained since the round before, so nothing earlier can follow. */
        TRY(perf_apply_events(reader, reader->last_round_time));
        reader->last_round_time = reader->latest_time;
        return NULL;
    default:
        return record.type < RECORD_ATTRIBUTES ? perf_read_kernel_record(reader, record) : NULL;
    }
}

/* All the chunks are one zstd stream, and a record may span two of them. */
static sp_error *read_compressed(struct perf_reader *reader, struct bytes packed, uint64_t offset)
{
    if (!reader->zstd)
        TRY(allocated(reader->zstd = ZSTD_createDCtx()));
    byte_vec *unpacked = &reader->unpacked;
    ZSTD_inBuffer input = {packed.data, packed.size, 0};
    for (bool is_full = true; is_full || input.pos < input.size;) {
        TRY(vec_reserve(unpacked, unpacked->count + UNPACK_STEP));
        ZSTD_outBuffer output = {unpacked->items + unpacked->count, UNPACK_STEP, 0};
        size_t status = ZSTD_decompressStream(reader->zstd, &output, &input);
        if (ZSTD_isError(status)) {
            text_printf(&reader->cut, "has damaged zstd data at byte %" PRIu64 " (%s)", offset,
                        ZSTD_getErrorName(status));
            return NULL;
        }
        is_full = output.pos == output.size;
        unpacked->count += output.pos;
        reader->unpacked_bytes += output.pos;
        uint64_t limit = MAX(reader->conversion->options->limits.max_bytes,
                             MAX((uint64_t)ALWAYS_ALLOWED, (offset + packed.size) * MAX_EXPANSION));
        if (reader->unpacked_bytes > limit)
            return error_coded(
                "too-large",
                error_limit("unpacks to more than the limit of %" PRIu64 " bytes", limit));
        struct cursor in = reader_cursor(reader, bytes_of(unpacked));
        struct perf_record record;
        uint16_t size;
        while (take_record(&in, &record, &size))
            TRY(read_plain_record(reader, record));
        if (size < HEADER_SIZE) {
            text_printf(&reader->cut, "has a damaged record in the zstd data at byte %" PRIu64,
                        offset);
            return NULL;
        }
        memmove(unpacked->items, in.at, in.left);
        unpacked->count = in.left;
    }
    return NULL;
}

/* *payload is the size of what follows the record without being part of it. */
static sp_error *read_record(struct perf_reader *reader, struct perf_record record, uint64_t offset,
                             uint64_t *payload)
{
    struct cursor *in = &record.body;
    *payload = record.type == RECORD_AUX_DATA       ? cursor_u64(in)
               : record.type == RECORD_TRACING_DATA ? cursor_u32(in)
                                                    : 0;
    reader->aux_bytes += record.type == RECORD_AUX_DATA ? *payload : 0;
    if (record.type == RECORD_ZSTD || record.type == RECORD_ZSTD_SIZED)
        return read_compressed(
            reader, cursor_take(in, record.type == RECORD_ZSTD ? in->left : cursor_u64(in)),
            offset);
    return error_context(read_plain_record(reader, record), "at byte %" PRIu64, offset);
}

static sp_error *read_records(struct perf_reader *reader, uint64_t offset, uint64_t end)
{
    uint64_t shown = offset;
    while (offset < end && !reader->cut.chars.count) {
        struct bytes bytes;
        TRY(window_get(&reader->window, offset, MIN(end - offset, (uint64_t)UINT16_MAX), &bytes));
        struct cursor in = reader_cursor(reader, bytes);
        struct perf_record record;
        uint16_t size;
        uint64_t payload;
        if (!bytes.size && end == UINT64_MAX && !reader->unpacked.count)
            break;
        if (!take_record(&in, &record, &size)) {
            text_printf(&reader->cut,
                        size < HEADER_SIZE ? "has a damaged record at byte %" PRIu64
                                           : "ends inside a record at byte %" PRIu64
                                             " (was perf killed?)",
                        offset);
            break;
        }
        reader->digest = hash_bytes(bytes.data, MIN(size, (size_t)256), reader->digest);
        TRY(read_record(reader, record, offset, &payload));
        offset += size;
        offset += MIN(payload, UINT64_MAX - offset);
        if (offset - shown > PROGRESS_STEP)
            conversion_progress(reader->conversion, shown = offset, reader->window.size);
    }
    return perf_apply_events(reader, UINT64_MAX);
}

static sp_error *add_warnings(const struct perf_reader *reader, const char *run)
{
    sp_profile *profile = reader->profile;
    const char *name = reader->conversion->name;
    if (reader->cut.chars.count)
        TRY(warning_add(profile, run, "cut", "%s %s; using the %" PRIu64 " whole samples", name,
                        text_string(&reader->cut), reader->samples));
    else if (reader->lacks_features)
        TRY(warning_add(profile, run, "cut",
                        "%s lacks its end (was perf killed?); using the %" PRIu64 " whole samples",
                        name, reader->samples));
    if (reader->damaged)
        TRY(warning_add(profile, run, "damaged", "%" PRIu64 " damaged records were skipped",
                        reader->damaged));
    if (reader->strays)
        TRY(warning_add(profile, run, "strays",
                        "%" PRIu64 " samples name no known event, and count for the first",
                        reader->strays));
    if (reader->unweighted)
        TRY(warning_add(profile, run, "unweighted",
                        "%" PRIu64
                        " samples do not say how many events they stand for, and count as 1 each",
                        reader->unweighted));
    if (reader->aux_bytes)
        TRY(warning_add(
            profile, run, "aux",
            "%" PRIu64
            " bytes of hardware trace were skipped; perf inject --itrace turns them into samples",
            reader->aux_bytes));
    if (reader->samples && !reader->with_stacks)
        TRY(warning_add(profile, run, "no-stacks",
                        "the recording has no call stacks (perf record --call-graph dwarf), so no "
                        "function includes its callees"));
    return NULL;
}

static sp_error *finish(struct perf_reader *reader)
{
    sp_profile *profile = reader->profile;
    reader->conversion->run = run_name_from(reader->digest);
    const char *run = reader->conversion->run.text;
    sp_header header = {
        .duration_ns =
            (int64_t)((reader->last_sample_time - reader->first_sample_time) & INT64_MAX),
        .default_metric = "samples"};
    for (size_t i = reader->events.count; i-- > 0;)
        if (reader->events.items[i].metric)
            header.default_metric = sp_profile_metric(profile, reader->events.items[i].metric).name;
    TRY(sp_profile_set_header(profile, &header));
    TRY(perf_start_trace(reader));
    TRY(trace_write(reader->trace, profile, run));
    if (reader->command.chars.count)
        TRY(fact_set_text(profile, run, FACT_COMMAND, text_string(&reader->command)));
    TRY(fact_set_number(profile, run, FACT_ELAPSED, (uint64_t)header.duration_ns));
    TRY(fact_set_number(profile, run, FACT_LOST, MAX(reader->lost, reader->lost_in_tally)));
    if (reader->throttled)
        TRY(fact_set_number(profile, run, FACT_THROTTLED, reader->throttled));
    return add_warnings(reader, run);
}

static void reader_free(struct perf_reader *reader)
{
    window_close(&reader->window);
    trace_release(&reader->trace);
    event_queue_free(&reader->queue);
    ZSTD_freeDCtx(reader->zstd);
    arena_free(&reader->arena);
    int_map_free(&reader->event_of_id);
    interner_free(&reader->counter_keys);
    vec_free(&reader->events);
    vec_free(&reader->counter_values);
    vec_free(&reader->unpacked);
    text_free(&reader->command);
    text_free(&reader->cut);
}

static sp_error *read_profile(struct conversion *conversion, sp_profile **profile)
{
    /* A file that does not name its processor was most likely recorded here. */
    SCOPED(reader_free) struct perf_reader reader = {.conversion = conversion, .arch = arch_host()};
    window_open(&reader.window, conversion->fd, &conversion->bytes);
    TRY(profile_begin(profile));
    reader.profile = *profile;
    uint64_t start, end;
    TRY(perf_read_header(&reader, &start, &end));
    if (reader.is_folder)
        return error_format("the samples of perf record --threads are in other files; perf inject "
                            "-i FOLDER -o FILE joins them");
    TRY(read_records(&reader, start, end));
    return reader.events.count ? finish(&reader)
                               : error_format("it ends before any event is described");
}

static bool recognizes(struct bytes start)
{
    return bytes_start_with(start, "PERFILE2") || bytes_start_with(start, "2ELIFREP");
}

const struct converter perf_data_converter = {"perf", .streams = true, .recognizes = recognizes,
                                              .read = read_profile};
