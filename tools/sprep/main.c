/* sprep prints one view (tools/views) of a profile, and then its warnings. */
#include "libsample/base/output.h"
#include "tools/common/load_history.h"
#include "tools/common/messages.h"
#include "tools/common/process.h"
#include "tools/common/view_options.h"
#include "tools/views/bursts.h"
#include "tools/views/catalogue.h"
#include "tools/views/data.h"
#include "tools/views/print.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_MARKDOWN };

struct request {
    struct view_flags flags;
    struct view_options options;
    int format;
    const char *output;
};

static sp_error *declare(struct command_line *line, struct request *request)
{
    const struct option_spec specs[] = {
        HEADING("Output"),
        {OPTION_CHOICE, 0, "format", "text|json|csv|markdown", &request->format,
         .help = "JSON and CSV have every row unless -n is given"},
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "write to FILE instead of standard output"},
    };
    TRY(declare_view_flags(line, "Views (--flat by default)", &request->flags));
    TRY(declare_options(line, specs));
    return declare_view_options(line, &request->options);
}

static sp_error *write_report(struct report *report, const struct request *request, FILE *stream)
{
    enum format format = request->format;
    struct terminal terminal = terminal_of(stream);
    report->width = format == FORMAT_TEXT ? terminal.width : SIZE_MAX;
    if (format == FORMAT_JSON || format == FORMAT_CSV) {
        report->medium = MEDIUM_DATA;
        return write_report_data(report, format == FORMAT_JSON, stream);
    }
    sheet_sentence(&report->sheet, STYLE_BOLD, "%s", text_string(&report->view->title));
    if (!report->request.kind->covers_all_metrics)
        add_metric_notes(&report->sheet, &report->view->stacks);
    TRY(report_fill(report));
    /* Whoever runs plain sprep may not know to ask for bursts. The viewers show them. */
    if (request->flags.is_default)
        TRY(mention_large_burst(report, &report->view->stacks));
    TRY(sheet_check(&report->sheet));
    return format == FORMAT_TEXT ? print_sheet(&report->sheet, &terminal)
                                 : print_markdown(&report->sheet, report->warnings, stream);
}

static sp_error *open_profile(struct request *request, struct load_options *load,
                              sp_profile **profile, struct view *view)
{
    TRY(load_operands(load, &view->warnings, profile));
    prefer_metric(request->flags.request.kind, *profile, &request->options);
    request->options.stacks.granularity = granularity_of(&request->flags.request);
    return view_open(view, *profile, &request->options);
}

/* The sum of a week's files would not fit in memory, and a history does not need it. */
static sp_error *open_history(const struct request *request, const struct load_options *load,
                              struct cost_history *history, sp_profile **outline, struct view *view)
{
    SCOPED_PROFILE *first = NULL;
    struct view_options options = request->options;
    size_t metric;
    TRY(read_any_profile(load->inputs.paths.items[0], &load->read, &first));
    prefer_metric(request->flags.request.kind, first, &options);
    TRY(sp_profile_find_metric(first, options.stacks.metric, &metric));
    TRY(intern_copy(&history->strings, sp_profile_metric(first, metric).name,
                    &options.stacks.metric));
    TRY(load_history(load, &options, &view->warnings, history, outline));
    TRY(view_open(view, *outline, &(struct view_options){.stacks = options.stacks}));
    view->options = options;
    return NULL;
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
    SCOPED(cost_history_free) struct cost_history history = {0};
    SCOPED(view_free) struct view view = {0};
    struct request request = {.flags.request.rows = ROWS_NOT_GIVEN, .output = "-"};
    TRY(declare(&line, &request));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    TRY(choose_view(&request.flags, view_named("flat")));
    TRY(output_check(request.output));
    load.sources.is_for_sharing = request.format == FORMAT_MARKDOWN;
    load.read.commands = request.format == FORMAT_MARKDOWN ? COMMANDS_MASKED : load.read.commands;

    TRY(find_inputs_for_view(&line, request.flags.request.kind, &load, &request.options));
    bool streams = request.flags.request.kind->is_on_clock && load.inputs.paths.count > 1;
    TRY(streams ? open_history(&request, &load, &history, &profile, &view)
                : open_profile(&request, &load, &profile, &view));

    SCOPED(sources_free) struct sources sources = {.profile = profile, .paths = &load.sources};
    SCOPED(report_free)
    struct report report = {request.flags.request,
                            &view,
                            &load,
                            &sources,
                            .warnings = &view.warnings,
                            .history = streams ? &history : NULL};
    SCOPED(output_discard) struct output output = {0};
    TRY(output_open(&output, request.output));
    TRY(write_report(&report, &request, output.stream));
    TRY(output_commit(&output));
    if (report.request.kind != view_named("info") || request.format != FORMAT_TEXT)
        say_view_warnings(&view.warnings, &line, &request.options);
    return NULL;
}

int main(int argc, char **argv)
{
    prepare_process_for_loading();
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
