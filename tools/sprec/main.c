#include "destination.h"
#include "interval_folder.h"

#include "libsample/analysis/quality/outcomes.h"
#include "libsample/analysis/quality/quality.h"
#include "libsample/analysis/select/units.h"
#include "libsample/analysis/source/excerpts.h"
#include "libsample/base/path.h"
#include "libsample/binary/module.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/intervals.h"
#include "libsample/profile/runs.h"
#include "tools/common/advice.h"
#include "tools/common/load.h"
#include "tools/common/messages.h"
#include "tools/common/process.h"
#include "tools/common/repeated_input.h"
#include "tools/views/calls.h"

#include <errno.h>

#define DEFAULT_FOLDER "profiles"

enum { EXIT_OWN_FAILURE = 125 };
/* A command may be using the terminal, so progress is shown only for a long recording. */
#define PROGRESS_DELAY_NS (3 * NS_PER_S)
/* Runs shorter than the checkpoint interval never write one, so --repeat does between them. */
#define REPEAT_CHECKPOINT_NS (2 * NS_PER_S)

struct request {
    struct record_options record;
    struct load_options load;
    const char *output;
    string_vec functions;
    uint64_t rate, stack_size, repeat, keep_size;
    double seconds, delay, every, keep_days;
    bool embed_source;
};

struct progress {
    const struct request *request;
    struct destination destination;
    VEC(sp_profile *) earlier; /* the finished runs of --repeat */
    struct interner alerts;    /* messages printed during the recording */
    int64_t checkpoint_ns;
    struct interval_folder folder;
};

static sp_error *declare(struct command_line *line, struct request *request)
{
    const struct option_spec specs[] = {
        HEADING("What to record"),
        {OPTION_FLAG, 0, "wall", NULL, &request->record.wall,
         .help = "also record waiting time: blocked stacks, locks and the critical path"},
        {OPTION_FLAG, 0, "heap", NULL, &request->record.heap,
         .help = "also record allocations: in total, at the peak, and never freed"},
        {OPTION_LIST, 0, "calls", "FUNCTION", &request->functions,
         .help = "also count and time every call of it, and record waiting time; FILE:FUNCTION "
                 "chooses among equal names"},
        {OPTION_PIDS, 'p', "pid", "PID", &request->record.pids,
         .help = "a running process, until it ends, -d passes or Ctrl-C; for several, repeat it or "
                 "give A,B"},
        {OPTION_FLAG, 0, "descendants", NULL, &request->record.with_descendants,
         .help = "with -p: also record its existing child processes"},
        {OPTION_FLAG, 'a', "all", NULL, &request->record.whole_machine,
         .help = "the whole machine"},
        {OPTION_REAL, 'd', "duration", "SECONDS", &request->seconds,
         "stop after this long; a command is then sent SIGTERM", 0.001, 1e8},
        {OPTION_REAL, 0, "delay", "SECONDS", &request->delay,
         "start recording after this long; -d counts from then", 0, 1e8},
        {OPTION_REAL, 0, "every", "SECONDS", &request->every,
         "write one profile per interval, in the folder -o (" DEFAULT_FOLDER ")", 0.1, 1e8},
        {OPTION_TEXT, 'e', "event", "EVENT", &request->record.event,
         .help = "instead of CPU time: page-faults, minor-faults, major-faults, context-switches, "
                 "cycles, instructions, cache-references, cache-misses, branches or branch-misses"},
        {OPTION_COUNT, 0, "repeat", "N", &request->repeat,
         "N runs in one file, so that spdiff can see their spread", 1, 1e6},
        HEADING("Sampling"),
        {OPTION_COUNT, 'F', "frequency", "HZ", &request->rate,
         "samples per CPU second (default 1000)", 1, MAX_RATE},
        {OPTION_COUNT, 0, "heap-rate", "BYTES", &request->record.heap_rate,
         "mean bytes between heap samples (default 128K, less at first); 1 is exact", 1,
         MAX_HEAP_RATE},
        {OPTION_CHOICE, 0, "engine", "auto|perf|ptrace", &request->record.engine,
         .help = "auto uses perf_event_open, and ptrace for what that may not sample"},
        {OPTION_COUNT, 0, "stack-size", "BYTES", &request->stack_size,
         "stack bytes copied per sample (default 64K, less above 4000 Hz)", 64, 65536},
        {OPTION_FLAG, 0, "no-python", NULL, &request->record.ignores_python,
         .help = "do not read Python's frames, as when profiling the interpreter itself"},
        HEADING("Output"),
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "the profile (default " DEFAULT_PROFILE "); an earlier one is kept as FILE.old"},
        {OPTION_COUNT, 0, "keep-size", "BYTES", &request->keep_size,
         "with --every: remove the folder's oldest intervals beyond this size, such as 2G", 1,
         1e14},
        {OPTION_REAL, 0, "keep-days", "DAYS", &request->keep_days,
         "with --every: remove the folder's intervals that are older", 1e-6, 1e4},
        {OPTION_FLAG, 0, "embed-source", NULL, &request->embed_source,
         .help = "store the sampled functions' source in the profile"},
        WHOLE_COMMANDS_OPTION(&request->record.whole_commands),
    };
    TRY(declare_options(line, specs));
    return declare_search_options(line, &request->load);
}

