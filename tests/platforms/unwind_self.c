/*
 * Unwinds this process's own stack from a signal handler, where neither engine can run, as under
 * qemu-user. Each case's functions must appear in order, in a stack that is whole.
 */
#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"
#include "libsample/trace/trace.h"
#include "tests/workloads/burn.h"

#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <ucontext.h>

static struct event sample;
static uint8_t stack[1 << 16];
static uintptr_t stack_top;
static volatile sig_atomic_t is_sampled, is_ready;

static void on_timer(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (!is_ready || is_sampled)
        return;
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    struct registers *registers = &sample.capture.registers;
#ifdef __aarch64__
    for (unsigned i = 0; i < 31; i++)
        register_set(registers, i, machine->regs[i]);
    register_set(registers, 31, machine->sp);
    registers->pc = machine->pc;
#else
    register_set(registers, arch_host()->sp, (uint64_t)machine->gregs[REG_RSP]);
    register_set(registers, arch_host()->fp, (uint64_t)machine->gregs[REG_RBP]);
    registers->pc = (uint64_t)machine->gregs[REG_RIP];
#endif
    uintptr_t sp = registers->values[arch_host()->sp];
    sample.stack.size = MIN(stack_top - sp, sizeof stack);
    sample.stack.data = memcpy(stack, (const void *)sp, sample.stack.size);
    is_sampled = true;
}

/* It makes no frame: on AArch64 its caller is only in the link register. */
KEPT static void leaf(void)
{
    is_ready = true;
    while (!is_sampled)
        ;
}

KEPT static void variable_frame(int size)
{
    char room[size];
    __asm__ volatile("" : : "r"(room) : "memory");
    leaf();
}

KEPT static int compare(const void *a, const void *b)
{
    variable_frame(100 + *(const int *)a);
    return *(const int *)a - *(const int *)b;
}

KEPT static void through_libc(void)
{
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
}

KEPT static void handler(int number)
{
    (void)number;
    leaf();
}

#ifdef __aarch64__
/* qemu has no vdso, so the kernel's trampoline is supplied here. */
enum { HAS_RESTORER = 0x04000000 };
void return_from_signal(void);
__asm__(".text\n.global return_from_signal\nnop\nreturn_from_signal: mov x8, #139\nsvc #0");
#define TRAMPOLINE .sa_flags = HAS_RESTORER, .sa_restorer = return_from_signal
#else
#define TRAMPOLINE
#endif

KEPT static void through_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, TRAMPOLINE}, NULL);
    raise(SIGUSR1);
}

static sp_error *unwind(struct text *names, const char *output)
{
    SCOPED(trace_release) struct trace *trace = NULL;
    SCOPED_MEMORY byte_vec maps = {0};
    SCOPED_PROFILE *profile = NULL;
    struct search_paths paths = {.sysroot = "/"};
    TRY(trace_new(&(struct origin){.host = system_host(), .paths = &paths, .arch = arch_host()},
                  &trace));
    TRY(read_regular("/proc/self/maps", 1 << 20, &maps));
    char *rest = (char *)maps.items;
    for (const char *line; (line = next_line(&rest));) {
        struct event event = {.pid = 1};
        if (event_from_maps_line(line, &event))
            TRY(trace_apply(trace, &event));
    }
    TRY(trace_apply(trace, &sample));
    TRY(profile_begin(&profile));
    TRY(trace_write(trace, profile, "self"));
    sp_sample result = sp_profile_sample(profile, 0);
    for (size_t i = 0; i < result.depth; i++) {
        sp_location location = sp_profile_location(profile, result.stack[i]);
        text_printf(
            names, "%s ",
            location.line_count
                ? sp_profile_function(profile, location.lines[location.line_count - 1].function)
                      .name
                : "?");
    }
    return output ? sp_profile_write(profile, output) : NULL;
}

KEPT static bool check(void (*reach_leaf)(void), const char *start, const char *middle,
                       const char *output)
{
    sample = (struct event){.kind = EVENT_SAMPLE,
                            .pid = 1,
                            .tid = 1,
                            .sample = {.count = 1},
                            .capture = {.has_registers = true, .wants_unwind = true}};
    is_ready = is_sampled = false;
    reach_leaf();
    SCOPED_TEXT names = {0};
    bool passes = succeeded(unwind(&names, output)) && starts_with(text_string(&names), start) &&
                  strstr(text_string(&names), middle) && ends_with(text_string(&names), " _start ");
    printf("%s: %s\n", passes ? "ok" : "WRONG", text_string(&names));
    return passes;
}

KEPT int main(int argc, char **argv)
{
    stack_top = (uintptr_t)(argv + argc);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    bool passes = check(leaf, "leaf check main ", "", NULL);
    passes &=
        check(through_libc, "leaf variable_frame compare ", " through_libc check main ", argv[1]);
    passes &= check(through_signal, "leaf handler ", " through_signal check main ", NULL);
    return !passes;
}
