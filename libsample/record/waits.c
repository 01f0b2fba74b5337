#include "waits.h"

#include "procfs.h"

#include <errno.h>

static struct event waiting_sample(const struct wait *wait, enum thread_state state,
                                   enum stack_source source, int64_t count, int64_t weight)
{
    struct event event = {.kind = EVENT_SAMPLE, .pid = wait->pid, .tid = wait->tid};
    event.sample = (struct sample_event){.count = count,
                                         .weight = weight,
                                         .metric = WALL_METRIC,
                                         .state = (uint8_t)state,
                                         .source = (uint8_t)source,
                                         .account = count ? ACCOUNT_BLOCKED : ACCOUNT_NONE};
    return event;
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

sp_error *wait_sample(struct wait_sampler *sampler, struct wait *wait, int64_t weight,
                      enum wait_look *look)
{
    *look = LOOK_BLOCKED;
    if (wait->has_stack) {
        wait->count++;
        wait->weight += weight;
        return NULL;
    }
    char before[256], after[256];
    SCOPED_FD position = task_open(wait->pid, wait->tid, "syscall");
    bool denied =
        !read_again(position, before, sizeof before) && (errno == EPERM || errno == EACCES);
    struct task_status status;
    if (starts_with(before, "running") || !task_status_read(wait->pid, wait->tid, &status) ||
        (denied && status.state == 'R')) {
        *look = LOOK_AWAKE;
        return NULL;
    }
    struct event event = waiting_sample(wait, status.state == 'D' ? STATE_DISK : STATE_SLEEPING,
                                        STACK_UNSEEN, 1, weight);
    struct registers *registers = &event.sample.registers;
    if (parse_position(before, registers)) {
        event.stack = read_stack(wait->tid, registers->values[arch_host()->sp], sampler->buffer,
                                 sampler->buffer_size);
        /* If the thread has moved on meanwhile, the copy may mix two stacks. */
        if (read_again(position, after, sizeof after) && equal(before, after))
            event.sample.source = STACK_OWN;
        event.sample.has_registers = event.sample.wants_unwind = true;
    }
    __atomic_add_fetch(&sampler->denied, denied, __ATOMIC_RELAXED);
    wait->has_stack = event.sample.source == STACK_OWN || denied;
    wait->source = denied ? STACK_UNSEEN : STACK_LAST_WAITING;
    wait->state = event.sample.state;
    return channel_send(sampler->channel, &event);
}

sp_error *wait_sample_woken(struct wait_sampler *sampler, struct wait *wait, int64_t weight)
{
    struct event event = waiting_sample(
        wait, STATE_RUNNABLE, wait->has_stack ? wait->source : STACK_LAST_RUNNING, 1, weight);
    return channel_send(sampler->channel, &event);
}

sp_error *wait_flush(struct wait_sampler *sampler, struct wait *wait)
{
    struct event blocked =
        waiting_sample(wait, wait->state, wait->source, wait->count, wait->weight);
    /* A preempted thread shows no stack; it was running where its samples find it. */
    struct event runnable =
        waiting_sample(wait, STATE_RUNNABLE, STACK_LAST_RUNNING, 0, wait->runnable_ns);
    if (wait->count)
        TRY(channel_send(sampler->channel, &blocked));
    if (wait->runnable_ns)
        TRY(channel_send(sampler->channel, &runnable));
    wait->count = wait->weight = wait->runnable_ns = 0;
    return NULL;
}

sp_error *wait_end(struct wait_sampler *sampler, struct wait *wait)
{
    wait->has_stack = false;
    return wait->count ? wait_flush(sampler, wait) : NULL;
}

sp_error *send_total(struct channel *channel, const struct wait *wait, enum account account,
                     int64_t value)
{
    return channel_send(channel, &(struct event){.kind = EVENT_TOTAL,
                                                 .pid = wait->pid,
                                                 .tid = wait->tid,
                                                 .total = {account, value}});
}
