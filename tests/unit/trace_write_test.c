/* What a trace writes besides stacks: moments, metrics, changes, and source digests. */
#include "trace_script.h"

#include "libsample/profile/conventions.h"
#include "libsample/trace/locations.h"

#include <fcntl.h>
#include <sys/stat.h>

static int compare_moments(const void *left, const void *right)
{
    const sp_moment *a = left, *b = right;
    return 2 * COMPARE(a->start_us, b->start_us) + COMPARE(a->weight, b->weight);
}

/* "START+DURATION:WEIGHT " for each, in microseconds. */
static void expect_moments(const sp_profile *profile, const char *expected)
{
    SCOPED_VEC(sp_moment) moments = {0};
    SCOPED_TEXT text = {0};
    sp_timeline *timeline;
    assert_ok(sp_timeline_new(profile, &timeline));
    for (size_t i = 0; i < sp_timeline_count(timeline); i++)
        assert_ok(vec_push(&moments, sp_timeline_moment(timeline, i)));
    sp_timeline_free(timeline);
    vec_sort(&moments, compare_moments);
    vec_each (moment, &moments)
        if (moment->start_us == SP_NO_TIME)
            text_printf(&text, "untimed:%" PRId64 " ", moment->weight);
        else
            text_printf(&text, "%" PRId64 "+%" PRId64 ":%" PRId64 " ", moment->start_us,
                        moment->duration_us, moment->weight);
    cr_expect(equal(text_string(&text), expected), "the moments are %s", text_string(&text));
}

Test(trace_write, a_sample_represents_the_time_just_before_it)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 0.25 1 sample a, 5 1 sample b weight=2\n"
                         "9 1 sample c age=2, 9 1 sample d untimed weight=3");
    script_profile(&script);
    script_play(&script, "10 1 end cpu=11");
    expect_moments(script_profile(&script),
                   "untimed:3000 untimed:4000 0+250:1000 3000+2000:2000 6000+1000:1000 ");
}

Test(trace_write, a_short_wait_keeps_its_own_length_though_it_weighs_a_tick)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog, 0 1 block, 1 1 offcpu a period=4, 2 1 run, 2 1 block\n"
                         "5 1 run, 5 1 end");
    expect_moments(script_profile(&script), "untimed:1000 0+2000:4000 ");
}

Test(trace_write, preempted_time_precedes_the_next_samples_interval)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog, 1 1 sample a, 1 1 preempt, 6 1 run, 7 1 sample a");
    expect_moments(script_profile(&script), "0+1000:1000 1000+5000:5000 6000+1000:1000 ");
}

Test(trace_write, a_block_is_released_at_the_time_of_its_free_and_all_else_at_its_allocation)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_HEAP);
    script_play(&script, "0 1 exec prog, 2 1 alloc a at=1 bytes=70, 5 1 free at=1");
    expect_moments(script_profile(&script), "2000+0:70 2000+0:70 5000+0:70 ");
}

Test(trace_write, changes_hold_only_what_is_new_while_the_facts_cover_the_run)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 1 1 sample a, 2 1 sample b, 3 1 sample 0x99");
    script_profile(&script);
    script_play(&script, "5 1 sample a count=2 weight=2, 7 1 sample 0x99");
    assert_ok(profile_begin(&script.profile));
    assert_ok(trace_write_changes(script.trace, script.profile, "run"));
    expect_rows(&script, "samples", "", "[unknown] 1\na 2\n");
    expect_rows(&script, "cpu", "", "[unknown] 1\na 2\n");
    expect_moments(script.profile, "3000+2000:2000 6000+1000:1000 ");
    expect_fact(&script, "unnamed", "2");
}

