/* Splits the files into records, and handles the record types that perf itself writes. */
#include "reader.h"

enum {
    HEADER_SIZE = 8,
    RECORD_ATTRIBUTES = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_ROUND = 68,
    RECORD_AUX_DATA = 71,
    RECORD_AUX_ERROR = 72,
    RECORD_COUNTER = 76,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_ZSTD = 81,
    RECORD_ZSTD_SIZED = 83,
    LAST_KNOWN_RECORD = 84,
    UPDATE_NAME = 2,
    UNPACK_STEP = 1 << 18,
    RECORDS_PER_BATCH = 64,             /* read from one file of a folder before switching */
    MAX_DISORDER_NS = 50 * 1000 * 1000, /* assumed within one file of a folder */
    PROGRESS_STEP = 16 << 20,
    /* perf's stack copies are mostly zeros, and compress by a factor of a few hundred. */
    MAX_EXPANSION = 4096,
    MIN_UNPACK_LIMIT = 64 << 20,
};

/* Returns false if the record is incomplete. A *size below HEADER_SIZE indicates damage. */
static bool next_record(struct cursor *in, struct perf_record *record, uint16_t *size)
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
        if (reader->is_folder)
            return NULL;
        /* Every CPU has been drained since the previous round, so nothing earlier can follow. */
        TRY(perf_apply_events(reader, reader->last_round_time));
        reader->last_round_time = reader->latest_time;
        return NULL;
    case RECORD_AUX_ERROR:
        reader->counts.aux_errors++;
        return NULL;
    case RECORD_COUNTER:
        reader->counts.counter_values++;
        return NULL;
    default:
        if (record.type > LAST_KNOWN_RECORD)
            perf_count_unknown(&reader->counts, record.type);
        return record.type < RECORD_ATTRIBUTES ? perf_read_kernel_record(reader, record) : NULL;
    }
}

/* Leaves the rest of the file unread. */
static void abandon_file(struct perf_reader *reader, struct perf_file *file, const char *problem,
                         const char *detail)
{
    file->position.is_done = true;
    if (!reader->read_problem.chars.count)
        text_printf(&reader->read_problem, "%s %s at byte %" PRIu64 "%s%s%s",
                    text_string(&file->name), problem, file->position.offset, *detail ? " (" : "",
                    detail, *detail ? ")" : "");
}

static sp_error *check_expansion(const struct perf_reader *reader,
                                 const struct perf_position *position, size_t packed_size)
{
    uint64_t limit =
        MAX(reader->conversion->options->limits.max_bytes,
            MAX((uint64_t)MIN_UNPACK_LIMIT, (position->offset + packed_size) * MAX_EXPANSION));
    return position->unpacked_bytes <= limit
               ? NULL
               : error_coded(
                     "too-large",
                     error_limit("unpacks to more than the limit of %" PRIu64 " bytes", limit));
}

/* All of a file's chunks are one zstd stream, and a record may span two of them. */
static sp_error *read_compressed(struct perf_reader *reader, struct perf_file *file,
                                 struct bytes packed)
{
    struct perf_position *position = &file->position;
    if (!position->zstd)
        TRY(allocated(position->zstd = ZSTD_createDCtx()));
    byte_vec *unpacked = &position->unpacked;
    ZSTD_inBuffer input = {packed.data, packed.size, 0};
    for (bool is_full = true; is_full || input.pos < input.size;) {
        TRY(vec_reserve(unpacked, unpacked->count + UNPACK_STEP));
        ZSTD_outBuffer output = {unpacked->items + unpacked->count, UNPACK_STEP, 0};
        size_t status = ZSTD_decompressStream(position->zstd, &output, &input);
        if (ZSTD_isError(status)) {
            abandon_file(reader, file, "has damaged zstd data", ZSTD_getErrorName(status));
            return NULL;
        }
        is_full = output.pos == output.size;
        unpacked->count += output.pos;
        position->unpacked_bytes += output.pos;
        TRY(check_expansion(reader, position, packed.size));
        struct cursor in = reader_cursor(reader, bytes_of(unpacked));
        struct perf_record record;
        uint16_t size;
        while (next_record(&in, &record, &size))
            TRY(read_plain_record(reader, record));
        if (size < HEADER_SIZE) {
            abandon_file(reader, file, "has a damaged record in the zstd data", "");
            return NULL;
        }
        memmove(unpacked->items, in.at, in.left);
        unpacked->count = in.left;
    }
    return NULL;
}

