/*
 * Neither layout states its word size or byte order, so both are inferred.
 *
 *   GNU      "gmon", version, 12 spare bytes; then records that each start with a tag
 *   4.4BSD   low, high, size up to the arcs, version, rate, 12 spare bytes; bins; arcs
 */
#include "gmon.h"

enum { GNU_VERSION = 1, BSD_VERSION = 0x51879, SPARE_SIZE = 12, DIMENSION_SIZE = 16 };
enum { TAG_HISTOGRAM, TAG_ARC, TAG_BLOCKS };

void gmon_free(struct gmon *gmon)
{
    vec_free(&gmon->histograms);
    vec_free(&gmon->arcs);
}

static bool find_gnu_layout(struct bytes file, struct gmon *gmon)
{
    for (int big_endian = 0; big_endian <= 1; big_endian++) {
        struct cursor in = cursor_at(file, 4, big_endian);
        gmon->big_endian = big_endian;
        if (bytes_start_with(file, "gmon") && cursor_u32(&in) == GNU_VERSION)
            return true;
    }
    return false;
}

static bool find_bsd_layout(struct bytes file, struct gmon *gmon)
{
    for (gmon->word_size = 4; gmon->word_size <= 8; gmon->word_size += 4)
        for (int big_endian = 0; big_endian <= 1; big_endian++) {
            struct cursor in = cursor_at(file, 2u * gmon->word_size + 4, big_endian);
            gmon->big_endian = big_endian;
            if (cursor_u32(&in) == BSD_VERSION)
                return true;
        }
    return false;
}

bool gmon_recognizes(struct bytes start)
{
    struct gmon layout = {0};
    return find_gnu_layout(start, &layout) || find_bsd_layout(start, &layout);
}

/* Like the readers below, marks the cursor as failed if the record is invalid. */
static sp_error *add_histogram(struct gmon *gmon, struct cursor *in,
                               struct gmon_histogram histogram)
{
    if (histogram.high < histogram.low || (histogram.bins.left && !histogram.rate))
        in->failed = true;
    if (in->failed || !histogram.bins.left)
        return NULL;
    gmon->low = gmon->histograms.count ? MIN(gmon->low, histogram.low) : histogram.low;
    gmon->high = MAX(gmon->high, histogram.high);
    return vec_push(&gmon->histograms, histogram);
}

static sp_error *read_arc(struct gmon *gmon, struct cursor *in, size_t count_size)
{
    struct gmon_arc arc;
    arc.site = cursor_uint(in, gmon->word_size);
    arc.entry = cursor_uint(in, gmon->word_size);
    arc.count = cursor_uint(in, count_size);
    return in->failed ? NULL : vec_push(&gmon->arcs, arc);
}

static sp_error *read_gnu_histogram(struct gmon *gmon, struct cursor *in)
{
    struct gmon_histogram histogram;
    histogram.low = cursor_uint(in, gmon->word_size);
    histogram.high = cursor_uint(in, gmon->word_size);
    uint64_t bin_count = cursor_u32(in);
    histogram.rate = cursor_u32(in);
    struct bytes dimension = cursor_take(in, DIMENSION_SIZE);
    histogram.bins = cursor_split(in, bin_count * sizeof(uint16_t));
    if (!in->failed && dimension.data[0] && !bytes_start_with(dimension, "seconds"))
        gmon->untimed++;
    return add_histogram(gmon, in, histogram);
}

static sp_error *read_gnu_records(struct gmon *gmon, struct bytes file)
{
    struct cursor in = cursor_at(file, 8 + SPARE_SIZE, gmon->big_endian);
    gmon->unread = in.failed ? file.size : in.left;
    while (in.left && !in.failed) {
        uint8_t tag = cursor_u8(&in);
        if (tag == TAG_HISTOGRAM) {
            TRY(read_gnu_histogram(gmon, &in));
        } else if (tag == TAG_ARC) {
            TRY(read_arc(gmon, &in, sizeof(uint32_t)));
        } else if (tag == TAG_BLOCKS) {
            cursor_take_array(&in, cursor_u32(&in), 2 * (size_t)gmon->word_size);
            gmon->block_records += !in.failed;
        } else {
            break;
        }
        if (!in.failed)
            gmon->unread = in.left;
    }
    return NULL;
}

/* At the wrong word size, empty bins can parse as records, but hardly as a timed histogram. */
static bool parses_better(const struct gmon *a, const struct gmon *b)
{
    bool a_is_timed = a->histograms.count > a->untimed;
    bool b_is_timed = b->histograms.count > b->untimed;
    return a_is_timed != b_is_timed ? a_is_timed : a->unread < b->unread;
}

static sp_error *read_gnu(struct gmon *gmon, struct bytes file)
{
    SCOPED(gmon_free) struct gmon narrow = {.word_size = 4, .big_endian = gmon->big_endian};
    gmon->word_size = 8;
    TRY(read_gnu_records(gmon, file));
    TRY(read_gnu_records(&narrow, file));
    if (parses_better(&narrow, gmon)) {
        struct gmon wide = *gmon;
        *gmon = narrow;
        narrow = wide;
    }
    if (gmon->unread && !gmon->histograms.count && !gmon->arcs.count)
        return error_format("gmon.out is truncated or damaged at byte %zu, in its first record",
                            file.size - gmon->unread);
    return NULL;
}

static sp_error *read_bsd(struct gmon *gmon, struct bytes file)
{
    struct cursor in = cursor_over(file, gmon->big_endian);
    struct gmon_histogram histogram;
    histogram.low = cursor_uint(&in, gmon->word_size);
    histogram.high = cursor_uint(&in, gmon->word_size);
    uint64_t arcs_offset = cursor_u32(&in);
    cursor_u32(&in); /* the version */
    histogram.rate = cursor_u32(&in);
    cursor_take(&in, SPARE_SIZE);
    size_t header_size = file.size - in.left;
    histogram.bins =
        cursor_split(&in, arcs_offset < header_size ? UINT64_MAX : arcs_offset - header_size);
    TRY(add_histogram(gmon, &in, histogram));
    if (in.failed)
        return error_format("gmon.out is truncated or damaged in its histogram");
    while (!in.failed) {
        gmon->unread = in.left;
        TRY(read_arc(gmon, &in, gmon->word_size));
    }
    return NULL;
}

sp_error *gmon_parse(struct bytes file, struct gmon *gmon)
{
    if (find_gnu_layout(file, gmon))
        return read_gnu(gmon, file);
    if (find_bsd_layout(file, gmon))
        return read_bsd(gmon, file);
    return error_format("not a gmon.out: it has neither a GNU nor a 4.4BSD header");
}
