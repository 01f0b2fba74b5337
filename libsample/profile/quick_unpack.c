#include "quick_unpack.h"

/* Scratch memory is allocated for the worst case, so the rare larger messages go to protobuf-c. */
enum { MAX_MESSAGE_SIZE = 1 << 14 };

#define scratch_new(scratch, pointer, count) \
    ((pointer) = arena_allocate(scratch, (count) * sizeof *(pointer)))

/* For a message whose fields 1 to `count` are all single numbers. */
__attribute__((always_inline)) static inline bool read_numbers(struct cursor in, int64_t *values,
                                                               unsigned count)
{
    while (in.left) {
        uint8_t tag = cursor_u8(&in);
        if (tag & 7 || !tag || tag > NUMBER_TAG(count))
            return false;
        values[(tag >> 3) - 1] = (int64_t)cursor_varint(&in);
    }
    return !in.failed;
}

/* If the last byte ends a varint, none can overrun the end, so one bounds check is enough. */
static inline bool read_packed(struct cursor in, uint64_t *values, size_t *count)
{
    if (in.failed || (in.left && in.at[in.left - 1] >= 0x80))
        return false;
    uint64_t *next = values + *count;
    for (const uint8_t *at = in.at, *end = at + in.left; at < end; at++) {
        uint64_t value = *at & 0x7f;
        for (unsigned shift = 7; *at >= 0x80; shift += 7) {
            if (shift >= 64)
                return false;
            value |= (uint64_t)(*++at & 0x7f) << shift;
        }
        *next++ = value;
    }
    *count = (size_t)(next - values);
    return true;
}

static wire_function *unpack_function(struct cursor in, struct arena *scratch)
{
    wire_function *wire;
    int64_t fields[5] = {0};
    if (!read_numbers(in, fields, COUNT_OF(fields)) || !scratch_new(scratch, wire, 1))
        return NULL;
    *wire = (wire_function){WIRE_BASE(function),   .id = (uint64_t)fields[0],
                            .name = fields[1],     .system_name = fields[2],
                            .filename = fields[3], .start_line = fields[4]};
    return wire;
}

static wire_location *unpack_location(struct cursor in, struct arena *scratch)
{
    wire_location *wire;
    if (!scratch_new(scratch, wire, 1))
        return NULL;
    *wire = (wire_location){WIRE_BASE(location)};
    bool ok = scratch_new(scratch, wire->line, in.left / 2);
    while (ok && in.left) {
        uint8_t tag = cursor_u8(&in);
        uint64_t number = cursor_varint(&in);
        int64_t fields[3] = {0};
        if (tag == NUMBER_TAG(1))
            wire->id = number;
        else if (tag == NUMBER_TAG(2))
            wire->mapping_id = number;
        else if (tag == NUMBER_TAG(3))
            wire->address = number;
        else if (tag == BYTES_TAG(4) && !in.failed &&
                 read_numbers(cursor_split(&in, number), fields, COUNT_OF(fields)) &&
                 scratch_new(scratch, wire->line[wire->n_line], 1))
            *wire->line[wire->n_line++] =
                (wire_line){WIRE_BASE(line), .function_id = (uint64_t)fields[0], .line = fields[1],
                            .column = fields[2]};
        else
            ok = false;
    }
    return ok && !in.failed ? wire : NULL;
}

static wire_sample *unpack_sample(struct cursor in, struct arena *scratch)
{
    wire_sample *wire;
    if (!scratch_new(scratch, wire, 1))
        return NULL;
    *wire = (wire_sample){WIRE_BASE(sample)};
    bool ok = scratch_new(scratch, wire->location_id, in.left) &&
              scratch_new(scratch, wire->value, in.left) &&
              scratch_new(scratch, wire->label, in.left / 2);
    while (ok && in.left) {
        uint8_t tag = cursor_u8(&in);
        uint64_t number = cursor_varint(&in);
        int64_t fields[4] = {0};
        if (tag == BYTES_TAG(1))
            ok = read_packed(cursor_split(&in, number), wire->location_id, &wire->n_location_id);
        else if (tag == BYTES_TAG(2))
            ok = read_packed(cursor_split(&in, number), (uint64_t *)wire->value, &wire->n_value);
        else if (tag == NUMBER_TAG(1))
            wire->location_id[wire->n_location_id++] = number;
        else if (tag == NUMBER_TAG(2))
            wire->value[wire->n_value++] = (int64_t)number;
        else if (tag == BYTES_TAG(3) && !in.failed &&
                 read_numbers(cursor_split(&in, number), fields, COUNT_OF(fields)) &&
                 scratch_new(scratch, wire->label[wire->n_label], 1))
            *wire->label[wire->n_label++] =
                (wire_label){WIRE_BASE(label), .key = fields[0], .str = fields[1], .num = fields[2],
                             .num_unit = fields[3]};
        else
            ok = false;
    }
    return ok && !in.failed ? wire : NULL;
}

void *quick_unpack(const ProtobufCMessageDescriptor *type, struct bytes packed,
                   struct arena *scratch)
{
    struct cursor in = cursor_over(packed, false);
    if (packed.size > MAX_MESSAGE_SIZE)
        return NULL;
    if (type == WIRE_DESCRIPTOR(sample))
        return unpack_sample(in, scratch);
    if (type == WIRE_DESCRIPTOR(location))
        return unpack_location(in, scratch);
    return type == WIRE_DESCRIPTOR(function) ? unpack_function(in, scratch) : NULL;
}
