#include "sampler.h"

#include "libsample/profile/conventions.h"
#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <signal.h>

/* Signals that programs routinely send themselves, directly or through a timer. */
#define WAKING_SIGNALS                                                                       \
    (SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGIO) | \
     SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) | SIGNAL_BIT(SIGCHLD))

sp_error *offcpu_sampler_start(struct offcpu_sampler *sampler, struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    sampler->recorder = recorder;
    sampler->wait_decoder.futexes.task_table = recorder->task_table;
    sampler->buffer_size = options->stack_size ? options->stack_size : MAX_STACK_COPY;
    return allocate(sampler->buffer, sampler->buffer_size);
}

/* The file reads "running", or ends in the stack pointer and the program counter. */
static bool parse_position(const char *text, struct registers *registers)
{
    const char *pc = strrchr(text, ' '), *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp)
        return false;
    registers->pc = strtoull(pc, NULL, 16);
    register_set(registers, arch_host()->sp, strtoull(sp, NULL, 16));
    return registers->pc != 0;
}

/* The text begins with a system call's number and arguments, or with -1. */
struct system_call system_call_parse(const char *text)
{
    char *at;
    struct system_call call = {.number = strtol(text, &at, 10)};
    for (size_t i = 0; call.number >= 0 && i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = strtoull(at, &at, 16);
    call.sp = strtoull(at, NULL, 16);
    return call;
}

struct wait_position wait_position_of(const struct registers *registers)
{
    const struct arch *arch = arch_host();
    return (struct wait_position){registers->pc, registers->values[arch->sp],
                                  registers->values[arch->fp],
                                  registers->values[arch->return_column]};
}

bool wait_position_complete(const struct wait_position *position, struct registers *registers)
{
    const struct arch *arch = arch_host();
    if (!position->pc || registers->pc != position->pc ||
        registers->values[arch->sp] != position->sp)
        return false;
    register_set(registers, arch->fp, position->fp);
    register_set(registers, arch->return_column, position->link);
    return true;
}

enum offcpu_result offcpu_sample_thread(struct offcpu_sampler *sampler, struct event *event)
{
    char before[256], after[256];
    struct sample_event *sample = &event->sample;
    struct stack_capture *capture = &event->capture;
    struct task_status status;
    *sample = (struct sample_event){.metric = sampler->recorder->sampling.wall_metric_id};
    *capture = (struct stack_capture){.source = STACK_MISSING};
    event->wait = (struct wait_event){0};
    SCOPED_FD position = task_open(event->pid, event->tid, "syscall");
    bool denied =
        !read_again(position, before, sizeof before) && (errno == EPERM || errno == EACCES);
    if (!denied) {
        if (!parse_position(before, &capture->registers))
            return OFFCPU_NOT_BLOCKED;
        event->stack = read_stack(event->tid, capture->registers.values[arch_host()->sp],
                                  sampler->buffer, sampler->buffer_size);
        sampler->call = system_call_parse(before);
        succeeded(wait_decode(&sampler->wait_decoder, event->pid, event->tid, &sampler->call,
                              &event->wait.wait_target));
        /* If the thread ran meanwhile, the copy may mix two stacks. */
        if (!read_again(position, after, sizeof after) || !equal(before, after))
            return OFFCPU_NOT_BLOCKED;
        capture->source = STACK_CAPTURED;
        capture->has_registers = capture->wants_unwind = true;
    }
    event->time = (uint64_t)monotonic_ns();
    if (!task_status_read(event->pid, event->tid, &status) || (denied && status.state == 'R'))
        return OFFCPU_NOT_BLOCKED;
    sample->state = status.state == 'D' ? STATE_DISK : STATE_SLEEPING;
    /* The kernel prefers the main thread for a process's signals. A runtime that catches even
     * SIGXFSZ, as Go's does, catches all signals by default, so its handlers indicate nothing. */
    event->wait.wait_target.may_be_signalled = event->pid == event->tid &&
                                               status.caught_signals & WAKING_SIGNALS &&
                                               !(status.caught_signals & SIGNAL_BIT(SIGXFSZ));
    capture->cause = UNSAMPLED_DENIED;
    sampler->found_traced = status.state == 't';
    sampler->was_denied |= denied;
    return OFFCPU_BLOCKED;
}

sp_error *offcpu_sampler_stop(const struct offcpu_sampler *sampler)
{
    if (!sampler->was_denied)
        return NULL;
    return recorder_note(sampler->recorder, "waits-hidden",
                         "the stacks of waiting threads could not be read without ptrace "
                         "permission; see " FRAME_UNSAMPLED);
}

void offcpu_sampler_free(struct offcpu_sampler *sampler)
{
    free(TAKE(sampler->buffer));
    wait_decoder_free(&sampler->wait_decoder);
}
