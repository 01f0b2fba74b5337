#include "support.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/copy.h"
#include "libsample/profile/facts.h"
#include "libsample/profile/journal.h"
#include "libsample/profile/timeline.h"

#include <stdio.h>
#include <sys/mman.h>

enum { STACKS = 7, MOMENTS = 500 };

static sp_error *timed_profile(uint64_t seed, sp_profile **profile, moment_vec *moments)
{
    struct random random = {seed};
    TRY(sp_profile_new(profile));
    TRY(sp_profile_add_metric(*profile, "cpu", "nanoseconds"));
    for (size_t i = 0; i < MOMENTS; i++) {
        sp_location_id location;
        size_t stack = i < STACKS ? i : (random_next(&random) % STACKS);
        sp_moment moment = {stack, (int64_t)(random_next(&random) % (1 << 30)),
                            (int64_t)(random_next(&random) % 3000),
                            1 + (int64_t)(random_next(&random) % 3000)};
        TRY(sp_profile_add_location(*profile, &(sp_location){SP_NONE, stack + 1}, &location));
        TRY(sp_profile_add_timed_sample(*profile, &(sp_sample){&location, 1, &moment.weight},
                                        &moment, 1));
        TRY(vec_push(moments, moment));
    }
    return NULL;
}

static int compare_moments(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(sp_moment));
}

static sp_error *write_and_walk(void *seed)
{
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *copy = NULL;
    SCOPED_MEMORY moment_vec written = {0};
    SCOPED_MEMORY byte_vec bytes = {0};
    sp_moment read[MOMENTS];
    sp_timeline *timeline;
    TRY(timed_profile(*(uint64_t *)seed, &profile, &written));
    TRY(profile_bytes(profile, &bytes));
    TRY(sp_profile_parse(bytes.items, bytes.count, NULL, &copy));
    TRY(sp_timeline_new(copy, &timeline));
    cr_assert_eq(sp_timeline_count(timeline), MOMENTS);
    for (size_t i = 0; i < MOMENTS; i++)
        read[i] = sp_timeline_moment(timeline, i);
    sp_timeline_free(timeline);
    qsort(read, MOMENTS, sizeof *read, compare_moments);
    vec_sort(&written, compare_moments);
    cr_assert_arr_eq(read, written.items, sizeof read);
    return NULL;
}

Test(timeline, moments_survive_a_round_trip)
{
    for (uint64_t seed = 1; seed <= 20; seed++)
        assert_ok(write_and_walk(&seed));
}

Test(timeline, any_allocation_may_fail)
{
    fail_each_allocation(write_and_walk, &(uint64_t){1});
}

Test(timeline, an_invalid_moment_adds_nothing)
{
    SCOPED_PROFILE *profile = NULL;
    const sp_moment invalid[] = {{0, -2, 0, 1},
                                 {0, 0, -1, 1},
                                 {0, 0, 0, 0},
                                 {0, MAX_MOMENT_US + 1, 0, 1},
                                 {0, 0, MAX_MOMENT_US + 1, 1}};
    assert_ok(sp_profile_new(&profile));
    assert_ok(sp_profile_add_metric(profile, "cpu", "nanoseconds"));
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_fails(sp_profile_add_timed_sample(profile, &(sp_sample){.values = &(int64_t){1}},
                                                 &invalid[i], 1),
                     "a moment needs");
    cr_assert_eq(sp_profile_sample_count(profile), 0);
}

Test(timeline, downsampling_keeps_each_samples_weight_near_its_time)
{
    enum { COUNT = 100000, LIMIT = 1000 };
    struct moment_log log = {.limit = LIMIT};
    int64_t weights[2] = {0};
    for (int64_t i = 0; i < COUNT; i++)
        assert_ok(moment_log_add(&log, (sp_moment){i >= COUNT / 4, 1000 * i, 1000, 1000}));
    cr_assert(log.moments.count < 2 * LIMIT && log.grain_us > 0 && log.grain_us < 1000000);
    vec_each (moment, &log.moments) {
        weights[moment->sample] += moment->weight;
        cr_assert_eq(moment->sample, moment->start_us >= 1000 * COUNT / 4);
        cr_assert_leq(moment->weight, log.grain_us);
    }
    cr_assert(weights[0] == 1000 * COUNT / 4 && weights[1] == 3 * weights[0]);
    vec_free(&log.moments);
}

#define EXPECT_MOMENTS(moments, ...)                               \
    do {                                                           \
        const sp_moment wanted[] = {__VA_ARGS__};                  \
        cr_assert_eq((moments)->count, COUNT_OF(wanted));          \
        cr_expect_arr_eq((moments)->items, wanted, sizeof wanted); \
    } while (0)

Test(timeline, downsampling_merges_neither_long_nor_consumed_moments)
{
    const sp_moment added[] = {{0, 0, 1, 1},        {0, 10, 1, 2},       {0, 20, 1, 4},
                               {1, 30, 1, 8},       {0, 3999, 4000, 16}, {0, 4000, 1, 32},
                               {0, 4001, 4001, 64}, {1, 40, 1, 128},     {1, 50, 1, 256}};
    struct moment_log log = {.limit = 8, .consumed = 2};
    SCOPED_PROFILE *profile = NULL;
    assert_ok(profile_begin(&profile));
    assert_ok(moment_log_record_grain(&log, profile, "r"));
    cr_expect_null(facts_of_profile(profile).of[FACT_GRAIN].text);
    for (size_t i = 0; i < COUNT_OF(added); i++)
        assert_ok(moment_log_add(&log, added[i]));
    EXPECT_MOMENTS(&log.moments, {0, 0, 1, 1 + 2}, {0, 20, 1, 4 + 16}, {1, 30, 1, 8 + 128},
                   added[5], added[6], added[8]);
    assert_ok(moment_log_record_grain(&log, profile, "r"));
    cr_expect(log.consumed == 1 && facts_of_profile(profile).of[FACT_GRAIN].number == 4e6);
    vec_free(&log.moments);
}

