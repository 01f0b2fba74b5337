/* Off-CPU samples of blocked processes, and when the perf engine takes them. */
#include "recorder_rig.h"

#include "libsample/record/offcpu/sampler.h"
#include "libsample/record/offcpu/source.h"
#include "libsample/record/offcpu/wakes.h"
#include "libsample/record/synthesize.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

Test(offcpu_sampler, a_system_call_has_a_decimal_number_and_hexadecimal_arguments)
{
    struct system_call call = system_call_parse("202 0x10 0x80 0x2 0x0 0xa 0xff 0x7ffc 0x4010\n"),
                       none = system_call_parse("-1 0x7ffc 0x4010\n");
    const uint64_t arguments[] = {0x10, 0x80, 2, 0, 10, 255};
    cr_assert(call.number == 202 && none.number == -1 && none.arguments[0] == 0);
    cr_assert_arr_eq(call.arguments, arguments, sizeof arguments);
}

Test(offcpu_sampler, registers_are_completed_only_from_the_same_place)
{
    const struct arch *arch = arch_host();
    struct registers registers = {.pc = 1};
    register_set(&registers, arch->sp, 2);
    cr_assert_not(wait_position_complete(&(struct wait_position){9, 2, 3, 4}, &registers));
    cr_assert_not(wait_position_complete(&(struct wait_position){1, 9, 3, 4}, &registers));
    cr_assert(wait_position_complete(&(struct wait_position){1, 2, 3, 4}, &registers));
    struct wait_position whole = wait_position_of(&registers);
    cr_assert(whole.pc == 1 && whole.sp == 2 && whole.fp == 3 && whole.link == 4);
}

Test(offcpu_sampler, a_blocked_process_yields_its_wait_and_the_requested_stack_size)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    SCOPED(offcpu_sampler_free) struct offcpu_sampler offcpu_sampler = {0};
    uint32_t pid = start_idler();
    struct event event = event_about(EVENT_OFFCPU_SAMPLE, pid, pid, 0);
    rig.options.stack_size = 128;
    rig.recorder->sampling.wall_metric_id = 7;
    assert_ok(offcpu_sampler_start(&offcpu_sampler, rig.recorder));
    int64_t before = monotonic_ns();
    cr_assert(wait_read(&offcpu_sampler.reader, &event));
    const struct sample_event *sample = &event.sample;
    const struct stack_capture *capture = &event.capture;
    cr_assert(sample->metric == 7 && sample->state == STATE_SLEEPING && event.stack.size == 128);
    cr_assert(capture->source == STACK_CAPTURED && capture->has_registers && capture->wants_unwind);
    cr_assert(event.wait.wait_target.timeout_ns == IDLE_SECONDS * NS_PER_S);
    cr_assert(offcpu_sampler.reader.operands.call.number == SYS_nanosleep &&
              (int64_t)event.time >= before);
    assert_ok(offcpu_sampler_stop(&offcpu_sampler));
    cr_assert_eq(rig.recorder->notes.count, 0);
    end_child(pid);
    cr_assert_not(wait_read(&offcpu_sampler.reader, &event));
}

Test(offcpu_sampler, an_unreadable_process_has_a_state_but_no_stack)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    SCOPED(offcpu_sampler_free) struct offcpu_sampler offcpu_sampler = {0};
    uint32_t pid = start_idler();
    /* Root may read any process, so sample as another user. */
    if (geteuid() != 0 || seteuid(65534) != 0)
        cr_skip_test("needs root");
    struct event event = event_about(EVENT_OFFCPU_SAMPLE, pid, pid, 0);
    assert_ok(offcpu_sampler_start(&offcpu_sampler, rig.recorder));
    SCOPED_TEXT labels = {0};
    bool is_blocked = wait_read(&offcpu_sampler.reader, &event);
    assert_ok(offcpu_describe(&offcpu_sampler, &offcpu_sampler.reader.operands, &event, &labels));
    cr_assert(seteuid(0) == 0 && is_blocked && !labels.chars.count &&
              event.sample.state == STATE_SLEEPING);
    cr_assert(event.capture.source == STACK_MISSING && event.capture.cause == UNSAMPLED_DENIED);
    event = event_about(EVENT_OFFCPU_SAMPLE, pid, pid, 0);
    cr_assert(wait_read(&offcpu_sampler.reader, &event) && event.capture.source == STACK_CAPTURED);
    assert_ok(offcpu_sampler_stop(&offcpu_sampler));
    cr_assert(strstr(rig_note(&rig, "waits-hidden"), "could not be read"));
    end_child(pid);
}

