/* Tracking tasks, reading command lines, and recovering from a gap or a hidden exec. */
#include "recorder_rig.h"

#include <unistd.h>

static const struct event MAPS = {.kind = EVENT_MAP, .time = NS_PER_S},
                          EXITS = {.kind = EVENT_EXIT},
                          GAP = {.kind = EVENT_GAP, .gap = {GAP_IN_MAPPINGS, .begins = true}};

static struct event named(const char *name, bool is_exec)
{
    return (struct event){.kind = EVENT_NAME, .text = event_text(name), .name.is_exec = is_exec};
}

/* True if the process's command line was sent ahead of the event. */
static bool observe(struct rig *rig, uint32_t pid, struct event event)
{
    struct channel *channel = &rig->session.channel;
    size_t before = channel->unsent.count;
    event.pid = pid;
    event.text = event.text.data ? event.text : event_text("");
    event.tid = event.tid ? event.tid : pid;
    assert_ok(task_table_observe(&rig->task_table, &event, channel));
    if (channel->unsent.count == before)
        return false;
    const struct event *sent = *vec_last(&channel->unsent);
    cr_assert(sent->kind == EVENT_COMMAND && sent->pid == pid && sent->time == event.time);
    return true;
}

Test(task_table, a_process_is_listed_until_its_last_thread_ends)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    rig_follow(&rig, ABSENT_ID, ABSENT_ID);
    rig_follow(&rig, ABSENT_ID, ABSENT_ID);
    observe(&rig, ABSENT_ID, (struct event){.kind = EVENT_FORK, .tid = ABSENT_ID + 1});
    observe(&rig, ABSENT_ID + 2, named("stranger", false));
    cr_assert(rig.task_table.processes.count == 1 &&
              rig.task_table.processes.items[0].thread_count == 2);
    observe(&rig, ABSENT_ID, EXITS);
    observe(&rig, ABSENT_ID, EXITS);
    cr_assert(rig.task_table.processes.count == 1 && rig.task_table.threads.count == 1);
    observe(&rig, ABSENT_ID, (struct event){.kind = EVENT_EXIT, .tid = ABSENT_ID + 1});
    cr_assert(!rig.task_table.processes.count && !rig.task_table.threads.count &&
              !rig.task_table.has_hidden);
}

Test(task_table, a_command_line_is_read_once_after_a_forks_delay_and_once_after_each_exec)
{
    static const enum event_kind causes[] = {EVENT_MAP,           EVENT_SAMPLE,
                                             EVENT_OFFCPU_SAMPLE, EVENT_HEAP_START,
                                             EVENT_ALLOCATION,    EVENT_TIMES};
    SCOPED_RIG rig;
    rig_init(&rig);
    uint32_t pid = start_idler();
    observe(&rig, pid, (struct event){.kind = EVENT_FORK, .time = NS_PER_S});
    cr_assert_not(observe(&rig, pid, MAPS));
    cr_assert(observe(&rig, pid, (struct event){.kind = EVENT_MAP, .time = 2 * NS_PER_S}));
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        struct event cause = {.kind = causes[i], .time = NS_PER_S};
        observe(&rig, pid, named("idler", true));
        cr_assert(observe(&rig, pid, cause), "kind %d", causes[i]);
        cr_assert_not(observe(&rig, pid, cause));
    }
}

Test(task_table, a_command_line_is_not_attributed_to_the_previous_program)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    uint32_t pid = start_idler();
    struct event thread_renamed = named("idler", false);
    thread_renamed.tid = ABSENT_ID;
    observe(&rig, pid, named("earlier", true));
    observe(&rig, pid, thread_renamed);
    cr_assert_not(observe(&rig, pid, MAPS));
    observe(&rig, pid, named("idler", false));
    cr_assert(observe(&rig, pid, MAPS));
}

Test(task_table, a_process_that_vanishes_in_an_exec_is_followed_by_its_cpu_time)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    uint32_t pids[] = {start_idler(), start_idler()};
    observe(&rig, pids[0], named("idler", true));
    observe(&rig, pids[0], MAPS);
    observe(&rig, pids[0], EXITS);
    cr_assert_not(rig.task_table.has_hidden);
    for (size_t i = 0; i < 2; i++) {
        observe(&rig, pids[i], named("idler", true));
        observe(&rig, pids[i], EXITS);
    }
    cr_assert(rig.task_table.has_hidden && rig.task_table.hidden.count == 2);
    rig.task_table.hidden.items[0].cpu_ns -= 300;
    rig.task_table.hidden.items[1].cpu_ns -= 20;
    for (int round = 0; round < 2; round++)
        assert_ok(task_table_poll_hidden(&rig.task_table));
    cr_assert(rig_take_posted(&rig) == 4 && rig.task_table.hidden_cpu_ns == 320);
    kill_child(pids[0]);
    assert_ok(task_table_poll_hidden(&rig.task_table));
    cr_assert(rig_take_posted(&rig) == 3 && rig_only(&rig, EVENT_EXIT)->pid == pids[0]);
    rig.task_table.hidden.items[0].cpu_ns -= 7;
    assert_ok(task_table_poll_hidden(&rig.task_table));
    cr_assert_eq(rig_take_posted(&rig), 1);
    const struct event *times = rig_only(&rig, EVENT_TIMES);
    cr_assert(times->pid == pids[1] && times->times.on_cpu_ns == 7);
    cr_assert_eq(times->times.cause, UNSAMPLED_PRIVILEGED);
}

