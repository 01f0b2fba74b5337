/* The selection of short waits, on made-up switch times. */
#include "support.h"

#include "libsample/record/offcpu/short_waits.h"

#include <math.h>

Test(short_waits, the_estimate_is_unbiased_whatever_precedes_a_wait_and_wherever_it_begins)
{
    enum { ROUNDS = 100000, ACTIVE = 1 };
    const int64_t gaps_us[] = {5, 70, 70, 400, 3000};
    struct cpu_reader readers[2] = {{.mode = ACTIVE}, {.mode = ACTIVE}};
    static struct short_waits waits;
    struct random random = {1};
    double estimates[COUNT_OF(gaps_us)] = {0};
    waits.by_cpu = readers;
    schedule_draw(&waits.arming, 0, NS_PER_MS + 1234, &random);
    int64_t time = NS_PER_S;
    for (int round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < COUNT_OF(gaps_us); i++) {
            int64_t previous = time;
            time += gaps_us[i] * NS_PER_US + (int64_t)(random_next(&random) % 1000);
            struct wait_draw draw = short_waits_note_start(&waits, i == 2, previous, time);
            estimates[i] += draw.is_selected ? 1 / draw.chance : 0;
        }
    /* The rarest is selected 6,000 times, so 5% is four standard errors. */
    for (size_t i = 0; i < COUNT_OF(gaps_us); i++)
        cr_expect(fabs(estimates[i] / ROUNDS - 1) < 0.05, "after %" PRId64 " us: %.0f", gaps_us[i],
                  estimates[i]);
}
