#include "support.h"

#include "libsample/base/gzip.h"
#include "libsample/profile/input_limits.h"
#include "libsample/profile/source_digest.h"
#include "libsample/profile/unit_scale.h"

#include <glob.h>
#include <stdio.h>

static sp_error *round_trip(const sp_profile *profile, sp_profile **copy)
{
    SCOPED_MEMORY byte_vec bytes = {0};
    TRY(profile_bytes(profile, &bytes));
    return sp_profile_parse(bytes.items, bytes.count, NULL, copy);
}

Test(profile, write_then_read_changes_nothing)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        SCOPED_PROFILE *profile = NULL;
        SCOPED_PROFILE *copy = NULL;
        assert_ok(random_profile(seed, &profile));
        assert_ok(round_trip(profile, &copy));
        assert_same_profile(profile, copy);
    }
}

Test(profile, public_files_survive_a_round_trip)
{
    if (!getenv("SAMPLE_CORPUS"))
        cr_skip_test("SAMPLE_CORPUS is not set");
    char pattern[4096];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/pprof/*", getenv("SAMPLE_CORPUS"));
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        SCOPED_PROFILE *profile = NULL;
        SCOPED_PROFILE *copy = NULL;
        assert_ok(sp_profile_read(found.gl_pathv[i], NULL, &profile));
        assert_ok(round_trip(profile, &copy));
        assert_same_profile(profile, copy);
    }
    globfree(&found);
}

static sp_error *parse(const char *bytes, size_t size)
{
    SCOPED_PROFILE *profile = NULL;
    return sp_profile_parse(bytes, size, NULL, &profile);
}

#define PARSE(literal) parse(literal, sizeof(literal) - 1)
/* One metric without a name, and the empty string. */
#define MINIMAL "\x0a\x00\x32\x00"

Test(profile, refuses_what_pprof_refuses)
{
    assert_ok(PARSE(MINIMAL));
    assert_fails(PARSE("\x32\x01x"), "first string is not empty");
    assert_fails(PARSE(MINIMAL "\x68\x05"), "string 5 is used");
    assert_fails(PARSE(MINIMAL "\x2a\x00"), "function has the id 0");
    assert_fails(PARSE(MINIMAL "\x22\x02\x08\x01\x22\x02\x08\x01"), "location 1 is defined twice");
    assert_fails(PARSE(MINIMAL "\x22\x06\x08\x01\x22\x02\x08\x09"),
                 "function 9 is used but not defined");
    assert_fails(PARSE(MINIMAL "\x12\x04\x08\x03\x10\x01"), "location 3 is used but not defined");
    assert_fails(PARSE(MINIMAL "\x12\x04\x10\x01\x10\x01"),
                 "2 values, but the profile has 1 metrics");
    assert_fails(PARSE(MINIMAL "\x0a\x00\x12\x02\x10\x01"), "1 values, but the profile has 2");
    assert_fails(PARSE("\x32\x00\x12\x00"), "0 values");
    assert_fails(PARSE(MINIMAL "\x68\x01"), "string 1 is used");
    assert_fails(PARSE(MINIMAL "\x12\x04\x08\x00\x10\x01"), "at byte 6: location 0 is used");
    assert_fails(PARSE(MINIMAL "\x22\x02\x08\x01\x12\x04\x08\x02\x10\x01"), "location 2 is used");
    assert_fails(PARSE(MINIMAL "\x1a\x02\x08\x02\x1a\x02\x08\x02"), "mapping 2 is defined twice");
    assert_fails(PARSE(MINIMAL "\x10\x01"), "invalid field tag at byte 4");
    assert_fails(PARSE("\x0a\x00"), "no string table");
    assert_fails(PARSE(""), "empty");
}

Test(profile, preserves_unknown_fields)
{
    static const char data[] = MINIMAL "\x32\x01x\x32\x01x\xa2\x06\x03new"
                                       "\xa9\x06"
                                       "8 bytes."
                                       "\xb5\x06"
                                       "four";
    SCOPED_PROFILE *profile = NULL;
    SCOPED_MEMORY byte_vec packed = {0};
    SCOPED_MEMORY byte_vec plain = {0};
    assert_ok(sp_profile_parse(data, sizeof data - 1, NULL, &profile));
    assert_ok(profile_bytes(profile, &packed));
    assert_ok(gunzip(bytes_of(&packed), UINT64_MAX, &plain));
    cr_assert(plain.count == sizeof data - 1 && memcmp(plain.items, data, plain.count) == 0);
}

Test(profile, sums_equal_samples_and_refuses_an_overflow)
{
    SCOPED_PROFILE *profile = NULL;
    int64_t total;
    assert_ok(sp_profile_new(&profile));
    assert_ok(sp_profile_add_metric(profile, "a", "count"));
    assert_ok(sp_profile_add_sample(profile, &(sp_sample){.values = (int64_t[]){2}}));
    assert_ok(sp_profile_add_metric(profile, "b", "count"));
    assert_ok(sp_profile_add_sample(profile, &(sp_sample){.values = (int64_t[]){3, 4}}));
    assert_fails(sp_profile_add_sample(profile, &(sp_sample){.values = (int64_t[]){1, INT64_MAX}}),
                 "overflows");
    assert_fails(
        sp_profile_add_sample(profile, &(sp_sample){.stack = (sp_location_id[]){0}, .depth = 1}),
        "does not exist");
    cr_assert_eq(sp_profile_sample_count(profile), 1);
    assert_ok(sp_profile_total(profile, 0, &total));
    cr_assert(total == 5 && sp_profile_sample(profile, 0).values[1] == 4);
}

Test(profile, every_truncation_of_a_file_is_refused)
{
    SCOPED_PROFILE *profile = NULL;
    SCOPED_MEMORY byte_vec bytes = {0};
    assert_ok(random_profile(1, &profile));
    assert_ok(profile_bytes(profile, &bytes));
    for (size_t size = 2; size < bytes.count; size++)
        assert_fails(parse((const char *)bytes.items, size), "cut short");
}

static sp_error *build_write_and_read(void *unused)
{
    (void)unused;
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *copy = NULL;
    TRY(random_profile(3, &profile));
    TRY(round_trip(profile, &copy));
    cr_assert_eq(sp_profile_sample_count(copy), sp_profile_sample_count(profile));
    return NULL;
}

Test(profile, any_failed_allocation_is_an_error_and_leaks_nothing)
{
    fail_each_allocation(build_write_and_read, NULL);
}

Test(profile, tolerates_an_unknown_mapping_and_a_truncated_timeline)
{
    static const char data[] = MINIMAL "\x22\x04\x08\x01\x10\x07\xca\x3e\x20\x01";
    SCOPED_PROFILE *profile = NULL;
    sp_timeline *timeline;
    assert_ok(sp_profile_parse(data, sizeof data - 1, NULL, &profile));
    cr_expect_eq(sp_profile_location(profile, 0).mapping, SP_NONE);
    assert_fails(sp_timeline_new(profile, &timeline), "the timeline is damaged");
}

Test(profile, adding_what_was_read_adds_nothing)
{
    SCOPED_PROFILE *built = NULL;
    SCOPED_PROFILE *read = NULL;
    assert_ok(random_profile(1, &built));
    assert_ok(round_trip(built, &read));
    uint32_t id, last = sp_profile_location_count(built) - 1;
    sp_mapping mapping = sp_profile_mapping(built, 0);
    sp_function function = sp_profile_function(built, 1);
    sp_location location = sp_profile_location(built, last);
    sp_source source = sp_profile_source(built, 0);
    sp_sample sample = sp_profile_sample(built, 0);
    sample.values = (int64_t[]){0, 0};
    assert_ok(sp_profile_add_mapping(read, &mapping, &id));
    assert_ok(sp_profile_add_function(read, &function, &id));
    cr_expect_eq(id, 1);
    assert_ok(sp_profile_add_location(read, &location, &id));
    cr_expect_eq(id, last);
    assert_ok(sp_profile_add_source(read, &source));
    assert_ok(sp_profile_add_comment(read, sp_profile_comment(built, 0)));
    assert_ok(sp_profile_add_sample(read, &sample));
    assert_same_profile(built, read);
}

Test(profile, an_entry_that_is_added_after_reading_gets_an_id_of_its_own)
{
    static const char data[] = MINIMAL "\x22\x02\x08\x02";
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *copy = NULL;
    sp_location_id id;
    assert_ok(sp_profile_parse(data, sizeof data - 1, NULL, &profile));
    assert_ok(sp_profile_add_location(profile, &(sp_location){SP_NONE, 5}, &id));
    assert_ok(sp_profile_add_sample(profile, &(sp_sample){&id, 1, &(int64_t){1}}));
    assert_ok(round_trip(profile, &copy));
    assert_same_profile(profile, copy);
}

Test(profile, a_reference_just_past_the_end_is_refused)
{
    SCOPED_PROFILE *profile = NULL;
    uint32_t id;
    assert_ok(sp_profile_new(&profile));
    assert_fails(sp_profile_add_sample(profile, &(sp_sample){0}), "needs a metric");
    assert_fails(sp_profile_find_metric(profile, NULL, &(size_t){0}), "no metric");
    assert_ok(sp_profile_add_metric(profile, "a", "count"));
    assert_fails(sp_profile_add_location(profile, &(sp_location){0}, &id), "mapping 0");
    assert_fails(
        sp_profile_add_location(profile, &(sp_location){SP_NONE, 0, &(sp_line){0}, 1}, &id),
        "function 0");
    assert_fails(sp_profile_add_sample(profile, &(sp_sample){.labels = 1}), "label set 1");
    assert_fails(sp_profile_total(profile, 1, &(int64_t){0}), "no metric number 1");
}

Test(profile, a_later_metric_starts_at_0_and_is_the_default_unless_another_is_named)
{
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *before = NULL;
    size_t index;
    assert_ok(random_profile(1, &profile));
    assert_ok(random_profile(1, &before));
    assert_ok(sp_profile_add_metric(profile, "later", "count"));
    cr_assert_gt(sp_profile_sample_count(profile), 2);
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        const int64_t *old = sp_profile_sample(before, i).values, expected[] = {old[0], old[1], 0};
        cr_expect_arr_eq(sp_profile_sample(profile, i).values, expected, sizeof expected);
    }
    assert_ok(sp_profile_find_metric(profile, NULL, &index));
    cr_expect_eq(index, 1);
    assert_ok(sp_profile_set_header(profile, &(sp_header){.default_metric = "absent"}));
    assert_ok(sp_profile_find_metric(profile, NULL, &index));
    cr_expect_eq(index, 2);
    assert_fails(sp_profile_find_metric(profile, "cp", &index), "has 'samples', 'cpu', 'later'");
}

