#include "unit_scale.h"

struct unit_scale unit_scale_of(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        struct unit_scale scale;
    } units[] = {
        {"nanosecond", "ns", {UNIT_TIME, 1}},
        {"microsecond", "us", {UNIT_TIME, NS_PER_US}},
        {"millisecond", "ms", {UNIT_TIME, NS_PER_MS}},
        {"second", "s", {UNIT_TIME, NS_PER_S}},
        {"minute", "min", {UNIT_TIME, 60 * NS_PER_S}},
        {"hour", "h", {UNIT_TIME, 3600 * NS_PER_S}},
        {"byte", "b", {UNIT_SIZE, 1}},
        {"kilobyte", "kb", {UNIT_SIZE, 1 << 10}},
        {"megabyte", "mb", {UNIT_SIZE, 1 << 20}},
        {"gigabyte", "gb", {UNIT_SIZE, 1 << 30}},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        size_t length = strlen(units[i].name);
        if (strcasecmp(unit, units[i].symbol) == 0 ||
            (strncasecmp(unit, units[i].name, length) == 0 &&
             (!unit[length] || equal(unit + length, "s"))))
            return units[i].scale;
    }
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
