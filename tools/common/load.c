#include "load.h"

#include "advice.h"
#include "messages.h"

#include <unistd.h>

static void on_progress(const char *name, uint64_t done, uint64_t total)
{
    if (total)
        show_progress("reading %s: %.0f%%", name, 100.0 * (double)done / (double)total);
    else
        show_progress("reading %s: %" PRIu64 " MiB", name, done >> 20);
}

static bool on_download(void *unused, const struct download *download)
{
    (void)unused;
    show_download(download, "unset DEBUGINFOD_URLS to skip that", false);
    return true;
}

sp_error *declare_search_options(struct command_line *line, struct load_options *options)
{
    const struct option_spec specs[] = {
        HEADING("Finding binaries and sources"),
        {OPTION_LIST, 0, "binary", "EXE", &options->read.paths.binaries,
         .help = "a program, library or debug file to read symbols from; may be repeated"},
        {OPTION_TEXT, 0, "sysroot", "DIR", &options->read.paths.sysroot,
         .help = "a copy of the file system that was profiled"},
        {OPTION_LIST, 0, "debug-dir", "DIR", &options->read.paths.debug_dirs,
         .help = "a folder of debug files, like /usr/lib/debug; may be repeated"},
        {OPTION_LIST, 0, "source-path", "DIR", &options->sources.folders,
         .help = "a folder to search for source files; exports may copy any file in it; may be "
                 "repeated"},
    };
    return declare_options(line, specs);
}

sp_error *parse_with_load_options(struct command_line *line, struct load_options *options, int argc,
                                  char **argv)
{
    options->read.progress = on_progress;
    options->read.progress_ends = clear_progress;
    options->read.paths.downloads.on_progress = on_download;
    options->read.limits.size = sizeof options->read.limits;
    const struct option_spec specs[] = {
        HEADING("Limits on input"),
        {OPTION_COUNT, 0, "max-size", "BYTES", &options->read.limits.max_bytes,
         "the largest input, uncompressed (default 2G)", 1, 0x1p50},
        {OPTION_COUNT, 0, "max-depth", "FRAMES", &options->read.limits.max_depth,
         "the deepest stack (default 65536)", 1, 0x1p30},
    };
    TRY(declare_search_options(line, options));
    TRY(declare_options(line, specs));
    TRY(command_line_parse(line, argc, argv));
    return load_options_check(options);
}

static sp_error *check_exists(const char *option, const char *path)
{
    return path && access(path, F_OK) != 0 ? error_system("--%s %s", option, path) : NULL;
}

sp_error *load_options_check(struct load_options *options)
{
    options->read.paths.advice = advice_for;
    options->sources.sysroot = options->read.paths.sysroot;
    vec_each (binary, &options->read.paths.binaries) {
        SCOPED_ELF *file = NULL;
        TRY(error_context(elf_file_open(*binary, &file), "--binary %s", *binary));
    }
    vec_each (folder, &options->read.paths.debug_dirs)
        TRY(check_exists("debug-dir", *folder));
    vec_each (folder, &options->sources.folders)
        TRY(check_exists("source-path", *folder));
    return check_exists("sysroot", options->read.paths.sysroot);
}

void load_options_free(struct load_options *options)
{
    vec_free(&options->read.paths.binaries);
    vec_free(&options->read.paths.debug_dirs);
    vec_free(&options->sources.folders);
    inputs_free(&options->inputs);
    text_free(&options->operands);
}

sp_error *find_operands(const struct command_line *line, struct load_options *options,
                        const char **time)
{
    for (size_t i = 0; i < MAX(line->operand_count, 1u); i++) {
        const char *operand = line->operand_count ? line->operands[i] : DEFAULT_PROFILE;
        TRY(inputs_add(&options->inputs, operand));
        add_option(&options->operands, "", operand);
    }
    TRY(text_check(&options->operands));
    return inputs_narrow(&options->inputs, time);
}

sp_error *load_operands(struct load_options *options, struct warnings *warnings,
                        sp_profile **profile)
{
    struct inputs *inputs = &options->inputs;
    if (inputs->paths.count > 1 || inputs->origin_ns) {
        TRY(inputs_merge(inputs, &options->read, 0, warnings, profile));
    } else {
        TRY(read_any_profile(inputs->paths.items[0], &options->read, profile));
        TRY(inputs_note_file(inputs, inputs->paths.items[0], *profile));
    }
    return warn_of_unused_binaries(warnings, &options->read.paths, profile, 1);
}