static sp_error *parse_within(const char *bytes, size_t size, uint64_t max_bytes,
                              uint64_t max_depth)
{
    SCOPED_PROFILE *profile = NULL;
    return sp_profile_parse(bytes, size, &(sp_limits){sizeof(sp_limits), max_bytes, max_depth},
                            &profile);
}

Test(profile, limits_are_exact_and_count_inlined_and_unnamed_frames)
{
    /* A function; a location with two lines, and one with none; a sample with both. */
    static const char data[] = MINIMAL "\x2a\x02\x08\x01"
                                       "\x22\x0a\x08\x01\x22\x02\x08\x01\x22\x02\x08\x01"
                                       "\x22\x02\x08\x02"
                                       "\x12\x06\x08\x01\x08\x02\x10\x01";
    const size_t size = sizeof data - 1;
    assert_ok(parse_within(data, size, size, 3));
    assert_fails(parse_within(data, size, 0, 2), "deeper than the limit of 2");
    assert_fails(parse_within(data, size, size - 1, 0), "larger than the limit");
    cr_expect_eq(limit_depth(&(sp_limits){offsetof(sp_limits, max_depth), 1, 1}), 65536);
    cr_expect(limit_unpacked(NULL, 1) == 64 << 20 && limit_unpacked(NULL, 1 << 20) == 256 << 20);
    cr_expect_eq(limit_unpacked(NULL, 1 << 30), UINT64_C(2) << 30);
    cr_expect_eq(limit_unpacked(&(sp_limits){sizeof(sp_limits), 1 << 30}, 1), 1 << 30);
}

