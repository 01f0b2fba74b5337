/* A sample's labels and mappings, as processes start, change and exit. */
#include "trace_script.h"

#include "libsample/profile/conventions.h"

Test(trace_processes, a_thread_has_its_creators_name_until_it_takes_its_own)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec first, 1 1/2 fork 1, 2 1/2 sample a, 3 1/2 rename second\n"
                         "4 1/2 sample b, 5 1/3 fork 1/2, 6 1/3 sample c, 7 1/4 sample d\n"
                         "8 1/4 rename, 9 1/4 sample e, 9 0 sample kernel:f");
    expect_rows(&script, "samples", "pid tid comm",
                "a pid=1 tid=2 comm=first 1\n"
                "b pid=1 tid=2 comm=second 1\n"
                "c pid=1 tid=3 comm=second 1\n"
                "d pid=1 tid=4 comm=first 1\n"
                "e pid=1 tid=4 1\n"
                "kernel:f pid=0 tid=0 comm=swapper 1\n");
}

Test(trace_processes, a_command_line_is_inherited_and_lasts_until_exec)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec sh, 1 1 sample a, 2 1 command make, 3 1 sample b\n"
                         "4 2 fork 1, 5 2 sample c, 6 2 exec cc, 7 2 sample d\n"
                         "8 1 rename sh unmaps, 9 1 sample e");
    expect_rows(&script, "samples", "command",
                "[unknown] command=make 1\na 1\nb command=make 1\nc command=make 1\nd 1\n");
}

Test(trace_processes, synthetic_ids_give_no_labels)
{
    SCOPED_SCRIPT script;
    script_start(&script, LACKS_THREADS);
    script_play(&script, "0 1 exec prog, 1 1 sample a");
    expect_rows(&script, "samples", "run pid tid comm event state", "a run=run 1\n");
}

Test(trace_processes, a_mapping_replaces_just_what_it_covers)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    /* Of the functions from 0x401000 on, 0x40 bytes each, it covers b. */
    script_play(&script, "0 1 exec prog, 1 1 map /x start=0x401080 size=0x40\n"
                         "1 1 map /empty start=0x401048 size=0\n"
                         "2 1 sample a+63, 2 1 sample b+0, 2 1 sample b+63, 2 1 sample c+0");
    expect_rows(&script, "samples", "", "a 1\nc 1\nx:0x401080 1\nx:0x4010bf 1\n");
    script_play(&script, "3 1 map /y start=0x401040 size=0xc0\n"
                         "4 1 sample main+63, 4 1 sample b, 4 1 sample d+0, 4 1 sample libc:a");
    expect_rows(&script, "samples", "",
                "a 1\nc 1\nd 1\nlibc:a 1\nmain 1\nx:0x401080 1\nx:0x4010bf 1\ny:0x401088 1\n");
}

Test(trace_processes, an_address_just_outside_a_mapping_is_unknown)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 map /x start=0x1000 size=0x1000, 1 1 sample 0xfff\n"
                         "1 1 sample 0x2000, 1 1 sample 0x2000;0x1000, 1 1 sample 0x2001;0x1fff");
    expect_rows(&script, "samples", "",
                "[truncated];x:0x1fff 1\n[unknown] 2\nx:0x1fff;x:0x1000 1\n");
}

Test(trace_processes, a_child_has_a_copy_of_the_mappings_and_a_thread_shares_them)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 1 2 fork 1, 1 1/3 fork 1\n"
                         "2 1 map /x start=0x401000 size=0x1000, 3 2 sample a, 3 1/3 sample a");
    expect_rows(&script, "samples", "tid", "a tid=2 1\nx:0x401048 tid=3 1\n");
}

Test(trace_processes, a_reused_id_inherits_nothing_from_its_previous_owner)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec old, 0 1 command old, 0 1/2 fork 1, 1 1/2 sample a\n"
                         "2 3 exec other, 3 3/2 sample b\n"
                         "4 1 exit, 5 1 fork 9, 6 1 sample c");
    expect_rows(&script, "samples", "pid comm command",
                "[unknown] pid=1 1\na pid=1 comm=old command=old 1\nb pid=3 comm=other 1\n");
}

static void end_others(struct script *script, int first, int count)
{
    for (int pid = first; pid < first + count; pid++)
        script_play(script, "5 %d exit", pid);
}

Test(trace_processes, a_thread_is_remembered_for_256_exits_and_a_process_for_its_last_thread)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec gone, 0 2 exec stays, 0 2/3 existing, 0 4 exec old\n"
                         "1 4 exit, 2 4 exec revived, 3 2 exit, 4 1 exit");
    end_others(&script, 100, 255);
    script_play(&script, "5 1 sample a");
    end_others(&script, 400, 1);
    script_play(&script, "6 1 sample b, 6 2/3 sample c, 6 4 sample d");
    expect_rows(&script, "samples", "comm",
                "[unknown] 1\na comm=gone 1\nc comm=stays 1\nd comm=revived 1\n");
}

Test(trace_processes, a_lock_is_named_by_its_variable_or_else_by_its_address)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog, 1 1 sample a state=sleeping lock=0x402000 peer=7\n"
                         "2 1 sample b state=sleeping lock=0x502000\n"
                         "3 1 sample c state=sleeping lock=0x409000 for=futex\n"
                         "4 1 sample d state=sleeping lock=0x1000 for=shared-futex\n"
                         "5 1 sample e state=sleeping peer=7 for=join");
    expect_rows(&script, "wall", "lock lock_address holder",
                "a lock=mutex lock_address=8192 holder=7 1\n"
                "b lock=mutex lock_address=8192 1\n"
                "c lock=0x409000 1\n"
                "d lock=0x1000 shared 1\n"
                "e 1\n");
}

Test(trace_processes, the_first_mapping_is_the_program_with_most_samples)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 map /a start=0x1000 size=0x1000, 1 1 sample 0x1001\n"
                         "1 1 sample 0x1002, 0 2 map /z start=0x1000 size=0x1000 offset=0x3000\n"
                         "0 2 map /lib start=0x2000 size=0x1000, 2 3 fork 2, 3 3 sample 0x1001\n"
                         "3 3 sample 0x2001, 3 3 sample 0x2002");
    sp_mapping first = sp_profile_mapping(script_profile(&script), 0);
    cr_expect_str_eq(first.file, "/z");
    cr_expect(first.start == 0x1000 && first.limit == 0x2000 && first.offset == 0x3000);
}

Test(trace_processes, an_id_of_zero_has_a_unit_so_that_pprof_keeps_it)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 -1/0 sample a");
    const sp_profile *profile = script_profile(&script);
    sp_labels_id labels = sp_profile_sample(profile, 0).labels;
    cr_expect_str_eq(label_find(profile, labels, "tid").unit, "id");
    cr_expect_str_eq(label_find(profile, labels, "pid").unit, "");
    cr_expect_eq(label_find(profile, labels, "pid").number, -1);
}