Test(task_table, a_gap_in_mappings_is_closed_by_rereading_proc)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    uint32_t present[] = {start_idler(), start_idler()}, zombie = start_idler();
    observe(&rig, present[0], named("idler", true));
    cr_assert(observe(&rig, present[0], MAPS));
    rig_follow(&rig, present[0], ABSENT_ID);
    rig_follow(&rig, zombie, zombie);
    kill_child(zombie);
    observe(&rig, 0, GAP);
    observe(&rig, 0, GAP);
    observe(&rig, 0, (struct event){.kind = EVENT_GAP, .gap = {GAP_IN_SWITCHES, .begins = true}});
    observe(&rig, 0, (struct event){.kind = EVENT_GAP, .gap.kind = GAP_IN_MAPPINGS});
    /* The gap may have lost its mappings, so its exit does not imply a hidden program. */
    observe(&rig, ABSENT_ID + 1, named("brief", true));
    observe(&rig, ABSENT_ID + 1, EXITS);
    observe(&rig, zombie, named("brief", true));
    assert_ok(task_table_refresh(&rig.task_table, &(id_vec){present, 2, 2}));
    rig_take_posted(&rig);
    cr_assert(rig_count(&rig, EVENT_EXIT) == 2 && rig_count(&rig, EVENT_EXISTING_THREAD) == 2);
    const struct event *last = *vec_last(&rig.posted);
    cr_assert(rig_count(&rig, EVENT_GAP) == 2 && last->kind == EVENT_GAP &&
              !rig.task_table.open_gaps);
    cr_assert(last->gap.kind == GAP_IN_MAPPINGS && !last->gap.begins);
    observe(&rig, zombie, EXITS);
    cr_assert(!rig.task_table.has_hidden && observe(&rig, present[0], MAPS));
}

Test(task_table, runnable_if_samples_fill_the_interval_or_any_thread_is_in_state_r)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    rig.options.rate = 500;
    observe(&rig, 1, (struct event){.kind = EVENT_SAMPLE, .sample.count = 46});
    cr_assert(task_table_has_runnable(&rig.task_table, 100 * NS_PER_MS));
    observe(&rig, 1, (struct event){.kind = EVENT_SAMPLE, .sample.count = 44});
    observe(&rig, 1, (struct event){.kind = EVENT_OFFCPU_SAMPLE, .sample.count = 35});
    uint32_t pid = start_idler();
    rig_follow(&rig, pid, pid);
    cr_assert_not(task_table_has_runnable(&rig.task_table, 100 * NS_PER_MS));
    for (uint32_t i = 0; i < 20; i++)
        rig_follow(&rig, ABSENT_ID, ABSENT_ID + i);
    rig_follow(&rig, (uint32_t)getpid(), (uint32_t)gettid());
    /* Threads are polled in turn, and a runnable one keeps its turn. */
    task_table_has_runnable(&rig.task_table, NS_PER_MS);
    for (int call = 0; call < 3; call++)
        cr_assert(task_table_has_runnable(&rig.task_table, NS_PER_MS));
}

Test(recorder, a_note_is_kept_once_and_only_the_first_alert_of_a_kind_is_posted)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    assert_ok(recorder_note(rig.recorder, "plain", "first of %d", 2));
    assert_ok(recorder_note(rig.recorder, "plain", "second"));
    assert_ok(recorder_alert(rig.recorder, "harm", "100%s"));
    assert_ok(recorder_alert(rig.recorder, "harm", "again"));
    cr_assert(rig.recorder->notes.count == 2 && rig.recorder->notes.items[1].alerts == 2);
    cr_assert(equal(rig_note(&rig, "plain"), "first of 2") &&
              equal(rig_note(&rig, "harm"), "100%s"));
    rig_take_posted(&rig);
    const struct event *alert = rig_only(&rig, EVENT_WARNING);
    cr_assert(equal(warning_event_code(alert), "harm") &&
              equal(warning_event_message(alert), "100%s"));
    cr_assert(alert->warning.is_alert && alert->time > 0);
}