/* The flags are the kernel's TRACE_FLAG_HARDIRQ and TRACE_FLAG_SOFTIRQ. */
Test(wakes, a_record_names_the_woken_thread_unless_it_is_short_or_from_a_hard_interrupt)
{
    enum { HARD = 0x08, SOFT = 0x10 };
    const struct {
        uint32_t flags, size;
        bool is_kept;
    } cases[] = {
        {1, 8, true}, {SOFT, 8, true}, {HARD, 8, false}, {HARD | SOFT, 8, false}, {1, 7, false}};
    SCOPED_RIG rig;
    rig_init(&rig);
    struct wakes wakes;
    assert_ok(wakes_open(&wakes, rig.recorder, &(id_vec){0}));
    wakes.flags_offset = 2;
    wakes.pid_offset = 4;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t record[8] = {0, 0, (uint8_t)cases[i].flags};
        memcpy(record + 4, &(uint32_t){ABSENT_ID}, 4);
        struct event event = {.kind = EVENT_SAMPLE, .text = {record, cases[i].size}};
        cr_assert_eq(wakes.stream.accept(wakes.stream.context, &event), cases[i].is_kept, "%zu", i);
        if (cases[i].is_kept)
            cr_assert(event.kind == EVENT_WAKE && event.wake.tid == ABSENT_ID &&
                      event.wake.from_interrupt == (cases[i].flags == SOFT));
    }
}

/* The source without its perf events: the test injects switches and sets the clock. */
struct watch {
    struct rig rig;
    struct source source;
};

static void watch_init(struct watch *watch)
{
    rig_init(&watch->rig);
    rig_add_trace(&watch->rig);
    watch->source =
        (struct source){&offcpu_source, watch->rig.recorder, calloc(1, offcpu_source.state_size)};
    assert_ok(offcpu_source.start(&watch->source));
}

static void watch_free(struct watch *watch)
{
    offcpu_source.free(&watch->source);
    free(watch->source.state);
    rig_free(&watch->rig);
}

static void observe(struct watch *watch, uint32_t pid, struct event event)
{
    event.pid = event.tid = pid;
    assert_ok(offcpu_source.observe(&watch->source, &event));
}

/* Runs the source's next round, and returns the number of events posted. */
static size_t next_round(struct watch *watch)
{
    assert_ok(offcpu_source.act(&watch->source, offcpu_source.deadline(&watch->source, 0)));
    return rig_take_posted(&watch->rig);
}

static const struct event FOUND = {.kind = EVENT_EXISTING_THREAD},
                          BLOCKS = {.kind = EVENT_SWITCH, .context_switch.leaves = true};

Test(offcpu, a_thread_is_sampled_once_for_each_possible_wait)
{
    SCOPED(watch_free) struct watch watch;
    watch_init(&watch);
    uint32_t pid = start_idler();
    const struct {
        struct event event;
        size_t samples;
    } steps[] = {
        {{.kind = EVENT_NAME}, 0},
        {BLOCKS, 0}, /* it is not followed yet */
        {FOUND, 1},
        {{.kind = EVENT_CLOCK}, 0},
        {{.kind = EVENT_SWITCH}, 0},
        {{.kind = EVENT_SWITCH, .context_switch = {.leaves = true, .preempted = true}}, 0},
        {BLOCKS, 1},
        {{.kind = EVENT_GAP}, 1},
        {{.kind = EVENT_EXIT}, 0},
        {BLOCKS, 0},
        {{.kind = EVENT_FORK}, 0},
        {BLOCKS, 1},
        {{.kind = EVENT_EXIT}, 0},
        {{.kind = EVENT_NAME, .name.is_exec = true}, 0},
        {BLOCKS, 1},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        observe(&watch, pid, steps[i].event);
        next_round(&watch);
        cr_assert_eq(rig_count(&watch.rig, EVENT_OFFCPU_SAMPLE), steps[i].samples, "step %zu", i);
        cr_assert_eq(rig_count(&watch.rig, EVENT_EXIT_STATUS), steps[i].event.kind == EVENT_EXIT);
    }
    const struct event *sample = rig_only(&watch.rig, EVENT_OFFCPU_SAMPLE);
    int64_t next_tick = offcpu_source.deadline(&watch.source, 0);
    cr_assert(sample->tid == pid && sample->wait.read_at && sample->wait.read_at <= sample->time);
    cr_assert((int64_t)sample->wait.tick < next_tick &&
              (int64_t)sample->wait.tick > next_tick - sample->sample.weight);
    observe(&watch, pid, BLOCKS);
    assert_ok(offcpu_source.act(&watch.source, next_tick - 1));
    cr_assert_eq(rig_take_posted(&watch.rig), 0);
    cr_assert_eq(next_round(&watch), 1);
    cr_assert_eq(offcpu_source.deadline(&watch.source, 0) - next_tick,
                 rig_only(&watch.rig, EVENT_OFFCPU_SAMPLE)->sample.weight);
}

