#include "support.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/copy.h"
#include "libsample/profile/facts.h"
#include "libsample/profile/journal.h"

#include <stdio.h>
#include <unistd.h>

/* Merging puts a profile into one order, and sums its repeated stacks. */
static sp_profile *samples_of(sp_profile *const *parts, size_t count)
{
    SCOPED_PROFILE *joined = NULL;
    SCOPED(release_merger) sp_merger *merger = NULL;
    sp_profile *ordered;
    assert_ok(sp_profile_new(&joined));
    for (size_t i = 0; i < sp_profile_metric_count(parts[0]); i++) {
        sp_metric metric = sp_profile_metric(parts[0], i);
        assert_ok(sp_profile_add_metric(joined, metric.name, metric.unit));
    }
    for (size_t part = 0; part < count; part++) {
        SCOPED(copier_free) struct copier copier = {0};
        assert_ok(copier_start(&copier, parts[part], joined));
        for (size_t i = 0; i < sp_profile_sample_count(parts[part]); i++)
            assert_ok(copy_sample(&copier, sp_profile_sample(parts[part], i)));
    }
    assert_ok(sp_merger_new(0, &merger));
    assert_ok(sp_merger_add(merger, joined));
    assert_ok(sp_merger_finish(merger, &ordered));
    return ordered;
}

static sp_profile *written(const struct journal *journal)
{
    char path[] = "/tmp/journal-XXXXXX";
    sp_profile *profile;
    close(mkstemp(path));
    assert_ok(journal_write(journal, path, NULL));
    assert_ok(sp_profile_read(path, NULL, &profile));
    unlink(path);
    return profile;
}

Test(journal, contains_the_samples_of_all_its_batches)
{
    enum { PARTS = 3, SEEDS_WITH_EQUAL_METRICS = 12 };
    for (uint64_t seed = 0; seed < 40; seed++) {
        SCOPED(journal_clear) struct journal journal = {0};
        sp_profile *parts[PARTS];
        for (size_t i = 0; i < PARTS; i++) {
            assert_ok(random_profile(seed + i * SEEDS_WITH_EQUAL_METRICS, &parts[i]));
            assert_ok(journal_add(&journal, parts[i]));
        }
        SCOPED_PROFILE *whole = written(&journal);
        SCOPED_PROFILE *found = samples_of(&whole, 1);
        SCOPED_PROFILE *expected = samples_of(parts, PARTS);
        assert_same_profile(found, expected);
        for (size_t i = 0; i < PARTS; i++)
            sp_profile_free(parts[i]);
    }
}

Test(journal, keeps_only_the_latest_facts_of_each_run)
{
    SCOPED(journal_clear) struct journal journal = {0};
    const char *runs[] = {"first", "second", "second"};
    for (int i = 0; i < 3; i++) {
        SCOPED_PROFILE *part = NULL;
        assert_ok(profile_begin(&part));
        assert_ok(sp_profile_set_header(part, &(sp_header){.time_ns = 7 + i, .duration_ns = 5}));
        assert_ok(fact_set_number(part, runs[i], FACT_LOST, 1 << i));
        assert_ok(journal_add(&journal, part));
    }
    SCOPED_PROFILE *whole = written(&journal);
    cr_assert_eq(facts_of_profile(whole).of[FACT_LOST].number, 1 + 4);
    cr_assert(sp_profile_header(whole).time_ns == 7 && sp_profile_header(whole).duration_ns == 15);
}
