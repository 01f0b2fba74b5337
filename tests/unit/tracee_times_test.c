/* How the tracer turns the kernel's counts for a thread into times and samples. */
#include "scripted_tracee.h"

#include "libsample/record/ptrace/tracer/attach.h"
#include "libsample/record/ptrace/tracer/samples.h"
#include "libsample/record/ptrace/tracer/stops.h"
#include "libsample/record/ptrace/tracer/ticks.h"

#include <sys/wait.h>

TestSuite(tracee_times, .init = start_tracer);

static bool update_times(void)
{
    bool has_run;
    assert_ok(tracer_update_times(&tracer, tracee, &has_run));
    return has_run;
}

static struct posted flush(void)
{
    assert_ok(tracer_flush(&tracer, tracee));
    return take_posted();
}

/* The pc is in this function, so that it has a mapping. */
static struct stop stop_in_own_code(void)
{
    struct stop stop = {.thread = leaving(CALL(-1, 0), 0), .before = tracee->latest};
    stop.thread.kind = STOP_ON_REQUEST;
    stop.thread.in_call = false;
#ifdef __x86_64__
    stop.thread.registers.rip = AT(stop_in_own_code);
#else
    stop.thread.registers.pc = AT(stop_in_own_code);
#endif
    return stop;
}

Test(tracee_times, each_nanosecond_and_cause_is_posted_once)
{
    script_times(700, 50, 1);
    cr_assert(update_times());
    cr_assert_not(update_times());
    tracee->stopped_ns = 8;
    tracee->cause = UNSAMPLED_BUSY;
    struct times_event times = flush().times;
    cr_assert(times.on_cpu_ns == 700 && times.runnable_ns == 58 && times.cause == UNSAMPLED_BUSY &&
              !times.has_exited);

    script_times(700, 70, 2);
    cr_assert(update_times());
    tracee->state = TRACEE_EXITING;
    times = flush().times;
    cr_assert(times.on_cpu_ns == 0 && times.runnable_ns == 20 && !times.cause && times.has_exited);

    script_times(900, 70, 2);
    tracee->is_replaced = true;
    cr_assert_not(update_times());
    tracee->is_replaced = false;
    assert_ok(tracer_post_end(&tracer, tracee));
    tracer_remove(&tracer, tracee);
    struct posted last = take_posted();
    cr_assert(last.times.on_cpu_ns == 200 && last.counts[EVENT_EXIT] == 1 &&
              !tracer.tracees.count && !own_process());
}

Test(tracee_times, a_thread_that_predates_the_recording_starts_from_zero)
{
    assert_ok(tracer_detach(&tracer, tracee, 0));
    usleep(1000); /* the kernel updates a thread's times when it sleeps */
    assert_ok(tracer_add(&tracer, (uint32_t)gettid(), false, &tracee));
    struct posted posted = flush();
    cr_assert(posted.counts[EVENT_EXISTING_THREAD] == 1 && !posted.times.on_cpu_ns &&
              tracee->latest.on_cpu_ns);
    cr_assert(tracee_sleeps_since_attaching(tracee));
    tracee->latest.slices++;
    cr_assert(!tracee_sleeps_since_attaching(tracee) && tracee_was_seen_waiting(tracee));
    tracee->latest.slices++;
    cr_assert_not(tracee_was_seen_waiting(tracee));
}

Test(tracee_times, a_wait_is_posted_in_parts_that_do_not_overlap)
{
    tracee->wait = (struct open_wait){.is_open = true,
                                      .state = STATE_DISK,
                                      .source = STACK_MISSING,
                                      .cause = UNSAMPLED_DENIED,
                                      .since = PERIOD_NS,
                                      .until = 7 * PERIOD_NS / 2,
                                      .wait_target.lock = 64};
    struct posted posted = flush();
    struct event wait = posted.samples[0];
    cr_assert(posted.sample_count == 1 && wait.sample.weight == 5 * PERIOD_NS / 2 &&
              wait.sample.count == 3 && wait.sample.is_estimate);
    cr_assert(wait.sample.metric == WALL_ID && wait.sample.state == STATE_DISK &&
              wait.capture.source == STACK_MISSING);
    cr_assert(wait.capture.cause == UNSAMPLED_DENIED && wait.wait.wait_target.lock == 64 &&
              !posted.times.runnable_ns);
    cr_assert_eq(flush().sample_count, 0);

    tracee->wait.state = STATE_RUNNABLE;
    tracee->wait.until += 40;
    posted = flush();
    cr_assert(posted.samples[0].sample.weight == 40 && posted.times.runnable_ns == 40);
}