Test(profile, each_unit_is_a_multiple_of_the_one_before)
{
    static const struct {
        const char *spellings[4];
        int64_t multiple; /* 1 starts a kind */
    } units[] = {
        {{"nanoseconds", "ns"}, 1},
        {{"microseconds", "us", "\u03bcs", "\u00b5s"}, 1000},
        {{"milliseconds", "ms"}, 1000},
        {{"seconds", "s", "sec"}, 1000},
        {{"minutes", "min"}, 60},
        {{"hours", "h", "hrs"}, 60},
        {{"days"}, 24},
        {{"bytes", "B"}, 1},
        {{"kilobytes", "kB", "kbyte"}, 1024},
        {{"megabytes", "MB", "mbyte"}, 1024},
        {{"gigabytes", "GB", "gbyte"}, 1024},
        {{"terabytes", "TB", "tbyte"}, 1024},
        {{"petabytes", "PB", "pbyte"}, 1024},
    };
    static const char *const others[] = {"", "count", "ss", "bs", "samples", "secsx"};
    struct unit_scale expected = {UNIT_OTHER};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (units[i].multiple == 1)
            expected = (struct unit_scale){i ? UNIT_SIZE : UNIT_TIME, 1};
        expected.factor *= units[i].multiple;
        for (size_t j = 0; j < 4 && units[i].spellings[j]; j++) {
            struct unit_scale scale = unit_scale_of(units[i].spellings[j]);
            cr_expect(scale.kind == expected.kind && scale.factor == expected.factor, "%s",
                      units[i].spellings[j]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_eq(unit_scale_of(others[i]).kind, UNIT_OTHER, "%s", others[i]);
}

Test(profile, a_source_digest_ignores_a_bom_and_crlf_but_not_a_lone_cr)
{
    char texts[][16] = {"a\nb\n", "\ufeffa\nb\n", "a\r\nb\r\n", "a\rb\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *expected = i < 3 ? "a\nb\n" : "a\rb\n";
        size_t size = strlen(texts[i]);
        cr_expect_eq(source_normalize(texts[i], &size), hash_bytes(expected, 4, 0));
        cr_expect(size == 4 && equal(texts[i], expected), "text %zu", i);
    }
    /* The XXH3-64 of no bytes. */
    cr_expect_eq(source_normalize((char[]){""}, &(size_t){0}), UINT64_C(0x2d06800538d394c2));
}

Test(profile, memory_gets_the_bytes_that_a_file_would)
{
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *copy = NULL;
    SCOPED_MEMORY byte_vec written = {0};
    SCOPED_MEMORY void *data = NULL;
    size_t size;
    assert_ok(random_profile(1, &profile));
    assert_ok(profile_bytes(profile, &written));
    assert_ok(sp_profile_serialize(profile, &data, &size));
    cr_assert(size == written.count && memcmp(data, written.items, size) == 0);
    assert_ok(sp_profile_parse(data, size, NULL, &copy));
    assert_same_profile(profile, copy);
}
