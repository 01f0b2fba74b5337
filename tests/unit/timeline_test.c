#include "support.h"

#include "libsample/profile/timeline.h"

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

Test(timeline, moments_come_back_as_they_were_written)
{
    for (uint64_t seed = 1; seed <= 20; seed++)
        assert_ok(write_and_walk(&seed));
}

Test(timeline, any_allocation_may_fail)
{
    fail_each_allocation(write_and_walk, &(uint64_t){1});
}

Test(timeline, an_unsound_moment_adds_nothing)
{
    SCOPED_PROFILE *profile = NULL;
    const sp_moment unsound[] = {{0, -2, 0, 1}, {0, 0, -1, 1}, {0, 0, 0, 0}, {0, INT64_MAX, 0, 1}};
    assert_ok(sp_profile_new(&profile));
    assert_ok(sp_profile_add_metric(profile, "cpu", "nanoseconds"));
    for (size_t i = 0; i < COUNT_OF(unsound); i++)
        assert_fails(sp_profile_add_timed_sample(profile, &(sp_sample){.values = &(int64_t){1}},
                                                 &unsound[i], 1),
                     "a moment needs");
    cr_assert_eq(sp_profile_sample_count(profile), 0);
}

Test(timeline, thinning_keeps_each_samples_weight_near_its_time)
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
