/*
 * Address spaces: from the raw addresses of a sample to an interned, symbolized stack.
 *
 *   1. processes.h follows fork, exec, mmap and exit, so an address gives a region and an image.
 *   2. images.h finds the image's file. jit.h and kernel.h handle code that has none.
 *   3. sites.h interns the image and offset as a site, which caches its unwind rule.
 *   4. stacks.c follows the call chain or unwinds the stack copy, and interns the list of sites.
 *      interpreted_frames.h merges in the frames of an interpreter.
 *   5. symbolizer.h resolves new sites to functions and lines, on a second thread.
 *   6. tail_calls.h restores the frames that tail calls removed, when a profile is written.
 *
 * A site is independent of the load address, so all processes that map an image share its sites.
 * Sites last until collection.h frees them, between two profiles. Their `frames` are valid only
 * after symbolizer_catch_up().
 */
#pragma once

#include "interpreted_frames.h"
#include "own_frames.h"
#include "sites.h"

/* A stack that consists of one bracketed frame has the same id as that site. */
enum { STACK_OF_UNSAMPLED = SITE_UNSAMPLED, STACK_OF_KERNEL = SITE_KERNEL };

struct stack_table {
    struct sites *sites;
    struct interner distinct;
    int64_t assumed;         /* samples with a frame that was unwound by assuming a frame pointer */
    int64_t cut_at_red_zone; /* samples */
    enum interpreter_state interpreter; /* of the latest sample */
    struct interpreted_sites interpreted;
    id_vec frames; /* the stack under construction */
    int64_t last_touch_ns;
    struct walker walker;
    struct heap_library heap_library;
};

struct site_list {
    const uint32_t *ids; /* innermost first */
    size_t depth;
};

/* `table` must be zeroed. */
MUST_USE sp_error *stack_table_init(struct stack_table *table, struct sites *sites);
void stack_table_free(struct stack_table *table);

/* Builds a stack from a sample's call chain, registers and stack copy. */
MUST_USE sp_error *stack_of_sample(struct stack_table *table, struct processes *processes,
                                   const struct event *event, uint32_t *stack);
/* Infers the stack between two closely spaced samples: their common callers, with an [unsampled]
 * leaf unless both samples are in the same function. */
MUST_USE sp_error *stack_between(struct stack_table *table, uint32_t before, uint32_t after,
                                 uint32_t *stack);

static inline struct site_list stack_sites(const struct stack_table *table, uint32_t stack)
{
    const struct interned *key = &table->distinct.keys.items[stack];
    return (struct site_list){key->data, key->size / sizeof(uint32_t)};
}