Test(trace_write, each_event_has_its_own_samples_in_the_column_of_its_name)
{
    SCOPED_SCRIPT script;
    uint32_t faults, again;
    script_start(&script, 0);
    assert_ok(trace_add_metric(script.trace, (sp_metric){"faults", "count"}, ROLE_PLAIN, &faults));
    assert_ok(trace_add_metric(script.trace, (sp_metric){"faults", "count"}, ROLE_PLAIN, &again));
    cr_expect_eq(faults, again);
    script_play(&script, "0 1 exec prog, 1 1 sample a, 2 1 sample a metric=%u weight=0.00004",
                faults);
    assert_ok(profile_begin(&script.profile));
    assert_ok(sp_profile_add_metric(script.profile, "faults", "count"));
    assert_ok(trace_write(script.trace, script.profile, "run"));
    expect_rows(&script, "samples", "event", "a event=cpu 1\na event=faults 1\n");
    expect_rows(&script, "faults", "", "a 40\n");
    expect_rows(&script, "cpu", "", "a 1\n");
    expect_moments(script.profile, "0+1000:1000 2000+0:40 ");
}

Test(trace_write, a_samples_own_labels_are_all_kept)
{
    static const char pairs[] = "route\0/a\0user\0bob";
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_apply(&script,
                 &(struct event){EVENT_SAMPLE, 1, 1, .text = {(const uint8_t *)pairs, sizeof pairs},
                                 .sample = {.count = 1}});
    expect_rows(&script, "samples", "tid route user", "[unknown] tid=1 route=/a user=bob 1\n");
}

Test(trace_write, a_source_is_stale_by_its_digest_or_else_if_it_is_newer_than_the_binary)
{
    /* Of "abc", from RFC 1321. */
    static const uint8_t md5[] = {0x90, 0x01, 0x50, 0x98, 0x3c, 0xd2, 0x4f, 0xb0,
                                  0xd6, 0x96, 0x3f, 0x7d, 0x28, 0xe1, 0x7f, 0x72},
                         other[16] = {0x90, 0x01, 0x50, 0x98, 0x3c, 0xd2, 0x4f, 0xb0};
    const struct {
        struct timespec edited;
        const uint8_t *md5;
        bool is_stale;
    } cases[] = {{{100, 50}, NULL, false}, {{100, 51}, NULL, true}, {{99, 51}, NULL, false},
                 {{101, 0}, NULL, true},   {{101, 0}, md5, false},  {{99, 0}, other, true}};
    SCOPED_SCRIPT script;
    char path[PATH_MAX];
    struct host host = system_host();
    struct module module = {.elf = &(struct elf_file){.status.st_mtim = {100, 50}}};
    script_start(&script, 0);
    script_write_file(&script, "/a.c", "abc");
    script_path(&script, "/a.c", path);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = NULL;
        assert_ok(profile_begin(&profile));
        SCOPED(location_writer_free) struct location_writer writer = {profile, &host, true};
        struct timespec times[] = {cases[i].edited, cases[i].edited};
        cr_assert_eq(utimensat(AT_FDCWD, path, times, 0), 0);
        struct source_frame frame = {
            .name = "f", .system_name = "f", .file = path, .md5 = cases[i].md5};
        assert_ok(location_write(&writer, &module, SP_NONE, 1, &frame, 1, &(sp_location_id){0}));
        cr_assert_eq(sp_profile_comment_count(profile), 2);
        const char *note = sp_profile_comment(profile, 1);
        cr_expect(ends_with(note, path) && !strstr(note, "stale:") != cases[i].is_stale,
                  "case %zu: %s", i, note);
    }
    /* A binary that came with a recording could name any file, so its sources get no digest. */
    SCOPED_PROFILE *profile = NULL;
    assert_ok(profile_begin(&profile));
    SCOPED(location_writer_free) struct location_writer writer = {profile, &host, false};
    struct source_frame frame = {.name = "f", .system_name = "f", .file = path};
    module.paths = &script.paths;
    assert_ok(location_write(&writer, &module, SP_NONE, 1, &frame, 1, &(sp_location_id){0}));
    cr_expect_eq(sp_profile_comment_count(profile), 1);
}
