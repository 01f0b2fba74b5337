#include "wire.h"

/* Starts a length-prefixed field, and makes room for its contents. */
static sp_error *begin_field(byte_vec *packed, unsigned field, size_t size)
{
    TRY(vec_reserve(packed, packed->count + size + 16));
    packed->items[packed->count++] = (uint8_t)(field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    for (; size >= 0x80; size >>= 7)
        packed->items[packed->count++] = (uint8_t)(size | 0x80);
    packed->items[packed->count++] = (uint8_t)size;
    return NULL;
}

sp_error *wire_add_bytes(byte_vec *packed, unsigned field, const void *data, size_t size)
{
    TRY(begin_field(packed, field, size));
    return vec_append(packed, data, size);
}

sp_error *wire_add_message(byte_vec *packed, unsigned field, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    TRY(field ? begin_field(packed, field, size) : vec_reserve(packed, packed->count + size + 1));
    packed->count += protobuf_c_message_pack(message, packed->items + packed->count);
    return NULL;
}

wire_mapping mapping_message(uint64_t start, uint64_t limit, uint64_t offset, uint64_t flags)
{
    return (wire_mapping){
        WIRE_BASE(mapping),
        .memory_start = start,
        .memory_limit = limit,
        .file_offset = offset,
        .has_functions = (flags & SP_HAS_FUNCTIONS) != 0,
        .has_filenames = (flags & SP_HAS_FILES) != 0,
        .has_line_numbers = (flags & SP_HAS_LINES) != 0,
        .has_inline_frames = (flags & SP_HAS_INLINES) != 0,
    };
}
