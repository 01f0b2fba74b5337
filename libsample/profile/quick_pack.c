/* The worst-case size of a message is reserved first, so the writes need no bounds checks. */
#include "quick_pack.h"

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

static inline uint8_t *put_packed(uint8_t *out, unsigned field, const uint64_t *values,
                                  size_t count)
{
    if (!count)
        return out;
    uint8_t *start = out = open_field(out, field);
    for (size_t i = 0; i < count; i++)
        out = write_varint(out, values[i]);
    return close_field(start, out);
}

sp_error *quick_pack_sample(const wire_sample *sample, byte_vec *packed)
{
    size_t fields = 3 + sample->n_location_id + sample->n_value + 5 * sample->n_label;
    TRY(vec_reserve(packed, packed->count + fields * MAX_FIELD_SIZE));
    uint8_t *start = open_field(packed->items + packed->count, FIELD_SAMPLE), *out = start;
    out = put_packed(out, 1, sample->location_id, sample->n_location_id);
    out = put_packed(out, 2, (const uint64_t *)sample->value, sample->n_value);
    for (size_t i = 0; i < sample->n_label; i++) {
        const wire_label *label = sample->label[i];
        uint8_t *label_start = out = open_field(out, 3);
        out = put_number(out, 1, (uint64_t)label->key);
        out = put_number(out, 2, (uint64_t)label->str);
        out = put_number(out, 3, (uint64_t)label->num);
        out = put_number(out, 4, (uint64_t)label->num_unit);
        out = close_field(label_start, out);
    }
    packed->count = (size_t)(close_field(start, out) - packed->items);
    return NULL;
}

sp_error *quick_pack_location(const wire_location *location, byte_vec *packed)
{
    size_t fields = 5 + 4 * location->n_line;
    TRY(vec_reserve(packed, packed->count + fields * MAX_FIELD_SIZE));
    uint8_t *start = open_field(packed->items + packed->count, FIELD_LOCATION), *out = start;
    out = put_number(out, 1, location->id);
    out = put_number(out, 2, location->mapping_id);
    out = put_number(out, 3, location->address);
    for (size_t i = 0; i < location->n_line; i++) {
        const wire_line *line = location->line[i];
        uint8_t *line_start = out = open_field(out, 4);
        out = put_number(out, 1, line->function_id);
        out = put_number(out, 2, (uint64_t)line->line);
        out = put_number(out, 3, (uint64_t)line->column);
        out = close_field(line_start, out);
    }
    out = put_number(out, 5, location->is_folded != 0);
    packed->count = (size_t)(close_field(start, out) - packed->items);
    return NULL;
}
