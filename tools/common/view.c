#include "view.h"

#include "libsample/analysis/units.h"

sp_error *declare_view_options(struct command_line *line, struct view_options *options)
{
    struct filters *filters = &options->filters;
    const struct option_spec specs[] = {
        HEADING("What to show"),
        {OPTION_TEXT, 0, "metric", "NAME", &options->stacks.metric,
         .help = "such as cpu, wall, samples or calls"},
        {OPTION_FLAG, 0, "no-inlines", NULL, &options->stacks.no_inlines,
         .help = "count inlined code as the function that holds it"},
        {OPTION_FLAG, 0, "mine", NULL, &filters->mine,
         .help = "charge system libraries and headers to your own calling line"},
        {OPTION_TEXT, 0, "focus", "REGEX", &filters->focus,
         .help = "only stacks with a matching function, file or library"},
        {OPTION_TEXT, 0, "ignore", "REGEX", &filters->ignore, .help = "no stacks with a match"},
        {OPTION_TEXT, 0, "hide", "REGEX", &filters->hide,
         .help = "leave out matching frames; their cost goes to their callers"},
        {OPTION_TEXT, 0, "show", "REGEX", &filters->show, .help = "leave out all other frames"},
        {OPTION_TEXT, 0, "tagfocus", "MATCH", &filters->tag_focus,
         .help = "only samples with a matching label: comm=worker, tid=1234, bytes=4kb:1mb"},
        {OPTION_TEXT, 0, "tagignore", "MATCH", &filters->tag_ignore,
         .help = "no samples with a matching label"},
    };
    return declare_options(line, specs);
}

sp_error *view_open(struct view *view, const struct command_line *line,
                    const struct load_options *load, const struct view_options *options)
{
    SCOPED_INPUTS inputs = {0};
    size_t metric;
    TRY(inputs_add_operands(&inputs, line));
    TRY(inputs_load(&inputs, load, &view->warnings, &view->profile));
    TRY(warn_of_unused_binaries(&view->warnings, load, &view->profile, 1));
    TRY(count_runs(view->profile, &view->runs));
    TRY(sp_profile_find_metric(view->profile, options->stacks.metric, &metric));
    TRY(sp_profile_total(view->profile, metric, &view->unfiltered_total));
    TRY(filters_apply(&options->filters, &view->profile, &view->warnings));
    TRY(stacks_build(view->profile, &options->stacks, &view->stacks));
    TRY(warn_of_runs(&view->warnings, view->profile));
    TRY(warn_of_samples(&view->warnings, &view->stacks));
    describe_profile(&view->title, &view->stacks, view->runs);
    if (view->unfiltered_total && view->stacks.total != view->unfiltered_total)
        text_printf(&view->title, " (the %.1f%% of %s that the filters leave)",
                    100.0 * (double)view->stacks.total / (double)view->unfiltered_total,
                    format_value((double)view->unfiltered_total, view->stacks.type.unit).text);
    return text_check(&view->title);
}

void view_free(struct view *view)
{
    stacks_free(&view->stacks);
    warnings_free(&view->warnings);
    text_free(&view->title);
    sp_profile_free(view->profile);
}
