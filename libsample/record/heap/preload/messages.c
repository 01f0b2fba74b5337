#include "messages.h"

#include "clock.h"
#include "connection.h"
#include "identity.h"
#include "stack.h"

/*
 * The cost of a sample is modelled, as a clock would count preemption too: 4 us on both sides for
 * a shallow stack, and 1 ns for 4 bytes of the copy. For the same reason a wait counts up to 1 ms.
 */
enum { SAMPLE_COST_NS = 4000, COPIED_BYTES_PER_NS = 4, LONGEST_COUNTED_WAIT_NS = 1000000 };
/* A look at the clock and at all tails after every pause would keep the recorder from writing. */
enum { PAUSES_PER_LOOK = 32 };

static uint64_t stalled_at_sum;
static unsigned mapping_changes, served_changes;

void count_dropped(void)
{
    __atomic_add_fetch(&rings->dropped, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&rings->dropped_check, DROPPED_CHECK_STEP, __ATOMIC_RELAXED);
}

void suspect_mappings(void)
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

/* Some thread has lost patience, and the recorder has read nothing since. No new wait begins. */
static bool is_stalled(void)
{
    return load_relaxed(&stalled_at_sum) == sum_of_tails();
}

/* False once the recorder is gone, or has read nothing for too long. */
static bool wait_a_little(struct wait *wait)
{
    uint64_t sum = sum_of_tails(), now = clock_now();
    if (!wait->began_at || sum != wait->sum_of_tails)
        *wait = (struct wait){wait->began_at ?: now, now, sum};
    if (now - wait->progressed_at > PATIENCE_NS) {
        store_relaxed(&stalled_at_sum, sum);
        return false;
    }
    for (int i = 0; i < PAUSES_PER_LOOK; i++)
        relax_cpu();
    return recorder_is_there();
}

static uint64_t time_waited(const struct wait *wait)
{
    return wait->began_at ? clock_now() - wait->began_at : 0;
}

/* A message in a locked ring. All but its bytes are kept here, out of reach of stray writes. */
struct draft {
    struct message *message; /* NULL if there is no room */
    size_t ring;
    uint64_t position;
    uint32_t size;
    uint8_t flags;
    uint64_t waited; /* for room */
    bool is_damaged; /* why there is none */
};

static struct message *message_at(size_t ring, uint64_t position)
{
    return (struct message *)(rings->data[ring] + position % RING_SIZE);
}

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
    if (used > RING_SIZE - LARGEST_MESSAGE - skipped) {
        __atomic_store_n(&end->writer, 0, __ATOMIC_RELEASE);
        return (struct draft){.is_damaged = used > RING_SIZE};
    }
    return (struct draft){message_at(ring, head + skipped), ring, head + skipped,
                          .size = sizeof(struct message)};
}

static struct draft begin(enum message_kind kind, const void *address)
{
    if (!recorder_is_there())
        return (struct draft){0};
    uint64_t token = identity_token();
    uint32_t tid = identity_tid();
    struct wait wait = {0};
    bool is_worth_waiting;
    do {
        is_worth_waiting = false;
        for (size_t ring = 0; ring < RING_COUNT; ring++) {
            struct draft draft = try_ring(ring, token);
            is_worth_waiting |= !draft.is_damaged;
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
    } while (is_worth_waiting && !is_stalled() && wait_a_little(&wait));
    count_dropped();
    return (struct draft){0};
}

/* Gives how long it waited for the draft's flags to be served. */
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
    /* A stray write may move either end away from the message, which then is never served. */
    struct wait wait = {0};
    while (head - __atomic_load_n(&control->tails[draft->ring], __ATOMIC_ACQUIRE) - 1 < RING_SIZE &&
           load_relaxed(&end->head) - head < RING_SIZE && wait_a_little(&wait))
        continue;
    return time_waited(&wait);
}

void send_start(enum message_kind kind, const void *token, struct start_message start)
{
    struct draft draft = begin(kind, token);
    if (!draft.message)
        return;
    *(struct start_message *)(draft.message + 1) = start;
    draft.size += sizeof start;
    draft.flags = kind == MESSAGE_EXEC && control->wants_mappings ? READ_MY_MAPPINGS : 0;
    send(&draft);
}

uint64_t send_allocation(const void *block, size_t bytes, struct sample sample)
{
    unsigned changes = load_relaxed(&mapping_changes);
    struct draft draft = begin(MESSAGE_ALLOCATION, block);
    if (!draft.message)
        return 0;
    struct allocation_message *allocation = (struct allocation_message *)(draft.message + 1);
    /* This frame must last until the recorder has read the stack, so the registers are its own. */
    uintptr_t sp = save_registers(allocation->registers);
    struct stack_copy copy = copy_stack(allocation->copy, sp, control->stack_size);
    allocation->bytes = bytes;
    allocation->rate = sample.rate;
    allocation->thinning = sample.thinning;
    allocation->is_foreign_stack = copy.is_foreign;
    bool lacks_mappings = control->wants_mappings && changes != load_relaxed(&served_changes);
    draft.size += (uint32_t)(sizeof *allocation + copy.size);
    draft.flags = (lacks_mappings ? READ_MY_MAPPINGS : 0) | (copy.is_foreign ? READ_MY_STACK : 0);
    uint64_t waited = draft.waited + send(&draft);
    if (lacks_mappings)
        store_relaxed(&served_changes, changes);
    return SAMPLE_COST_NS + copy.size / COPIED_BYTES_PER_NS +
           (waited < LONGEST_COUNTED_WAIT_NS ? waited : LONGEST_COUNTED_WAIT_NS);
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
