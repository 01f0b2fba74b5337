/*
 * libdeflate handles the common case, intact members of a plausible size, at over twice zlib's
 * speed. zlib handles the rest, and diagnoses a damaged stream.
 */
#include "gzip.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    COMPRESSION_LEVEL = 3, /* favours speed over size */
    /* A decompression bomb expands about a thousandfold, and real profiles 2 to 50 times. */
    MAX_EXPANSION = 256,
    MIN_PLAUSIBLE_SIZE = 64 << 20, /* this much is harmless at any ratio */
};

bool is_gzip(struct bytes bytes)
{
    return bytes_start_with(bytes, "\x1f\x8b");
}

uint64_t gzip_plausible_size(size_t packed_size)
{
    return MAX((uint64_t)MIN_PLAUSIBLE_SIZE, (uint64_t)packed_size * MAX_EXPANSION);
}

/* `size` is that of the last member, which is usually the only one. */
static sp_error *unpack_intact(struct bytes packed, size_t size, uint64_t limit, byte_vec *unpacked,
                               bool *done)
{
    enum { TYPICAL_EXPANSION = 8 };
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    TRY(allocated(inflater));
    sp_error *error = NULL;
    size_t at = 0;
    while (at < packed.size && size <= limit && !(error = vec_reserve(unpacked, size + 1))) {
        size_t used, made;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            inflater, packed.data + at, packed.size - at, unpacked->items + unpacked->count,
            size - unpacked->count, &used, &made);
        if (result == LIBDEFLATE_SUCCESS) {
            at += used;
            unpacked->count += made;
        } else if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
            size = MAX(2 * size, TYPICAL_EXPANSION * packed.size);
        } else {
            break;
        }
    }
    libdeflate_free_decompressor(inflater);
    *done = at == packed.size;
    unpacked->count = *done ? unpacked->count : 0;
    return error;
}

static void release_stream(z_stream *stream)
{
    inflateEnd(stream);
}

/* If `unpacked` is NULL, only checks the stream and its size. */
static sp_error *unpack_members(struct bytes packed, uint64_t limit, byte_vec *unpacked)
{
    SCOPED(release_stream) z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        return error_memory();
    uint8_t chunk[1 << 15];
    size_t used = 0;
    for (uint64_t size = 0; size <= limit; size += sizeof chunk - stream.avail_out) {
        stream.next_in = packed.data + used;
        stream.avail_in = (uInt)MIN(packed.size - used, (size_t)1 << 30);
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        int status = inflate(&stream, Z_NO_FLUSH);
        used = (size_t)(stream.next_in - packed.data);
        if (status == Z_MEM_ERROR)
            return error_memory();
        if (status == Z_BUF_ERROR)
            return error_format("the gzip data is cut short at byte %zu", used);
        if (status != Z_OK && status != Z_STREAM_END)
            return error_format("the gzip data is damaged near byte %zu (%s)", used,
                                stream.msg ? stream.msg : "unknown cause");
        if (unpacked)
            TRY(vec_append(unpacked, chunk, sizeof chunk - stream.avail_out));
        if (status == Z_STREAM_END && used == packed.size &&
            size + sizeof chunk - stream.avail_out <= limit)
            return NULL;
        if (status == Z_STREAM_END)
            inflateReset(&stream);
    }
    return error_coded("too-large",
                       error_limit("unpacks to more than the limit of %" PRIu64 " bytes", limit));
}

sp_error *gunzip(struct bytes packed, uint64_t limit, byte_vec *unpacked)
{
    struct cursor trailer = cursor_at(packed, packed.size - 4, false);
    uint32_t claimed = cursor_u32(&trailer);
    bool done = false;
    TRY(unpack_intact(packed, claimed, MIN(limit, gzip_plausible_size(packed.size)), unpacked,
                      &done));
    if (!done) {
        /* The dry run rejects a decompression bomb before any memory is allocated for it. */
        TRY(unpack_members(packed, limit, NULL));
        TRY(unpack_members(packed, limit, unpacked));
    }
    TRY(vec_push(unpacked, 0));
    unpacked->count--;
    return NULL;
}

sp_error *gzip(struct bytes plain, byte_vec *packed)
{
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    TRY(allocated(deflater));
    size_t bound = libdeflate_gzip_compress_bound(deflater, plain.size);
    sp_error *error = vec_reserve(packed, bound);
    if (!error)
        packed->count =
            libdeflate_gzip_compress(deflater, plain.data, plain.size, packed->items, bound);
    libdeflate_free_compressor(deflater);
    return error;
}
