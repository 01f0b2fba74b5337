#include "support.h"

#include "libsample/base/gzip.h"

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
}

Test(profile, keeps_fields_that_it_does_not_know)
{
    static const char data[] = MINIMAL "\x32\x01x\x32\x01x\xa2\x06\x03new";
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
        "not there");
    cr_assert_eq(sp_profile_sample_count(profile), 1);
    assert_ok(sp_profile_total(profile, 0, &total));
    cr_assert(total == 5 && sp_profile_sample(profile, 0).values[1] == 4);
}

Test(profile, every_cut_of_a_file_is_refused)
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