Test(offcpu, only_a_thread_that_was_known_to_block_is_woken)
{
    SCOPED(watch_free) struct watch watch;
    watch_init(&watch);
    observe(&watch, ABSENT_ID, FOUND);
    cr_assert_eq(next_round(&watch), 0);
    observe(&watch, ABSENT_ID, BLOCKS);
    cr_assert(next_round(&watch) == 1 && rig_only(&watch.rig, EVENT_WOKEN)->tid == ABSENT_ID);
    cr_assert_eq(next_round(&watch), 0);
}

Test(offcpu, many_threads_are_sampled_in_consecutive_rounds)
{
    SCOPED(watch_free) struct watch watch;
    watch_init(&watch);
    for (uint32_t i = 0; i < 100; i++) {
        observe(&watch, ABSENT_ID + i, FOUND);
        observe(&watch, ABSENT_ID + i, BLOCKS);
    }
    int64_t tick = offcpu_source.deadline(&watch.source, 0);
    size_t first = next_round(&watch);
    cr_assert(first > 0 && first < 100 && offcpu_source.deadline(&watch.source, tick) == tick);
    assert_ok(offcpu_source.act(&watch.source, tick));
    cr_assert_eq(rig_take_posted(&watch.rig), 100 - first);
    cr_assert_gt(offcpu_source.deadline(&watch.source, tick), tick);
}

static void pass_long_wait_among_many(struct watch *watch)
{
    for (uint32_t i = 0; i < 100; i++)
        observe(watch, ABSENT_ID + i, (struct event){.kind = EVENT_FORK});
    int64_t later = offcpu_source.deadline(&watch->source, 0) + NS_PER_S;
    assert_ok(offcpu_source.act(&watch->source, later));
    cr_assert_eq(rig_take_posted(&watch->rig), 0);
}

Test(offcpu, a_dormant_thread_is_sampled_again_after_a_switch_or_a_gap)
{
    SCOPED(watch_free) struct watch watch;
    watch_init(&watch);
    uint32_t pid = start_idler();
    observe(&watch, pid, FOUND);
    cr_assert_eq(next_round(&watch), 1);
    pass_long_wait_among_many(&watch);
    observe(&watch, pid, BLOCKS);
    cr_assert_eq(next_round(&watch), 1);
    pass_long_wait_among_many(&watch);
    observe(&watch, 0, (struct event){.kind = EVENT_GAP});
    for (uint32_t i = 0; i < 100; i++)
        observe(&watch, ABSENT_ID + i, (struct event){.kind = EVENT_EXIT});
    cr_assert(next_round(&watch) == 1 && rig_only(&watch.rig, EVENT_OFFCPU_SAMPLE)->tid == pid);
}

/* It blocks on the mutex, and spins once it is woken. */
static uint32_t start_waiter(uint32_t *mutex)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        syscall(SYS_futex, mutex, FUTEX_WAIT, 2, NULL);
        for (;;)
            ;
    }
    cr_assert_gt(pid, 0);
    wait_until_in_call((uint32_t)pid, SYS_futex);
    return (uint32_t)pid;
}

Test(offcpu, a_contended_lock_is_read_in_every_round)
{
    enum { FIRST = (1 << 22) - 1, SECOND };
    SCOPED(watch_free) struct watch watch;
    watch_init(&watch);
    uint32_t *mutex = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memcpy(mutex, (uint32_t[]){2, 0, FIRST, 1}, 4 * sizeof *mutex);
    rig_follow(&watch.rig, FIRST, FIRST);
    rig_follow(&watch.rig, FIRST, SECOND);
    uint32_t pid = start_waiter(mutex);
    observe(&watch, pid, FOUND);
    cr_assert_eq(next_round(&watch), 2);
    cr_assert_eq(rig_count(&watch.rig, EVENT_OFFCPU_SAMPLE), 1);
    cr_assert_eq((*vec_last(&watch.rig.posted))->reading.holder, FIRST);
    mutex[2] = SECOND;
    cr_assert_eq(next_round(&watch), 1);
    struct lock_reading_event reading = rig_only(&watch.rig, EVENT_LOCK_READING)->reading;
    cr_assert(reading.holder == SECOND && reading.records_owner && reading.is_contended);
    mutex[0] = 1;
    cr_assert_eq(next_round(&watch), 1);
    cr_assert_not(rig_only(&watch.rig, EVENT_LOCK_READING)->reading.is_contended);
    end_child(pid);
}