Test(tracee_times, the_end_of_a_sleep_is_runnable_if_the_thread_has_had_one_slice)
{
    static const struct {
        uint8_t source;
        int64_t queued, turns, asleep, runnable;
    } rows[] = {{STACK_REPEATED, 300, 1, 700, 300},
                {STACK_REPEATED, 5000, 1, 0, 1000},
                {STACK_REPEATED, 300, 2, 1000, 0},
                {STACK_MISSING, 300, 1, 1000, 0}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int64_t by_state[STATE_COUNT] = {0};
        tracee->wait = (struct open_wait){true, .state = STATE_SLEEPING, .source = rows[i].source,
                                          .since = 1000, .until = 2000};
        script_times(0, tracee->latest.runnable_ns + rows[i].queued,
                     tracee->latest.slices + rows[i].turns);
        cr_assert(update_times() && !tracee->wait.is_open);
        struct posted posted = take_posted();
        for (size_t j = 0; j < posted.sample_count; j++)
            by_state[posted.samples[j].sample.state] += posted.samples[j].sample.weight;
        cr_assert(by_state[STATE_SLEEPING] == rows[i].asleep &&
                      by_state[STATE_RUNNABLE] == rows[i].runnable,
                  "row %zu", i);
    }
}

Test(tracee_times, a_wait_for_a_cpu_after_a_stop_is_at_the_stack_of_that_stop)
{
    tracee->resumed.at_sample = true;
    script_times(10, 300, 1);
    update_times();
    struct event queued = take_posted().samples[0];
    cr_assert(queued.sample.weight == 300 && queued.sample.state == STATE_RUNNABLE &&
              queued.capture.source == STACK_REPEATED);
    cr_assert(tracee->request.lost_ns == 300 && tracee->poll.contended_until <= tracer.tick);
    script_times(20, NS_PER_S, 2);
    update_times();
    cr_assert(!take_posted().sample_count && tracee->request.lost_ns == 300 &&
              tracee->poll.contended_until > tracer.tick);
}

Test(tracee_times, a_sample_is_weighted_by_its_tick_and_those_that_passed_before_the_stop)
{
    const int64_t stopping_ns = 40 * NS_PER_US;
    const struct {
        int64_t delay_ns, queued, lost, count, weight;
        bool is_asleep;
    } rows[] = {{0, 0, 0, 1, PERIOD_NS},
                {7, 0, 1000, 1, PERIOD_NS - 1000 + 7},
                {0, 0, PERIOD_NS, 1, 3 * PERIOD_NS / 4},
                {7 * PERIOD_NS / 2, 0, 0, 4, 4 * PERIOD_NS + stopping_ns},
                {0, 1000 * NS_PER_S, 0, 0, 0},
                {0, 0, 0, 0, 0, true},
                {2 * PERIOD_NS, 0, 0, 2, 2 * PERIOD_NS, true}};
    tracee->request.is_preempted = true;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct stop stop = stop_in_own_code();
        stop.thread.in_call = rows[i].is_asleep;
        stop.thread.result = -ERESTARTSYS;
        tracee->latest.on_cpu_ns += rows[i].delay_ns;
        tracee->latest.runnable_ns += rows[i].queued;
        tracee->request.lost_ns = rows[i].lost;
        assert_ok(sample_at_stop(&tracer, tracee, &stop));
        struct posted posted = take_posted();
        struct event sample = posted.samples[0];
        cr_assert(sample.sample.count == rows[i].count && sample.sample.weight == rows[i].weight,
                  "row %zu", i);
        cr_assert(sample.sample.metric == CPU_ID && sample.capture.source == STACK_CAPTURED &&
                  sample.capture.ip == AT(stop_in_own_code));
        cr_assert(sample.capture.wants_unwind && sample.sample.in_system_call == rows[i].is_asleep);
        cr_assert(posted.samples[1].sample.weight >= rows[i].queued, "row %zu", i);
    }
}

