#include "diff.h"

#include "converters/load/prefetch.h"
#include "converters/pprof/write.h"
#include "libsample/analysis/regression.h"
#include "libsample/base/output.h"
#include "libsample/record/record.h"
#include "tools/common/heap.h"
#include "tools/common/messages.h"
#include "tools/common/view_options.h"

#include <math.h>

enum { USUAL_REPEAT = 10 };

struct request {
    bool run, no_source;
    struct run_request runs;
    double fail_above;
    const char *source, *output;
    struct view_options view;
};

static sp_error *declare(struct command_line *line, struct request *request, struct diff *diff)
{
    const struct option_spec specs[] = {
        HEADING("Comparing"),
        {OPTION_FLAG, 0, "inclusive", NULL, &diff->inclusive,
         .help = "compare functions with all that they call"},
        {OPTION_TEXT, 0, "source", "REGEX", &request->source,
         .help = "compare the lines of the matching functions"},
        {OPTION_REAL, 0, "fail-above", "PERCENT", &request->fail_above,
         "exit with 1 if the total or a function has really grown, by more than this share of the "
         "base total",
         0, 1e9},
        HEADING("Recording both sides"),
        {OPTION_FLAG, 0, "run", NULL, &request->run,
         .help = "BASE and NEW are shell commands; their standard output is dropped"},
        {OPTION_COUNT, 0, "repeat", "N", &request->runs.repeat,
         "runs of each, after one to warm up (10)", 1, 1e6},
        {OPTION_COUNT, 'F', "frequency", "HZ", &request->runs.rate, "samples per CPU second (1000)",
         1, MAX_RATE},
        {OPTION_FLAG, 0, "wall", NULL, &request->runs.wall, .help = "compare waiting time too"},
        {OPTION_TEXT, 0, "keep", "DIR", &request->runs.keep,
         .help = "keep the profiles, in DIR/base and DIR/new"},
        HEADING("Output"),

        {OPTION_COUNT, 'n', "rows", "ROWS", &diff->rows, "how many rows to show; 0 for all", 0,
         1e15},
        {OPTION_CHOICE, 0, "format", "text|json|csv|markdown|pprof|html", &diff->format,
         .help = "JSON and CSV have every row unless -n is given; pprof is a profile of the "
                 "difference per run"},
        {OPTION_FLAG, 0, "no-source", NULL, &request->no_source,
         .help = "put no source code in the HTML page"},
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "write there instead of to standard output"},
    };
    TRY(declare_options(line, specs));
    return declare_view_options(line, &request->view);
}

static sp_error *check(const struct command_line *line, struct request *request, struct diff *diff)
{
    struct run_request *runs = &request->runs;
    if (line->operand_count != 2 && (line->operand_count || request->run))
        return error_usage("give two sides, BASE and NEW");
    if (!request->run && (runs->repeat || runs->rate || runs->wall || runs->keep))
        return error_usage("--repeat, -F, --wall and --keep go with --run");
    if (request->source && diff->format >= DIFF_PPROF)
        return error_usage("--source does not go with this format");
    diff->names[BASE] = line->operand_count ? line->operands[0] : DEFAULT_PROFILE ".old";
    diff->names[NEW] = line->operand_count ? line->operands[1] : DEFAULT_PROFILE;
    runs->repeat = runs->repeat ? runs->repeat : USUAL_REPEAT;
    runs->rate = runs->rate ? runs->rate : DEFAULT_RATE;
    runs->wall |= request->view.stacks.metric && equal(request->view.stacks.metric, "wall");
    return diff->format == DIFF_PPROF ? check_binary_output(request->output)
                                      : output_check(request->output);
}

static sp_error *load_sides(struct diff *diff, const struct load_options *load)
{
    SCOPED_INPUTS inputs = {0};
    TRY(inputs_add(&inputs, diff->names[BASE]));
    size_t base_count = inputs.paths.count;
    TRY(inputs_add(&inputs, diff->names[NEW]));
    SCOPED_PREFETCH prefetch = {.paths = &inputs.paths, .options = &load->read};
    for (size_t i = 0; i < inputs.paths.count; i++) {
        profile_vec *side = &diff->profiles[i < base_count ? BASE : NEW];
        TRY(vec_push(side, NULL));
        TRY(prefetch_next(&prefetch, vec_last(side)));
    }
    return NULL;
}

