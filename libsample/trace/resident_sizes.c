#include "resident_sizes.h"

#include <stdio.h>

enum { RESOLUTION = 256 }; /* sizes that differ by less than one part in this many are level */

static bool is_near(int64_t a, int64_t b)
{
    return llabs(a - b) * RESOLUTION <= llabs(a);
}

static bool is_level(const struct memory_reading *a, const struct memory_reading *b)
{
    return is_near(a->anonymous, b->anonymous) && is_near(a->file, b->file) &&
           is_near(a->heap, b->heap);
}

sp_error *resident_sizes_add(struct resident_sizes *sizes, uint32_t pid, const char *name,
                             struct memory_reading reading)
{
    uint32_t index = int_map_get(&sizes->of_pid, pid);
    struct resident_series added = {.pid = pid};
    snprintf(added.name, sizeof added.name, "%s", name);
    if (index == NO_ID || !equal(sizes->list.items[index].name, added.name)) {
        index = (uint32_t)sizes->list.count;
        TRY(vec_push(&sizes->list, added));
        TRY(int_map_put(&sizes->of_pid, pid, index));
    }
    /* Of a level stretch, only the ends are kept. */
    struct resident_series *series = &sizes->list.items[index];
    if (series->readings.count >= series->written + 2) {
        const struct memory_reading *last = vec_last(&series->readings);
        series->readings.count -= is_level(last - 1, last) && is_level(last - 1, &reading);
    }
    return vec_push(&series->readings, reading);
}

sp_error *resident_sizes_write(struct resident_sizes *sizes, int64_t start_us, sp_profile *profile,
                               const char *run)
{
    vec_each (series, &sizes->list) {
        SCOPED_MEMORY memory_reading_vec readings = {0};
        TRY(vec_append(&readings, series->readings.items + series->written,
                       series->readings.count - series->written));
        series->written = series->readings.count;
        vec_each (reading, &readings)
            reading->time_us = MAX(reading->time_us - start_us, 0);
        if (readings.count)
            TRY(memory_add(profile,
                           &(struct process_memory){run, series->name, series->pid, readings}));
    }
    return NULL;
}

void resident_sizes_rewind(struct resident_sizes *sizes)
{
    vec_each (series, &sizes->list)
        series->written = 0;
}

void resident_sizes_free(struct resident_sizes *sizes)
{
    vec_each (series, &sizes->list)
        vec_free(&series->readings);
    vec_free(&sizes->list);
    int_map_free(&sizes->of_pid);
}
