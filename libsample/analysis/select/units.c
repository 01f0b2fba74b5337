#include "units.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"
#include "libsample/profile/unit_scale.h"

#include <math.h>
#include <stdio.h>

/* Three significant digits; the thresholds are where rounding would add a fourth. */
static struct formatted scaled(double value, const char *const *names, size_t count, double step)
{
    size_t level = 0;
    for (; level + 1 < count && fabs(value) >= 999.5; level++)
        value /= step;
    struct formatted result;
    int decimals = !level || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, names[level]);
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
    static const char *const times[] = {"ns", "us", "ms", "s"};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct unit_scale scale = unit_scale_of(unit);
    if (value == 0)
        return (struct formatted){"0"};
    if (scale.kind == UNIT_TIME)
        return scaled(value * (double)scale.factor, times, COUNT_OF(times), 1000);
    return scale.kind == UNIT_SIZE
               ? scaled(value * (double)scale.factor, sizes, COUNT_OF(sizes), 1024)
               : with_commas(value);
}

struct formatted format_change(double value, const char *unit)
{
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%s%.46s", value > 0 ? "+" : "",
             format_value(value, unit).text);
    return result;
}

const char *metric_title(sp_metric metric)
{
    static const char *const titles[][2] = {{METRIC_CPU, "CPU time"},
                                            {METRIC_WALL, "wall time"},
                                            {METRIC_ELAPSED, "elapsed time"},
                                            {METRIC_PEAK_SPACE, "heap at its peak"},
                                            {"", "an unnamed metric"}};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (equal(metric.name, titles[i][0]))
            return titles[i][1];
    return metric.name;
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

void describe_profile(struct text *title, const struct stacks *stacks, int64_t runs)
{
    describe_commands(title, stacks->profile);
    bool is_count = unit_scale_of(stacks->type.unit).kind == UNIT_OTHER;
    text_printf(title, "%s %s%s", format_value((double)stacks->total, stacks->type.unit).text,
                is_count ? "" : "of ", metric_title(stacks->type));
    if (is_count && *stacks->type.unit && !equal(stacks->type.unit, "count"))
        text_printf(title, " (%s)", stacks->type.unit);
    if (stacks->kind == METRIC_KIND_HEAP && stacks->precision == PRECISION_SAMPLED)
        text_printf(
            title, " (+/- %s)",
            format_value(stacks_sum_error(stacks, stacks->variance), stacks->type.unit).text);
    if (stacks->precision == PRECISION_SAMPLED && stacks->metric != stacks->count_metric)
        text_printf(title, ", %s sample%s", format_value(stacks->raw_samples, "").text,
                    stacks->raw_samples == 1 ? "" : "s");
    if (runs > 1)
        text_printf(title, ", the sum of %" PRId64 " runs", runs);
}
