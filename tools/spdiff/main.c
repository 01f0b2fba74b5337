#include "diff.h"

#include "libsample/analysis/pattern.h"
#include "libsample/base/output.h"
#include "libsample/record/record.h"
#include "tools/common/messages.h"
#include "tools/common/prefetch.h"
#include "tools/common/view.h"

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
    SCOPED_PREFETCH prefetch = {.paths = &inputs.paths, .options = load};
    for (size_t i = 0; i < inputs.paths.count; i++) {
        sp_profile *profile;
        TRY(prefetch_next(&prefetch, &profile));
        TRY(comparison_add(&diff->comparison, i < base_count ? BASE : NEW, profile));
    }
    return NULL;
}

/* A pattern may well miss some runs; it is at fault only if it misses them all. */
static sp_error *filter_sides(struct diff *diff, const struct filters *filters)
{
    SCOPED_WARNINGS misses = {0};
    bool always_misses = true;
    each_profile (entry, &diff->comparison) {
        warnings_free(&misses);
        TRY(filters_apply(filters, &entry->profile, &misses));
        always_misses &= misses.list.count > 0;
    }
    for (size_t i = 0; always_misses && i < misses.list.count; i++)
        TRY(warn(&diff->warnings, misses.list.items[i].code, "%s", misses.list.items[i].message));
    return NULL;
}

/* One warning of each kind for each side. */
static sp_error *warn_of_side(struct diff *diff, int side)
{
    SCOPED(interner_free) struct interner codes = {0};
    vec_each (entry, &diff->comparison.sides[side].profiles) {
        SCOPED_WARNINGS own = {0};
        TRY(warn_of_runs(&own, entry->profile));
        TRY(warn_of_samples(&own, &entry->stacks));
        vec_each (warning, &own.list) {
            uint32_t id;
            size_t known = codes.keys.count;
            TRY(intern_string(&codes, warning->code, &id));
            /* The intervals say how much the samples are worth. */
            if (id == known && !equal(warning->code, "few-samples"))
                TRY(warn(&diff->warnings, warning->code, "%s: %s", side == BASE ? "base" : "new",
                         warning->message));
        }
    }
    return NULL;
}

static sp_error *warn_of_method(struct diff *diff)
{
    const struct side *base = &diff->comparison.sides[BASE], *new = &diff->comparison.sides[NEW];
    const struct compared_profile *first = base->profiles.items;
    const char *engines[] = {fact_first(first->profile, "engine"),
                             fact_first(new->profiles.items[0].profile, "engine")};
    if (engines[0] && engines[1] && !equal(engines[0], engines[1]))
        TRY(warn(&diff->warnings, "engines",
                 "the sides were recorded in different ways (%s and %s), which can show as change",
                 engines[0], engines[1]));
    if (MIN(base->shape.groups, new->shape.groups) > 1 ||
        first->stacks.precision == PRECISION_EXACT)
        return NULL;
    const char *more = "record more runs with sprec --repeat 10, or use spdiff --run";
    if (MAX(base->shape.groups, new->shape.groups) > 1)
        return warn(
            &diff->warnings, "single-run",
            "one side has a single run or sum, and is taken to be as noisy as the other; %s", more);
    return warn(&diff->warnings, "single-run",
                "with one run or sum a side, %s, and run-to-run noise cannot be seen; %s",
                first->stacks.precision == PRECISION_SAMPLED
                    ? "only sampling error is allowed for"
                    : "and no count of samples, every difference is shown",
                more);
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct change *changes = context, *a = &changes[*(const uint32_t *)left],
                        *b = &changes[*(const uint32_t *)right];
    int order = 4 * COMPARE(a->verdict == VERDICT_NOISE, b->verdict == VERDICT_NOISE) +
                2 * COMPARE(fabs(b->new - b->base), fabs(a->new - a->base)) +
                COMPARE(b->new, a->new);
    return order ? order : COMPARE(a, b);
}

