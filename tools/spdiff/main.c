#include "runner.h"
#include "summary.h"

#include "converters/load/prefetch.h"
#include "libsample/base/output.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/intervals.h"
#include "tools/common/messages.h"
#include "tools/common/view_options.h"
#include "tools/views/print.h"

#include <math.h>

enum { DEFAULT_REPEAT = 10 };

struct request {
    bool run, no_source, fail_unsure;
    struct run_request runs;
    const char *sides[2]; /* paths, commands with --run, or ranges with --base-time */
    char **history;       /* with --base-time: the paths of both sides */
    struct inputs inputs[2];
    const char *source, *output;
    struct view_options view;
};

static void request_free(struct request *request)
{
    inputs_free(&request->inputs[BASE]);
    inputs_free(&request->inputs[NEW]);
}

static sp_error *declare(struct command_line *line, struct request *request, struct diff *diff)
{
    const struct option_spec specs[] = {
        HEADING("Comparing"),
        {OPTION_FLAG, 0, "inclusive", NULL, &diff->inclusive,
         .help = "compare inclusive cost instead of self cost"},
        {OPTION_TEXT, 0, "source", "REGEX", &request->source,
         .help = "compare the matching functions line by line"},
        {OPTION_TEXT, 0, "base-time", "FROM:TO", &request->view.filters.base_time,
         .help =
             "the base's range, with --time as the new side's; all operands are then one history"},
        {OPTION_REAL, 0, "fail-above", "PERCENT", &diff->fail_above,
         "exit with 1 if the total or a function grew significantly, by more than this percentage "
         "of the base total; with --wall or --metric elapsed, applies to elapsed time",
         0, 1e9},
        {OPTION_CHOICE, 0, "gate", "auto|calls|p50|p99", &diff->gated,
         .help = "apply --fail-above to the timed calls' number, median or 99th percentile"},
        {OPTION_FLAG, 0, "fail-unsure", NULL, &request->fail_unsure,
         .help = "exit with 3 if such growth is neither shown nor ruled out"},
        HEADING("Recording both sides"),
        {OPTION_FLAG, 0, "run", NULL, &request->run,
         .help = "run BASE and NEW as shell commands, discarding their standard output"},
        {OPTION_COUNT, 0, "repeat", "N", &request->runs.repeat,
         "runs per side, after one warm-up run (10)", 1, 1e6},
        {OPTION_REAL, 0, "until-sure", "SECONDS", &request->runs.until_sure,
         "add runs until --fail-above is decided, within this total time", 0.001, 1e7},
        {OPTION_COUNT, 'F', "frequency", "HZ", &request->runs.rate, "samples per CPU second (1000)",
         1, MAX_RATE},
        {OPTION_FLAG, 0, "wall", NULL, &request->runs.wall,
         .help = "also record off-CPU time, and compare elapsed time"},
        {OPTION_FLAG, 0, "heap", NULL, &request->runs.heap,
         .help = "also record allocations, and compare peak heap size"},
        {OPTION_TEXT, 0, "calls", "FUNCTION", &request->runs.calls,
         .help = "also count and time its calls, as in sprec"},
        {OPTION_COUNT, 0, "heap-rate", "BYTES", &request->runs.heap_rate,
         "mean bytes allocated between heap samples, as in sprec", 1, MAX_HEAP_RATE},
        {OPTION_CHOICE, 0, "engine", "auto|perf|ptrace", &request->runs.engine,
         .help = "auto uses perf_event_open, or ptrace where that is denied"},
        {OPTION_TEXT, 0, "keep", "DIR", &request->runs.keep,
         .help = "keep the profiles, in DIR/base and DIR/new"},
        HEADING("Output"),
        {OPTION_COUNT, 'n', "rows", "ROWS", &diff->rows, "number of rows to show; 0 for all", 0,
         1e15},
        {OPTION_CHOICE, 0, "format", "text|json|csv|markdown|pprof|html", &diff->format,
         .help = "JSON and CSV have every row unless -n is given; pprof is a profile of the "
                 "difference per run"},
        {OPTION_FLAG, 0, "no-source", NULL, &request->no_source,
         .help = "omit source code from the HTML page"},
        WHOLE_COMMANDS_OPTION(&request->runs.whole_commands),
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "write to FILE instead of standard output"},
    };
    TRY(declare_options(line, specs));
    return declare_view_options(line, &request->view);
}