static sp_error *check_combination(const struct record_options *record)
{
    bool is_event;
    TRY(record_check_event(record->event, &is_event));
    if (!record->command && !record->pids.count && !record->whole_machine)
        return error_usage("give a command to record, or -p PID, or -a");
    if (record->pids.count && record->whole_machine)
        return error_usage("-p and -a do not go together");
    if (record->with_descendants && !record->pids.count)
        return error_usage("--descendants goes with -p; a command's are always recorded");
    if (record->wall && (is_event || record->whole_machine))
        return error_argument("%s follows one program's time, so it does not go with %s",
                              record->calls ? "--calls" : "--wall", is_event ? "-e" : "-a");
    if (record->heap && (record->pids.count || record->whole_machine))
        return error_argument("--heap must start the program itself, so it does not go with %s",
                              record->whole_machine ? "-a" : "-p");
    if (record->engine == ENGINE_PTRACE && (is_event || record->whole_machine))
        return error_argument("%s needs the perf engine", is_event ? "-e" : "-a");
    return NULL;
}

static sp_error *parse(struct request *request, int argc, char **argv)
{
    SCOPED(command_line_free)
    struct command_line line = {
        .tool = "sprec",
        .usage = "[OPTION]... [--] COMMAND [ARGUMENT]...\n[OPTION]... -p PID\n[OPTION]... -a",
        .description =
            "Record where a program spends its time, with its threads and child processes.\nIt "
            "needs no rebuild and no root; building with -g adds lines and inlined calls.\nEven "
            "with -q, sprec reports a command that was killed or changed, skipped runs,\nand a "
            "file that could not be written as asked.",
        .examples = "  sprec ./prog input.txt\n  sprec --wall -o waits.pb.gz ./prog input.txt\n  "
                    "sprec -p $PID -d 1\n  sprec -p $PID --delay 0.2 --every 0.5 -d 1\n",
        .exit_status = "The command's own, or 128+N after signal N. 125 if sprec itself fails, 126 "
                       "if\n  the command cannot run, 127 if it is not found.",
        .stops_at_operand = true,
    };
    TRY(declare(&line, request));
    TRY(command_line_parse(&line, argc, argv));
    struct record_options *record = &request->record;
    record->command = line.operand_count ? line.operands : NULL;
    record->rate = (uint32_t)request->rate;
    record->heap |= record->heap_rate > 0;
    if (request->functions.count > 1)
        return error_usage("--calls takes one function, as a processor has only four breakpoints");
    record->calls = request->functions.count ? request->functions.items[0] : NULL;
    if (record->calls && !*record->calls)
        return error_usage("--calls needs a function's name");
    record->wall_is_implied = record->calls && !record->wall;
    record->wall |= record->wall_is_implied;
    record->stack_size = (uint32_t)request->stack_size;
    record->duration_ns = (int64_t)(request->seconds * NS_PER_S);
    record->delay_ns = (int64_t)(request->delay * NS_PER_S);
    record->every_ns = (int64_t)(request->every * NS_PER_S);
    if (record->every_ns && request->repeat > 1)
        return error_usage("--every and --repeat do not go together");
    if (!record->every_ns && (request->keep_size || request->keep_days > 0))
        return error_usage("--keep-size and --keep-days go with --every");
    if (!request->output)
        request->output = record->every_ns ? DEFAULT_FOLDER : DEFAULT_PROFILE;
    record->paths = &request->load.read.paths;
    TRY(check_combination(record));
    return load_options_check(&request->load);
}

static sp_error *on_start(void *context)
{
    return destination_rotate(&((struct progress *)context)->destination);
}

