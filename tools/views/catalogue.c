#include "catalogue.h"

#define GRANULARITIES "function|line|file|library|address"

extern const struct view_kind overview_view, flat_view, inclusive_view, annotate_view, source_view,
    assembly_view, callers_view, labels_view, tree_view, traces_view, timeline_view, bursts_view,
    history_view, memory_view, locks_view, io_view, calls_view, info_view;

static const struct view_kind *const views[] = {
    &overview_view, &flat_view,   &inclusive_view, &annotate_view, &source_view,   &assembly_view,
    &callers_view,  &labels_view, &tree_view,      &traces_view,   &timeline_view, &bursts_view,
    &history_view,  &memory_view, &locks_view,     &io_view,       &calls_view,    &info_view,
};

_Static_assert(COUNT_OF(views) <= MAX_VIEWS, "raise MAX_VIEWS");

const struct view_kind *view_at(size_t index)
{
    return index < COUNT_OF(views) ? views[index] : NULL;
}

const struct view_kind *view_named(const char *name)
{
    size_t index = 0;
    while (index < COUNT_OF(views) && !equal(views[index]->name, name))
        index++;
    return view_at(index);
}

sp_error *declare_view_flags(struct command_line *line, const char *heading,
                             struct view_flags *flags)
{
    static const char *const arguments[] = {
        [TAKES_FUNCTIONS] = "REGEX", [MAY_TAKE_FUNCTIONS] = "REGEX", [TAKES_LABEL] = "KEY"};
    TRY(vec_push(&line->options, (struct option_spec)HEADING(heading)));
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        const char *argument = arguments[views[i]->argument];
        void *target = argument ? (void *)&flags->arguments[i] : &flags->is_set[i];
        TRY(vec_push(&line->options, (struct option_spec){needs_argument(views[i]) ? OPTION_TEXT
                                                          : argument ? OPTION_OPTIONAL_TEXT
                                                                     : OPTION_FLAG,
                                                          0, views[i]->name, argument, target,
                                                          .help = views[i]->help}));
    }
    struct view_request *request = &flags->request;
    const struct option_spec specs[] = {
        {OPTION_CHOICE, 0, "by", GRANULARITIES, &request->granularity,
         .help = "what a row is, in --flat and --inclusive"},
        {OPTION_FLAG, 0, "invert", NULL, &request->invert,
         .help = "start --tree from the innermost functions"},
        {OPTION_FLAG, 0, "random", NULL, &request->random,
         .help = "pick --traces at random, weighted by cost"},
        {OPTION_COUNT, 'n', "rows", "ROWS", &request->rows,
         "how many rows or functions to show; 0 for all", 0, 1e15},
    };
    return declare_options(line, specs);
}

sp_error *choose_view(struct view_flags *flags, const struct view_kind *by_default)
{
    struct view_request *request = &flags->request;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (!flags->is_set[i] && !flags->arguments[i])
            continue;
        if (request->kind)
            return error_usage("choose one view");
        request->kind = views[i];
        request->argument =
            needs_argument(views[i]) || (flags->arguments[i] && *flags->arguments[i])
                ? flags->arguments[i]
                : NULL;
    }
    flags->is_default = !request->kind && !request->granularity;
    const struct view_kind *kind = request->kind = request->kind
                                                       ?: request->granularity ? &flat_view
                                                                               : by_default;
    if (request->granularity != BY_FUNCTION && kind != &flat_view && kind != &inclusive_view)
        return error_usage("--by goes with --flat and --inclusive");
    if ((request->invert && kind != &tree_view) || (request->random && kind != &traces_view))
        return error_usage("--invert goes with --tree, and --random with --traces");
    return NULL;
}

void add_view_flags(struct text *command, const struct view_request *request)
{
    if (request->kind != &flat_view)
        text_printf(command, " --%s", request->kind->name);
    if (request->argument) {
        text_add(command, needs_argument(request->kind) ? " " : "=");
        text_add_shell_word(command, request->argument);
    }
    const char *word = GRANULARITIES;
    for (int i = 0; i < request->granularity; i++)
        word += strcspn(word, "|") + 1;
    if (request->granularity)
        text_printf(command, " --by %.*s", (int)strcspn(word, "|"), word);
    text_add(command, request->invert ? " --invert" : request->random ? " --random" : "");
    if (request->rows != ROWS_NOT_GIVEN)
        text_printf(command, " -n %" PRIu64, request->rows);
}