static sp_error *check_request(const struct command_line *line, struct request *request,
                               struct diff *diff)
{
    struct run_request *runs = &request->runs;
    bool is_history = request->view.filters.base_time;
    if (is_history && (request->run || !request->view.filters.time || !line->operand_count))
        return error_usage("--base-time requires --time and files, and does not go with --run");
    if (!is_history && line->operand_count != 2 && (line->operand_count || request->run))
        return error_usage("expected two sides, BASE and NEW");
    runs->heap |= runs->heap_rate > 0;
    if (!request->run && (runs->repeat || runs->rate || runs->wall || runs->heap || runs->calls ||
                          runs->engine || runs->keep))
        return error_usage(
            "--repeat, -F, --wall, --heap, --calls, --engine and --keep require --run");
    if (runs->until_sure > 0 && !(request->run && has_gate(diff)))
        return error_usage("--until-sure requires --run and --fail-above");
    if ((request->fail_unsure || diff->gated) && !has_gate(diff))
        return error_usage("%s requires --fail-above", diff->gated ? "--gate" : "--fail-unsure");
    if (diff->gated && request->run && !runs->calls)
        return error_usage("--gate requires --calls");
    if (request->source && diff->format >= DIFF_PPROF)
        return error_usage("--source is not supported with --format pprof or html");
    if (is_history) {
        request->history = line->operands;
        request->sides[BASE] = request->view.filters.base_time;
        request->sides[NEW] = request->view.filters.time;
    } else {
        request->sides[BASE] = line->operand_count ? line->operands[0] : DEFAULT_PROFILE ".old";
        request->sides[NEW] = line->operand_count ? line->operands[1] : DEFAULT_PROFILE;
    }
    runs->repeat = runs->repeat ? runs->repeat : DEFAULT_REPEAT;
    runs->rate = runs->rate ? runs->rate : DEFAULT_RATE;
    const char **metric = &request->view.stacks.metric;
    *metric = !*metric && runs->heap ? METRIC_PEAK_SPACE : *metric;
    runs->wall |= *metric && equal(*metric, METRIC_WALL);
    runs->heap |= *metric && is_heap_metric_name(*metric);
    return diff->format == DIFF_PPROF ? check_binary_output(request->output)
                                      : output_check(request->output);
}

static sp_error *name_sides(struct diff *diff, const struct request *request, struct arena *names)
{
    for (int side = BASE; side <= NEW; side++) {
        SCOPED_TEXT name = {0};
        text_add_command(&name, request->sides[side], SYNTAX_SHELL,
                         !request->run || request->runs.whole_commands);
        TRY(text_check(&name));
        TRY(allocated(diff->names[side] = arena_string(names, text_string(&name))));
    }
    return NULL;
}

/* Runs stay in their own profiles, but a side's intervals become one. */
static sp_error *load_side(struct inputs *inputs, const struct read_options *options,
                           profile_vec *side)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    SCOPED(prefetch_free) struct prefetch prefetch = {.paths = &inputs->paths, .options = options};
    vec_each (path, &inputs->paths) {
        SCOPED_PROFILE *profile = NULL;
        TRY(vec_reserve(side, side->count + 1));
        TRY(prefetch_next(&prefetch, &profile));
        TRY(inputs_place(inputs, *path, profile));
        if (!count_intervals(profile)) {
            TRY(vec_push(side, TAKE(profile)));
            continue;
        }
        if (!merger)
            TRY(sp_merger_new(0, &merger));
        TRY(error_context(sp_merger_add(merger, profile), "%s", input_name(*path)));
    }
    if (!merger)
        return NULL;
    TRY(merger_set_origin(merger, inputs->origin_ns));
    TRY(vec_push(side, NULL));
    return sp_merger_finish(merger, vec_last(side));
}