/* Replaces *profile with its sum with the earlier runs. */
static sp_error *add_earlier_runs(const struct progress *progress, sp_profile **profile)
{
    if (!progress->earlier.count)
        return NULL;
    SCOPED(release_merger) sp_merger *merger = NULL;
    SCOPED_PROFILE *latest = TAKE(*profile);
    TRY(sp_merger_new(0, &merger));
    vec_each (earlier, &progress->earlier)
        TRY(sp_merger_add(merger, *earlier));
    if (latest)
        TRY(sp_merger_add(merger, latest));
    return sp_merger_finish(merger, profile);
}

static bool on_checkpoint(void *context, sp_profile *profile, bool is_whole)
{
    struct progress *progress = context;
    bool allows_increment = (!is_whole || succeeded(add_earlier_runs(progress, &profile))) &&
                            destination_checkpoint(&progress->destination, profile, is_whole);
    progress->checkpoint_ns = monotonic_ns();
    sp_profile_free(profile);
    return allows_increment;
}

static void on_progress(void *context, int64_t elapsed_ns, int64_t samples, int64_t lost)
{
    const struct request *request = ((struct progress *)context)->request;
    if (elapsed_ns > (request->record.command ? PROGRESS_DELAY_NS : 0))
        show_progress("recording for %.0f s: %s samples, %" PRId64 " lost; Ctrl-C stops",
                      (double)elapsed_ns / NS_PER_S, format_value((double)samples, "").text, lost);
}

static void on_notice(void *context, const char *message)
{
    struct progress *progress = context;
    if (!progress->earlier.count)
        say("%s", message);
}

static void on_alert(void *context, const char *code, const char *message)
{
    struct progress *progress = context;
    SCOPED_TEXT text = {0};
    /* Each interval may meet the same trouble again. */
    if (progress->folder.written &&
        interner_find(&progress->alerts, message, strlen(message)) != NO_ID)
        return;
    succeeded(intern_string(&progress->alerts, message, &(uint32_t){0}));
    say_always("warning: %s", advised_warning(&text, &(struct warning){code, .message = message}));
}

static void on_download(void *context, const struct download *download, bool is_recording)
{
    (void)context;
    show_download(download,
                  is_recording ? "Ctrl-C skips that, and ends the recording" : "Ctrl-C skips that",
                  is_recording);
}

static sp_error *embed_source(const struct request *request, sp_profile *profile)
{
    SCOPED(sources_free)
    struct sources sources = {.profile = profile, .paths = &request->load.sources};
    SCOPED_MEMORY string_vec files = {0};
    TRY(excerpts_embed(&sources, profile, &files));
    say_embedded(&files);
    if (!files.count)
        say("warning: no source was found to embed; build with -g, or give --source-path");
    return NULL;
}

static sp_error *prepare_output(struct progress *progress)
{
    const struct request *request = progress->request;
    progress->folder = (struct interval_folder){
        &progress->destination,
        .cap = {request->output, request->keep_size,
                .max_age_ns = (int64_t)(request->keep_days * (double)NS_PER_DAY)}};
    return request->record.every_ns
               ? interval_folder_begin(&progress->folder, realtime_ns() + request->record.delay_ns)
               : destination_prepare(&progress->destination, request->output);
}

static sp_error *on_interval(void *context, sp_profile *owned)
{
    struct progress *progress = context;
    SCOPED_PROFILE *profile = owned;
    if (progress->request->embed_source)
        TRY(embed_source(progress->request, profile));
    return interval_folder_add(&progress->folder, TAKE(profile));
}

static sp_error *summarize_heap(const sp_profile *profile)
{
    static const char *const metrics[] = {METRIC_PEAK_SPACE, METRIC_ALLOC_SPACE,
                                          METRIC_INUSE_SPACE};
    struct formatted sizes[COUNT_OF(metrics)];
    int64_t runs;
    TRY(count_runs(profile, &runs));
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        struct stacks stacks;
        TRY(stacks_measure(profile, metrics[i], &stacks));
        sizes[i] = format_value((double)stacks.total / (double)runs, "bytes");
    }
    double max_rss = facts_of_profile(profile).of[FACT_MAX_RSS].number;
    say("heap%s: %s at its peak (peak resident size %s); %s allocated, %s in use at the end",
        runs > 1 ? ", per run" : "", sizes[0].text,
        max_rss > 0 ? format_value(max_rss, "bytes").text : "not known", sizes[1].text,
        sizes[2].text);
    return NULL;
}

