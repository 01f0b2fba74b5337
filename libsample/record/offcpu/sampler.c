#include "sampler.h"

#include "libsample/profile/conventions.h"
#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <signal.h>

/* Signals that programs routinely send themselves, directly or through a timer. */
#define WAKING_SIGNALS                                                                       \
    (SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGIO) | \
     SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) | SIGNAL_BIT(SIGCHLD))

sp_error *wait_reader_start(struct wait_reader *reader, struct recorder *recorder)
{
    reader->metric = recorder->sampling.wall_metric_id;
    reader->python.pythons = &recorder->pythons;
    reader->python.reads_gil = recorder->sampling.wall_metric_id;
    reader->buffer_size = recorder->options->stack_size ?: MAX_STACK_COPY;
    return allocate(reader->buffer, reader->buffer_size);
}

void wait_reader_free(struct wait_reader *reader)
{
    free(TAKE(reader->buffer));
    python_reader_free(&reader->python);
    futexes_free(&reader->futexes);
    keyed_free(&reader->large_sets);
    for (size_t i = 0; i < COUNT_OF(reader->positions); i++)
        if (reader->positions[i].tid)
            release_fd(&reader->positions[i].fd);
}

sp_error *offcpu_sampler_start(struct offcpu_sampler *sampler, struct recorder *recorder)
{
    sampler->recorder = recorder;
    sampler->reader.futexes.task_table = sampler->namer.pipes.task_table = recorder->task_table;
    return wait_reader_start(&sampler->reader, recorder);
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

/* Opening the file takes several times as long as reading it. */
static bool read_position(struct wait_reader *reader, const struct event *event, char *text,
                          size_t size)
{
    struct open_position *cached = &reader->positions[event->tid % COUNT_OF(reader->positions)];
    if (cached->tid == event->tid && read_again(cached->fd, text, size))
        return true;
    if (cached->tid)
        release_fd(&cached->fd);
    *cached = (struct open_position){event->tid, task_open(event->pid, event->tid, "syscall")};
    return read_again(cached->fd, text, size);
}

bool wait_read(struct wait_reader *reader, struct event *event)
{
    char position[256];
    struct stack_capture *capture = &event->capture;
    event->sample = (struct sample_event){.metric = reader->metric, .state = STATE_SLEEPING};
    *capture = (struct stack_capture){STACK_MISSING, .cause = UNSAMPLED_DENIED};
    event->wait = (struct wait_event){0};
    if (!read_position(reader, event, position, sizeof position)) {
        bool is_denied = errno == EPERM || errno == EACCES;
        event->time = (uint64_t)monotonic_ns();
        return is_denied && !strchr("RZ", task_state(event->pid, event->tid));
    }
    if (!parse_position(position, &capture->registers))
        return false;
    event->stack = read_stack(event->tid, capture->registers.values[arch_host()->sp],
                              reader->buffer, reader->buffer_size);
    struct system_call call = system_call_parse(position);
    operands_read(event->pid, event->tid, &call, &reader->large_sets, &reader->operands);
    succeeded(
        wait_decode(&reader->futexes, event->pid, event->tid, &call, &event->wait.wait_target));
    capture->source = STACK_CAPTURED;
    capture->has_registers = capture->wants_unwind = true;
    succeeded(python_read(&reader->python, event));
    event->time = (uint64_t)monotonic_ns();
    return true;
}

void wait_set_state(struct event *event, const struct operands *operands,
                    const struct task_status *status)
{
    bool is_seen = status && !strchr("RZX", status->state);
    bool is_on_file = event->capture.source == STACK_CAPTURED &&
                      (operands->call.number < 0 ||
                       (*operands->text == '/' && operands->kind != OPERAND_ADDRESS &&
                        !operands->is_set && !starts_with(operands->text, "/dev/")));
    event->sample.state =
        (is_seen ? status->state == 'D' : is_on_file) ? STATE_DISK : STATE_SLEEPING;
    /* The kernel prefers the main thread for a process's signals. A runtime that catches even
     * SIGXFSZ, as Go's does, catches all signals by default, so its handlers indicate nothing. */
    event->wait.wait_target.may_be_signalled = status && event->pid == event->tid &&
                                               status->caught_signals & WAKING_SIGNALS &&
                                               !(status->caught_signals & SIGNAL_BIT(SIGXFSZ));
}

sp_error *offcpu_describe(struct offcpu_sampler *sampler, const struct operands *operands,
                          struct event *event, struct text *labels)
{
    struct wait_target *wait_target = &event->wait.wait_target;
    text_truncate(labels, 0);
    sampler->namer.names_process = false;
    sampler->was_denied |= event->capture.source == STACK_MISSING;
    /* Outside a call, a thread is blocked in a page fault only if nothing has stopped it. */
    if (event->capture.source == STACK_MISSING ||
        (operands->call.number < 0 && event->sample.state != STATE_DISK))
        return NULL;
    TRY(wait_decode_transfer(&sampler->namer.pipes, operands, wait_target));
    TRY(label_call(&sampler->namer, operands, labels));
    struct task_status joined;
    if (wait_target->kind == WAIT_JOIN &&
        task_status_read(event->pid, wait_target->peer, &joined)) {
        text_add_bytes(labels, LABEL_RESOURCE, sizeof LABEL_RESOURCE);
        text_printf(labels, "thread %s%c", joined.name, '\0');
    }
    event->text = label_bytes(labels);
    return text_check(labels);
}

int64_t tick_to_rename(const struct offcpu_sampler *sampler, int64_t first_tick, int64_t tick)
{
    enum { GROWTH = 3, MAX_AGE = 64 };
    int64_t age = tick - first_tick;
    return sampler->namer.names_process && age < MAX_AGE ? first_tick + GROWTH * (age + 1) : 0;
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
    wait_reader_free(&sampler->reader);
    resource_namer_free(&sampler->namer);
}
