#include "chains.h"

#include <linux/perf_event.h>

#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* since Linux 6.19; a cookie follows */

enum {
    WORD = 8,
    DEFAULT_MAX_STACK = 127,  /* the default of kernel.perf_event_max_stack */
    DEFERRED_MAX_STACK = 510, /* the kernel's limit for a deferred chain */
    MAX_ROOTS = 1 << 16,      /* bounds memory on a damaged file */
};

void chains_free(struct chains *chains)
{
    vec_free(&chains->kernel);
    vec_free(&chains->user);
    vec_free(&chains->joined);
    int_map_free(&chains->by_kernel.roots);
    int_map_free(&chains->by_branches.roots);
    int_map_free(&chains->by_deferred.roots);
    interner_free(&chains->deferred);
    int_map_free(&chains->deferred_of_key);
}

/* Splits the chain's addresses into `kernel` and `user`. *cookie is 0 unless a part is deferred. */
static sp_error *split(struct chains *chains, struct cursor in, bool in_kernel, uint64_t *cookie)
{
    chains->kernel.count = chains->user.count = 0;
    *cookie = 0;
    while (in.left) {
        uint64_t address = cursor_u64(&in);
        if (address == CONTEXT_USER_DEFERRED && in.left == WORD)
            *cookie = cursor_u64(&in);
        else if (address < (uint64_t)PERF_CONTEXT_MAX)
            TRY(vec_push(in_kernel ? &chains->kernel : &chains->user, address));
        else if (address <= (uint64_t)PERF_CONTEXT_GUEST)
            break;
        else
            in_kernel = address >= (uint64_t)PERF_CONTEXT_KERNEL;
    }
    return NULL;
}

static sp_error *join(struct chains *chains, uint64_t cookie, bool is_truncated,
                      struct event *event)
{
    address_vec *joined = &chains->joined;
    joined->count = 0;
    TRY(vec_push(joined, (uint64_t)PERF_CONTEXT_KERNEL));
    TRY(vec_append(joined, chains->kernel.items, chains->kernel.count));
    TRY(vec_push(joined, cookie ? CONTEXT_USER_DEFERRED : (uint64_t)PERF_CONTEXT_USER));
    TRY(cookie ? vec_push(joined, cookie)
               : vec_append(joined, chains->user.items, chains->user.count));
    event->chain = (struct bytes){(const uint8_t *)joined->items, joined->count * WORD};
    event->capture.big_endian = HOST_BIG_ENDIAN;
    event->capture.chain_limit = is_truncated ? 1 : 0;
    return NULL;
}

static bool ends_in_recursion(const address_vec *frames)
{
    for (size_t i = 0; i + 1 < frames->count; i++)
        if (frames->items[i] == *vec_last(frames))
            return true;
    return false;
}

static bool is_power_of_two(size_t number)
{
    return !(number & (number - 1));
}

/* A chain that reaches the depth limit is still complete if a shorter chain has the same root. */
static sp_error *check_truncation(struct chain_history *history, const address_vec *outer,
                                  size_t depth, bool is_at_limit, bool *is_truncated)
{
    *is_truncated = false;
    history->max_depth = MAX(history->max_depth, depth);
    if (!outer->count)
        return NULL;
    bool is_known = int_map_get(&history->roots, *vec_last(outer)) != NO_ID;
    *is_truncated = is_at_limit && (!is_known || ends_in_recursion(outer));
    return is_at_limit || is_known || history->roots.entries.count == MAX_ROOTS
               ? NULL
               : int_map_put(&history->roots, *vec_last(outer), 0);
}

/* A `limit` of 0 means kernel.perf_event_max_stack, which is not in the file and is guessed. */
static sp_error *check_kernel_chain(struct chains *chains, size_t limit, bool *is_truncated)
{
    const address_vec *outer = chains->user.count ? &chains->user : &chains->kernel;
    size_t depth = chains->kernel.count + chains->user.count;
    bool is_at_limit = depth == limit;
    if ((!limit || depth > limit) &&
        depth >= MAX(chains->by_kernel.max_depth, (size_t)DEFAULT_MAX_STACK))
        is_at_limit = depth % 10 == 0 || is_power_of_two(depth) || is_power_of_two(depth + 1) ||
                      ends_in_recursion(outer);
    return check_truncation(&chains->by_kernel, outer, depth, is_at_limit, is_truncated);
}

/* With --call-graph lbr the branches are the calls that have not returned, innermost first. */
static sp_error *follow_branches(struct chains *chains, struct cursor branches,
                                 const struct stack_capture *capture, bool *is_truncated)
{
    address_vec *user = &chains->user;
    user->count = MIN(user->count, (size_t)1);
    size_t depth = branches.left / PERF_BRANCH_SIZE;
    while (branches.left) {
        uint64_t from = cursor_u64(&branches), to = cursor_u64(&branches);
        cursor_u64(&branches);
        if ((int64_t)from <= 0) /* unused, or a kernel address */
            continue;
        if (!user->count)
            TRY(vec_push(user, capture->in_kernel ? to : capture->ip));
        TRY(vec_push(user, from + 1)); /* like a return address, past the call's start */
    }
    bool is_full = chains->branch_limit
                       ? depth >= chains->branch_limit
                       : depth >= chains->by_branches.max_depth && (depth == 16 || depth == 32);
    TRY(check_truncation(&chains->by_branches, user, depth, is_full, is_truncated));
    chains->lbr_overflows += *is_truncated;
    return NULL;
}

