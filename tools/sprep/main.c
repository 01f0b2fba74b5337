#include "report.h"

#include "libsample/base/output.h"
#include "libsample/profile/conventions.h"
#include "tools/common/inputs.h"
#include "tools/common/messages.h"

struct request {
    bool flat, inclusive, annotate;
    const char *source;
    const char *output;
    struct stack_options stacks;
};

static sp_error *declare(struct command_line *line, struct request *request, struct report *report)
{
    const struct option_spec specs[] = {
        HEADING("Views"),
        {OPTION_FLAG, 0, "flat", NULL, &request->flat,
         .help = "functions by their own cost (the default)"},
        {OPTION_FLAG, 0, "inclusive", NULL, &request->inclusive,
         .help = "functions by their cost with all that they call"},
        {OPTION_FLAG, 0, "annotate", NULL, &request->annotate,
         .help = "the source of the hottest functions, line by line"},
        {OPTION_TEXT, 0, "source", "REGEX", &request->source,
         .help = "the source of the matching functions"},
        HEADING("Output"),
        {OPTION_TEXT, 0, "metric", "NAME", &request->stacks.metric,
         .help = "what to show, such as cpu, wall or samples"},
        {OPTION_COUNT, 'n', "rows", "ROWS", &report->rows,
         "how many rows or functions to show; 0 for all", 0, 1e15},
        {OPTION_CHOICE, 0, "format", "text|json|csv", &report->format,
         .help = "JSON and CSV have every row unless -n is given"},
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "write there instead of to standard output"},
    };
    return declare_options(line, specs);
}

static sp_error *show_view(const struct request *request, struct report *report)
{
    if (request->annotate || request->source)
        return show_source(report, request->source);
    return show_flat(report, request->inclusive, request->stacks.granularity);
}

static void report_free(struct report *report)
{
    stacks_free(&report->stacks);
    warnings_free(&report->warnings);
}

static sp_error *run(int argc, char **argv)
{
    SCOPED_COMMAND_LINE line = {
        .tool = "sprep",
        .usage = "[OPTION]... [FILE]...",
        .description = "Report where a profiled program spent its time.",
        .examples = "  sprep\n  sprep --annotate\n",
        .exit_status = "0 when done, 2 after an error.",
    };
    SCOPED_LOAD_OPTIONS load = {0};
    SCOPED_PROFILE *profile = NULL;
    SCOPED(report_free) struct report report = {.load = &load, .rows = ROWS_NOT_GIVEN};
    struct request request = {.output = "-"};
    TRY(declare(&line, &request, &report));
    TRY(declare_load_options(&line, &load));
    TRY(command_line_parse(&line, argc, argv));
    TRY(load_options_check(&load));

    SCOPED_INPUTS inputs = {0};
    TRY(inputs_add_operands(&inputs, &line));
    TRY(inputs_load(&inputs, &load, &report.warnings, &profile));
    TRY(count_runs(profile, &report.runs));
    TRY(stacks_build(profile, &request.stacks, &report.stacks));
    TRY(warn_of_runs(&report.warnings, profile));
    TRY(warn_of_samples(&report.warnings, &report.stacks));

    SCOPED_OUTPUT output = {0};
    TRY(output_open(&output, request.output));
    report.terminal = terminal_of(output.stream);
    TRY(show_view(&request, &report));
    if (report.format == FORMAT_JSON)
        json_finish(output.stream, &report.warnings);
    TRY(output_commit(&output));
    say_warnings(&report.warnings);
    return NULL;
}

int main(int argc, char **argv)
{
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
