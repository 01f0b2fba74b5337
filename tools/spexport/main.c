#include "converters/export/export.h"
#include "converters/export/llvm/write.h"
#include "converters/export/pprof/write.h"
#include "converters/export/pyroscope/write.h"
#include "libsample/base/output.h"
#include "libsample/profile/conventions.h"
#include "tools/common/advice.h"
#include "tools/common/load.h"
#include "tools/common/messages.h"
#include "tools/common/process.h"
#include "tools/common/view_options.h"
#include "tools/views/catalogue.h"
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
    KIND_FIREFOX,
    KIND_PYROSCOPE,
    KIND_LLVM
};

struct request {
    int kind;
    const char *output;
    bool no_source, whole_commands;
    struct view_options view;
    struct view_flags flags;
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
        {OPTION_CHOICE, 0, "to",
         "pprof|html|svg|folded|speedscope|callgrind|firefox|pyroscope|llvm", &request->kind,
         .help = "html is one page that needs no server; svg is a flame graph; pyroscope is pprof "
                 "within that server's limits; llvm is for clang -fprofile-sample-use"},
        {OPTION_TEXT, 'o', "output", "FILE", &request->output,
         .help = "the file to write; a name like x.html, x.svg or x.pb.gz implies --to"},
        {OPTION_FLAG, 0, "no-source", NULL, &request->no_source,
         .help = "put no source code in the page"},
        WHOLE_COMMANDS_OPTION(&request->whole_commands),
    };
    TRY(declare_options(line, specs));
    TRY(declare_view_flags(line,
                           "The view that a page includes and opens on (--overview by default)",
                           &request->flags));
    return declare_view_options(line, &request->view);
}

static sp_error *write_text(struct view *view, const struct request *request)
{
    static sp_error *(*const writers[])(struct export *, FILE *) = {
        [KIND_SVG] = write_svg,
        [KIND_FOLDED] = write_folded,
        [KIND_SPEEDSCOPE] = write_speedscope,
        [KIND_CALLGRIND] = write_callgrind,
        [KIND_FIREFOX] = write_firefox,
    };
    SCOPED(output_discard) struct output output = {0};
    struct export export = {&view->stacks, text_string(&view->title), &view->warnings,
                            advised_warning};
    TRY(output_open(&output, request->output));
    TRY(writers[request->kind](&export, output.stream));
    return output_commit(&output);
}

static sp_error *write_html(struct view *view, const struct request *request,
                            const struct load_options *load)
{
    struct page_request page = {view,
                                request->flags.request,
                                .options = &request->view,
                                .load = load,
                                .has_source = !request->no_source,
                                .warnings = &view->warnings};
    return write_page(&page, request->output);
}

static sp_error *write_output(struct view *view, const struct request *request,
                              const struct load_options *load, int64_t mtime_ns)
{
    switch (request->kind) {
    case KIND_PPROF:
        return write_pprof(&view->stacks, request->view.stacks.no_inlines, mtime_ns,
                           request->output);
    case KIND_PYROSCOPE:
        return write_pyroscope(&view->stacks, mtime_ns, &view->warnings, request->output);
    case KIND_LLVM:
        return write_llvm(&view->stacks, &load->read.paths, &view->warnings, request->output);
    case KIND_HTML:
        return write_html(view, request, load);
    default:
        return write_text(view, request);
    }
}

static sp_error *check_first_view(struct request *request)
{
    const struct view_request *first = &request->flags.request;
    TRY(choose_view(&request->flags, view_named("overview")));
    return request->kind == KIND_HTML ||
                   (request->flags.is_default && first->rows == ROWS_NOT_GIVEN)
               ? NULL
               : error_usage("only a page has views; sprep prints them");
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
    struct request request = {.kind = -1, .flags.request.rows = ROWS_NOT_GIVEN};
    TRY(declare(&line, &request));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    if (!request.output)
        return error_usage("give -o OUT, and --to KIND unless that name implies it");
    request.kind = request.kind < 0 ? kind_named_by(request.output) : request.kind;
    if (request.kind < 0)
        return error_usage("give --to KIND, as the output's name implies no kind");
    TRY(check_first_view(&request));
    TRY(request.kind == KIND_PPROF || request.kind == KIND_PYROSCOPE
            ? check_binary_output(request.output)
            : output_check(request.output));

    load.read.commands = request.whole_commands ? COMMANDS_UNMASKED : COMMANDS_MASKED;
    load.sources.is_for_sharing = true;
    TRY(find_inputs_for_view(&line, request.flags.request.kind, &load, &request.view));
    load.inputs.drops_timeline &= request.kind != KIND_SPEEDSCOPE && request.kind != KIND_FIREFOX;
    if (request.kind == KIND_HTML)
        TRY(warn_of_dropped_timeline(&view.warnings, &load));
    TRY(load_operands(&load, &view.warnings, &profile));
    if (request.kind == KIND_HTML)
        prefer_metric(request.flags.request.kind, profile, &request.view);
    if (request.kind == KIND_LLVM && !request.view.stacks.metric &&
        metric_named(profile, METRIC_CPU) != SIZE_MAX)
        request.view.stacks.metric = METRIC_CPU;
    TRY(view_open(&view, profile, &request.view));
    TRY(write_output(&view, &request, &load, input_mtime_ns(&line)));
    if (request.kind == KIND_PPROF && view.stacks.sample_count > PYROSCOPE_MAX_SAMPLES)
        say("it has %zu samples, and Pyroscope takes %d by default; --to pyroscope fits its limits",
            view.stacks.sample_count, PYROSCOPE_MAX_SAMPLES);
    say_view_warnings(&view.warnings, &line, &request.view);
    return NULL;
}

int main(int argc, char **argv)
{
    prepare_process_for_loading();
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
