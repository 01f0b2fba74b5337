#include "support.h"

#include "libsample/profile/model.h"
#include "libsample/profile/quick_pack.h"

enum { MAX_PARTS = 6, MAX_DEPTH = 4000 };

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
        uint64_t stack[MAX_DEPTH];
        sp_location_id positions[MAX_DEPTH];
        struct label_entry entries[MAX_PARTS];
        int64_t values[MAX_PARTS];
        wire_label labels[MAX_PARTS], *pointers[MAX_PARTS];
        wire_sample sample = {WIRE_BASE(sample),
                              .n_location_id = random_next(&random) % (round % 20 ? 40 : MAX_DEPTH),
                              .location_id = stack,
                              .n_value = random_next(&random) % MAX_PARTS,
                              .value = values,
                              .n_label = random_next(&random) % MAX_PARTS,
                              .label = pointers};
        for (uint32_t i = 0; i < sample.n_location_id; i++) {
            stack[i] = random_number(&random);
            positions[i] = i;
        }
        for (size_t i = 0; i < MAX_PARTS; i++) {
            values[i] = random_signed(&random);
            entries[i] = (struct label_entry){.key = (uint32_t)random_number(&random),
                                              .text = (uint32_t)random_number(&random),
                                              .unit = (uint32_t)random_number(&random),
                                              .number = random_signed(&random)};
            labels[i] =
                (wire_label){WIRE_BASE(label), .key = entries[i].key, .str = entries[i].text,
                             .num = entries[i].number, .num_unit = entries[i].unit};
            pointers[i] = &labels[i];
        }
        SCOPED_MEMORY byte_vec quick = {0};
        struct sample_entry entry = {positions, (uint32_t)sample.n_location_id, 0};
        struct interned label_set = {entries, sample.n_label * sizeof *entries};
        sp_profile profile = {.samples.items = &entry,
                              .label_sets.keys.items = &label_set,
                              .metrics.count = sample.n_value,
                              .values.items = values,
                              .locations.count = entry.depth,
                              .location_ids = {stack, entry.depth, entry.depth}};
        assert_ok(quick_pack_sample(&profile, 0, &quick));
        assert_packs_as(&quick, &(wire_profile){WIRE_BASE(profile), .n_sample = 1,
                                                .sample = (wire_sample *[]){&sample}});
    }
}

Test(quick_pack, matches_protobuf_c_for_locations)
{
    struct random random = {5};
    for (size_t round = 0; round < 2000; round++) {
        wire_line lines[MAX_PARTS], *pointers[MAX_PARTS];
        sp_line entries[MAX_PARTS];
        uint64_t function_ids[MAX_PARTS];
        wire_location location = {WIRE_BASE(location),
                                  .id = random_number(&random),
                                  .mapping_id = random_number(&random),
                                  .address = random_number(&random),
                                  .n_line = random_next(&random) % MAX_PARTS,
                                  .line = pointers,
                                  .is_folded = round % 2 != 0};
        for (uint32_t i = 0; i < MAX_PARTS; i++) {
            lines[i] =
                (wire_line){WIRE_BASE(line), .function_id = random_number(&random),
                            .line = random_signed(&random), .column = random_signed(&random)};
            pointers[i] = &lines[i];
            function_ids[i] = lines[i].function_id;
            entries[i] = (sp_line){.function = i, .line = lines[i].line, .column = lines[i].column};
        }
        SCOPED_MEMORY byte_vec quick = {0};
        struct location_entry entry = {location.address, entries, (uint32_t)location.n_line,
                                       location.mapping_id ? 0 : SP_NONE, round % 2};
        sp_profile profile = {.locations = {&entry, 1, 1},
                              .location_ids = {&location.id, 1, 1},
                              .mappings.count = 1,
                              .mapping_ids = {&location.mapping_id, 1, 1},
                              .functions.count = MAX_PARTS,
                              .function_ids = {function_ids, MAX_PARTS, MAX_PARTS}};
        assert_ok(quick_pack_location(&profile, 0, &quick));
        assert_packs_as(&quick, &(wire_profile){WIRE_BASE(profile), .n_location = 1,
                                                .location = (wire_location *[]){&location}});
    }
}