static sp_error *load_sides(struct diff *diff, const char *const paths[2], struct request *request,
                            const struct load_options *load)
{
    struct filters *filters = &request->view.filters;
    filters->base_time = filters->base_time ?: filters->time;
    for (int side = BASE; side <= NEW; side++) {
        struct inputs *inputs = &request->inputs[side];
        inputs->paths.count = 0;
        inputs->are_on_clock = request->history;
        for (char **path = request->history; path && *path; path++)
            TRY(inputs_add(inputs, *path));
        if (!request->history)
            TRY(inputs_add(inputs, paths[side]));
        TRY(inputs_narrow(inputs, side == BASE ? &filters->base_time : &filters->time));
    }
    TRY(load_side(&request->inputs[BASE], &load->read, &diff->profiles[BASE]));
    return load_side(&request->inputs[NEW], &load->read, &diff->profiles[NEW]);
}

/* A gate without samples would always pass. */
static sp_error *check_samples_remain(const struct diff *diff, const struct filters *filters)
{
    each_profile (entry, &diff->comparison)
        if (entry->stacks.sample_count || !filters_drop_samples(filters))
            return NULL;
    say_warnings(&diff->warnings, NULL);
    return error_argument("the filters leave no samples on either side, so --fail-above has "
                          "nothing to check");
}

/* A sum over threads can grow harmlessly, so causes are sought only if elapsed time grew too. */
static bool wants_causes(const struct comparison *comparison)
{
    return comparison->headline == MEASURE_TOTAL ||
           comparison->measures[MEASURE_ELAPSED].change.verdict == VERDICT_INCREASE;
}

static sp_error *gate_on_calls(struct diff *diff)
{
    struct comparison *comparison = &diff->comparison;
    comparison->headline = MEASURE_CALLS + (enum measure_id)diff->gated - 1;
    if (comparison->measures[comparison->headline].is_known)
        return NULL;
    say_warnings(&diff->warnings, NULL);
    if (!comparison->timed_function)
        return error_coded("no-calls",
                           error_argument("--gate needs runs that all time the same function"));
    if (comparison->compares_rates && comparison->headline == MEASURE_CALLS)
        return error_argument("--gate calls needs whole runs; in intervals, the number of calls "
                              "follows the load");
    return error_argument("--gate has nothing to check: some run has %s",
                          comparison->headline == MEASURE_CALLS ? "uncounted calls"
                                                                : "no timed call");
}

static sp_error *compare_sides(struct diff *diff, const char *const paths[2],
                               struct request *request, const struct load_options *load)
{
    struct comparison *comparison = &diff->comparison;
    SCOPED_MEMORY profile_vec all = {0};
    TRY(load_sides(diff, paths, request, load));
    for (int side = BASE; side <= NEW; side++)
        vec_each (profile, &diff->profiles[side])
            TRY(vec_push(&all, *profile));
    TRY(warn_of_unused_binaries(&diff->warnings, &load->read.paths, all.items, all.count));
    TRY(comparison_open(comparison, diff->profiles, &request->view, &diff->warnings));
    TRY(changes_by_function(comparison, diff->inclusive ? COST_INCLUSIVE : COST_SELF,
                            &diff->by_function));
    if (wants_causes(comparison))
        TRY(regressions_find(comparison, &diff->by_function, &load->sources, &diff->regressions));
    if (!has_gate(diff))
        return NULL;
    TRY(check_samples_remain(diff, &request->view.filters));
    if (diff->gated)
        TRY(gate_on_calls(diff));
    diff->gate = gate_decide(comparison, &diff->by_function, &diff->regressions, &diff->warnings,
                             diff->fail_above);
    return NULL;
}

