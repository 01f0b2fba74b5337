#include "load.h"

#include <unistd.h>

sp_error *declare_search_options(struct command_line *line, struct load_options *options)
{
    const struct option_spec specs[] = {
        HEADING("Finding binaries and sources"),
        {OPTION_LIST, 0, "binary", "EXE", &options->paths.binaries,
         .help = "a program, library or debug file to take names from; may be repeated"},
        {OPTION_TEXT, 0, "sysroot", "DIR", &options->paths.sysroot,
         .help = "a copy of the file system that was profiled"},
        {OPTION_LIST, 0, "debug-dir", "DIR", &options->paths.debug_dirs,
         .help = "a folder of debug files, like /usr/lib/debug; may be repeated"},
        {OPTION_LIST, 0, "source-path", "DIR", &options->sources.folders,
         .help = "a folder that source files have moved to; may be repeated"},
    };
    return declare_options(line, specs);
}

sp_error *declare_load_options(struct command_line *line, struct load_options *options)
{
    options->limits.size = sizeof options->limits;
    const struct option_spec specs[] = {
        HEADING("Limits on input"),
        {OPTION_COUNT, 0, "max-size", "BYTES", &options->limits.max_bytes,
         "the largest input, unpacked (2G)", 1, 0x1p50},
        {OPTION_COUNT, 0, "max-depth", "FRAMES", &options->limits.max_depth,
         "the deepest stack (65536)", 1, 0x1p30},
    };
    TRY(declare_search_options(line, options));
    return declare_options(line, specs);
}

static sp_error *check_exists(const char *option, const char *path)
{
    return path && access(path, F_OK) != 0 ? error_system("--%s %s", option, path) : NULL;
}

sp_error *load_options_check(struct load_options *options)
{
    options->sources.sysroot = options->paths.sysroot;
    vec_each (binary, &options->paths.binaries) {
        SCOPED_ELF *file = NULL;
        TRY(error_context(elf_file_open(*binary, &file), "--binary %s", *binary));
    }
    vec_each (folder, &options->paths.debug_dirs)
        TRY(check_exists("debug-dir", *folder));
    vec_each (folder, &options->sources.folders)
        TRY(check_exists("source-path", *folder));
    return check_exists("sysroot", options->paths.sysroot);
}

void load_options_free(struct load_options *options)
{
    vec_free(&options->paths.binaries);
    vec_free(&options->paths.debug_dirs);
    vec_free(&options->sources.folders);
}

sp_error *load_profile(const char *path, const struct load_options *options, sp_profile **profile)
{
    TRY(sp_profile_read(path, &options->limits, profile));
    return error_context(sp_profile_validate(*profile), "%s", input_name(path));
}
