#include "messages.h"

#include "clock.h"
#include "connection.h"
#include "identity.h"
#include "stack.h"

/* A sample's cost is modelled, because a clock would also count preemption: 4 us in both processes
 * for a shallow stack, plus 1 ns per 4 bytes copied. For the same reason, waits are capped. */
enum { SAMPLE_COST_NS = 4000, COPIED_BYTES_PER_NS = 4, MAX_CHARGED_WAIT_NS = 1000000 };
/* Polling the clock and all tails after every pause would delay the recorder's writes. */
enum { PAUSES_PER_POLL = 32 };

static uint64_t stalled_at_sum;
static unsigned mapping_changes, served_changes;
static bool has_interpreter; /* a child inherits it */

void count_dropped(void)
{
    __atomic_add_fetch(&rings->dropped, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&rings->dropped_check, DROPPED_CHECK_STEP, __ATOMIC_RELAXED);
}

void invalidate_mappings(void)
{
    __atomic_add_fetch(&mapping_changes, 1, __ATOMIC_RELAXED);
}

struct wait {
    uint64_t began_at, progressed_at, sum_of_tails;
};

static uint64_t sum_of_tails(void)
{
    uint64_t sum = 0;
    for (size_t ring = 0; ring < RING_COUNT; ring++)
        sum += load_relaxed(&control->tails[ring]);
    return sum;
}

/* True if some thread's wait timed out and the recorder has read nothing since. */
static bool is_stalled(void)
{
    return load_relaxed(&stalled_at_sum) == sum_of_tails();
}

/* Returns false once the recorder has exited, or has made no progress for STALL_TIMEOUT_NS. */
static bool spin_once(struct wait *wait)
{
    uint64_t sum = sum_of_tails(), now = clock_now();
    if (!wait->began_at || sum != wait->sum_of_tails)
        *wait = (struct wait){wait->began_at ?: now, now, sum};
    if (now - wait->progressed_at > STALL_TIMEOUT_NS) {
        store_relaxed(&stalled_at_sum, sum);
        return false;
    }
    for (int i = 0; i < PAUSES_PER_POLL; i++)
        relax_cpu();
    return recorder_is_alive();
}

static uint64_t time_waited(const struct wait *wait)
{
    return wait->began_at ? clock_now() - wait->began_at : 0;
}

/* A message being written to a locked ring. Its metadata is kept here, safe from stray writes. */
struct draft {
    struct message *message; /* NULL if there is no room */
    size_t ring;
    uint64_t position;
    uint32_t size;
    uint8_t flags;
    uint64_t waited; /* for space, in nanoseconds */
    bool is_damaged; /* the ring's head is invalid */
};

