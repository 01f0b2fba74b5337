/*
 * The bounds-checked reader that all binary parsers use. A read past the end returns zeros and sets
 * `failed`, which stays set, so a parser reads a whole record and then checks once.
 */
#pragma once

#include "common.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    const uint8_t *at;
    size_t left;
    bool big_endian;
    bool failed;
};

#define HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static inline struct cursor cursor_over(struct bytes bytes, bool big_endian)
{
    return (struct cursor){bytes.data, bytes.size, big_endian, false};
}

/* Empty after a failure. */
static inline struct bytes cursor_take(struct cursor *in, uint64_t size)
{
    if (size > in->left) {
        in->failed = true;
        in->left = 0;
        return (struct bytes){0};
    }
    struct bytes taken = {in->at, (size_t)size};
    if (size)
        in->at += size;
    in->left -= (size_t)size;
    return taken;
}

/* Takes `count` items. The count may be untrusted: an overflow is a failure. */
static inline struct bytes cursor_take_array(struct cursor *in, uint64_t count, size_t item_size)
{
    uint64_t size;
    return cursor_take(in, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset, bool big_endian)
{
    struct cursor in = cursor_over(bytes, big_endian);
    cursor_take(&in, offset);
    return in;
}

/* Empty if the range is out of bounds. */
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
    struct cursor in = cursor_at(bytes, offset, false);
    return cursor_take(&in, size);
}

/* The next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *in, uint64_t size)
{
    struct cursor part = cursor_over(cursor_take(in, size), in->big_endian);
    part.failed = in->failed;
    return part;
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *in, size_t size)
{
    struct bytes bytes = cursor_take(in, size);
    uint64_t value = 0;
    if (!bytes.size || size > sizeof value)
        return 0;
    memcpy(&value, bytes.data, size);
    if (in->big_endian != HOST_BIG_ENDIAN)
        value = __builtin_bswap64(value);
    return in->big_endian ? value >> (64 - 8 * size) : value;
}

static inline int64_t cursor_int(struct cursor *in, size_t size)
{
    size_t unused_bits = (64 - 8 * size) & 63;
    return (int64_t)(cursor_uint(in, size) << unused_bits) >> unused_bits;
}

static inline uint8_t cursor_u8(struct cursor *in)
{
    return (uint8_t)cursor_uint(in, 1);
}

static inline uint16_t cursor_u16(struct cursor *in)
{
    return (uint16_t)cursor_uint(in, 2);
}

static inline uint32_t cursor_u32(struct cursor *in)
{
    return (uint32_t)cursor_uint(in, 4);
}

static inline uint64_t cursor_u64(struct cursor *in)
{
    return cursor_uint(in, 8);
}

/* Protobuf's varint, which is also DWARF's ULEB128. */
static inline uint64_t cursor_varint(struct cursor *in)
{
    if (in->left && *in->at < 0x80) {
        in->left--;
        return *in->at++;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; in->left && shift < 70; shift += 7) {
        uint8_t byte = *in->at++;
        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_take(in, UINT64_MAX);
    return 0;
}

static inline int64_t cursor_sleb128(struct cursor *in)
{
    size_t before = in->left;
    uint64_t value = cursor_varint(in);
    size_t bits = 7 * (before - in->left);
    return in->failed || bits >= 64 ? (int64_t)value
                                    : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* A NUL-terminated string; "" after a failure. */
static inline const char *cursor_string(struct cursor *in)
{
    const uint8_t *end = in->left ? memchr(in->at, 0, in->left) : NULL;
    struct bytes text = cursor_take(in, end ? (uint64_t)(end - in->at) + 1 : UINT64_MAX);
    return text.size ? (const char *)text.data : "";
}

static inline bool bytes_contain(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

static inline bool bytes_start_with(struct bytes bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}
