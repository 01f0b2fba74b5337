/* Short names for the code that protoc-c generates. */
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
};