Test(tracee_times, a_traced_call_is_sampled_by_its_cpu_time)
{
    tracee->tracing.entry = stop_in_own_code().thread;
    tracee->latest.on_cpu_ns = 100000 * PERIOD_NS;
    assert_ok(sample_inside_call(&tracer, tracee));
    struct event sample = take_posted().samples[0];
    /* The seed is fixed. Intervals of 0.5 to 1.5 periods give a standard deviation of 91. */
    cr_assert(labs(sample.sample.count - 100000) < 500 &&
              sample.sample.weight == sample.sample.count * PERIOD_NS &&
              sample.sample.in_system_call);
    assert_ok(sample_inside_call(&tracer, tracee));
    cr_assert_eq(take_posted().sample_count, 0);

    static const long without_stack[] = {SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group};
    for (size_t i = 0; i < COUNT_OF(without_stack); i++) {
        tracee->tracing.entry.call.number = without_stack[i];
        tracee->latest.on_cpu_ns += 10 * PERIOD_NS;
        assert_ok(sample_inside_call(&tracer, tracee));
        cr_assert_eq(take_posted().sample_count, 0, "call %ld", without_stack[i]);
    }
}

Test(tracee_times, the_cost_of_tracing_is_posted_once_as_unsampled)
{
    tracee->tracing.overhead_cpu_ns = 11;
    tracee->tracing.overhead_delay_ns = 13;
    struct posted posted = flush();
    struct event cpu = posted.samples[0], wall = posted.samples[1];
    cr_assert(cpu.sample.weight == 11 && cpu.sample.metric == CPU_ID &&
              cpu.sample.state == STATE_RUNNING);
    cr_assert(wall.sample.weight == 13 && wall.sample.metric == WALL_ID &&
              wall.sample.state == STATE_RUNNABLE);
    cr_assert(cpu.capture.source == STACK_MISSING && cpu.capture.cause == UNSAMPLED_TRACING &&
              !flush().sample_count);
    options.wall = false;
    tracee->tracing.overhead_delay_ns = 13;
    cr_assert_eq(flush().sample_count, 0);
}

Test(tracee_times, samples_that_outweigh_the_cpu_time_are_detected_until_it_catches_up)
{
    assert_ok(tracee_post_runnable(&recorder, tracee, 100 * PERIOD_NS));
    assert_ok(
        tracee_post_sample(&recorder, tracee, &(struct event){.sample.weight = 2 * PERIOD_NS}));
    cr_assert_not(tracee_is_oversampled(&recorder, tracee));
    assert_ok(
        tracee_post_sample(&recorder, tracee, &(struct event){.sample.weight = 100 * PERIOD_NS}));
    cr_assert(tracee_is_oversampled(&recorder, tracee));
    tracee->latest.on_cpu_ns += 2 * PERIOD_NS;
    cr_assert_not(tracee_is_oversampled(&recorder, tracee));
    flush();
    cr_assert_not(tracee_is_oversampled(&recorder, tracee));
}

