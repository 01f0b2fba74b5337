#include "call_tags.h"

/* A class is FIRST_TIMED + 100 * exponent + mantissa, in units of the resolution. */
enum { RESOLUTION_NS = 100, FIRST_TIMED = CLASS_UNTIMED + 1 };

uint32_t call_class_of(int64_t time_ns, int digits)
{
    int64_t unit = RESOLUTION_NS, limit = digits > 1 ? 100 : 10;
    uint32_t exponent = 0;
    for (; (time_ns + unit / 2) / unit >= limit; unit *= 10)
        exponent++;
    return FIRST_TIMED + 100 * exponent + (uint32_t)((time_ns + unit / 2) / unit);
}

int64_t call_class_time(uint32_t class)
{
    int64_t time_ns = (int64_t)((class - FIRST_TIMED) % 100) * RESOLUTION_NS;
    for (uint32_t exponent = (class - FIRST_TIMED) / 100; exponent; exponent--)
        time_ns *= 10;
    return time_ns;
}

sp_error *call_tags_open(struct call_tags *tags, uint32_t *tag)
{
    *tag = FIRST_CALL_TAG + (uint32_t)tags->classes.count;
    return vec_push(&tags->classes, *tag);
}

void call_tags_close(struct call_tags *tags, uint32_t tag, uint32_t class)
{
    if (tag != NO_CALL_TAG)
        tags->classes.items[tag - FIRST_CALL_TAG] = class;
}