sp_error *chains_rebuild(struct chains *chains, const struct perf_layout *layout,
                         const struct perf_extras *extras, struct event *event)
{
    const struct stack_capture *capture = &event->capture;
    bool has_calls = layout->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK &&
                     extras->branches.left && !capture->wants_unwind,
         is_truncated;
    if (!event->chain.size && !has_calls)
        return NULL;
    uint64_t cookie;
    TRY(split(chains, cursor_over(event->chain, capture->big_endian), capture->in_kernel, &cookie));
    TRY(has_calls ? follow_branches(chains, extras->branches, capture, &is_truncated)
                  : check_kernel_chain(chains, layout->max_stack, &is_truncated));
    /* The sampled address is the leaf. The chain may start in the other privilege mode, either with
     * --user-callchains or when a precise event's interrupt arrived late. */
    if (extras->mode == PERF_RECORD_MISC_USER)
        chains->kernel.count = 0;
    if (capture->in_kernel && !chains->kernel.count)
        TRY(vec_push(&chains->kernel, capture->ip));
    return join(chains, has_calls || capture->wants_unwind ? 0 : cookie, is_truncated, event);
}

sp_error *chains_replace(struct chains *chains, uint64_t address, struct event *event)
{
    struct sample_event *sample = &event->sample;
    *sample = (struct sample_event){
        .count = sample->count, .weight = sample->weight, .has_no_time = sample->has_no_time};
    event->capture = (struct stack_capture){.in_kernel = true, .ip = address};
    event->stack = (struct bytes){0};
    chains->kernel.count = chains->user.count = 0;
    TRY(vec_push(&chains->kernel, address));
    return join(chains, 0, false, event);
}

/* A cookie is unique only within its thread. */
static uint64_t deferred_key(uint32_t tid, uint64_t cookie)
{
    return hash_bytes(&cookie, sizeof cookie, tid);
}

sp_error *chains_keep_deferred(struct chains *chains, const struct event *record, uint64_t cookie,
                               uint64_t *key)
{
    uint32_t id;
    TRY(split(chains, cursor_over(record->chain, record->capture.big_endian), false,
              &(uint64_t){0}));
    TRY(vec_reserve(&chains->user, 1));
    TRY(intern(&chains->deferred, chains->user.items, chains->user.count * WORD, &id));
    *key = deferred_key(record->tid, cookie);
    return int_map_put(&chains->deferred_of_key, *key, id);
}

void chains_forget_deferred(struct chains *chains, uint64_t key)
{
    int_map_remove(&chains->deferred_of_key, key);
}

/* Returns false if nothing is deferred. *id is NO_ID until the deferred record has arrived. */
static bool find_deferred(const struct chains *chains, const struct event *event, uint32_t *id)
{
    if (event->kind != EVENT_SAMPLE || event->chain.size < 2 * (size_t)WORD)
        return false;
    struct cursor in =
        cursor_at(event->chain, event->chain.size - 2 * (size_t)WORD, HOST_BIG_ENDIAN);
    if (cursor_u64(&in) != CONTEXT_USER_DEFERRED)
        return false;
    *id = int_map_get(&chains->deferred_of_key, deferred_key(event->tid, cursor_u64(&in)));
    return true;
}

bool chains_is_incomplete(const struct chains *chains, const struct event *event)
{
    uint32_t id;
    return find_deferred(chains, event, &id) && id == NO_ID;
}

sp_error *chains_join_deferred(struct chains *chains, struct event *event)
{
    uint32_t id;
    if (!find_deferred(chains, event, &id))
        return NULL;
    TRY(split(chains, cursor_over(event->chain, HOST_BIG_ENDIAN), true, &(uint64_t){0}));
    bool is_truncated = true;
    if (id == NO_ID) {
        chains->lost_deferred++;
    } else {
        const struct interned *frames = &chains->deferred.keys.items[id];
        TRY(vec_append(&chains->user, (const uint64_t *)frames->data, frames->size / WORD));
        /* The deferred walk has its own depth limit, which excludes kernel frames. */
        size_t depth = chains->user.count;
        TRY(check_truncation(&chains->by_deferred, &chains->user, depth,
                             depth >=
                                 MAX(chains->by_deferred.max_depth, (size_t)DEFERRED_MAX_STACK),
                             &is_truncated));
    }
    if (!event->capture.in_kernel && !chains->user.count)
        TRY(vec_push(&chains->user, event->capture.ip));
    return join(chains, 0, is_truncated, event);
}
