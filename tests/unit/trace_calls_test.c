/* Short waits, a tracer beside perf, and the labels of system calls. */
#include "trace_script.h"

#include "libsample/base/path.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/resources.h"

#include <linux/perf_event.h>

#define FOUR_SHORT_WAITS(sample)                                                      \
    "0 1 exec prog, 0 1 block, 0.1 1 " sample ", 0.2 1 run, 0.2 1 block, 0.4 1 run\n" \
    "0.4 1 block, 0.6 1 run, 0.6 1 block, 0.8 1 run\n"

Test(trace_calls, a_short_wait_stands_for_as_many_as_its_chance_says)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WAITS | WITH_PATH);
    script_play(&script,
                FOUR_SHORT_WAITS("offcpu a chance=0.5 for=external") "0.8 1 exit, 0.8 1 end");
    expect_rows(&script, "wall", "cause", "[unsampled] cause=short-waits 0.4\na 0.4\n");
    expect_rows(&script, "elapsed", "cause", "[unsampled] cause=short-waits 0.4\na 0.4\n");
    expect_rows(&script, "waits", "", "a 2\n");
}

Test(trace_calls, a_wait_that_a_tick_saw_too_stands_for_itself)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WAITS);
    script_play(&script,
                FOUR_SHORT_WAITS("offcpu a chance=0.25, 0.15 1 offcpu a chance=1") "0.8 1 end");
    expect_rows(&script, "wall", "cause", "[unsampled] cause=short-waits 0.6\na 0.2\n");
    expect_rows(&script, "waits", "", "a 1\n");
}

Test(trace_calls, an_unlikely_long_wait_takes_nothing_from_the_short_ones)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WAITS);
    script_play(
        &script,
        FOUR_SHORT_WAITS(
            "offcpu a chance=0.25") "0.8 1 block, 0.9 1 offcpu b chance=0.1, 3.8 1 run, 3.8 1 end");
    expect_rows(&script, "wall", "", "a 0.8\nb 3\n");
    expect_rows(&script, "waits", "", "a 4\nb 1\n");
}

Test(trace_calls, a_long_wait_is_counted_once_across_checkpoints)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WAITS);
    script_play(&script, "0 1 exec prog, 0 1 block, 1 1 offcpu a, 7 1 lost 0");
    expect_rows(&script, "waits", "", "a 1\n");
    script_play(&script, "20 1 run, 20 1 end");
    expect_rows(&script, "waits", "", "a 1\n");
}

Test(trace_calls, a_stop_for_the_tracer_is_no_wait)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WAITS | WITH_PATH);
    script_play(&script,
                "0 1 exec prog, 0 1/2 fork 1 runs, 0 1/2 work b until=12, 0 1 work a until=5\n"
                "5 1 block, 5.1 1 offcpu a, 5.2 1 stopped, 7 1 run, 7 1 work a until=12\n"
                "12 1 exit-call all, 12.05 1/2 exit, 12.1 1 exit, 12.1 1 end");
    SCOPED_TEXT wall = {0};
    SCOPED_TEXT path = {0};
    cr_expect(strstr(script_rows(&script, "wall", "state cause", &wall),
                     "[unsampled] state=runnable cause=tracing 2\n"),
              "%s", text_string(&wall));
    cr_expect(!strstr(script_rows(&script, "elapsed", "path", &path), "b "), "%s",
              text_string(&path));
    expect_rows(&script, "waits", "", "");
}

Test(trace_calls, a_tracers_samples_fit_the_kernel_time_and_the_rest_stays_a_lump)
{
    const struct {
        int kernel_ms, total_ms;
        const char *rows;
    } cases[] = {
        {6, 10, "[kernel] 2\na 4\nb 4\n"}, {2, 10, "[kernel] 4\na 4\nb 2\n"}, {6, 7, "a 4\nb 3\n"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SCRIPT script;
        script_start(&script, 0);
        script_play(
            &script,
            "0 1 exec prog, 0 1 work a until=4, 4 1 kernel-time amount=%d\n"
            "4 1 work b until=8 estimate from-tracer, 10 1 end cpu=%d system=%d hides-kernel",
            cases[i].kernel_ms, cases[i].total_ms, cases[i].total_ms - 4);
        expect_rows(&script, "cpu", "", cases[i].rows);
    }
}

static void sample_call(struct script *script, const char *call, const char *resource, int ms)
{
    SCOPED_TEXT labels = {0};
    text_printf(&labels, LABEL_SYSCALL "%c%s%c" LABEL_RESOURCE "%c%s%c", 0, call, 0, 0, resource,
                0);
    const uint64_t chain[] = {(uint64_t)PERF_CONTEXT_USER, script_address("a")};
    script_apply(script, &(struct event){EVENT_SAMPLE,
                                         1,
                                         1,
                                         (uint64_t)script->now,
                                         {(const uint8_t *)labels.chars.items, labels.chars.count},
                                         {(const uint8_t *)chain, sizeof chain},
                                         .sample = {1, ms * NS_PER_MS, .metric = script->cpu}});
}

Test(trace_calls, light_resources_are_folded_for_each_call_and_a_late_heavy_one_is_kept)
{
    SCOPED_SCRIPT script;
    char name[PATH_MAX];
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog");
    for (int i = 0; i < 1000; i++) {
        path_format(name, "/tree/%s/%d/file", i % 2 ? "odd" : "even", i);
        sample_call(&script, "read", name, 1);
        path_format(name, "10.0.0.%d:%d", i % 2, i);
        sample_call(&script, "recvfrom", name, 1);
    }
    sample_call(&script, "read", "/tree/odd/large", 100);
    sample_call(&script, "write", "/tree/odd/1/file", 1);
    expect_rows(&script, "cpu", "syscall resource",
                "a syscall=read resource=/tree/even/* 500\n"
                "a syscall=read resource=/tree/odd/* 500\n"
                "a syscall=read resource=/tree/odd/large 100\n"
                "a syscall=recvfrom resource=10.0.0.0:* 500\n"
                "a syscall=recvfrom resource=10.0.0.1:* 500\n"
                "a syscall=write resource=/tree/odd/1/file 1\n");
}

Test(trace_calls, endless_resources_lose_no_time)
{
    SCOPED_SCRIPT script;
    char name[PATH_MAX];
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog");
    for (int i = 0; i < 20000; i++) {
        path_format(name, "/tree/%d/%d", i, i);
        sample_call(&script, "read", name, 1);
    }
    SCOPED_TEXT rows = {0};
    cr_expect(strlen(script_rows(&script, "cpu", "resource", &rows)) < 64, "%s",
              text_string(&rows));
    expect_rows(&script, "cpu", "syscall", "a syscall=read 20000\n");
}

Test(resources, each_name_widens_to_one_group_in_the_end)
{
    const char *const chains[][5] = {{"/a/b/c", "/a/b/*", "/a/*", "/*", RESOURCE_OTHER},
                                     {"[::1]:80", "[::1]:*", RESOURCE_OTHER, RESOURCE_OTHER},
                                     {"pipe from a/b", RESOURCE_OTHER},
                                     {"/", "/*"}};
    for (size_t i = 0; i < COUNT_OF(chains); i++) {
        SCOPED_TEXT name = {0};
        text_add(&name, chains[i][0]);
        for (size_t step = 1; step < COUNT_OF(*chains) && chains[i][step]; step++) {
            resource_widen(&name);
            cr_expect_str_eq(text_string(&name), chains[i][step]);
        }
    }
}
