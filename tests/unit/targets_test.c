/* Target processes and their CPU time. Tests give idle processes time by lowering the baseline. */
#include "recorder_rig.h"

#include "libsample/record/os/procfs.h"

#include <unistd.h>

static struct targets *attach(struct rig *rig, const uint32_t *pids, size_t count, bool descendants)
{
    rig_init(rig);
    rig->options.with_descendants = descendants;
    assert_ok(vec_append(&rig->options.pids, pids, count));
    assert_ok(targets_find(&rig->session.targets));
    targets_start(&rig->session.targets);
    return &rig->session.targets;
}

static bool remain(struct targets *targets)
{
    assert_ok(targets_read(targets));
    return targets->remain;
}

static int64_t used_ns(struct targets *targets)
{
    assert_ok(targets_read(targets));
    return usage_total(targets->used);
}

Test(targets, remain_while_any_named_process_lives_whatever_its_descendants_do)
{
    SCOPED_RIG rig;
    uint32_t child, named[] = {start_idle_parent(&child), start_idler(), start_idler()};
    struct targets *targets = attach(&rig, named, COUNT_OF(named), true);
    cr_assert(rig.recorder->processes.count == 4 && rig.recorder->processes.items[3] == child);
    end_child(named[0]);
    cr_assert(remain(targets));
    end_child(named[2]);
    cr_assert(remain(targets));
    kill_child(named[1]);
    cr_assert_not(remain(targets));
}

Test(targets, later_children_belong_to_the_recording_but_not_older_ones_or_the_recorder)
{
    SCOPED_RIG rig;
    SCOPED_MEMORY id_vec listed = {0};
    uint32_t older = start_idler(), self = (uint32_t)getpid();
    struct targets *targets = attach(&rig, &self, 1, false);
    cr_assert(rig.recorder->processes.count == 1 && targets->excluded.count == 1);
    uint32_t later = start_idler();
    assert_ok(targets_list(targets, &listed));
    cr_assert(listed.count == 2 && listed.items[0] == self && listed.items[1] == later);
    cr_assert_eq(targets->excluded.items[0].pid, older);

    SCOPED_RIG from_above;
    attach(&from_above, &(uint32_t){(uint32_t)getppid()}, 1, true);
    cr_assert(ids_contain(&from_above.recorder->processes, older));
    cr_assert_not(ids_contain(&from_above.recorder->processes, self));
}

Test(targets, cpu_time_counts_from_the_start_and_outlasts_its_process)
{
    SCOPED_RIG rig;
    uint32_t named[] = {start_idler(), start_idler()};
    struct targets *targets = attach(&rig, named, 2, false);
    struct metered_process *processes = targets->attached.items;
    cr_assert_eq(used_ns(targets), 0);
    processes[0].at_start.user_ns -= 1000;
    processes[1].at_start.system_ns -= 200;
    cr_assert(used_ns(targets) == 1200 && targets->used.system_ns == 200);
    processes[0].family_at_start.user_ns -= 5000;
    cr_assert_eq(used_ns(targets), 5000);
    processes[0].has_attached_parent = false;
    end_child(named[0]);
    processes[1].family_at_start.user_ns -= 1;
    cr_assert_eq(used_ns(targets), 5001);
}

Test(targets, a_reaped_child_is_not_counted_twice)
{
    SCOPED_RIG rig;
    uint32_t child, parent = start_idle_parent(&child);
    struct targets *targets = attach(&rig, &parent, 1, true);
    struct metered_process *processes = targets->attached.items;
    cr_assert(processes[1].has_attached_parent);
    end_child(parent);
    end_child(child);
    processes[0].has_attached_parent = false;
    processes[0].family_latest = (struct usage){.user_ns = 9 * NS_PER_S};
    processes[1].family_latest = (struct usage){.user_ns = 4 * NS_PER_S};
    processes[0].family_at_start = processes[1].family_at_start = (struct usage){NS_PER_S};
    cr_assert_eq(used_ns(targets), 7 * NS_PER_S);
}

Test(targets, reaped_time_is_ignored_once_an_excluded_child_has_exited)
{
    SCOPED_RIG rig;
    uint32_t child, parent = start_idle_parent(&child);
    struct targets *targets = attach(&rig, &parent, 1, false);
    targets->attached.items[0].family_at_start.user_ns -= 1000;
    cr_assert_eq(used_ns(targets), 1000);
    targets->excluded.items[0].pid = ABSENT_ID;
    targets->attached.items[0].family_at_start.user_ns -= 1000;
    cr_assert_eq(used_ns(targets), 1000);
}

