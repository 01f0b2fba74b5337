#include "memory.h"

#include "libsample/record/os/procfs.h"
#include "libsample/unwind/step.h"

#include <linux/perf_event.h>
#include <sys/uio.h>

/* A window is one extra read outside the stack copy. Their number bounds the length of a stop. */
enum { WINDOW_SIZE = 1024, MIN_STACK_ADDRESS = 1 << 20, MAX_WINDOWS = 16 };

static bool read_frame(const struct stack_copy *copy, uint64_t fp, uint64_t *next, uint64_t *pc)
{
    return stack_read(copy, fp + sizeof fp, pc) && stack_read(copy, fp, next);
}

static struct bytes read_chain(uint32_t tid, const struct registers *registers,
                               struct stack_copy copy, struct chain_buffer *chain)
{
    uint8_t window[WINDOW_SIZE];
    size_t count = 0, windows = 0;
    chain->words[count++] = (uint64_t)PERF_CONTEXT_USER;
    chain->words[count++] = registers->pc;
    for (uint64_t fp = registers->values[arch_host()->fp], next;
         count < MAX_CHAIN_WORDS && fp >= MIN_STACK_ADDRESS && fp % sizeof fp == 0; fp = next) {
        uint64_t *pc = &chain->words[count];
        if (!read_frame(&copy, fp, &next, pc) && windows++ < MAX_WINDOWS)
            copy = (struct stack_copy){fp, read_stack(tid, fp, window, sizeof window)};
        if (!read_frame(&copy, fp, &next, pc))
            break;
        count++;
    }
    return (struct bytes){(const uint8_t *)chain->words,
                          windows ? count * sizeof *chain->words : 0};
}

void read_sample_memory(uint32_t tid, uint8_t *buffer, size_t size, struct chain_buffer *chain,
                        struct event *sample)
{
    const struct registers *registers = &sample->capture.registers;
    uint64_t sp = registers->values[arch_host()->sp];
    sample->stack = read_stack(tid, sp - RED_ZONE, buffer, size);
    sample->capture.below_sp = sample->stack.size > RED_ZONE ? RED_ZONE : 0;
    /* A stack that has just grown may have no page there yet. */
    if (!sample->capture.below_sp)
        sample->stack = read_stack(tid, sp, buffer, size);
    if (sample->capture.has_registers)
        sample->chain =
            read_chain(tid, registers,
                       (struct stack_copy){sp - sample->capture.below_sp, sample->stack}, chain);
}

void read_stopped(struct wait_reader *reader, const struct stopped *thread,
                  struct chain_buffer *chain, struct event *event)
{
    struct system_call call = thread->call;
    call.number = thread->in_call ? call.number : -1;
    call.is_32_bit = thread->is_32_bit;
    operands_read(thread->pid, thread->tid, &call, &reader->large_sets, &reader->operands);
    event->capture.wants_unwind = true;
    event->capture.has_registers = stopped_registers(thread, &event->capture.registers);
    event->capture.ip = event->capture.registers.pc;
    read_sample_memory(thread->tid, reader->buffer, reader->buffer_size, chain, event);
}

/* Unlike PTRACE_POKEDATA, this respects a guard page. */
bool memory_write(uint32_t tid, uint64_t address, const void *data, size_t size)
{
    return process_vm_writev((pid_t)tid, &(struct iovec){(void *)data, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

uint64_t scratch_address(const struct stopped *thread, size_t size)
{
    return (thread->sp - RED_ZONE - size) & -(uint64_t)sizeof(uint64_t);
}
