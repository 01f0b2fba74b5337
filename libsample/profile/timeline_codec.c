#include "timeline_codec.h"

#include "conventions.h"
#include "model.h"
#include "runs.h"
#include "wire.h"

#include <libdeflate.h>

enum { SAMPLES, STARTS, DURATIONS, WEIGHTS, COLUMNS };
enum { CHECKSUM_SIZE = 4 };

/* Each moment is delta-encoded against this state, which the previous moment leaves. */
struct prediction {
    uint64_t next_sample, end, duration;
};

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}

struct thread_key {
    const char *run;
    int64_t tid;
    sp_labels_id labels;
};

static int compare_threads(const void *left, const void *right)
{
    const struct thread_key *a = left, *b = right;
    return a->run != b->run ? strcmp(a->run, b->run) : COMPARE(a->tid, b->tid);
}

/* Within a thread, one moment starts about where the last one ended, and is about as long. */
static sp_error *rank_threads(const sp_profile *profile, id_vec *of_sample)
{
    SCOPED_VEC(struct thread_key) keys = {0};
    SCOPED_MEMORY id_vec ranks = {0};
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++)
        TRY(vec_push(&keys, (struct thread_key){label_find(profile, id, LABEL_RUN).text,
                                                label_find(profile, id, "tid").number, id}));
    vec_sort(&keys, compare_threads);
    TRY(vec_extend_to(&ranks, keys.count));
    for (uint32_t i = 1, rank = 0; i < keys.count; i++)
        ranks.items[keys.items[i].labels] = rank +=
            compare_threads(&keys.items[i - 1], &keys.items[i]) != 0;
    TRY(vec_extend_to(of_sample, profile->samples.count));
    for (size_t i = 0; i < of_sample->count; i++)
        of_sample->items[i] = ranks.items[profile->samples.items[i].labels];
    return NULL;
}

static int compare_moments(const void *left, const void *right)
{
    const sp_moment *a = left, *b = right;
    return 8 * COMPARE(a->start_us, b->start_us) + 4 * COMPARE(a->sample, b->sample) +
           2 * COMPARE(a->duration_us, b->duration_us) + COMPARE(a->weight, b->weight);
}

static void sort_moments(sp_moment *moments, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (compare_moments(&moments[i - 1], &moments[i]) > 0) {
            qsort(moments, count, sizeof *moments, compare_moments);
            return;
        }
}

/* A counting sort by thread comes first. Moments from a file then need no further sorting. */
static sp_error *list_by_thread(const sp_profile *profile, moment_vec *moments)
{
    SCOPED_MEMORY id_vec threads = {0};
    SCOPED_VEC(size_t) offsets = {0}; /* by thread: the position of its next moment */
    TRY(rank_threads(profile, &threads));
    TRY(vec_extend_to(&offsets, sp_profile_labels_count(profile) + 1));
    TRY(vec_extend_to(moments, profile->moments.count));
    vec_each (moment, &profile->moments)
        offsets.items[threads.items[moment->sample] + 1]++;
    for (size_t i = 1; i < offsets.count; i++)
        offsets.items[i] += offsets.items[i - 1];
    vec_each (moment, &profile->moments)
        moments->items[offsets.items[threads.items[moment->sample]]++] = *moment;
    for (size_t i = 0, start = 0; i < offsets.count; start = offsets.items[i++])
        sort_moments(moments->items + start, offsets.items[i] - start);
    return NULL;
}

static sp_error *put_column(const moment_vec *moments, size_t first_sample, int column,
                            byte_vec *out)
{
    struct prediction last = {0};
    vec_each (moment, moments) {
        uint64_t sample = first_sample + moment->sample, start = (uint64_t)moment->start_us,
                 duration = (uint64_t)moment->duration_us;
        const uint64_t codes[COLUMNS] = {
            sample >= last.next_sample ? 2 * (sample - last.next_sample) + 1 : 2 * sample,
            zigzag(start - last.end), zigzag(duration - last.duration),
            zigzag((uint64_t)moment->weight - duration)};
        TRY(append_varint(out, codes[column]));
        last = (struct prediction){MAX(last.next_sample, sample + 1), start + duration, duration};
    }
    return NULL;
}

