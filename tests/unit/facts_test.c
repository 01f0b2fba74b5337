#include "support.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

static sp_profile *profile_with(const char *const *comments)
{
    sp_profile *profile;
    assert_ok(profile_begin(&profile));
    for (; *comments; comments++)
        assert_ok(sp_profile_add_comment(profile, *comments));
    return profile;
}

Test(facts, each_is_read_as_it_was_set)
{
    SCOPED_PROFILE *profile = profile_with((const char *[]){NULL});
    for (enum fact_id id = 0; id < FACT_OTHER; id++) {
        const struct fact_kind *kind = fact_kind_of(id);
        cr_assert_not_null(kind->key, "fact %d has no row", id);
        assert_ok(kind->unit ? fact_set_number(profile, "a", id, 100 + id)
                             : fact_set_text(profile, "a", id, kind->key));
        assert_fails(kind->unit ? fact_set_text(profile, "a", id, "1")
                                : fact_set_number(profile, "a", id, 1),
                     kind->key);
    }
    struct facts facts = facts_of_profile(profile);
    for (enum fact_id id = 0; id < FACT_OTHER; id++)
        if (fact_kind_of(id)->unit)
            cr_assert_eq(facts.of[id].number, 100 + id);
        else
            cr_assert_str_eq(facts.of[id].text, fact_kind_of(id)->key);
}

Test(facts, amounts_add_up_over_runs_and_rates_do_not)
{
    SCOPED_PROFILE *profile = profile_with(
        (const char *[]){"sp.a.lost=3", "sp.b.lost=4", "sp.a.rate.asked=99", "sp.b.rate.asked=1000",
                         "sp.b.los=50", "sp.b.lost.later=60", "lost=70", NULL});
    struct facts all = facts_of_profile(profile);
    cr_assert(all.of[FACT_LOST].number == 7 && all.of[FACT_RATE_ASKED].number == 99);
    cr_assert_null(all.of[FACT_ELAPSED].text);
    SCOPED(runs_free) struct runs runs = {0};
    assert_ok(runs_find(profile, &runs));
    const struct facts *second = &runs.facts.items[interner_find(&runs.names, "b", 1)];
    cr_assert(second->of[FACT_LOST].number == 4 && second->of[FACT_RATE_ASKED].number == 1000);
}

Test(facts, peaks_combine_by_maximum_and_malformed_comments_are_ignored)
{
    SCOPED_PROFILE *profile = profile_with(
        (const char *[]){"sp.a.max_rss=3", "sp.b.max_rss=5", "sp.c.max_rss=4", "sp..max_rss=9",
                         "sp.d=e.max_rss=9", "sp.f.max_rss", "spx.g.max_rss=9", NULL});
    int64_t runs;
    assert_ok(count_runs(profile, &runs));
    cr_expect(runs == 3 && facts_of_profile(profile).of[FACT_MAX_RSS].number == 5);
}

Test(facts, a_run_count_must_be_a_plausible_number)
{
    SCOPED_PROFILE *none = profile_with((const char *[]){NULL});
    SCOPED_PROFILE *several = profile_with((const char *[]){"sp.sum-1.runs=2", "sp.sum-2.runs=30",
                                                            "sp.a.runs=400", "sp.b.runs=0", NULL});
    SCOPED_PROFILE *vast = profile_with((const char *[]){"sp.a.runs=2147483649", NULL});
    SCOPED_PROFILE *wordy = profile_with((const char *[]){"sp.a.runs=many", NULL});
    int64_t runs;
    assert_ok(count_runs(none, &runs));
    cr_expect_eq(runs, 1);
    assert_ok(count_runs(several, &runs));
    cr_expect_eq(runs, 433);
    assert_fails(count_runs(vast, &runs), "not a count of runs");
    assert_fails(count_runs(wordy, &runs), "not a count of runs");
}

Test(facts, a_comment_that_was_cleared_can_be_set_again)
{
    SCOPED_PROFILE *profile = profile_with((const char *[]){"sp.a.lost=1", "sp.a.user=2", NULL});
    profile_clear_comments(profile);
    assert_ok(fact_set_number(profile, "a", FACT_USER, 2));
    cr_assert_eq(sp_profile_comment_count(profile), 1);
    cr_expect_str_eq(sp_profile_comment(profile, 0), "sp.a.user=2");
}

static sp_error *list_runs(void *profile)
{
    sp_runs *runs;
    TRY(sp_runs_new(profile, &runs));
    sp_runs_free(runs);
    return NULL;
}

Test(facts, the_public_interface_gives_each_runs_facts_and_warnings)
{
    SCOPED_PROFILE *profile = profile_with((const char *[]){
        "sp.a.command=x=1 ./prog", "sp.a.lost=3", "sp.b.warning.cut=it is cut", "sp.a.lost=4",
        "sp.b.status=various", "sp.b.later.fact=7", "a remark", NULL});
    sp_runs *runs;
    assert_ok(sp_runs_new(profile, &runs));
    cr_assert_eq(sp_runs_count(runs), 2);
    sp_run a = sp_runs_get(runs, 0), b = sp_runs_get(runs, 1);
    cr_assert(equal(a.name, "a") && a.fact_count == 2 && a.warning_count == 0);
    cr_assert_str_eq(sp_run_find_fact(&a, "command")->text, "x=1 ./prog");
    const sp_fact *lost = sp_run_find_fact(&a, "lost"), *status = sp_run_find_fact(&b, "status");
    cr_assert(lost->number == 7 && equal(lost->unit, "count") && !*lost->text);
    cr_assert(equal(status->text, "various") && !*status->unit);
    cr_assert_str_eq(sp_run_find_fact(&b, "later.fact")->text, "7");
    cr_assert_null(sp_run_find_fact(&b, "lost"));
    cr_assert(b.warning_count == 1 && equal(b.warnings->code, "cut") &&
              equal(b.warnings->message, "it is cut"));
    sp_runs_free(runs);
    fail_each_allocation(list_runs, profile);
}
