#include "units.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

#include <math.h>
#include <stdio.h>

/* Three significant digits; the limits are where rounding would add a fourth. */
#define WHOLE_STEP(name)  \
    {                     \
        999.5, 1, 0, name \
    }
#define STEPS(size, name)                                             \
    {9.995 * (size), size, 2, name}, {99.95 * (size), size, 1, name}, \
    {                                                                 \
        999.5 * (size), size, 0, name                                 \
    }

struct display_steps display_steps_of(struct unit_scale scale)
{
    static const struct display_step times[] = {WHOLE_STEP("ns"), STEPS(1e3, "us"),
                                                STEPS(1e6, "ms"), STEPS(1e9, "s")};
    static const struct display_step sizes[] = {WHOLE_STEP("B"),      STEPS(0x1p10, "KiB"),
                                                STEPS(0x1p20, "MiB"), STEPS(0x1p30, "GiB"),
                                                STEPS(0x1p40, "TiB"), STEPS(0x1p50, "PiB")};
    static const struct display_step fractions[] = {{0.09995e6, MILLIONTHS, 6, ""},
                                                    {99.995e6, MILLIONTHS, 2, ""},
                                                    {9999.95e6, MILLIONTHS, 1, ""},
                                                    {9999.95e6, MILLIONTHS, 0, ""}};
    if (scale.kind == UNIT_FRACTION)
        return (struct display_steps){fractions, COUNT_OF(fractions)};
    return scale.kind == UNIT_TIME   ? (struct display_steps){times, COUNT_OF(times)}
           : scale.kind == UNIT_SIZE ? (struct display_steps){sizes, COUNT_OF(sizes)}
                                     : (struct display_steps){0};
}

static struct formatted scaled(double value, struct display_steps steps)
{
    const struct display_step *step = steps.items;
    while (step < vec_last(&steps) && fabs(value) >= step->limit)
        step++;
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.*f%s%s", step->decimals, value / step->size,
             *step->name ? " " : "", step->name);
    return result;
}

