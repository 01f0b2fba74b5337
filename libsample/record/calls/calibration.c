#include "calibration.h"

#include "perf_breakpoints.h"

#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* Enough for a median that one preemption does not move; they take about 3 ms in all. */
enum { HITS = 41, INTERRUPTS = 15 };
#define INTERRUPT_PERIOD_NS (150 * NS_PER_US)

static __attribute__((noinline)) void probe(void)
{
    __asm__ volatile("");
}

static int64_t median(int64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_leading_u64);
    return values[count / 2];
}

static sp_error *error_no_breakpoints(const char *cause)
{
    return sp_error_new(SP_ERROR_SYSTEM,
                        "this machine has no hardware breakpoints, which timing calls needs (%s)",
                        cause);
}

/* The longest gaps between readings of the clock are the timer's interrupts. */
static int64_t cost_of_sample(void)
{
    struct perf_event_attr attributes = dummy_event();
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = INTERRUPT_PERIOD_NS;
    attributes.disabled = false;
    int64_t longest[INTERRUPTS] = {0};
    SCOPED_FD clock = event_open(&attributes, 0, UINT32_MAX, false);
    for (int64_t start = monotonic_ns(), before = start, now = start; clock >= 0; before = now) {
        now = monotonic_ns();
        int64_t period = (before - start) / INTERRUPT_PERIOD_NS;
        if (period >= INTERRUPTS)
            break;
        longest[period] = MAX(longest[period], now - before);
    }
    return median(longest, INTERRUPTS);
}

sp_error *calibrate_perf(struct call_costs *costs)
{
    struct perf_event_attr attributes = breakpoint_attributes((uint64_t)probe);
    int64_t lengths[HITS], hits = 0;
    SCOPED_FD event = event_open(&attributes, 0, UINT32_MAX, false);
    if (event < 0 && errno == EINVAL)
        return error_coded("calls-old-kernel",
                           error_argument("the perf engine needs Linux 5.13 to time calls"));
    if (event < 0)
        return error_no_breakpoints(strerror(errno));
    for (size_t i = 0; i < HITS; i++) {
        int64_t start = monotonic_ns();
        probe();
        lengths[i] = monotonic_ns() - start;
    }
    if (read(event, &hits, sizeof hits) != sizeof hits || hits != HITS)
        return error_no_breakpoints("they are accepted, but do not fire");
    *costs = (struct call_costs){median(lengths, HITS), cost_of_sample()};
    return NULL;
}

static _Noreturn void run_probes(void)
{
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0)
        for (size_t i = 0; i <= HITS; i++)
            probe();
    _exit(EXIT_SUCCESS);
}

static bool has_stopped(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
           info.si_code == CLD_TRAPPED && waitpid(child, NULL, 0) == child;
}

/* If ptrace is denied, the engine reports that. */
static sp_error *time_traps(pid_t child, struct call_costs *costs, int64_t *delay_ns)
{
    int64_t lengths[HITS + 1], delays[HITS + 1], before = 0, used = 0;
    if (!has_stopped(child))
        return NULL;
    if (!debug_registers_set((uint32_t)child, &(struct debug_registers){0},
                             (uint64_t[BREAKPOINT_SLOTS]){(uint64_t)probe}))
        return error_no_breakpoints(strerror(errno));
    for (size_t i = 0; i <= HITS; i++, before = used) {
        int64_t start = monotonic_ns();
        ptrace(PTRACE_CONT, child, 0, 0);
        if (!has_stopped(child))
            return error_no_breakpoints("they are accepted, but do not fire");
        /* A request waits until the child has left its CPU, which updates its clock. */
        ptrace(PTRACE_GETSIGINFO, child, 0, &(siginfo_t){0});
        process_cpu_time((uint32_t)child, &used);
        lengths[i] = used - before;
        delays[i] = monotonic_ns() - start;
    }
    costs->hit_ns = median(lengths + 1, HITS);
    *delay_ns = median(delays + 1, HITS);
    return NULL;
}

sp_error *calibrate_ptrace(struct call_costs *costs, int64_t *delay_ns)
{
    pid_t child = fork();
    if (child < 0)
        return error_system("cannot start a process");
    if (child == 0)
        run_probes();
    sp_error *error = time_traps(child, costs, delay_ns);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return error;
}