static sp_error *compare_sides(struct diff *diff, const struct request *request,
                               const struct load_options *load)
{
    SCOPED_MEMORY profile_vec all = {0};
    for (int side = BASE; side <= NEW; side++)
        vec_each (profile, &diff->profiles[side])
            TRY(vec_push(&all, *profile));
    TRY(warn_of_unused_binaries(&diff->warnings, &load->read.paths, all.items, all.count));
    TRY(comparison_open(&diff->comparison, diff->profiles, &request->view, &diff->warnings));
    TRY(changes_by_function(&diff->comparison, diff->inclusive, &diff->by_function));
    return request->source ? changes_by_line(&diff->comparison, request->source, &load->sources,
                                             &diff->warnings, &diff->by_line)
                           : NULL;
}

static sp_error *write_result(const struct diff *diff, const char *path)
{
    if (diff->format == DIFF_PPROF)
        return write_pprof_comparison(&diff->comparison, path);
    SCOPED_OUTPUT output = {0};
    TRY(output_open(&output, path));
    if (diff->format == DIFF_JSON || diff->format == DIFF_CSV)
        write_for_programs(diff, output.stream);
    else
        TRY(write_for_people(diff, output.stream));
    return output_commit(&output);
}

static void say_regression(const struct diff *diff, struct regression regression, double percent)
{
    if (regression.is_found)
        say("%s has grown by more than %g%% of the base total",
            regression.function == SP_NONE
                ? "the total"
                : diff->comparison.functions.items[regression.function].row.name,
            percent);
}

static void diff_free(struct diff *diff)
{
    line_changes_free(&diff->by_line);
    function_changes_free(&diff->by_function);
    comparison_free(&diff->comparison);
    warnings_free(&diff->warnings);
    for (int side = BASE; side <= NEW; side++) {
        vec_each (profile, &diff->profiles[side])
            sp_profile_free(*profile);
        vec_free(&diff->profiles[side]);
    }
}

static sp_error *run(int argc, char **argv, bool *regressed)
{
    SCOPED_COMMAND_LINE line = {
        .tool = "spdiff",
        .usage = "[OPTION]... [BASE NEW]\n[OPTION]... --run 'OLD COMMAND' 'NEW COMMAND'",
        .description =
            "Compare two builds, and tell real changes from noise.\nEach side is a profile or a "
            "folder of them; the default is " DEFAULT_PROFILE ".old\nagainst " DEFAULT_PROFILE ".",
        .examples = "  spdiff --run --repeat 5 './old input.txt' './prog input.txt'\n  spdiff "
                    "--fail-above 50 --format markdown base.pb.gz new.pb.gz\n  spdiff --source "
                    "'^main$' base.pb.gz new.pb.gz\n",
        .exit_status = "0 when done, 1 for a regression past --fail-above, 2 after an error.",
    };
    SCOPED_LOAD_OPTIONS load = {0};
    SCOPED(diff_free) struct diff diff = {.rows = ROWS_NOT_GIVEN};
    struct request request = {.output = "-", .fail_above = NAN};
    TRY(declare(&line, &request, &diff));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    TRY(check(&line, &request, &diff));

    TRY(request.run ? record_sides(&diff, &request.runs, &load) : load_sides(&diff, &load));
    TRY(compare_sides(&diff, &request, &load));
    TRY(diff.format == DIFF_HTML
            ? write_diff_page(&diff, request.no_source ? NULL : &load.sources, request.output)
            : write_result(&diff, request.output));
    say_warnings(&diff.warnings);
    struct regression regression = regression_find(&diff.by_function, request.fail_above);
    say_regression(&diff, regression, request.fail_above);
    *regressed = regression.is_found;
    return NULL;
}

int main(int argc, char **argv)
{
    tune_heap();
    bool regressed = false;
    sp_error *error = run(argc, argv, &regressed);
    return error ? exit_status_for(error, EXIT_ERROR) : regressed ? EXIT_REGRESSION : 0;
}