static bool has_python_frames(const sp_profile *profile)
{
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(profile); id++)
        if (equal(sp_profile_mapping(profile, id).file, LIBRARY_PYTHON))
            return true;
    return false;
}

static sp_error *summarize_calls(const struct stacks *stacks)
{
    SCOPED(sheet_free) struct sheet sheet = {0};
    TRY(mention_timed_calls(&sheet, stacks));
    vec_each (block, &sheet.blocks)
        say("%s", block->text);
    return sheet_check(&sheet);
}

/* Starting a program is mostly kernel time, so a shorter run gets no hint about that. */
#define NOTABLE_RUN_NS (20 * NS_PER_MS)

static sp_error *summarize(const struct progress *progress, const struct recording *sum)
{
    const struct request *request = progress->request;
    SCOPED(stacks_free) struct stacks stacks = {0};
    SCOPED_WARNINGS warnings = {0};
    TRY(stacks_build(sum->profile, &(struct stack_options){0}, &stacks));
    TRY(warn_of_runs(&warnings, &stacks));
    TRY(warn_of_samples(&warnings, &stacks));
    say("%s sample%s; %.2f s elapsed, %.2f s CPU (%.2f s user, %.2f s system)",
        format_value((double)sum->samples, "").text, sum->samples == 1 ? "" : "s",
        (double)sum->elapsed_ns / NS_PER_S, (double)(sum->user_ns + sum->system_ns) / NS_PER_S,
        (double)sum->user_ns / NS_PER_S, (double)sum->system_ns / NS_PER_S);
    if (request->record.heap)
        TRY(summarize_heap(sum->profile));
    TRY(summarize_calls(&stacks));
    if (sum->timed_out && request->record.command)
        say("the time was up, so the command was sent SIGTERM%s",
            sum->is_left_running ? "; it is still running" : "");
    if (facts_of_profile(sum->profile).of[FACT_KERNEL_TRACED].number > 0)
        say("kernel time was sampled with ptrace, which slows the program; --engine perf does "
            "without");
    size_t count = 0;
    vec_each (warning, &warnings.list)
        if (interner_find(&progress->alerts, warning->message, strlen(warning->message)) == NO_ID)
            warnings.list.items[count++] = *warning;
    warnings.list.count = count;
    say_warnings(&warnings, NULL);
    SCOPED_TEXT file = {0};
    if (!equal(request->output, DEFAULT_PROFILE))
        add_option(&file, "", request->output);
    int64_t whole_ns =
        stacks.kind == METRIC_KIND_WALL ? sum->elapsed_ns : sum->user_ns + sum->system_ns;
    if (2 * sum->user_ns < whole_ns && whole_ns > NOTABLE_RUN_NS &&
        equal(stacks.type.unit, "nanoseconds") && has_label(sum->profile, LABEL_SYSCALL))
        say("much of the time was %sin the kernel; sprep --io%s shows the calls",
            stacks.kind == METRIC_KIND_WALL ? "waiting or " : "", text_string(&file));
    const char *mine = has_python_frames(sum->profile) ? " --mine" : "";
    say("wrote %s; next: sprep%s%s, or sprep%s --annotate%s", request->output,
        request->record.calls ? " --calls" : "", text_string(&file), mine, text_string(&file));
    return NULL;
}

/* Used when there is no summary. The shell sees sprec's exit status, not the command's death, so
 * even with -q this reports what a shell would: every fatal signal but SIGINT and SIGPIPE. */
static sp_error *say_outcome(const struct recording *last)
{
    SCOPED_WARNINGS warnings = {0};
    struct outcomes outcomes = {0};
    TRY(outcomes_count(&outcomes, last->profile));
    TRY(warn_of_outcomes(&warnings, &outcomes));
    struct incident incident;
    for (size_t i = 0; i < sp_profile_comment_count(last->profile); i++)
        if (incident_parse(sp_profile_comment(last->profile, i), &incident) &&
            starts_with(incident.code, "oom "))
            say_always("warning: %s", incident.message);
    bool is_notable_death = last->signal != SIGINT && last->signal != SIGPIPE;
    vec_each (warning, &warnings.list)
        if (!is_quiet() || (is_notable_death && equal(warning->code, "signal")))
            say_always("warning: %s", warning->message);
    return NULL;
}

static void progress_free(struct progress *progress)
{
    vec_each (earlier, &progress->earlier)
        sp_profile_free(*earlier);
    vec_free(&progress->earlier);
    interner_free(&progress->alerts);
    interval_folder_free(&progress->folder);
    destination_free(&progress->destination);
}

