/* The distinct stacks, each a list of sites with a small id. */
#pragma once

#include "own_frames.h"
#include "sites.h"

/* The stacks that are one frame in brackets have the id of that site. */
enum { STACK_OF_UNSAMPLED = SITE_UNSAMPLED, STACK_OF_KERNEL = SITE_KERNEL };

struct stack_table {
    struct sites *sites;
    struct interner distinct;
    int64_t assumed; /* samples with a frame that was unwound by assuming a frame pointer */
    id_vec frames;   /* of the stack that is being made */
    int64_t last_touch_ns;
    struct walker walker;
    struct heap_library heap_library;
};

struct site_list {
    const uint32_t *ids; /* innermost first */
    size_t depth;
};

/* The table starts as all zeros. */
MUST_USE sp_error *stack_table_init(struct stack_table *table, struct sites *sites);
void stack_table_free(struct stack_table *table);

/* From a sample's call chain, registers and stack copy. */
MUST_USE sp_error *stack_of_sample(struct stack_table *table, struct processes *processes,
                                   const struct event *event, uint32_t *stack);
/*
 * Where a thread was between two samples that follow each other closely: the frames that they
 * share, and then [unsampled], unless both are in the same function.
 */
MUST_USE sp_error *stack_between(struct stack_table *table, uint32_t before, uint32_t after,
                                 uint32_t *stack);

static inline struct site_list stack_sites(const struct stack_table *table, uint32_t stack)
{
    const struct interned *key = &table->distinct.keys.items[stack];
    return (struct site_list){key->data, key->size / sizeof(uint32_t)};
}