/* Each sample has the one frame at `address`. */
static void add_at(sp_profile *profile, uint64_t address, const sp_moment *moments, size_t count)
{
    sp_location_id location;
    assert_ok(sp_profile_add_location(profile, &(sp_location){SP_NONE, address}, &location));
    assert_ok(sp_profile_add_timed_sample(profile, &(sp_sample){&location, 1, &(int64_t){1}},
                                          moments, count));
}

static void write_and_read(sp_profile **profile)
{
    SCOPED_MEMORY byte_vec bytes = {0};
    assert_ok(profile_bytes(*profile, &bytes));
    sp_profile_free(*profile);
    assert_ok(sp_profile_parse(bytes.items, bytes.count, NULL, profile));
}

Test(timeline, survives_the_samples_and_moments_that_are_added_after_reading)
{
    const sp_moment latest = {0, MAX_MOMENT_US, MAX_MOMENT_US, INT64_MAX};
    SCOPED_PROFILE *profile = NULL;
    SCOPED_MEMORY moment_vec moments = {0};
    assert_ok(profile_begin(&profile));
    add_at(profile, 1, &latest, 1);
    cr_expect(profile_has_timeline(profile));
    write_and_read(&profile);
    add_at(profile, 2, NULL, 0);
    write_and_read(&profile);
    add_at(profile, 2, &(sp_moment){7, SP_NO_TIME, 0, 3}, 1);
    write_and_read(&profile);
    assert_ok(profile_list_moments(profile, &moments));
    EXPECT_MOMENTS(&moments, latest, {1, SP_NO_TIME, 0, 3});
}

Test(timeline, equal_sets_of_moments_give_equal_bytes)
{
    const sp_moment moments[] = {{0, 1, 1, 1}, {0, 1, 1, 2}, {0, 1, 2, 1}, {0, 2, 1, 1}};
    byte_vec bytes[2] = {0};
    for (size_t backwards = 0; backwards < 2; backwards++) {
        SCOPED_PROFILE *profile = NULL;
        assert_ok(profile_begin(&profile));
        add_at(profile, 0, NULL, 0);
        for (size_t i = 0; i < 8; i++) {
            size_t at = backwards ? 7 - i : i;
            add_at(profile, at / 4, &moments[at % 4], 1);
        }
        assert_ok(profile_bytes(profile, &bytes[backwards]));
    }
    cr_assert_eq(bytes[0].count, bytes[1].count);
    cr_expect_arr_eq(bytes[0].items, bytes[1].items, bytes[0].count);
    vec_free(&bytes[0]);
    vec_free(&bytes[1]);
}

static bool is_not_the_first(const void *context, const sp_sample *sample)
{
    (void)context;
    return sample->stack[0] != 0;
}

Test(timeline, a_copy_has_the_moments_of_the_samples_that_it_keeps)
{
    SCOPED_PROFILE *from = NULL;
    SCOPED_PROFILE *to = NULL;
    SCOPED_MEMORY moment_vec moments = {0};
    SCOPED(copier_free) struct copier copier = {0};
    assert_ok(profile_begin(&from));
    assert_ok(profile_begin(&to));
    add_at(from, 1, &(sp_moment){0, 1, 1, 1}, 1);
    add_at(from, 2, (sp_moment[]){{0, SP_NO_TIME, 0, 2}, {0, 0, 3, 4}}, 2);
    assert_ok(copier_start(&copier, from, to));
    assert_ok(copy_timed_samples(&copier, is_not_the_first, NULL));
    assert_ok(profile_list_moments(to, &moments));
    EXPECT_MOMENTS(&moments, {0, SP_NO_TIME, 0, 2}, {0, 0, 3, 4});
}

Test(timeline, spans_a_journal_in_which_some_batches_have_no_moments)
{
    SCOPED(journal_clear) struct journal journal = {0};
    for (int64_t i = 0; i < 5; i++) {
        SCOPED_PROFILE *part = NULL;
        assert_ok(profile_begin(&part));
        assert_ok(i ? NULL : sp_profile_add_comment(part, "a remark"));
        add_at(part, 1, &(sp_moment){0, 10 * i, 1, 1}, i % 2);
        assert_ok(journal_add(&journal, part));
    }
    SCOPED_FD fd = memfd_create("journal", 0);
    SCOPED_PROFILE *whole = NULL;
    SCOPED_MEMORY moment_vec moments = {0};
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_ok(journal_write(&journal, path, NULL));
    assert_ok(sp_profile_read(path, NULL, &whole));
    assert_ok(profile_list_moments(whole, &moments));
    EXPECT_MOMENTS(&moments, {1, 10, 1, 1}, {3, 30, 1, 1});
    cr_expect_eq(sp_profile_comment_count(whole), 2);
}