/* Frees the results; the options stay valid. */
static void diff_free(struct diff *diff)
{
    regressions_free(&diff->regressions);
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

static sp_error *run_and_compare(struct diff *diff, struct request *request,
                                 const struct load_options *load)
{
    SCOPED(runner_close) struct runner runner = {0};
    const struct diff options = *diff;
    TRY(runner_start(&runner, &request->runs, request->sides, diff->names, load));
    for (unsigned stage = request->runs.until_sure > 0;; stage++) {
        diff->comparison.design.stage = stage;
        TRY(compare_sides(diff, (const char *[]){runner.folders[BASE], runner.folders[NEW]},
                          request, load));
        if (diff->gate.is_final || !runner_has_time(&runner))
            return NULL;
        diff_free(diff);
        *diff = options;
        TRY(runner_continue(&runner, runs_at_next_stage(runner.rounds)));
    }
}

static sp_error *write_text(const struct diff *diff, FILE *stream)
{
    struct terminal terminal = terminal_of(stream);
    SCOPED(sheet_free) struct sheet sheet = {0};
    TRY(fill_diff_sheet(diff, terminal.width, &sheet));
    return diff->format == DIFF_MARKDOWN ? print_markdown(&sheet, &diff->warnings, stream)
                                         : print_sheet(&sheet, &terminal);
}

static sp_error *write_result(const struct diff *diff, const char *path)
{
    if (diff->format == DIFF_PPROF)
        return write_diff_profile(diff, path);
    SCOPED(output_discard) struct output output = {0};
    TRY(output_open(&output, path));
    if (diff->format == DIFF_JSON || diff->format == DIFF_CSV)
        write_diff_data(diff, output.stream);
    else
        TRY(write_text(diff, output.stream));
    return output_commit(&output);
}

/* Returns the exit status. */
static int report_gate(const struct diff *diff, const struct request *request)
{
    SCOPED_TEXT line = {0};
    if (!has_gate(diff) || diff->gate.answer == GATE_PASS)
        return 0;
    if (diff->gate.answer == GATE_FAIL) {
        describe_failure(diff, &line);
        say_always("%s", text_string(&line));
        return EXIT_REGRESSION;
    }
    describe_gate(diff, &line);
    if (diff->format != DIFF_TEXT || !equal(request->output, "-"))
        say("%s", text_string(&line));
    return request->fail_unsure ? EXIT_UNSURE : 0;
}

static sp_error *run(int argc, char **argv, int *status)
{
    SCOPED(command_line_free)
    struct command_line line = {
        .tool = "spdiff",
        .usage = "[OPTION]... [BASE NEW]\n[OPTION]... --run 'OLD COMMAND' 'NEW "
                 "COMMAND'\n[OPTION]... --base-time RANGE --time RANGE FOLDER...",
        .description = "Compare two builds, and test each change for statistical "
                       "significance.\nEach side is a profile or a "
                       "directory of them; the default is " DEFAULT_PROFILE
                       ".old\nagainst " DEFAULT_PROFILE ".",
        .examples = "  spdiff --run --repeat 5 './old input.txt' './prog input.txt'\n  spdiff "
                    "--fail-above 50 --format markdown base.pb.gz new.pb.gz\n  spdiff --source "
                    "'^main$' base.pb.gz new.pb.gz\n",
        .exit_status = "0 on success, 1 for a regression past --fail-above, 2 on error,\n  3 "
                       "with --fail-unsure if the result is inconclusive.",
    };
    SCOPED(load_options_free) struct load_options load = {0};
    SCOPED(diff_free) struct diff diff = {.rows = ROWS_NOT_GIVEN, .fail_above = NAN};
    SCOPED(request_free) struct request request = {.output = "-"};
    TRY(declare(&line, &request, &diff));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    TRY(check_request(&line, &request, &diff));
    load.read.commands = request.runs.whole_commands ? COMMANDS_UNMASKED : COMMANDS_MASKED;
    load.sources.is_for_sharing = diff.format == DIFF_MARKDOWN || diff.format == DIFF_HTML;
    SCOPED(arena_free) struct arena names = {0};
    TRY(name_sides(&diff, &request, &names));

    TRY(request.run ? run_and_compare(&diff, &request, &load)
                    : compare_sides(&diff, request.sides, &request, &load));
    if (request.source)
        TRY(changes_by_line(&diff.comparison, request.source, &load.sources, &diff.warnings,
                            &diff.by_line));
    TRY(diff.format == DIFF_HTML
            ? write_diff_page(&diff, &request.view, &load, !request.no_source, request.output)
            : write_result(&diff, request.output));
    say_warnings(&diff.warnings, request.run ? NULL : " FILE");
    *status = report_gate(&diff, &request);
    return NULL;
}

int main(int argc, char **argv)
{
    prepare_process_for_loading();
    int status = 0;
    sp_error *error = run(argc, argv, &status);
    return error ? exit_status_for(error, EXIT_ERROR) : status;
}
