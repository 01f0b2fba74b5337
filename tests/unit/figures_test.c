/* Value formatting, report titles and sampling errors. */
#include "sketch.h"

#include "libsample/analysis/report/flat.h"
#include "libsample/analysis/select/units.h"

#include <math.h>

#define EVERY_MS                                                                \
    {                                                                           \
        .period = NS_PER_MS, .period_type = "cpu", .period_unit = "nanoseconds" \
    }
#define TEN "0123456789"
#define BASE "pprof::base=true"

Test(units, give_three_digits_or_a_whole_count)
{
    static const struct {
        double value;
        const char *unit, *text;
    } cases[] = {
        {0, "bytes", "0"},
        {7, "nanoseconds", "7 ns"},
        {999.4, "ns", "999 ns"},
        {999.6, "ns", "1.00 us"},
        {9994, "ns", "9.99 us"},
        {9996, "ns", "10.0 us"},
        {99940, "ns", "99.9 us"},
        {99960, "ns", "100 us"},
        {-1500, "microseconds", "-1.50 ms"},
        {-250, "ms", "-250 ms"},
        {2, "hours", "7200 s"},
        {1000, "bytes", "0.98 KiB"},
        {1536, "kilobytes", "1.50 MiB"},
        {3072, "gb", "3.00 TiB"},
        {2048, "pb", "2048 PiB"},
        {999, "count", "999"},
        {1234567, "count", "1,234,567"},
        {-123456, "", "-123,456"},
        {-2.5, "count", "-2.5"},
        {100.4, "count", "100"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(format_value(cases[i].value, cases[i].unit).text, cases[i].text);
    cr_expect_str_eq(format_change(2000, "ns").text, "+2.00 us");
    cr_expect_str_eq(format_change(-2, "count").text, "-2");
    cr_expect_str_eq(format_change(0, "count").text, "0");
}

Test(titles, state_the_metric_and_the_sample_count)
{
    static const struct {
        struct sketch sketch;
        const char *title;
        struct filters filters;
    } cases[] = {
        {{{{"f", MS(1)}}}, "1.00 ms of CPU time, 1 sample"},
        {{{{"f", {7}}}, .metrics = "samples/count"}, "7 samples"},
        {{{{"f", {2, 7}}}, .metrics = "sample/count energy/joules"},
         "7 energy (joules), 2 samples"},
        {{{{"f", {2, 7}}}, .metrics = "samples/count calls/count"}, "7 calls"},
        {{{{"f", {7}}}, .metrics = "/ns"}, "7 ns of an unnamed metric"},
        {{{{"f", {2, 7}}, {"h", {5, 0}}}}, "7 ns of CPU time, 2 samples"},
        {{{{"f", MS(2)}}, {"sp.sum-1.exact=1"}, .header = EVERY_MS}, "2.00 ms of CPU time"},
        {{{{"f", {2600000}}}, .metrics = "cpu/nanoseconds", .header = EVERY_MS},
         "2.60 ms of CPU time, 3 samples"},
        {{{{"f", {2600000}}}, .metrics = "delay/nanoseconds", .header = EVERY_MS},
         "2.60 ms of delay"},
        {{{{"f", {2600000}}}, .metrics = "cpu/microseconds", .header = EVERY_MS},
         "2.60 s of CPU time"},
        {{{{"f", {9, 4 * NS_PER_MS}}},
          .metrics = "samples/count elapsed/nanoseconds",
          .header = EVERY_MS},
         "4.00 ms of elapsed time, 4 samples"},
        {{{{"f", UNSAMPLED_MS(4)}}, .header = EVERY_MS}, "4.00 ms of CPU time, 0 samples"},
        {{{{"f", MS(1)}, {"h", MS(3)}}},
         "3.00 ms of CPU time, 3 samples (75.0% of the unfiltered 4.00 ms)",
         {"h"}},
        {{{{"f", MS(1)}, {"f", {-4, -4 * NS_PER_MS}, BASE}}},
         "-3.00 ms of CPU time; it is a difference, and shares are of the base's 4.00 ms"},
        {{{{"f", MS(1), "run=r"}, {"f", MS(1), "run=s"}}, {"sp.r.command=a", "sp.s.command=b"}},
         "a and 1 other command: 2.00 ms of CPU time, 2 samples, the sum of 2 runs"},
        {{{{"f", MS(2), "run=r"}}, {"sp.r.command=" TEN TEN TEN TEN TEN TEN}},
         TEN TEN TEN TEN TEN TEN ": 2.00 ms of CPU time, 2 samples"},
        {{{{"f", MS(2), "run=r"}}, {"sp.r.command=" TEN TEN TEN TEN TEN "012345678\u00e9x"}},
         TEN TEN TEN TEN TEN "012345678\u00e9...: 2.00 ms of CPU time, 2 samples"},
        {{{{"f", {1, 64}, "bytes=64 rate=1"}},
          {"sp.sum-1.heap.rate=1"},
          "samples/count peak_space/bytes"},
         "64 B of heap at its peak"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = sketch_profile(&cases[i].sketch);
        SCOPED(view_free) struct view view = {0};
        assert_ok(view_open(&view, profile, &(struct view_options){.filters = cases[i].filters}));
        cr_expect_str_eq(text_string(&view.title), cases[i].title);
    }
}

static struct flat_row first_row(const struct sketch *sketch)
{
    SCOPED_PROFILE *profile = sketch_profile(sketch);
    SCOPED(view_free) struct view view = {0};
    SCOPED(flat_free) struct flat flat = {0};
    assert_ok(view_open(&view, profile, &(struct view_options){0}));
    assert_ok(flat_query_without(&view.stacks, NULL, false, 1, &flat));
    return flat.rows.items[0];
}

/* The 95% margin of error of the share inside / all, in points. */
static double agresti_coull(double inside, double all)
{
    double share = (inside + 2) / (all + 4);
    return 196 * sqrt(share * (1 - share) / (all + 4));
}

Test(errors, of_shares_are_those_of_agresti_and_coull)
{
    struct flat_row row = first_row(&(struct sketch){{{"f", MS(9)}, {"f;g", MS(4)}, {"h", MS(3)}}});
    cr_expect_float_eq(row.self_error, agresti_coull(9, 16), 1e-9);
    cr_expect_float_eq(row.inclusive_error, agresti_coull(13, 16), 1e-9);
    row = first_row(&(struct sketch){{{"f", UNSAMPLED_MS(9)}, {"h", MS(7)}}});
    cr_expect_float_eq(row.self_error, agresti_coull(9, 16), 1e-9);
    cr_expect_eq(first_row(&(struct sketch){{{"f", MS(9)}}, {"sp.r.exact=1"}}).self_error, 0);
    cr_expect(isnan(first_row(&(struct sketch){{{"f", {9}}}, .metrics = "cpu/ns"}).self_error));
}

/* What specs/heap.md gives for blocks of `size` that are estimated at `total` bytes. */
static double variance_of_blocks(double total, double size, double rate)
{
    double probability = 1 - exp(-size / rate), weight = size / probability;
    return total / weight * weight * weight * (1 - probability);
}

Test(errors, of_a_heap_follow_the_sampling_probability_of_each_block)
{
    double plain = variance_of_blocks(9000, 100, 512), extra = 2 * 512.0 * 512;
    const struct {
        const char *metrics, *labels;
        double variance; /* including two extra samples */
    } cases[] = {
        {"alloc_space/bytes", "bytes=100 rate=512", plain + extra},
        {"inuse_space/bytes", "bytes=100 rate=512", plain + extra + 700 * 700},
        /* The mean of two half-samples, each with twice the interval. */
        {"peak_space/bytes", "bytes=100 rate=512",
         variance_of_blocks(9000, 100, 1024) / 2 + extra + 700 * 700},
        /* A downsampled site's interval is above the recording's. */
        {"alloc_space/bytes", "bytes=100 rate=8192",
         variance_of_blocks(9000, 100, 8192) + 2 * 1024.0 * 1024},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile =
            sketch_profile(&(struct sketch){{{"f", {9000}, cases[i].labels}},
                                            {"sp.r.heap.rate=1024", "sp.r.heap.thinned=700"},
                                            cases[i].metrics});
        SCOPED(view_free) struct view view = {0};
        assert_ok(view_open(&view, profile, &(struct view_options){0}));
        double error = 1.96 * sqrt(cases[i].variance);
        cr_expect_float_eq(stacks_sum_error(&view.stacks, view.stacks.variance), error, 1e-6, "%zu",
                           i);
        cr_expect_float_eq(stacks_share_error(&view.stacks, 9000, view.stacks.variance), error / 90,
                           1e-6);
        cr_expect(view.warnings.list.count == 1 &&
                  equal(view.warnings.list.items[0].cause, "heap-rate"));
    }
    SCOPED_PROFILE *profile =
        sketch_profile(&(struct sketch){{{"f", {1, 90}, "bytes=100 rate=512"}},
                                        {"sp.r.heap.rate=512"},
                                        "samples/count alloc_objects/count"});
    struct stacks objects;
    assert_ok(stacks_measure(profile, NULL, &objects));
    cr_expect_float_eq(objects.variance, plain / (100 * 100), 1e-9);
}
