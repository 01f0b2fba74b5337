#include "runner.h"

#include "libsample/analysis/diff/comparison.h"
#include "libsample/analysis/quality/outcomes.h"
#include "libsample/profile/conventions.h"
#include "tools/common/messages.h"
#include "tools/common/scratch.h"

#include <errno.h>
#include <sys/stat.h>

#define SHELL "sh"

/* The directories must be empty, or runs from an earlier comparison would be mixed in. */
static sp_error *prepare_folders(struct runner *runner, const char *parent)
{
    mkdir(parent, 0777);
    for (int side = BASE; side <= NEW; side++)
        if (!path_format(runner->folders[side], "%s/%s", parent, side_name(side)) ||
            (rmdir(runner->folders[side]) != 0 && errno != ENOENT))
            return error_system("cannot keep runs in %s/%s", parent, side_name(side));
    for (int side = BASE; side <= NEW; side++)
        if (mkdir(runner->folders[side], 0777) != 0)
            return error_system("cannot keep runs in %s", runner->folders[side]);
    return NULL;
}

static void on_notice(void *was_shown, const char *message)
{
    if (!*(bool *)was_shown)
        say("%s", message);
    *(bool *)was_shown = true;
}

static void on_download(void *unused, const struct download *download, bool is_recording)
{
    (void)unused;
    show_download(download, "unset DEBUGINFOD_URLS to do without", is_recording);
}

/* A shell that has exec'd the command has the command's name, so its samples are kept. */
static bool is_not_waiting_shell(const void *context, const sp_sample *sample)
{
    const struct recording *recording = context;
    const sp_profile *profile = recording->profile;
    return label_find(profile, sample->labels, "pid").number != recording->pid ||
           !equal(label_find(profile, sample->labels, "comm").text, SHELL) ||
           !equal(label_find(profile, sample->labels, "state").text, "sleeping") ||
           label_find(profile, sample->labels, LABEL_EVENT).key;
}

/* The wrapper shell sleeps while the command runs, which would double the wall time. */
static sp_error *write_without_shell(const struct recording *recording, const char *path)
{
    const sp_profile *whole = recording->profile;
    SCOPED_PROFILE *rest = NULL;
    SCOPED(copier_free) struct copier copier = {0};
    TRY(copy_metadata(whole, NULL, &rest));
    TRY(copier_start(&copier, whole, rest));
    TRY(copy_timed_samples(&copier, is_not_waiting_shell, recording));
    return sp_profile_write(rest, path);
}

/* Round 0 warms the caches and is discarded. */
static sp_error *record_once(struct runner *runner, int side, uint64_t round)
{
    const char *name = runner->names[side];
    struct record_options options = runner->options;
    struct recording recording;
    char path[PATH_MAX];
    options.command = (char *[]){SHELL, "-c", (char *)runner->commands[side], NULL};
    TRY(repeated_input_begin(&runner->input));
    sp_error *error = record_with_tuned_heap(options, &recording);
    SCOPED_PROFILE *profile = recording.profile;
    TRY(error);
    TRY(repeated_input_end(&runner->input));
    if (recording.interrupted)
        return error_argument("interrupted");
    if (recording.signal) {
        SCOPED_TEXT signal = {0};
        describe_signal(&signal, recording.signal);
        return error_argument("'%s' was killed by %s", name, text_string(&signal));
    }
    if (recording.exit_status)
        return error_argument("'%s' failed with status %d", name, recording.exit_status);
    if (!round)
        return NULL;
    if (!path_format(path, "%s/%04" PRIu64 ".pb.gz", runner->folders[side], round))
        return error_limit("the path of a run in %s is too long", runner->folders[side]);
    return options.wall ? write_without_shell(&recording, path) : sp_profile_write(profile, path);
}

static sp_error *record_round(struct runner *runner, uint64_t round, uint64_t last)
{
    int first = (int)(random_next(&runner->random) & 1);
    runner->rounds = round;
    for (int turn = 0; turn < 2; turn++) {
        int side = first ^ turn;
        if (round)
            show_progress("run %" PRIu64 " of %" PRIu64 ": %s", round, last, runner->names[side]);
        else
            show_progress("warming up: %s", runner->names[side]);
        TRY(record_once(runner, side, round));
    }
    clear_progress();
    return NULL;
}

sp_error *runner_start(struct runner *runner, const struct run_request *request,
                       const char *const commands[2], const char *const names[2],
                       const struct load_options *load)
{
    prepare_process_for_recording(&runner->inheritance);
    runner->request = request;
    runner->commands = commands;
    runner->names = names;
    runner->random = random_from_system();
    runner->start_ns = monotonic_ns();
    runner->options = (struct record_options){
        .silence_command = true,
        .whole_commands = request->whole_commands,
        .rate = (uint32_t)request->rate,
        .wall = request->wall || request->calls,
        .calls = request->calls,
        .wall_is_implied = !request->wall,
        .engine = request->engine,
        .leaves_kernel_time = true, /* a tracer might slow one side only */
        .heap = request->heap,
        .heap_rate = request->heap_rate,
        .paths = &load->read.paths,
        .inheritance = &runner->inheritance,
        .hooks = {.context = &runner->has_shown_notice,
                  .notice = on_notice,
                  .download = on_download},
    };
    TRY(repeated_input_find(&runner->input));
    if (!request->keep && !scratch_create(runner->temporary, "spdiff"))
        return error_system("cannot store the runs in %s (set TMPDIR or use --keep)",
                            temporary_folder());
    TRY(prepare_folders(runner, request->keep ? request->keep : runner->temporary));
    for (uint64_t round = 0; round <= request->repeat; round++)
        TRY(record_round(runner, round, request->repeat));
    return NULL;
}

bool runner_has_time(const struct runner *runner)
{
    double spent = (double)(monotonic_ns() - runner->start_ns) / NS_PER_S;
    return spent + spent / (double)(runner->rounds + 1) <= runner->request->until_sure;
}

sp_error *runner_continue(struct runner *runner, uint64_t rounds)
{
    do
        TRY(record_round(runner, runner->rounds + 1, rounds));
    while (runner->rounds < rounds && runner_has_time(runner));
    return NULL;
}

void runner_close(struct runner *runner)
{
    repeated_input_free(&runner->input);
    for (int side = BASE; side <= NEW && *runner->temporary; side++)
        scratch_remove(runner->folders[side]);
    scratch_remove(runner->temporary);
    if (runner->request)
        sigprocmask(SIG_SETMASK, &runner->inheritance.blocked, NULL);
}
