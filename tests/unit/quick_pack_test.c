#include "support.h"

#include "libsample/profile/quick_pack.h"

enum { MOST_PARTS = 6, LONGEST_STACK = 4000 };

/* Of any length, and often 0 or negative. */
static uint64_t random_number(struct random *random)
{
    uint64_t value = random_next(random), shift = random_next(random) % 80;
    return shift < 64 ? value >> shift : shift < 70 ? -value / 1000 * 1000 : 0;
}

static int64_t random_signed(struct random *random)
{
    return (int64_t)random_number(random);
}

static void assert_packs_as(const byte_vec *quick, const wire_profile *profile)
{
    SCOPED_MEMORY uint8_t *plain = malloc(protobuf_c_message_get_packed_size(&profile->base));
    cr_assert_eq(protobuf_c_message_pack(&profile->base, plain), quick->count);
    cr_assert_arr_eq(quick->items, plain, quick->count);
}

Test(quick_pack, matches_protobuf_c_for_samples)
{
    struct random random = {3};
    for (size_t round = 0; round < 2000; round++) {
        uint64_t stack[LONGEST_STACK];
        int64_t values[MOST_PARTS];
        wire_label labels[MOST_PARTS], *pointers[MOST_PARTS];
        wire_sample sample = {
            WIRE_BASE(sample),
            .n_location_id = random_next(&random) % (round % 20 ? 40 : LONGEST_STACK),
            .location_id = stack,
            .n_value = random_next(&random) % MOST_PARTS,
            .value = values,
            .n_label = random_next(&random) % MOST_PARTS,
            .label = pointers};
        for (size_t i = 0; i < sample.n_location_id; i++)
            stack[i] = random_number(&random);
        for (size_t i = 0; i < MOST_PARTS; i++) {
            values[i] = random_signed(&random);
            labels[i] = (wire_label){WIRE_BASE(label), .key = random_signed(&random),
                                     .str = random_signed(&random), .num = random_signed(&random),
                                     .num_unit = random_signed(&random)};
            pointers[i] = &labels[i];
        }
        SCOPED_MEMORY byte_vec quick = {0};
        assert_ok(quick_pack_sample(&sample, &quick));
        assert_packs_as(&quick, &(wire_profile){WIRE_BASE(profile), .n_sample = 1,
                                                .sample = (wire_sample *[]){&sample}});
    }
}

Test(quick_pack, matches_protobuf_c_for_locations)
{
    struct random random = {5};
    for (size_t round = 0; round < 2000; round++) {
        wire_line lines[MOST_PARTS], *pointers[MOST_PARTS];
        wire_location location = {WIRE_BASE(location),
                                  .id = random_number(&random),
                                  .mapping_id = random_number(&random),
                                  .address = random_number(&random),
                                  .n_line = random_next(&random) % MOST_PARTS,
                                  .line = pointers,
                                  .is_folded = round % 2 != 0};
        for (size_t i = 0; i < MOST_PARTS; i++) {
            lines[i] =
                (wire_line){WIRE_BASE(line), .function_id = random_number(&random),
                            .line = random_signed(&random), .column = random_signed(&random)};
            pointers[i] = &lines[i];
        }
        SCOPED_MEMORY byte_vec quick = {0};
        assert_ok(quick_pack_location(&location, &quick));
        assert_packs_as(&quick, &(wire_profile){WIRE_BASE(profile), .n_location = 1,
                                                .location = (wire_location *[]){&location}});
    }
}