static sp_error *compare_functions(struct diff *diff)
{
    TRY(comparison_judge(&diff->comparison, diff->comparison.functions.count, diff->inclusive,
                         &diff->changes));
    for (uint32_t i = 0; i + 1 < diff->changes.count; i++) {
        const struct change *change = &diff->changes.items[i];
        if (change->base != 0 || change->new != 0)
            TRY(vec_push(&diff->order, i));
        diff->real_count += change->verdict != VERDICT_NOISE;
    }
    vec_sort_with(&diff->order, compare_changes, diff->changes.items);
    return NULL;
}

static sp_error *compare_lines(struct diff *diff, const char *regex,
                               const struct load_options *load)
{
    struct comparison *comparison = &diff->comparison;
    SCOPED_PATTERN pattern = {0};
    TRY(pattern_compile(&pattern, regex));
    for (int side = BASE; side <= NEW; side++)
        diff->lines.sources[side] = (struct sources){
            .profile = comparison->sides[side].profiles.items[0].profile, .paths = &load->sources};
    bool any = false;
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        if (pattern_matches_row(&pattern, &comparison->functions.items[i].row)) {
            any = true;
            TRY(line_match_add(&diff->lines, comparison, i));
        }
    if (!diff->lines.lines.count)
        return any ? error_argument(
                         "what matches '%s' has no line numbers; those come from building with -g",
                         regex)
                   : error_no_match(regex, diff->lines.sources[NEW].profile);
    if (diff->lines.is_inferred)
        TRY(warn(&diff->warnings, "lines-inferred",
                 "the source of one side is gone or has changed, so lines were matched by "
                 "position, cost and callees; sprec --embed-source keeps the text"));
    TRY(line_match_apply(&diff->lines, comparison));
    TRY(comparison_judge(comparison, diff->lines.lines.count, true, &diff->line_changes));
    return warn_of_sources(&diff->warnings, &diff->lines.sources[NEW]);
}

static sp_error *write_result(const struct diff *diff, const char *path)
{
    if (diff->format == DIFF_PPROF)
        return write_diff_profile(diff, path);
    SCOPED_OUTPUT output = {0};
    TRY(output_open(&output, path));
    if (diff->format == DIFF_JSON || diff->format == DIFF_CSV)
        write_for_programs(diff, output.stream);
    else
        TRY(write_for_people(diff, output.stream));
    return output_commit(&output);
}

static bool has_regressed(const struct diff *diff, double percent)
{
    vec_each (change, &diff->changes)
        if (change->verdict == VERDICT_INCREASE &&
            100 * (change->new - change->base) > percent * diff_total(diff)->base) {
            size_t id = (size_t)(change - diff->changes.items);
            say("%s has grown by more than %g%% of the base total",
                change == diff_total(diff) ? "the total"
                                           : diff->comparison.functions.items[id].row.name,
                percent);
            return true;
        }
    return false;
}

static void diff_free(struct diff *diff)
{
    line_match_free(&diff->lines);
    comparison_free(&diff->comparison);
    warnings_free(&diff->warnings);
    vec_free(&diff->changes);
    vec_free(&diff->line_changes);
    vec_free(&diff->order);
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
    TRY(declare_load_options(&line, &load));
    TRY(command_line_parse(&line, argc, argv));
    TRY(load_options_check(&load));
    TRY(check(&line, &request, &diff));

    TRY(request.run ? record_sides(&diff, &request.runs, &load) : load_sides(&diff, &load));
    TRY(filter_sides(&diff, &request.view.filters));
    TRY(comparison_prepare(&diff.comparison, request.view.stacks, &diff.warnings));
    TRY(warn_of_side(&diff, BASE));
    TRY(warn_of_side(&diff, NEW));
    TRY(warn_of_method(&diff));
    TRY(compare_functions(&diff));
    if (request.source)
        TRY(compare_lines(&diff, request.source, &load));

    TRY(diff.format == DIFF_HTML
            ? write_diff_page(&diff, request.no_source ? NULL : &load.sources, request.output)
            : write_result(&diff, request.output));
    say_warnings(&diff.warnings);
    *regressed = has_regressed(&diff, request.fail_above);
    return NULL;
}

int main(int argc, char **argv)
{
    bool regressed = false;
    sp_error *error = run(argc, argv, &regressed);
    return error ? exit_status_for(error, EXIT_ERROR) : regressed ? EXIT_REGRESSION : 0;
}
