#include "unit_scale.h"

/* As in pprof, matching ignores case, and any name longer than a letter may have a plural "s". */
static bool unit_matches(const char *unit, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(unit, name, length) == 0 &&
           (!unit[length] || (length > 1 && strcasecmp(unit + length, "s") == 0));
}

struct unit_scale unit_scale_of(const char *unit)
{
    static const struct {
        const char *names[4];
        struct unit_scale scale;
    } units[] = {
        {{"nanosecond", "ns"}, {UNIT_TIME, 1}},
        {{"microsecond", "us", "\u03bcs", "\u00b5s"}, {UNIT_TIME, NS_PER_US}},
        {{"millisecond", "ms"}, {UNIT_TIME, NS_PER_MS}},
        {{"second", "s", "sec"}, {UNIT_TIME, NS_PER_S}},
        {{"minute", "min"}, {UNIT_TIME, 60 * NS_PER_S}},
        {{"hour", "h", "hr"}, {UNIT_TIME, 3600 * NS_PER_S}},
        {{"day"}, {UNIT_TIME, 86400 * NS_PER_S}},
        {{"byte", "b"}, {UNIT_SIZE, 1}},
        {{"kilobyte", "kb", "kbyte"}, {UNIT_SIZE, 1 << 10}},
        {{"megabyte", "mb", "mbyte"}, {UNIT_SIZE, 1 << 20}},
        {{"gigabyte", "gb", "gbyte"}, {UNIT_SIZE, 1 << 30}},
        {{"terabyte", "tb", "tbyte"}, {UNIT_SIZE, INT64_C(1) << 40}},
        {{"petabyte", "pb", "pbyte"}, {UNIT_SIZE, INT64_C(1) << 50}},
        {{UNIT_MILLIONTHS}, {UNIT_FRACTION, 1}},
    };
    for (size_t i = 0; *unit && i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++)
            if (unit_matches(unit, units[i].names[j]))
                return units[i].scale;
    return (struct unit_scale){UNIT_OTHER, 1};
}

bool same_metric(sp_metric a, sp_metric b)
{
    if (!equal(a.name, b.name))
        return false;
    struct unit_scale scale = unit_scale_of(a.unit);
    return scale.kind == UNIT_OTHER ? equal(a.unit, b.unit)
                                    : scale.kind == unit_scale_of(b.unit).kind;
}
