/* Short names for the code that protoc-c generates, and the basics of the wire format. */
#pragma once

#include "libsample/base/input.h"
#include "proto/profile.pb-c.h"

typedef Perftools__Profiles__Profile wire_profile;
typedef Perftools__Profiles__ValueType wire_metric;
typedef Perftools__Profiles__Sample wire_sample;
typedef Perftools__Profiles__Label wire_label;
typedef Perftools__Profiles__Mapping wire_mapping;
typedef Perftools__Profiles__Location wire_location;
typedef Perftools__Profiles__Line wire_line;
typedef Perftools__Profiles__Function wire_function;
typedef Perftools__Profiles__SourceExcerpt wire_source;

#define WIRE_DESCRIPTOR(message) (&perftools__profiles__##message##__descriptor)
/* The first member of a message; the rest start at zero. */
#define WIRE_BASE(message) .base = PROTOBUF_C_MESSAGE_INIT(WIRE_DESCRIPTOR(message))

#define NUMBER_TAG(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_VARINT)
#define BYTES_TAG(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

/* The fields of Profile that can be large, and so are read and written one at a time. */
enum {
    FIELD_SAMPLE = 2,
    FIELD_MAPPING = 3,
    FIELD_LOCATION = 4,
    FIELD_FUNCTION = 5,
    FIELD_STRING = 6,
    FIELD_TIMELINE = 1001,
};

enum { MAX_VARINT_SIZE = 10 };

/* Returns the end of what was written. */
static inline uint8_t *write_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

MUST_USE static inline sp_error *append_varint(byte_vec *out, uint64_t value)
{
    TRY(vec_reserve(out, out->count + MAX_VARINT_SIZE));
    out->count = (size_t)(write_varint(out->items + out->count, value) - out->items);
    return NULL;
}

/* Appends the tag and length of a length-prefixed field. */
MUST_USE static inline sp_error *append_field_header(byte_vec *out, unsigned field, size_t size)
{
    TRY(append_varint(out, BYTES_TAG(field)));
    return append_varint(out, size);
}