sp_error *timeline_pack(const sp_profile *profile, size_t first_sample, byte_vec *fields)
{
    SCOPED_MEMORY moment_vec moments = {0};
    SCOPED_MEMORY byte_vec body = {0};
    SCOPED_MEMORY byte_vec column = {0};
    TRY(list_by_thread(profile, &moments));
    TRY(append_varint(&body, first_sample + profile->samples.count));
    TRY(append_varint(&body, moments.count));
    for (int i = 0; i < COLUMNS; i++) {
        column.count = 0;
        TRY(put_column(&moments, first_sample, i, &column));
        TRY(append_varint(&body, column.count));
        TRY(vec_append(&body, column.items, column.count));
    }
    uint32_t checksum = htole32(libdeflate_crc32(0, body.items, body.count));
    TRY(append_field_header(fields, FIELD_TIMELINE, body.count + CHECKSUM_SIZE));
    TRY(vec_append(fields, body.items, body.count));
    return vec_append(fields, (const uint8_t *)&checksum, CHECKSUM_SIZE);
}

struct piece {
    struct bytes body;
    uint32_t checksum;
    uint64_t sample_count, moment_count;
    struct cursor columns[COLUMNS];
};

/* False if the next field is not a complete piece. */
static bool take_piece(struct cursor *fields, struct piece *piece)
{
    bool is_piece = cursor_varint(fields) == BYTES_TAG(FIELD_TIMELINE);
    struct cursor field = cursor_split(fields, cursor_varint(fields));
    piece->body = cursor_take(&field, field.left - CHECKSUM_SIZE);
    piece->checksum = cursor_u32(&field);
    struct cursor in = cursor_over(piece->body, false);
    piece->sample_count = cursor_varint(&in);
    piece->moment_count = cursor_varint(&in);
    for (int i = 0; i < COLUMNS; i++) {
        piece->columns[i] = cursor_split(&in, cursor_varint(&in));
        is_piece &= piece->moment_count <= piece->columns[i].left;
    }
    return is_piece && !fields->failed && !field.failed && !in.failed;
}

const char *timeline_check(struct bytes fields, size_t sample_count)
{
    struct piece piece = {.sample_count = sample_count};
    for (struct cursor in = cursor_over(fields, false); in.left;)
        if (!take_piece(&in, &piece) ||
            libdeflate_crc32(0, piece.body.data, piece.body.size) != piece.checksum)
            return "is damaged";
    return piece.sample_count == sample_count
               ? NULL
               : "is inconsistent with the file's samples; another tool may have changed them";
}

static bool unpack_piece(struct piece *piece, size_t sample_count, moment_vec *moments)
{
    struct prediction last = {0};
    struct cursor *columns = piece->columns;
    for (uint64_t i = 0; i < piece->moment_count; i++) {
        uint64_t code = cursor_varint(&columns[SAMPLES]),
                 sample = code / 2 + (code % 2 ? last.next_sample : 0),
                 start = last.end + unzigzag(cursor_varint(&columns[STARTS])),
                 duration = last.duration + unzigzag(cursor_varint(&columns[DURATIONS])),
                 weight = duration + unzigzag(cursor_varint(&columns[WEIGHTS]));
        sp_moment moment = {(size_t)sample, (int64_t)start, (int64_t)duration, (int64_t)weight};
        if (sample >= sample_count || !moment_is_valid(&moment))
            return false;
        moments->items[moments->count++] = moment;
        last = (struct prediction){MAX(last.next_sample, sample + 1), start + duration, duration};
    }
    return !columns[SAMPLES].failed && !columns[STARTS].failed && !columns[DURATIONS].failed &&
           !columns[WEIGHTS].failed;
}

sp_error *timeline_unpack(struct bytes fields, size_t sample_count, moment_vec *moments)
{
    for (struct cursor in = cursor_over(fields, false); in.left;) {
        struct piece piece;
        bool is_complete = take_piece(&in, &piece);
        if (is_complete)
            TRY(vec_reserve(moments, moments->count + (size_t)piece.moment_count));
        if (!is_complete || !unpack_piece(&piece, sample_count, moments))
            return error_format("the timeline is damaged");
    }
    return NULL;
}
