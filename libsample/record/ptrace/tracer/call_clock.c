#include "call_clock.h"

enum { PROBES_AVERAGED = 4 };

void call_clock_start(struct tracee *tracee)
{
    tracee->call_clock.blocks = tracee->call_clock.blocks ?: tracee_times_blocked(tracee);
}

void call_clock_advance(struct tracer *tracer, struct tracee *tracee, enum stop_cost kind)
{
    struct call_clock *clock = &tracee->call_clock;
    struct run_times then = tracee->resumed.times, now = tracee->latest;
    int64_t stop_ns = MIN(tracer->min_call_cpu_ns, MAX_STOP_CPU_NS), stopped_at = monotonic_ns(),
            slices = now.slices - then.slices, expected_blocks = clock->blocks + 1;
    int64_t used = now.on_cpu_ns - then.on_cpu_ns, hit_ns = kind == STOP_IS_PROBE ? used
                                                            : kind == STOP_IS_HIT ? tracer->hit_ns
                                                                                  : 0;
    /* An interrupt can make a probe far longer than the hits that it stands for. */
    if (kind == STOP_IS_PROBE)
        tracer->hit_ns += (MIN(used, 2 * tracer->hit_ns) - tracer->hit_ns) / PROBES_AVERAGED;
    clock->times.running_ns += used - (hit_ns ?: stop_ns);
    clock->unposted_hits_ns += MAX(hit_ns - stop_ns, 0);
    if (slices <= 1) {
        clock->blocks += clock->blocks > 0;
        return;
    }
    clock->blocks = tracee->breakpoints.calls.count ? tracee_times_blocked(tracee) : 0;
    bool was_only_sampled = clock->blocks <= expected_blocks && tracee->interrupt && slices == 2,
         has_blocked = clock->blocks ? clock->blocks > expected_blocks : !was_only_sampled;
    clock->times.runnable_ns += was_only_sampled ? 0 : now.runnable_ns - then.runnable_ns;
    if (has_blocked)
        clock->times.waiting_ns +=
            MAX(stopped_at - tracee->resumed.at - tracee_active_since(tracee, then) -
                    MAX(tracer->queued_ns, tracer->typical_stop_ns / 2),
                0);
}