static struct draft try_ring(size_t ring, uint64_t token)
{
    struct ring_end *end = &rings->ends[ring];
    uint64_t writer = load_relaxed(&end->writer);
    if (writer == token_from(writer) ||
        !__atomic_compare_exchange_n(&end->writer, &writer, token, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return (struct draft){0};
    uint64_t head = load_relaxed(&end->head) / 8 * 8, skipped = next_position(head) - head,
             used = head - __atomic_load_n(&control->tails[ring], __ATOMIC_ACQUIRE);
    if (used > RING_SIZE - MAX_MESSAGE_SIZE - skipped) {
        __atomic_store_n(&end->writer, 0, __ATOMIC_RELEASE);
        return (struct draft){.is_damaged = used > RING_SIZE};
    }
    uint64_t position = head + skipped;
    return (struct draft){(struct message *)(rings->data[ring] + position % RING_SIZE), ring,
                          position, .size = sizeof(struct message)};
}

static struct draft begin(enum message_kind kind, const void *address)
{
    if (!recorder_is_alive())
        return (struct draft){0};
    ensure_registered();
    uint64_t token = load_relaxed(process_token);
    uint32_t tid = identity_tid();
    struct wait wait = {0};
    bool has_valid_ring;
    do {
        has_valid_ring = false;
        for (size_t ring = 0; ring < RING_COUNT; ring++) {
            struct draft draft = try_ring(ring, token);
            has_valid_ring |= !draft.is_damaged;
            if (!draft.message)
                continue;
            *draft.message = (struct message){.kind = (uint8_t)kind,
                                              .token = token,
                                              .time = clock_now(),
                                              .address = (uintptr_t)address,
                                              .tid = tid};
            draft.waited = time_waited(&wait);
            return draft;
        }
    } while (has_valid_ring && !is_stalled() && spin_once(&wait));
    count_dropped();
    return (struct draft){0};
}

/* Publishes the message. Returns the time spent waiting for the recorder to serve its flags. */
static uint64_t send(const struct draft *draft)
{
    struct ring_end *end = &rings->ends[draft->ring];
    uint64_t head = draft->position + draft->size;
    uint8_t flags = draft->flags && !is_stalled() ? draft->flags : 0;
    draft->message->size = draft->size;
    draft->message->flags = flags;
    draft->message->checksum = message_checksum(draft->message, draft->size, draft->position);
    __atomic_store_n(&end->head, head, __ATOMIC_RELEASE);
    __atomic_store_n(&end->writer, 0, __ATOMIC_RELEASE);
    if (!flags)
        return 0;
    /* Stop if a stray write moves the head or tail away: the message would never be served. */
    struct wait wait = {0};
    while (head - __atomic_load_n(&control->tails[draft->ring], __ATOMIC_ACQUIRE) - 1 < RING_SIZE &&
           load_relaxed(&end->head) - head < RING_SIZE && spin_once(&wait))
        continue;
    return time_waited(&wait);
}

void send_start(enum message_kind kind, struct start_message start)
{
    if (!identity_create_token((uint32_t)start.pid, &start.parent_token))
        return;
    struct draft draft = begin(kind, process_token);
    if (!draft.message)
        return;
    *(struct start_message *)(draft.message + 1) = start;
    draft.size += sizeof start;
    draft.flags = kind == MESSAGE_EXEC && control->wants_mappings ? REQUEST_MAPPINGS : 0;
    send(&draft);
}

void ensure_registered(void)
{
    if (!load_relaxed(process_token))
        send_start(MESSAGE_FORK, (struct start_message){0});
}

extern char _PyRuntime __attribute__((weak, visibility("default")));

/* The recorder reports an interpreter only after a delay, so one that is linked in is not awaited.
 */
static bool is_interpreted(void)
{
    if (&_PyRuntime && control->reads_python)
        return true;
    uint64_t token = load_relaxed(process_token);
    if (load_relaxed(&control->interpreted[token % INTERPRETED_SLOTS]) == token)
        store_relaxed(&has_interpreter, true);
    return load_relaxed(&has_interpreter);
}

uint64_t send_allocation(const void *block, size_t bytes, struct sample sample)
{
    unsigned changes = load_relaxed(&mapping_changes);
    struct draft draft = begin(MESSAGE_ALLOCATION, block);
    if (!draft.message)
        return 0;
    struct allocation_message *allocation = (struct allocation_message *)(draft.message + 1);
    /* Save the registers here, since this frame stays live until the stack has been read. */
    uintptr_t sp = save_registers(allocation->registers);
    struct stack_copy copy = copy_stack(allocation->copy, sp, control->stack_size);
    allocation->bytes = bytes;
    allocation->rate = sample.rate;
    allocation->downsampling = sample.downsampling;
    allocation->is_foreign_stack = copy.is_foreign;
    bool lacks_mappings = control->wants_mappings && changes != load_relaxed(&served_changes);
    draft.size += (uint32_t)(sizeof *allocation + copy.size);
    draft.flags = (lacks_mappings ? REQUEST_MAPPINGS : 0) |
                  (copy.is_foreign || is_interpreted() ? REQUEST_STACK : 0);
    uint64_t waited = draft.waited + send(&draft);
    if (lacks_mappings)
        store_relaxed(&served_changes, changes);
    return SAMPLE_COST_NS + copy.size / COPIED_BYTES_PER_NS +
           (waited < MAX_CHARGED_WAIT_NS ? waited : MAX_CHARGED_WAIT_NS);
}

void send_free(const void *block, uint64_t time)
{
    struct draft draft = begin(MESSAGE_FREE, block);
    if (!draft.message)
        return;
    if (time)
        draft.message->time = time;
    send(&draft);
}

void send_blind_spot(enum blind_spot spot)
{
    struct draft draft = begin(MESSAGE_BLIND_SPOT, (const void *)(uintptr_t)spot);
    if (draft.message)
        send(&draft);
}
