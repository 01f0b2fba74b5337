#include "view_options.h"

#include "messages.h"

sp_error *declare_view_options(struct command_line *line, struct view_options *options)
{
    struct filters *filters = &options->filters;
    const struct option_spec specs[] = {
        HEADING("What to show"),
        {OPTION_TEXT, 0, "metric", "NAME", &options->stacks.metric,
         .help = "the metric to show, such as cpu, wall, samples or calls"},
        {OPTION_FLAG, 0, "no-inlines", NULL, &options->stacks.no_inlines,
         .help = "count inlined code as part of its caller"},
        {OPTION_FLAG, 0, "mine", NULL, &filters->mine,
         .help = "charge system libraries and headers to your own calling line"},
        {OPTION_TEXT, 0, "focus", "REGEX", &filters->focus,
         .help = "only stacks with a matching function, file or library"},
        {OPTION_TEXT, 0, "ignore", "REGEX", &filters->ignore,
         .help = "drop stacks with a matching function, file or library"},
        {OPTION_TEXT, 0, "hide", "REGEX", &filters->hide,
         .help = "leave out matching frames; their cost goes to their callers"},
        {OPTION_TEXT, 0, "show", "REGEX", &filters->show, .help = "leave out all other frames"},
        {OPTION_TEXT, 0, "tagfocus", "MATCH", &filters->tag_focus,
         .help = "only samples with a matching label: comm=worker, tid=1234, bytes=4kb:1mb"},
        {OPTION_TEXT, 0, "tagignore", "MATCH", &filters->tag_ignore,
         .help = "drop samples with a matching label"},
        {OPTION_TEXT, 0, "time", "FROM:TO", &filters->time,
         .help = "only this time range, in seconds or with a unit: 1.5:2, 300ms:; or on the clock: "
                 "14:00..14:30, 2027-01-31"},
        {OPTION_REAL, 0, "slowest", "PERCENT", &filters->slowest,
         "only what happened inside this share of the timed calls, the slowest by own time", 1e-9,
         100},
    };
    return declare_options(line, specs);
}

void add_filter_options(struct text *words, const struct view_options *options)
{
    const struct filters *filters = &options->filters;
    text_add(words, options->stacks.no_inlines ? " --no-inlines" : "");
    text_add(words, filters->mine ? " --mine" : "");
    add_option(words, "--focus", filters->focus);
    add_option(words, "--ignore", filters->ignore);
    add_option(words, "--hide", filters->hide);
    add_option(words, "--show", filters->show);
    add_option(words, "--tagfocus", filters->tag_focus);
    add_option(words, "--tagignore", filters->tag_ignore);
    add_option(words, "--time", filters->time);
    if (filters->slowest > 0)
        text_printf(words, " --slowest %g", filters->slowest);
}

void say_view_warnings(const struct warnings *warnings, const struct command_line *line,
                       const struct view_options *options)
{
    enum { MAX_REPEATED_OPERANDS = 3 }; /* keeps the line short */
    SCOPED_TEXT words = {0};
    add_option(&words, "--metric", options->stacks.metric);
    add_filter_options(&words, options);
    if (line->operand_count > MAX_REPEATED_OPERANDS)
        text_add(&words, " FILE...");
    else
        for (char **operand = line->operands; *operand; operand++)
            add_option(&words, "", *operand);
    say_warnings(warnings, text_string(&words));
}
