/* Address ranges that may nest or overlap, searched by address. */
#pragma once

#include "libsample/base/vec.h"

struct range {
    uint64_t start, end;
    uint64_t value;
    uint64_t max_end; /* the maximum `end` of this and all earlier ranges; set by ranges_sort() */
};

typedef VEC(struct range) range_vec;

void ranges_sort(range_vec *ranges);
/* The last-starting range that contains an address. Ties go to the lowest value. */
const struct range *ranges_find(const range_vec *ranges, uint64_t address);
/* Visits each range that contains it, from that one on. `previous` is NULL at the start. */
const struct range *ranges_find_next(const range_vec *ranges, uint64_t address,
                                     const struct range *previous);
/* Of sorted ranges that were added in the order of their values' low 32 bits: removes those that a
 * later one overlaps, until none overlap, and puts the rest in that order. */
void ranges_drop_replaced(range_vec *ranges);
/* Narrows a gap around the address, so that no range ends or starts inside it. */
void ranges_narrow_gap(const range_vec *ranges, uint64_t address, struct range *gap);
