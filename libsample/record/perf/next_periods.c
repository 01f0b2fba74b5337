#include "next_periods.h"

/* Bounds the map: each thread has its own counters, and no record reports their end. */
enum { MAX_COUNTERS = 1 << 18 };

/* A period that is evicted or cannot be stored ends up as unsampled. */
void next_periods_weigh(struct next_periods *periods, struct sample_event *sample)
{
    if (periods->by_counter.entries.count == MAX_COUNTERS)
        int_map_free(&periods->by_counter);
    uint32_t previous = int_map_get(&periods->by_counter, sample->counter);
    int64_t next = MIN(sample->weight, (int64_t)NO_ID - 1);
    succeeded(int_map_put(&periods->by_counter, sample->counter, (size_t)next));
    /* A counter samples its very first event. */
    sample->weight = previous == NO_ID ? 1 : previous;
    periods->sum += next - (previous == NO_ID ? 0 : previous);
}
