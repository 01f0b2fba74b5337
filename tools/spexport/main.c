#include "converters/export/pprof/write.h"
#include "libsample/base/output.h"
#include "tools/common/advice.h"
#include "tools/common/load.h"
#include "tools/common/messages.h"
#include "tools/common/process.h"
#include "tools/common/view_options.h"
#include "tools/web/page.h"

#include <fnmatch.h>
#include <time.h>

enum kind {
    KIND_PPROF,
    KIND_HTML,
    KIND_SVG,
    KIND_FOLDED,
    KIND_SPEEDSCOPE,
    KIND_CALLGRIND,
    KIND_FIREFOX
};

struct request {
    int kind;
    const char *output;
    bool no_source, whole_commands;
    struct view_options view;
};

/* Returns -1 if the name implies no kind. */
static int kind_named_by(const char *path)
{
    static const struct {
        const char *pattern;
        enum kind kind;
    } names[] = {
        {"*.html", KIND_HTML},
        {"*.htm", KIND_HTML},
        {"*.svg", KIND_SVG},
        {"*.pb", KIND_PPROF},
        {"*.pb.gz", KIND_PPROF},
        {"*.pprof", KIND_PPROF},
        {"*.folded", KIND_FOLDED},
        {"*.collapsed", KIND_FOLDED},
        {"*speedscope.json", KIND_SPEEDSCOPE},
        {"*firefox.json", KIND_FIREFOX},
        {"*.callgrind", KIND_CALLGRIND},
        {"callgrind.out*", KIND_CALLGRIND},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (fnmatch(names[i].pattern, base_name(path), FNM_CASEFOLD) == 0)
            return (int)names[i].kind;
    return -1;
}

/* The fallback for a profile without a recording time. */
static int64_t input_mtime_ns(const struct command_line *line)
{
    struct stat status;
    bool is_file = stat(line->operand_count ? line->operands[0] : DEFAULT_PROFILE, &status) == 0;
    return NS_PER_S * (is_file ? status.st_mtime : time(NULL));
}

static sp_error *declare(struct command_line *line, struct request *request)
{
    const struct option_spec specs[] = {
        HEADING("Exporting"),
        {OPTION_CHOICE, 0, "to", "pprof|html|svg|folded|speedscope|callgrind|firefox",
         &request->kind, .help = "html is one page that needs no server; svg is a flame graph"},
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "the file to write; a name like x.html, x.svg or x.pb.gz implies --to"},
        {OPTION_FLAG, 0, "no-source", NULL, &request->no_source,
         .help = "put no source code in the page"},
        WHOLE_COMMANDS_OPTION(&request->whole_commands),
    };
    TRY(declare_options(line, specs));
    return declare_view_options(line, &request->view);
}

static sp_error *write_text(struct view *view, const struct request *request,
                            const struct load_options *load)
{
    static sp_error *(*const writers[])(struct export *, FILE *) = {
        [KIND_HTML] = write_html,           [KIND_SVG] = write_svg,
        [KIND_FOLDED] = write_folded,       [KIND_SPEEDSCOPE] = write_speedscope,
        [KIND_CALLGRIND] = write_callgrind, [KIND_FIREFOX] = write_firefox,
    };
    SCOPED(sources_free)
    struct sources sources = {.profile = view->stacks.profile, .paths = &load->sources};
    SCOPED(output_discard) struct output output = {0};
    SCOPED_TEXT filters = {0};
    add_filter_options(&filters, &request->view);
    TRY(text_check(&filters));
    struct export export = {.stacks = &view->stacks,
                            .filters = text_string(&filters),
                            .title = text_string(&view->title),
                            .warnings = &view->warnings,
                            .format_warning = advised_warning,
                            .sources = request->no_source ? NULL : &sources};
    TRY(output_open(&output, request->output));
    sp_error *error = writers[request->kind](&export, output.stream);
    SCOPED_MEMORY string_vec embedded = export.embedded_files;
    TRY(error);
    TRY(output_commit(&output));
    say_embedded(&embedded);
    return NULL;
}

static sp_error *run(int argc, char **argv)
{
    SCOPED(command_line_free)
    struct command_line line = {
        .tool = "spexport",
        .usage = "[--to KIND] -o OUT [OPTION]... [FILE]...",
        .description = "Export a profile as a page to share, a flame graph, or another tool's "
                       "input.\nFILE defaults to " DEFAULT_PROFILE "; several are merged.",
        .examples = "  spexport -o profile.html\n  spexport --mine -o "
                    "flames.svg\n  spexport --to pprof --focus main -o plain.pb.gz perf.data\n",
        .exit_status = "0 when done; 2 after an error, which leaves OUT as it was.",
    };
    SCOPED(load_options_free) struct load_options load = {0};
    SCOPED_PROFILE *profile = NULL;
    SCOPED(view_free) struct view view = {0};
    struct request request = {.kind = -1};
    TRY(declare(&line, &request));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    if (!request.output)
        return error_usage("give -o OUT, and --to KIND unless that name implies it");
    request.kind = request.kind < 0 ? kind_named_by(request.output) : request.kind;
    if (request.kind < 0)
        return error_usage("give --to KIND, as the output's name implies no kind");
    TRY(request.kind == KIND_PPROF ? check_binary_output(request.output)
                                   : output_check(request.output));

    load.read.commands = request.whole_commands ? COMMANDS_UNMASKED : COMMANDS_MASKED;
    load.sources.is_for_sharing = true;
    TRY(load_operands(&line, &load, &view.warnings, &profile));
    TRY(view_open(&view, profile, &request.view));
    TRY(request.kind == KIND_PPROF ? write_pprof(&view.stacks, request.view.stacks.no_inlines,
                                                 input_mtime_ns(&line), request.output)
                                   : write_text(&view, &request, &load));
    say_view_warnings(&view.warnings, &line, &request.view);
    return NULL;
}

int main(int argc, char **argv)
{
    prepare_process_for_loading();
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