static sp_error *checkpoint_between_runs(struct progress *progress)
{
    SCOPED_PROFILE *sum = NULL;
    SCOPED(runs_free) struct runs runs = {0};
    TRY(add_earlier_runs(progress, &sum));
    TRY(runs_find(sum, &runs));
    TRY(warning_add(sum, interned(&runs.names, 0), "partial",
                    "this is a checkpoint after %zu of %" PRIu64 " runs", progress->earlier.count,
                    progress->request->repeat));
    destination_checkpoint(&progress->destination, sum, true);
    progress->checkpoint_ns = monotonic_ns();
    return NULL;
}

/* A run that fails or is interrupted is the last, and the runs before it are still written. */
static sp_error *record_runs(const struct record_options *options, struct progress *progress,
                             struct recording *sum)
{
    const struct request *request = progress->request;
    SCOPED(repeated_input_free) struct repeated_input input = {0};
    if (request->repeat > 1 && options->command)
        TRY(repeated_input_find(&input));
    for (uint64_t run = 1;; run++) {
        struct recording latest = {0};
        sp_error *error = repeated_input_begin(&input);
        error = error ? error : record_with_tuned_heap(*options, &latest);
        error = error_first(error, repeated_input_end(&input));
        latest.samples += sum->samples;
        latest.elapsed_ns += sum->elapsed_ns;
        latest.user_ns += sum->user_ns;
        latest.system_ns += sum->system_ns;
        *sum = latest;
        if (error || run == request->repeat || latest.exit_status || latest.interrupted) {
            if (run < request->repeat && run > (error != NULL))
                say_always("stopped after %" PRIu64 " of %" PRIu64 " runs", run - (error != NULL),
                           request->repeat);
            return error_first(error, add_earlier_runs(progress, &sum->profile));
        }
        TRY(vec_push(&progress->earlier, TAKE(sum->profile)));
        show_progress("run %" PRIu64 " of %" PRIu64, run + 1, request->repeat);
        if (monotonic_ns() - progress->checkpoint_ns > REPEAT_CHECKPOINT_NS)
            succeeded(checkpoint_between_runs(progress));
    }
}

static sp_error *run(struct request *request, struct recording *result, int argc, char **argv)
{
    SCOPED(progress_free)
    struct progress progress = {.request = request, .checkpoint_ns = monotonic_ns()};
    struct inheritance inheritance;
    TRY(parse(request, argc, argv));
    TRY(prepare_output(&progress));
    prepare_process_for_recording(&inheritance);
    struct record_options options = request->record;
    options.inheritance = &inheritance;
    options.hooks = (struct record_hooks){&progress,   on_start,  on_checkpoint, on_interval,
                                          on_progress, on_notice, on_alert,      on_download};
    sp_error *error = record_runs(&options, &progress, result);
    clear_progress();
    if (result->profile && request->embed_source)
        error = error_first(error, embed_source(request, result->profile));
    if (result->profile)
        error = error_first(error, request->record.every_ns
                                       ? interval_folder_finish(&progress.folder, result->profile)
                                       : destination_write(&progress.destination, result->profile));
    if (result->profile && (error || is_quiet() || request->record.every_ns))
        error = error_first(error, say_outcome(result));
    if (request->record.every_ns) {
        if (!error)
            say("wrote %zu profile%s in %s; sprep sums a folder, and sprep --history finds changes",
                progress.folder.written, progress.folder.written > 1 ? "s" : "", request->output);
        return error;
    }
    request->output = progress.destination.path;
    return error || is_quiet() ? error : summarize(&progress, result);
}

/* A shell ends its loop or list only if its child dies of Ctrl-C, and not if it exits with 130. */
static void die_of_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    raise(SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

int main(int argc, char **argv)
{
    binary_set_up_process();
    struct request request = {.rate = DEFAULT_RATE, .repeat = 1};
    struct recording result = {0};
    sp_error *error = run(&request, &result, argc, argv);
    bool never_ran =
        !result.profile && (result.exit_status == CANNOT_RUN || result.exit_status == NOT_FOUND);
    sp_profile_free(result.profile);
    load_options_free(&request.load);
    vec_free(&request.record.pids);
    vec_free(&request.functions);
    if (!error && result.died_of_ctrl_c)
        die_of_interrupt();
    return error ? exit_status_for(error, never_ran ? result.exit_status : EXIT_OWN_FAILURE)
                 : result.exit_status;
}