Test(tracee_times, a_tick_interrupts_only_a_running_thread_and_gives_a_cause_for_what_it_missed)
{
    options.wall = false;
    tracer.preemptors.home = 7;
    script(&tracee->status_fd, "1 (name) S 1");
    script_times(10, 0, 1);
    assert_ok(tracer_run_tick(&tracer, FIRST_TICK + 1));
    cr_assert(tracee->blocked.at && tracee->blocked.slices == 1 && !tracee->request.at &&
              !flush().times.cause);

    script_times(20, 0, 2);
    assert_ok(tracer_run_tick(&tracer, FIRST_TICK + 3));
    cr_assert(tracee->poll.active_at == FIRST_TICK + 3 && flush().times.cause == UNSAMPLED_BUSY);

    /* This tracer has no preemptor for CPU 0. */
    script(&tracee->status_fd, "1 (name) R 1");
    script_times(30, 0, 3);
    assert_ok(tracer_run_tick(&tracer, FIRST_TICK + 4));
    cr_assert(!tracee->blocked.at && tracee->request.at && !tracee->request.is_preempted &&
              flush().times.cause == UNSAMPLED_BUSY);

    tracer.preemptors.home = 0;
    script_times(40, 0, 3);
    assert_ok(tracer_run_tick(&tracer, FIRST_TICK + 5));
    cr_assert(tracee->request.is_preempted && !flush().times.cause);

    tracee->request.at = 0;
    tracee->tracing.position = INSIDE_CALL;
    script_times(50, 0, 3);
    assert_ok(tracer_run_tick(&tracer, FIRST_TICK + 6));
    cr_assert(!tracee->request.at && tracee->sampler.counted_ns == 50);
}

Test(tracee_times, an_idle_thread_among_many_is_still_polled)
{
    options.wall = false;
    script(&tracee->status_fd, "1 (name) S 1");
    tracee_read_status(tracee);
    for (uint32_t id = NO_SUCH_ID; id < NO_SUCH_ID + 48; id++)
        assert_ok(keyed_add(&tracer.tracees, id, (struct tracee){id, id, -1, -1}));
    tracee = tracer.tracees.items;
    tracer.next_idle = 1;
    tracer.tick += 200;
    script_times(10, 0, 1);
    for (int round = 0; round < 3; round++)
        assert_ok(tracer_run_tick(&tracer, tracer.tick + 1));
    struct times_event times = flush().times;
    cr_assert(times.on_cpu_ns == 10 && times.cause == UNSAMPLED_MANY_THREADS &&
              keyed_find(&tracer.watched, tracee->tid));
}

/* The new process reads a byte, forks a child that calls SYS_exit, waits for it and exits. */
static uint32_t start_parent(int gate)
{
    pid_t pid = fork();
    if (pid)
        return (uint32_t)pid;
    if (read(gate, &(char){0}, 1) == 1 && !fork())
        syscall(SYS_exit, 0);
    _exit(wait(NULL) < 0);
}

Test(tracee_times, a_real_parent_and_child_are_reported_from_fork_to_exit)
{
    int gate[2];
    cr_assert_eq(pipe(gate), 0);
    assert_ok(tracer_detach(&tracer, tracee, 0));
    take_posted();
    uint32_t parent = start_parent(gate[0]), born = 0, created = 0;
    assert_ok(tracer_attach(&tracer, parent, true));
    cr_assert_eq(write(gate[1], "", 1), 1);
    while (tracer.tracees.count && !waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT | __WALL))
        assert_ok(tracer_handle_stops(&tracer));

    size_t counts[EVENT_END] = {0};
    for (struct event *event; (event = event_queue_pop(&recorder.queue, UINT64_MAX)); free(event)) {
        counts[event->kind]++;
        if (event->kind == EVENT_FORK && event->fork.parent_pid == parent)
            born = event->pid;
        if (event->kind == EVENT_WAKE && event->wake.creates && event->tid == parent)
            created = event->wake.tid;
        if (event->kind == EVENT_EXIT_CALL)
            cr_assert_eq(event->exit_call.ends_process, event->pid == parent);
    }
    cr_assert(born && created == born && counts[EVENT_EXISTING_THREAD] == 1 &&
              counts[EVENT_FORK] == 1);
    cr_assert(counts[EVENT_EXIT_CALL] == 2 && counts[EVENT_EXIT] == 2 && !tracer.processes.count);
}
