#include "support.h"

#include "libsample/profile/runs.h"
#include "libsample/profile/unit_scale.h"

static sp_error *merge(unsigned flags, const sp_profile *a, const sp_profile *b, sp_profile **sum)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    TRY(sp_merger_new(flags, &merger));
    TRY(sp_merger_add(merger, a));
    TRY(sp_merger_add(merger, b));
    return sp_merger_finish(merger, sum);
}

static void assert_same_bytes(const sp_profile *a, const sp_profile *b)
{
    SCOPED_MEMORY byte_vec first = {0};
    SCOPED_MEMORY byte_vec second = {0};
    assert_same_profile(a, b);
    assert_ok(profile_bytes(a, &first));
    assert_ok(profile_bytes(b, &second));
    cr_assert(first.count == second.count && memcmp(first.items, second.items, first.count) == 0);
}

static int64_t nanoseconds_in(const sp_profile *profile)
{
    int64_t total;
    assert_ok(sp_profile_total(profile, 1, &total));
    return total * unit_scale_of(sp_profile_metric(profile, 1).unit).factor;
}

Test(merge, is_exact_associative_and_commutative)
{
    enum { A, B, C, AB, BA, BC, AB_C, A_BC, COUNT };
    for (uint64_t seed = 0; seed < 200; seed++) {
        unsigned flags = seed % 4 < 2 ? SP_MERGE_DROP_LABELS : 0;
        sp_profile *p[COUNT];
        for (uint64_t i = A; i <= C; i++)
            assert_ok(random_profile(seed * 3 + (seed % 5 ? i : i % 2), &p[i]));
        assert_ok(merge(flags, p[A], p[B], &p[AB]));
        assert_ok(merge(flags, p[B], p[A], &p[BA]));
        assert_ok(merge(flags, p[B], p[C], &p[BC]));
        assert_ok(merge(flags, p[AB], p[C], &p[AB_C]));
        assert_ok(merge(flags, p[A], p[BC], &p[A_BC]));
        assert_same_bytes(p[AB], p[BA]);
        assert_same_bytes(p[AB_C], p[A_BC]);
        int64_t runs;
        assert_ok(count_runs(p[AB_C], &runs));
        cr_assert(runs == 3 && sp_profile_mapping_count(p[AB_C]) == 1 &&
                  sp_profile_source_count(p[AB_C]) == 1);
        cr_assert_eq(nanoseconds_in(p[AB_C]),
                     nanoseconds_in(p[A]) + nanoseconds_in(p[B]) + nanoseconds_in(p[C]));
        cr_assert_eq(facts_of_profile(p[AB_C]).of[FACT_LOST].number,
                     facts_of_profile(p[A]).of[FACT_LOST].number +
                         facts_of_profile(p[B]).of[FACT_LOST].number +
                         facts_of_profile(p[C]).of[FACT_LOST].number);
        for (size_t i = 0; i < COUNT; i++)
            sp_profile_free(p[i]);
    }
}

static sp_error *merge_two(void *profiles)
{
    SCOPED_PROFILE *sum = NULL;
    sp_profile *a = ((sp_profile **)profiles)[0], *b = ((sp_profile **)profiles)[1];
    TRY(merge(0, a, b, &sum));
    cr_assert_eq(nanoseconds_in(sum), nanoseconds_in(a) + nanoseconds_in(b));
    return NULL;
}

Test(merge, any_failed_allocation_is_an_error_and_leaks_nothing)
{
    SCOPED_PROFILE *a = NULL;
    SCOPED_PROFILE *b = NULL;
    assert_ok(random_profile(2, &a));
    assert_ok(random_profile(3, &b));
    fail_each_allocation(merge_two, (sp_profile *[]){a, b});
}

static bool comes_before(sp_sample a, sp_sample b)
{
    for (size_t i = 1; i <= MIN(a.depth, b.depth); i++)
        if (a.stack[a.depth - i] != b.stack[b.depth - i])
            return a.stack[a.depth - i] < b.stack[b.depth - i];
    return a.depth != b.depth ? a.depth < b.depth : a.labels < b.labels;
}

Test(merge, orders_deep_stacks_from_the_root)
{
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *sum = NULL;
    struct random random = {1};
    sp_location_id locations[2], stack[20];
    assert_ok(sp_profile_new(&profile));
    assert_ok(sp_profile_add_metric(profile, "samples", "count"));
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        assert_ok(sp_profile_add_location(profile, &(sp_location){SP_NONE, .address = 1 + i},
                                          &locations[i]));
    for (int i = 0; i < 2000; i++) {
        for (size_t at = 0; at < COUNT_OF(stack); at++)
            stack[at] = locations[random_next(&random) % 8 == 0];
        sp_sample sample = {stack, random_next(&random) % COUNT_OF(stack),
                            .values = (int64_t[]){1}};
        assert_ok(sp_profile_add_sample(profile, &sample));
    }
    assert_ok(merge(0, profile, profile, &sum));
    cr_assert_gt(sp_profile_sample_count(sum), 500);
    for (size_t i = 1; i < sp_profile_sample_count(sum); i++)
        cr_assert(comes_before(sp_profile_sample(sum, i - 1), sp_profile_sample(sum, i)));
}

Test(merge, a_merger_is_unusable_after_failing_or_finishing)
{
    SCOPED(release_merger) sp_merger *failed = NULL;
    SCOPED(release_merger) sp_merger *finished = NULL;
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *empty = NULL;
    SCOPED_PROFILE *sum = NULL;
    assert_ok(random_profile(1, &profile));
    assert_ok(sp_profile_new(&empty));
    assert_fails(sp_merger_new(2, &failed), "unknown merge flags");
    assert_ok(sp_merger_new(0, &failed));
    assert_fails(sp_merger_finish(failed, &sum), "nothing to merge");
    assert_ok(sp_merger_add(failed, profile));
    assert_fails(sp_merger_add(failed, empty), "no metric in common");
    assert_fails(sp_merger_finish(failed, &sum), "finished or failed");
    assert_ok(sp_merger_new(0, &finished));
    assert_ok(sp_merger_add(finished, profile));
    assert_ok(sp_merger_finish(finished, &sum));
    assert_fails(sp_merger_add(finished, profile), "finished or failed");
}