Test(targets, older_children_are_named_if_their_time_matters)
{
    const struct {
        int64_t first_ms, second_ms, recorded_ms;
        const char *count, *seconds;
    } cases[] = {{19, 0, 0, NULL},
                 {1000, 0, 21000, NULL},
                 {1000, 0, 19000, "1 older child process", "1.00"},
                 {1000, 500, 0, "2 older child processes", "1.50"}};
    uint32_t self = (uint32_t)getpid();
    start_idler();
    start_idler();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_RIG rig;
        SCOPED_TEXT note = {0};
        struct targets *targets = attach(&rig, &self, 1, false);
        struct metered_process *older = targets->excluded.items;
        older[0].at_start.user_ns -= cases[i].first_ms * NS_PER_MS;
        older[1].at_start.system_ns -= cases[i].second_ms * NS_PER_MS;
        targets->used.user_ns = cases[i].recorded_ms * NS_PER_MS;
        assert_ok(targets_warn_of_unrecorded(targets));
        if (cases[i].count) {
            text_printf(&note, "%s (idler %u", cases[i].count, older[0].pid);
            if (cases[i].second_ms)
                text_printf(&note, ", idler %u", older[1].pid);
            text_printf(&note, ") used %s s of CPU time, which this profile leaves out",
                        cases[i].seconds);
        }
        cr_assert_str_eq(rig_note(&rig, "descendants"), text_string(&note));
    }
}

Test(targets, up_to_four_living_leftovers_are_named_and_never_the_command)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    struct targets *targets = &rig.session.targets;
    rig.session.command.pid = (pid_t)start_idler();
    rig.session.command.children_remain = true;
    kill_child(start_idler());
    assert_ok(targets_warn_of_unrecorded(targets));
    cr_assert_str_empty(rig_note(&rig, "children"));
    for (int count = 1; count <= 6; count++) {
        start_idler();
        rig.recorder->notes.count = 0;
        assert_ok(targets_warn_of_unrecorded(targets));
        const char *note = rig_note(&rig, "children");
        int names = 0;
        for (const char *at = note; (at = strstr(at, "idler ")); at++)
            names++;
        cr_assert_eq(names, MIN(count, 4), "%s", note);
        cr_assert_eq(strstr(note, ", ...)") != NULL, count > 4, "%s", note);
        cr_assert_null(strstr(note, "..., "), "%s", note);
    }
}

Test(targets, the_time_of_a_command_includes_its_live_processes)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    uint32_t pids[] = {start_idler(), start_idler()};
    int64_t first = 0, second = 0;
    rig.session.command.children_remain = true;
    cr_assert(process_cpu_time(pids[0], &first) && process_cpu_time(pids[1], &second));
    cr_assert_geq(used_ns(&rig.session.targets), first + second);
    kill_child(pids[1]);
    cr_assert(remain(&rig.session.targets));
    kill_child(pids[0]);
    cr_assert_not(remain(&rig.session.targets));
}

/* The amounts dwarf whatever is really stolen while this runs. */
Test(targets, the_total_is_the_kernels_unless_the_engine_counted_clearly_more)
{
    const int64_t unit = 1000 * NS_PER_S, used = 1000 * unit;
    const struct {
        int64_t period_ns, counted, stolen;
        bool counts_by_clock, whole_machine;
        int64_t total;
    } cases[] = {
        {0, 7, 0, true, false, 7},
        {1, 900 * unit, 0, false, false, used},
        {1, 1005 * unit, 0, false, false, 1005 * unit},
        {1, 1005 * unit, 0, true, false, used},
        {1, 2000 * unit, 0, false, true, used},
        {1, 2000 * unit, 800 * unit, true, false, used},
    };
    SCOPED_RIG rig;
    rig_init(&rig);
    struct targets *targets = &rig.session.targets;
    targets->used = (struct usage){used - unit, unit};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        targets_start(targets);
        targets->machine_at_start.stolen_ns -= cases[i].stolen;
        rig.options.whole_machine = cases[i].whole_machine;
        rig.recorder->sampling.period_ns = cases[i].period_ns;
        rig.recorder->counted = cases[i].counted;
        rig.recorder->sampling.counts_by_clock = cases[i].counts_by_clock;
        cr_assert_eq(targets_total(targets).amount, cases[i].total, "case %zu", i);
    }
    targets_start(targets);
    targets->machine_at_start.stolen_ns -= 400 * unit + unit / 2;
    cr_assert_eq(targets_total(targets).amount, 2000 * unit);
    cr_assert_eq(targets_total(targets).stolen_ns / unit, 400);
    /* The kernel's total lacks children that nobody waited for, so any excess counts. */
    targets->machine_at_start.stolen_ns -= 400 * unit;
    rig.recorder->has_unwaited_children = true;
    cr_assert_eq(targets_total(targets).amount, 2000 * unit);
    cr_assert_eq(targets_total(targets).stolen_ns / unit, 800);
    /* What the kernel has counted was not stolen. */
    targets->machine_at_start.stolen_ns -= 700 * unit;
    cr_assert_eq(targets_total(targets).stolen_ns, 2000 * unit - used);
}
