#include "coming_periods.h"

/* Each thread has counters of its own, and no record tells that one has ended. */
enum { MOST_COUNTERS = 1 << 18 };

/* What is forgotten, or finds no memory, is missing from the next sample and stands in brackets. */
void coming_periods_weigh(struct coming_periods *periods, struct sample_event *sample)
{
    if (periods->by_counter.entries.count == MOST_COUNTERS) {
        int_map_free(&periods->by_counter);
        periods->by_counter = (struct int_map){0};
    }
    uint32_t previous = int_map_get(&periods->by_counter, sample->counter);
    int64_t coming = MIN(sample->weight, (int64_t)NO_ID - 1);
    succeeded(int_map_put(&periods->by_counter, sample->counter, (size_t)coming));
    /* The first event of all is sampled. */
    sample->weight = previous == NO_ID ? 1 : previous;
    periods->sum += coming - (previous == NO_ID ? 0 : previous);
}
