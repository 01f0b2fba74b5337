#include "screen.h"
#include "session.h"

#include "libsample/profile/scoped.h"
#include "tools/common/messages.h"
#include "tools/common/view_options.h"
#include "tools/views/catalogue.h"

struct request {
    struct view_flags flags;
    struct record_options record;
    uint64_t rate;
};

static void request_free(struct request *request)
{
    vec_free(&request->record.pids);
}

static sp_error *declare(struct command_line *line, struct request *request)
{
    const struct option_spec specs[] = {
        HEADING("Live view"),
        {OPTION_PIDS, 'p', "pid", "PID", &request->record.pids,
         .help = "watch a running process; for several, repeat it or give A,B"},
        {OPTION_FLAG, 0, "descendants", NULL, &request->record.with_descendants,
         .help = "also record existing child processes"},
        {OPTION_FLAG, 0, "wall", NULL, &request->record.wall, .help = "also record off-CPU time"},
        {OPTION_COUNT, 'F', "frequency", "HZ", &request->rate, "samples per CPU second (1000)", 1,
         MAX_RATE},
        {OPTION_CHOICE, 0, "engine", "auto|perf|ptrace", &request->record.engine,
         .help = "auto uses perf_event_open, or ptrace where that is denied"},
    };
    return declare_options(line, specs);
}

static sp_error *check(const struct command_line *line, struct request *request,
                       const struct load_options *load)
{
    struct record_options *record = &request->record;
    if (record->pids.count && line->operand_count)
        return error_usage("give files or -p PID, not both");
    if (!record->pids.count &&
        (record->wall || record->with_descendants || request->rate || record->engine))
        return error_usage("--wall, --descendants, -F and --engine require -p PID");
    record->rate = request->rate ? (uint32_t)request->rate : DEFAULT_RATE;
    record->paths = &load->read.paths;
    return NULL;
}

static sp_error *run(int argc, char **argv)
{
    SCOPED(command_line_free)
    struct command_line line = {
        .tool = "spview",
        .usage = "[OPTION]... [FILE]...\n[OPTION]... -p PID",
        .description = "Browse a profile in the terminal, or watch a running process; ? lists the "
                       "keys.\nFILE defaults to " DEFAULT_PROFILE
                       ", and may be in any format that spconv reads;\nseveral are merged.",
        .examples = "  spview\n  spview --mine --annotate perf.data\n  spview -p $PID\n",
        .exit_status = "0 on success, 2 on error.",
    };
    SCOPED(request_free) struct request request = {.flags.request.rows = ROWS_NOT_GIVEN};
    SCOPED(load_options_free) struct load_options load = {0};
    SCOPED_WARNINGS input_warnings = {0};
    SCOPED_PROFILE *profile = NULL;
    SCOPED(live_free) struct live live = {0};
    SCOPED(browser_free)
    struct browser browser = {.load = &load, .input_warnings = &input_warnings};
    TRY(declare_view_flags(&line, "The view to start on (--flat by default)", &request.flags));
    TRY(declare(&line, &request));
    TRY(declare_view_options(&line, &browser.options));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    TRY(check(&line, &request, &load));
    TRY(choose_view(&request.flags, view_named("flat")));
    TRY(screen_prepare());
    prepare_process_for_loading(); /* after the screen's signal handlers, which it chains to */

    if (request.record.pids.count) {
        show_progress("recording the first second");
        sp_error *error = live_start(&live, &request.record, &input_warnings);
        clear_progress();
        load.read.paths.downloads.on_progress = NULL; /* progress lines would corrupt the screen */
        return error ? error : browse(&browser, live.profile, &live, request.flags.request);
    }
    TRY(find_inputs_for_view(&line, request.flags.request.kind, &load, &browser.options));
    TRY(load_operands(&load, &input_warnings, &profile));
    TRY(warn_of_dropped_timeline(&input_warnings, &load));
    if (load.inputs.origin_ns)
        TRY(warn(&input_warnings, "range-loaded",
                 "only the intervals within --time were read; start again to see others"));
    load.read.paths.downloads.on_progress = NULL;
    load.read.progress = NULL;
    for (size_t i = 0; i < MAX(line.operand_count, (size_t)1); i++)
        TRY(vec_push(&browser.operands, line.operand_count ? line.operands[i] : DEFAULT_PROFILE));
    return browse(&browser, profile, NULL, request.flags.request);
}

int main(int argc, char **argv)
{
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
