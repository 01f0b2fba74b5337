#include "report.h"

#include "libsample/base/output.h"
#include "tools/common/messages.h"
#include "tools/common/process.h"
#include "tools/common/view_options.h"

struct request {
    bool flat, inclusive, annotate, tree, traces, info, timeline, bursts, locks;
    const char *source, *assembly, *callers, *label;
    bool invert, random;
    const char *output;
    struct view_options view;
};

static sp_error *declare(struct command_line *line, struct request *request, struct report *report)
{
    const struct option_spec specs[] = {
        HEADING("Views"),
        {OPTION_FLAG, 0, "flat", NULL, &request->flat,
         .help = "functions by self cost (the default)"},
        {OPTION_FLAG, 0, "inclusive", NULL, &request->inclusive,
         .help = "functions by inclusive cost: self plus callees"},
        {OPTION_FLAG, 0, "annotate", NULL, &request->annotate,
         .help = "the source of the hottest functions, line by line"},
        {OPTION_TEXT, 0, "source", "REGEX", &request->source,
         .help = "the source of the matching functions"},
        {OPTION_TEXT, 0, "asm", "REGEX", &request->assembly,
         .help = "the instructions of the matching functions; needs the binary"},
        {OPTION_TEXT, 0, "callers", "REGEX", &request->callers,
         .help = "the callers and callees of the matching functions"},
        {OPTION_FLAG, 0, "tree", NULL, &request->tree, .help = "the call tree"},
        {OPTION_FLAG, 0, "traces", NULL, &request->traces, .help = "the heaviest whole stacks"},
        {OPTION_FLAG, 0, "timeline", NULL, &request->timeline,
         .help = "what each thread did, and when; for a heap, its size over time"},
        {OPTION_FLAG, 0, "bursts", NULL, &request->bursts, .help = "brief stalls that totals hide"},
        {OPTION_FLAG, 0, "locks", NULL, &request->locks,
         .help = "contended locks and their holders, after sprec --wall"},
        {OPTION_TEXT, 0, "by-label", "KEY", &request->label,
         .help = "the total by thread, process, command, comm, state, run or another label"},
        {OPTION_FLAG, 0, "info", NULL, &request->info,
         .help = "how the profile was made, and its warnings with their remedies"},
        HEADING("Output"),
        {OPTION_CHOICE, 0, "by", "function|line|file|library|address",
         &request->view.stacks.granularity, .help = "what a row is, in --flat and --inclusive"},
        {OPTION_FLAG, 0, "invert", NULL, &request->invert,
         .help = "start --tree from the innermost functions"},
        {OPTION_FLAG, 0, "random", NULL, &request->random,
         .help = "pick --traces at random, weighted by cost"},
        {OPTION_COUNT, 'n', "rows", "ROWS", &report->rows,
         "how many rows or functions to show; 0 for all", 0, 1e15},
        {OPTION_CHOICE, 0, "format", "text|json|csv", &report->format,
         .help = "JSON and CSV have every row unless -n is given"},
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "write to FILE instead of standard output"},
    };
    TRY(declare_options(line, specs));
    return declare_view_options(line, &request->view);
}

static sp_error *check(struct request *request)
{
    int others = request->annotate + request->tree + request->traces + request->info +
                 request->timeline + request->bursts + request->locks + !!request->source +
                 !!request->assembly + !!request->callers + !!request->label;
    if (others + request->flat + request->inclusive > 1)
        return error_usage("choose one view");
    if (others && request->view.stacks.granularity != BY_FUNCTION)
        return error_usage("--by goes with --flat and --inclusive");
    if ((request->invert && !request->tree) || (request->random && !request->traces))
        return error_usage("--invert goes with --tree, and --random with --traces");
    if (request->traces)
        request->view.stacks.granularity = BY_LINE;
    return output_check(request->output);
}

static sp_error *show(const struct request *request, struct report *report)
{
    if (request->annotate || request->source)
        return show_source(report, request->source);
    if (request->assembly)
        return show_assembly(report, request->assembly);
    if (request->callers)
        return show_callers(report, request->callers);
    if (request->tree)
        return show_tree(report, request->invert);
    if (request->traces)
        return show_traces(report, request->random);
    if (request->label)
        return show_by_label(report, request->label);
    if (request->timeline)
        return report->view.stacks.kind == METRIC_KIND_HEAP ? show_growth(report, &request->view)
                                                            : show_timeline(report);
    if (request->bursts)
        return show_bursts(report);
    if (request->locks)
        return show_locks(report, &request->view);
    if (request->info)
        return show_info(report);
    TRY(show_flat(report, request->inclusive, &request->view));
    return request->view.stacks.granularity == BY_FUNCTION ? mention_large_burst(report) : NULL;
}

static void report_free(struct report *report)
{
    view_free(&report->view);
}

static sp_error *run(int argc, char **argv)
{
    SCOPED(command_line_free)
    struct command_line line = {
        .tool = "sprep",
        .usage = "[OPTION]... [FILE]...",
        .description =
            "Report where a profiled program spent its time.\nFILE defaults to " DEFAULT_PROFILE
            ", and may be in any format that spconv reads;\nseveral are merged. Patterns use "
            "pprof's "
            "syntax (RE2), and match\nanywhere in a name.",
        .examples = "  sprep\n  sprep --mine --annotate\n  sprep --callers '^main$' perf.data\n  "
                    "sprep --by line --format csv -o lines.csv\n",
        .exit_status = "0 when done, 2 after an error.",
    };
    SCOPED(load_options_free) struct load_options load = {0};
    SCOPED_PROFILE *profile = NULL;
    SCOPED(report_free) struct report report = {.load = &load, .rows = ROWS_NOT_GIVEN};
    struct request request = {.output = "-"};
    TRY(declare(&line, &request, &report));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    TRY(check(&request));

    TRY(load_operands(&line, &load, &report.view.warnings, &profile));
    if (request.locks && !request.view.stacks.metric &&
        succeeded(sp_profile_find_metric(profile, METRIC_WALL, &(size_t){0})))
        request.view.stacks.metric = METRIC_WALL;
    TRY(view_open(&report.view, profile, &request.view));

    SCOPED(output_discard) struct output output = {0};
    TRY(output_open(&output, request.output));
    report.terminal = terminal_of(output.stream);
    TRY(show(&request, &report));
    if (report.format == FORMAT_JSON)
        json_finish(output.stream, &report.view.warnings);
    TRY(output_commit(&output));
    if (!request.info || report.format != FORMAT_TEXT)
        say_view_warnings(&report.view.warnings, &line, &request.view);
    return NULL;
}

int main(int argc, char **argv)
{
    prepare_process_for_loading();
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
