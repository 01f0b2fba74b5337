#include "decode.h"

#include "libsample/record/os/procfs.h"
#include "libsample/record/synthesize.h"

#include <math.h>

/* The profile's sums have 63 bits, and the peak's estimates may be twice the weights. */
#define MAX_TOTAL_BYTES 0x1p60

/* The DWARF numbers of `allocation_message.registers`, after the program counter. */
#ifdef __x86_64__
static const uint8_t register_numbers[] = {7, 3, 6, 12, 13, 14, 15};
#else
static const uint8_t register_numbers[] = {31, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30};
#endif

static bool decode_allocation(struct decoder *decoder, struct bytes payload, struct event *event)
{
    const struct allocation_message *sent = (const struct allocation_message *)payload.data;
    if (payload.size < sizeof *sent || sent->rate < decoder->control->first_rate ||
        sent->rate > decoder->control->rate ||
        sent->downsampling > (decoder->control->may_downsample ? MAX_DOWNSAMPLING : 0))
        return false;
    double weight = ldexp((double)sent->bytes + (double)sent->rate, (int)sent->downsampling);
    if (decoder->total_bytes + weight > MAX_TOTAL_BYTES)
        return false;
    decoder->total_bytes += weight;
    struct stack_capture *capture = &event->capture;
    event->kind = EVENT_ALLOCATION;
    event->stack = (struct bytes){(const uint8_t *)sent->copy, payload.size - sizeof *sent};
    event->block.bytes = sent->bytes;
    event->block.rate = sent->rate;
    event->block.downsampling = (uint8_t)sent->downsampling;
    capture->has_one_page = sent->is_foreign_stack;
    event->sample.count = 1;
    capture->wants_unwind = capture->has_registers = true;
    capture->registers.pc = sent->registers[0];
    for (size_t i = 0; i < COUNT_OF(register_numbers); i++)
        register_set(&capture->registers, register_numbers[i], sent->registers[i + 1]);
    return true;
}

/* Serves a waiting client's request. Reposts the event, after the mappings or with its stack. */
static sp_error *serve_request(struct decoder *decoder, uint8_t flags, struct event *event)
{
    struct recorder *recorder = decoder->recorder;
    SCOPED_MEMORY byte_vec lines = {0};
    if (flags & REQUEST_MAPPINGS)
        TRY(read_code_mappings(event->pid, event->tid, &lines));
    TRY(synthesize_mappings(recorder, event->pid, event->tid, (int64_t)event->time, &lines));
    struct event served = *event;
    uint8_t stack[MAX_COPY_SIZE];
    if (flags & REQUEST_STACK && event->kind == EVENT_ALLOCATION) {
        struct bytes read = read_stack(event->tid, event->capture.registers.values[arch_host()->sp],
                                       stack, decoder->control->stack_size);
        if (read.size >= event->stack.size) {
            served.stack = read;
            served.capture.has_one_page = false;
        }
        TRY(python_read(&decoder->python, &served));
        /* After the timeout the client may have resumed, so its stack may have changed. */
        if (monotonic_ns() - (int64_t)event->time >= STALL_TIMEOUT_NS)
            served = *event;
    }
    event->kind = EVENT_NONE;
    return recorder_post(recorder, &served);
}

static bool decode_payload(struct decoder *decoder, const struct message *message,
                           struct bytes payload, struct event *event)
{
    event->block.address = message->address;
    switch (message->kind) {
    case MESSAGE_EXEC:
        event->kind = EVENT_HEAP_START;
        return true;
    case MESSAGE_FORK:
        return true;
    case MESSAGE_ALLOCATION:
        return decode_allocation(decoder, payload, event);
    case MESSAGE_FREE:
        event->kind = EVENT_FREE;
        return true;
    case MESSAGE_BLIND_SPOT:
        decoder->blind_spots |= message->address;
        return true;
    default:
        return false;
    }
}

/* Python's frames can be read only while the thread waits, so its process is asked to. */
static void note_interpreter(struct decoder *decoder, const struct message *message,
                             struct event *event)
{
    struct python python;
    if (message->flags & REQUEST_STACK ||
        !pythons_find(&decoder->recorder->pythons, event->pid, &python))
        return;
    __atomic_store_n(&decoder->control->interpreted[message->token % INTERPRETED_SLOTS],
                     message->token, __ATOMIC_RELAXED);
    if (event->kind == EVENT_ALLOCATION && python_may_be_running(&python, event))
        event->capture.interpreter = INTERPRETER_LATE;
}

sp_error *decode_message(struct decoder *decoder, struct event *event)
{
    const struct message *message = (const struct message *)event->stack.data;
    struct bytes payload = {(const uint8_t *)(message + 1), event->stack.size - sizeof *message};
    *event = (struct event){.time = event->time};
    decoder->served += message->flags != 0;
    bool is_start = message->kind == MESSAGE_EXEC || message->kind == MESSAGE_FORK;
    if (is_start && payload.size == sizeof(struct start_message))
        TRY(clients_add(&decoder->clients, message, (const struct start_message *)payload.data));
    TRY(clients_identify(&decoder->clients, message, event));
    if (!event->pid) {
        decoder->unidentified += message->kind == MESSAGE_ALLOCATION;
        return NULL;
    }
    decoder->invalid += !decode_payload(decoder, message, payload, event);
    note_interpreter(decoder, message, event);
    bool is_ours = keyed_find(&decoder->clients.task_table->processes, event->pid);
    return message->flags && event->kind != EVENT_NONE && is_ours
               ? serve_request(decoder, message->flags, event)
               : NULL;
}
