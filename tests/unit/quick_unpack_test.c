#include "support.h"

#include "libsample/profile/quick_unpack.h"

static size_t put_varint(uint8_t *out, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        out[size++] = (uint8_t)(value | 0x80);
    out[size++] = (uint8_t)value;
    return size;
}

/* Mostly well-formed fields, with numbers of every length; occasionally a byte is corrupted. */
static size_t random_message(struct random *random, uint8_t *out, int depth)
{
    size_t size = 0;
    for (uint64_t fields = random_next(random) % 4; fields > 0; fields--) {
        uint8_t field = (uint8_t)(1 + random_next(random) % 4);
        bool is_nested = depth == 0 && random_next(random) % 2;
        out[size++] = (uint8_t)(field << 3 | (is_nested ? 2 : 0));
        if (is_nested) {
            out[size] = (uint8_t)random_message(random, out + size + 1, 1);
            size += 1 + out[size];
        } else {
            uint64_t value = random_next(random);
            size += put_varint(out + size, value >> random_next(random) % 64);
        }
    }
    if (size && random_next(random) % 8 == 0)
        out[random_next(random) % size] ^= 0x80;
    return size;
}

Test(quick_unpack, matches_protobuf_c_on_every_message_it_accepts)
{
    const ProtobufCMessageDescriptor *types[] = {WIRE_DESCRIPTOR(sample), WIRE_DESCRIPTOR(location),
                                                 WIRE_DESCRIPTOR(function)};
    SCOPED(arena_free) struct arena scratch = {0};
    struct random random = {7};
    size_t answered = 0, differing = 0;
    for (size_t i = 0; i < 60000; i++) {
        uint8_t packed[256], ours[1024], theirs[1024];
        size_t size = random_message(&random, packed, 0);
        arena_reset(&scratch);
        const ProtobufCMessage *quick =
            quick_unpack(types[i % 3], (struct bytes){packed, size}, &scratch);
        if (!quick)
            continue;
        ProtobufCMessage *slow = protobuf_c_message_unpack(types[i % 3], NULL, size, packed);
        size_t our_size = protobuf_c_message_pack(quick, ours);
        differing += !slow || protobuf_c_message_pack(slow, theirs) != our_size ||
                     memcmp(ours, theirs, our_size) != 0;
        protobuf_c_message_free_unpacked(slow, NULL);
        answered += size > 0;
    }
    cr_assert(answered > 10000 && differing == 0, "%zu of %zu differ", differing, answered);
}