static struct formatted with_commas(double value)
{
    char digits[32];
    int whole = snprintf(digits, sizeof digits, "%.0f", fmin(fabs(value), 1e24));
    struct formatted result = {0};
    if (fabs(value) < 100 && value != round(value)) {
        snprintf(result.text, sizeof result.text, "%.1f", value);
        return result;
    }
    char *out = result.text;
    if (value < 0)
        *out++ = '-';
    for (int i = 0; i < whole; i++) {
        if (i && (whole - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct formatted format_value(double value, const char *unit)
{
    struct unit_scale scale = unit_scale_of(unit);
    if (value == 0)
        return (struct formatted){"0"};
    struct display_steps steps = display_steps_of(scale);
    return steps.items ? scaled(value * (double)scale.factor, steps) : with_commas(value);
}

struct formatted format_change(double value, const char *unit)
{
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%s%.46s", value > 0 ? "+" : "",
             format_value(value, unit).text);
    return result;
}

struct metric_words words_for_metric(const struct stacks *stacks)
{
    static const struct {
        const char *name;
        bool is_own_heap; /* another profiler's metric of this name is a snapshot's */
        struct metric_words words;
    } metrics[] = {
        {METRIC_CPU, false, {"CPU time", "Time on a CPU, summed over all threads."}},
        {METRIC_WALL, false, {"wall time", "Time running or waiting, summed over all threads."}},
        {METRIC_WAITS,
         false,
         {"waits", "How often threads went to sleep; short waits are estimated."}},
        {METRIC_ELAPSED,
         false,
         {"elapsed time",
          "The critical path: time is charged to what the end of the run was waiting for."}},
        {METRIC_PEAK_SPACE,
         false,
         {"heap at its peak",
          "Bytes in use when the heap was largest, by where they were allocated."}},
        {METRIC_INUSE_SPACE,
         true,
         {"memory never freed",
          "Bytes still in use when the process or the recording ended: leaks, but also caches."}},
        {METRIC_INUSE_OBJECTS,
         true,
         {"blocks never freed",
          "Blocks still in use when the process or the recording ended: leaks, but also caches."}},
        {METRIC_INUSE_SPACE, false, {"memory in use", "Bytes in use when the profile was taken."}},
        {METRIC_INUSE_OBJECTS,
         false,
         {"blocks in use", "Blocks in use when the profile was taken."}},
        {METRIC_ALLOC_SPACE,
         false,
         {"memory allocated", "Bytes allocated in all, whether or not they were freed later."}},
        {METRIC_ALLOC_OBJECTS,
         false,
         {"allocations", "Blocks allocated in all, whether or not they were freed later."}},
        {METRIC_RELEASED_SPACE,
         false,
         {"memory released",
          "Bytes released by a free, an exec or an exit, by where they were allocated."}},
        {METRIC_PEAK_TOTAL,
         false,
         {"memory at its peak",
          "The heap at its peak, with the allocator's overhead and the stacks."}},
        {METRIC_SNAPSHOT_SPACE,
         false,
         {"memory in snapshots",
          "Bytes in use, summed over the snapshots; the label snapshot selects one."}},
        {METRIC_CALL_RUNNING,
         false,
         {"running in timed calls", "Measured for every call, by caller."}},
        {METRIC_CALL_RUNNABLE,
         false,
         {"waiting for a CPU in timed calls", "Measured for every call, by caller."}},
        {METRIC_CALL_WAITING,
         false,
         {"waiting in timed calls", "Measured for every call, by caller."}},
        {"samples", false, {"samples", "How often each stack was sampled."}},
        {"", false, {"an unnamed metric", ""}},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        if (equal(stacks->type.name, metrics[i].name) &&
            (!metrics[i].is_own_heap || is_recorded_heap(stacks->profile)))
            return metrics[i].words;
    return (struct metric_words){stacks->type.name, ""};
}

void describe_commands(struct text *title, const sp_profile *profile)
{
    enum { MAX_COMMAND_LENGTH = 60 }; /* keeps the title near one line */
    SCOPED(interner_free) struct interner commands = {0};
    title->failed |= !succeeded(fact_variants(profile, FACT_COMMAND, &commands));
    if (commands.keys.count) {
        const char *command = interned(&commands, 0), *end = command;
        size_t others = commands.keys.count - 1;
        while (*end && end - command < MAX_COMMAND_LENGTH)
            utf8_next(&end);
        text_printf(title, "%.*s%s", (int)(end - command), command, *end ? "..." : "");
        if (others)
            text_printf(title, " and %zu other command%s", others, others > 1 ? "s" : "");
        text_add(title, ": ");
    }
}

void describe_total(struct text *title, const struct stacks *stacks)
{
    bool is_count = unit_scale_of(stacks->type.unit).kind == UNIT_OTHER;
    text_printf(title, "%s %s%s", format_value((double)stacks->total, stacks->type.unit).text,
                is_count ? "" : "of ", words_for_metric(stacks).title);
    if (is_count && *stacks->type.unit && !equal(stacks->type.unit, "count"))
        text_printf(title, " (%s)", stacks->type.unit);
    if (stacks->kind == METRIC_KIND_HEAP && stacks->precision == PRECISION_SAMPLED)
        text_printf(
            title, " (+/- %s)",
            format_value(stacks_sum_error(stacks, stacks->variance), stacks->type.unit).text);
}

void describe_profile(struct text *title, const struct stacks *stacks, int64_t runs)
{
    describe_commands(title, stacks->profile);
    describe_total(title, stacks);
    if (stacks->precision == PRECISION_SAMPLED && stacks->metric != stacks->count_metric)
        text_printf(title, ", %s sample%s", format_value(stacks->raw_samples, "").text,
                    stacks->raw_samples == 1 ? "" : "s");
    if (runs > 1)
        text_printf(title, ", the sum of %" PRId64 " runs", runs);
}