/* *payload is the size of the data that follows the record but is not counted in its size. */
static sp_error *read_record(struct perf_reader *reader, struct perf_file *file,
                             struct perf_record record, uint64_t *payload)
{
    struct cursor *in = &record.body;
    *payload = record.type == RECORD_AUX_DATA       ? cursor_u64(in)
               : record.type == RECORD_TRACING_DATA ? cursor_u32(in)
                                                    : 0;
    reader->counts.aux_bytes += record.type == RECORD_AUX_DATA ? *payload : 0;
    if (record.type == RECORD_ZSTD || record.type == RECORD_ZSTD_SIZED)
        return read_compressed(
            reader, file, cursor_take(in, record.type == RECORD_ZSTD ? in->left : cursor_u64(in)));
    return error_context(read_plain_record(reader, record), "at byte %" PRIu64,
                         file->position.offset);
}

static sp_error *read_next(struct perf_reader *reader, struct perf_file *file)
{
    struct perf_position *position = &file->position;
    struct bytes bytes = {0};
    if (position->offset < position->end)
        TRY(window_get(&file->window, position->offset,
                       MIN(position->end - position->offset, (uint64_t)UINT16_MAX), &bytes));
    position->is_done = position->offset >= position->end ||
                        (!bytes.size && position->end == UINT64_MAX && !position->unpacked.count);
    if (position->is_done)
        return NULL;
    struct cursor in = reader_cursor(reader, bytes);
    struct perf_record record;
    uint16_t size;
    uint64_t payload;
    if (!next_record(&in, &record, &size)) {
        abandon_file(reader, file,
                     size < HEADER_SIZE ? "has a damaged record" : "ends inside a record",
                     size < HEADER_SIZE ? "" : "was perf killed?");
        return NULL;
    }
    reader->digest = hash_bytes(bytes.data, MIN(size, (size_t)256), reader->digest);
    reader->record_time = position->time;
    TRY(read_record(reader, file, record, &payload));
    position->time = reader->record_time;
    position->offset += size;
    position->offset += MIN(payload, UINT64_MAX - position->offset);
    return NULL;
}

/* The file that is furthest behind in time; NULL once all are read. */
static struct perf_file *earliest_file(const perf_file_vec *files)
{
    struct perf_file *earliest = NULL;
    vec_each (file, files)
        if (!(*file)->position.is_done &&
            (!earliest || (*file)->position.time < earliest->position.time))
            earliest = *file;
    return earliest;
}

static void show_progress(const struct perf_reader *reader, uint64_t *shown)
{
    uint64_t done = 0, total = 0;
    vec_each (file, reader->files) {
        done += (*file)->position.offset;
        total += (*file)->window.size;
    }
    if (done - *shown > PROGRESS_STEP)
        conversion_progress(reader->conversion, *shown = done, total);
}

sp_error *perf_read_records(struct perf_reader *reader)
{
    uint64_t shown = 0;
    for (struct perf_file *file; (file = earliest_file(reader->files));) {
        /* A folder has no rounds, but each of its files is nearly in order. */
        if (reader->is_folder && file->position.time > MAX_DISORDER_NS)
            TRY(perf_apply_events(reader, file->position.time - MAX_DISORDER_NS));
        for (size_t i = 0; i < RECORDS_PER_BATCH && !file->position.is_done; i++)
            TRY(read_next(reader, file));
        show_progress(reader, &shown);
    }
    return perf_apply_events(reader, UINT64_MAX);
}
