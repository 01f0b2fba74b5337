#include "clock.h"

#include <math.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { CANDIDATES = 256, MAX_DENOMINATOR = 1000 };
#define SPREAD 0.04 /* of the candidates around the requested period */

/*
 * Samples at period P advance through a loop of period T in steps of P/T. If that is close to a
 * fraction with denominator q, they cluster at q points of the loop. The terms of the continued
 * fraction give how long that lasts, and their sum bounds the error of any share, in samples.
 */
static double resonance(double period, double loop)
{
    double rest = fmod(period / loop, 1), denominator = 1, previous = 0, sum = 0;
    while (denominator < MAX_DENOMINATOR) {
        if (rest < 1e-9)
            return INFINITY;
        double term = floor(1 / rest), next = term * denominator + previous;
        /* Many samples within one iteration of a slow loop are not resonance. */
        sum += previous == 0 && period < loop / 2 ? 0 : term / sqrt(denominator);
        rest = 1 / rest - term;
        previous = denominator;
        denominator = next;
    }
    return sum;
}

int64_t choose_period(double rate, struct random *random)
{
    /* Timers, kernel ticks and frame rates, in microseconds. */
    static const double round_loops[] = {100,  125,     200,     250,     500,  1000,
                                         2000, 2500,    1e4 / 3, 4000,    5000, 8000,
                                         1e4,  1e5 / 6, 2e4,     1e5 / 3, 5e4,  1e5};
    int64_t best = (int64_t)((double)NS_PER_S / rate);
    double minimum = INFINITY;
    for (int i = 0; i < CANDIDATES; i++) {
        int64_t period =
            (int64_t)((double)NS_PER_S / rate * (1 + SPREAD * (2 * random_fraction(random) - 1)));
        double worst = 0;
        for (size_t j = 0; j < COUNT_OF(round_loops) && worst < minimum; j++)
            worst = fmax(worst, resonance((double)period, round_loops[j] * NS_PER_US));
        if (worst < minimum) {
            minimum = worst;
            best = period;
        }
    }
    return best;
}

/* From Linux 6.12, the scheduler prefers the thread with the shorter slice. */
static bool request_short_slice(uint32_t policy)
{
    struct { /* see sched_setattr(2) */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes = {.size = sizeof attributes,
                    .policy = policy,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .slice_ns = 100 * NS_PER_US};
    return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0;
}

void wake_promptly(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER) {
        request_short_slice(SCHED_OTHER);
        setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN); /* requires root */
    }
    prctl(PR_SET_TIMERSLACK, 1);
}

bool preempt_on_waking(bool preempts)
{
    return request_short_slice(preempts ? SCHED_OTHER : SCHED_BATCH);
}

bool pin_to_cpu(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    return sched_setaffinity(0, sizeof set, &set) == 0;
}
