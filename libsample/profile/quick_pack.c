/* The worst-case size of a message is reserved first, so the writes need no bounds checks. */
#include "quick_pack.h"

#include "model.h"

enum { MAX_FIELD_SIZE = 1 + MAX_VARINT_SIZE };

static inline uint8_t *put_number(uint8_t *out, unsigned field, uint64_t value)
{
    if (!value)
        return out;
    *out = (uint8_t)NUMBER_TAG(field);
    return write_varint(out + 1, value);
}

/* Reserves one byte for the length, and returns the start of the contents. */
static inline uint8_t *open_field(uint8_t *out, unsigned field)
{
    *out = (uint8_t)BYTES_TAG(field);
    return out + 2;
}

/* Fills in the length, and moves the contents if that takes more than the one byte. */
static inline uint8_t *close_field(uint8_t *start, const uint8_t *end)
{
    size_t size = (size_t)(end - start), more = 0;
    for (size_t rest = size; rest >= 0x80; rest >>= 7)
        more++;
    if (more)
        memmove(start + more, start, size);
    return write_varint(start - 1, size) + size;
}

sp_error *quick_pack_sample(const sp_profile *profile, size_t index, byte_vec *packed)
{
    struct sample_entry sample = profile->samples.items[index];
    const uint64_t *location_ids = KEPT_IDS(profile, location);
    const int64_t *values = profile_values(profile, index);
    size_t width = profile->metrics.count, label_count;
    const struct label_entry *labels = profile_labels(profile, sample.labels, &label_count);
    size_t fields = 3 + (size_t)sample.depth + width + 5 * label_count;
    TRY(vec_reserve(packed, packed->count + fields * MAX_FIELD_SIZE));
    uint8_t *start = open_field(packed->items + packed->count, FIELD_SAMPLE), *out = start;
    if (sample.depth) {
        uint8_t *stack_start = out = open_field(out, 1);
        for (size_t i = 0; i < sample.depth; i++)
            out = write_varint(out, wire_id(location_ids, sample.stack[i]));
        out = close_field(stack_start, out);
    }
    if (width) {
        uint8_t *values_start = out = open_field(out, 2);
        for (size_t i = 0; i < width; i++)
            out = write_varint(out, (uint64_t)values[i]);
        out = close_field(values_start, out);
    }
    for (size_t i = 0; i < label_count; i++) {
        uint8_t *label_start = out = open_field(out, 3);
        out = put_number(out, 1, labels[i].key);
        out = put_number(out, 2, labels[i].text);
        out = put_number(out, 3, (uint64_t)labels[i].number);
        out = put_number(out, 4, labels[i].unit);
        out = close_field(label_start, out);
    }
    packed->count = (size_t)(close_field(start, out) - packed->items);
    return NULL;
}

sp_error *quick_pack_location(const sp_profile *profile, size_t index, byte_vec *packed)
{
    const struct location_entry *location = &profile->locations.items[index];
    size_t fields = 5 + 4 * (size_t)location->line_count;
    TRY(vec_reserve(packed, packed->count + fields * MAX_FIELD_SIZE));
    uint8_t *start = open_field(packed->items + packed->count, FIELD_LOCATION), *out = start;
    out = put_number(out, 1, wire_id(KEPT_IDS(profile, location), index));
    if (location->mapping != SP_NONE)
        out = put_number(out, 2, wire_id(KEPT_IDS(profile, mapping), location->mapping));
    out = put_number(out, 3, location->address);
    for (size_t i = 0; i < location->line_count; i++) {
        const sp_line *line = &location->lines[i];
        uint8_t *line_start = out = open_field(out, 4);
        out = put_number(out, 1, wire_id(KEPT_IDS(profile, function), line->function));
        out = put_number(out, 2, (uint64_t)line->line);
        out = put_number(out, 3, (uint64_t)line->column);
        out = close_field(line_start, out);
    }
    out = put_number(out, 5, location->folded != 0);
    packed->count = (size_t)(close_field(start, out) - packed->items);
    return NULL;
}
