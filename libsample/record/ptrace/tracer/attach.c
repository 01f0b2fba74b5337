#include "attach.h"

#include "breakpoints.h"
#include "call_tracing.h"
#include "privileges.h"

static sp_error *explain_denial(const struct tracer *tracer, uint32_t pid)
{
    long scope = kernel_setting("kernel/yama/ptrace_scope", 0), needed = tracer->follows_command;
    struct task_status other;
    if (task_status_read((uint32_t)task_status_field(pid, "TracerPid", 10), 0, &other))
        return sp_error_new(SP_ERROR_SYSTEM,
                            "ptrace is denied: the process is being traced already, by %s",
                            other.name);
    if (scope > needed)
        return sp_error_new(SP_ERROR_SYSTEM,
                            "ptrace is denied (allow it with: sysctl kernel.yama.ptrace_scope=%ld)",
                            needed);
    return sp_error_new(SP_ERROR_SYSTEM, "ptrace is denied (run as the process's owner; in a "
                                         "container, allow it with --cap-add SYS_PTRACE)");
}

/* PTRACE_SEIZE does not stop a thread. Threads that a seized one creates are traced too. The
 * kernel's workers are left alone: a stop would cut their transfers short. */
sp_error *tracer_attach(struct tracer *tracer, uint32_t pid, bool is_named)
{
    SCOPED_MEMORY id_vec threads = {0};
    struct tracee *tracee = NULL;
    for (size_t before = SIZE_MAX; before != tracer->tracees.count;) {
        before = tracer->tracees.count;
        TRY(list_tasks(pid, &threads));
        vec_each (tid, &threads)
            if (!keyed_find(&tracer->tracees, *tid) && !task_is_kernel_worker(pid, *tid) &&
                ptrace(PTRACE_SEIZE, *tid, 0, TRACER_OPTIONS) == 0)
                TRY(tracer_add(tracer, *tid, false, &tracee));
    }
    if (tracee && !tracer->awaits_exec && !tracer->only_follows)
        TRY(mappings_find_python(&tracer->task_table, pid));
    if (tracee && !tracer->awaits_exec && exec_ptrace_use(pid).checks_for_leaks)
        return tracer_alert(tracer, tracee, "sanitizer", LEAK_CHECK_FAILS);
    if (keyed_find(&tracer->processes, pid))
        return NULL;
    /* A descendant may have exited since it was listed, or be attached already. */
    bool is_denied = task_state(pid, pid) != 'Z' &&
                     task_status_field(pid, "TracerPid", 10) != (uint64_t)gettid();
    return is_named || is_denied ? explain_denial(tracer, pid) : NULL;
}

static const char *reason_to_refuse(const struct tracer *tracer, uint32_t pid)
{
    struct ptrace_use use = exec_ptrace_use(pid);
    if (use.checks_for_leaks)
        return "LeakSanitizer would fail";
    if (use.is_debugger)
        return "it may use ptrace itself";
    if (!use.is_native)
        return "it is unreadable or 32-bit, so its calls could not be resumed";
    return has_own_seccomp_filter(tracer, pid)
               ? "its seccomp filter could keep its calls from being resumed"
               : NULL;
}

sp_error *tracer_refuse(struct tracer *tracer, uint32_t pid, const char *reason)
{
    struct task_status status;
    SCOPED_TEXT message = {0};
    TRY(recorder_post(tracer->recorder, &(struct event){.kind = EVENT_UNSAMPLED, .pid = pid}));
    if (!reason || !task_status_read(pid, pid, &status) || status.state == 'Z' ||
        !status.memory_size)
        return NULL;
    text_printf(&message, "the kernel time of %s was not traced: %s", status.name, reason);
    TRY(text_check(&message));
    return recorder_post_note(tracer->recorder, "kernel-untraced", text_string(&message), false);
}

sp_error *tracer_attach_beside_perf(struct tracer *tracer, uint32_t pid)
{
    const char *reason = reason_to_refuse(tracer, pid);
    if (!reason && !succeeded(tracer_attach(tracer, pid, false)))
        reason = "ptrace is denied, or in use";
    struct traced_process *process = keyed_find(&tracer->processes, pid);
    if (process) {
        /* It may have run another program since it was judged. */
        process->was_requested = !reason_to_refuse(tracer, pid);
        return NULL;
    }
    return tracer_refuse(tracer, pid, reason);
}

void tracer_begin_detach(struct tracer *tracer)
{
    preemptors_stop(&tracer->preemptors);
    tracer->is_detaching = true;
    breakpoints_withdraw(tracer);
    vec_each (tracee, &tracer->tracees)
        if (tracee->tracing.position == BETWEEN_CALLS && !tracee->resumption.phase &&
            !tracee->interrupt && tracee->state != TRACEE_SUSPENDED)
            tracee_interrupt(tracee, INTERRUPT_PLAIN);
}

bool tracer_awaits_stop(const struct tracer *tracer)
{
    vec_each (tracee, &tracer->tracees)
        if (tracee->interrupt && tracee->state != TRACEE_EXITING)
            return true;
    return tracer->has_backlog;
}

bool tracer_may_exit(const struct tracer *tracer)
{
    vec_each (tracee, &tracer->tracees)
        if (call_tracing_needs_tracer(tracee) || breakpoints_need_tracer(tracee))
            return false;
    return !tracer->has_backlog;
}
