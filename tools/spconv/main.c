#include "converters/load/read.h"
#include "libsample/analysis/quality/quality.h"
#include "tools/common/load.h"
#include "tools/common/messages.h"
#include "tools/common/process.h"

static sp_error *run(int argc, char **argv)
{
    SCOPED(command_line_free)
    struct command_line line = {
        .tool = "spconv",
        .usage = "[OPTION]... INPUT -o OUT",
        .description =
            "Convert another profiler's output into a symbolized profile.\nThe other tools read "
            "the same formats directly; a converted file no longer needs\nthe binaries.",
        .examples = "  spconv perf.data -o converted.pb.gz\n  spconv gmon.out --binary ./prog-pg "
                    "-o converted.pb.gz\n  spconv profile.pb.gz --binary ./prog -o named.pb.gz\n",
        .exit_status = "0 when done; 2 after an error, which leaves OUT as it was.",
    };
    SCOPED(load_options_free) struct load_options load = {0};
    const char *output = NULL;
    int format = -1;
    bool whole_commands = false;
    const struct option_spec specs[] = {
        HEADING("Converting"),
        {OPTION_TEXT, 'o', "output", "FILE", &output, .help = "the profile to write"},
        {OPTION_CHOICE, 0, "from", FORMAT_NAMES, &format,
         .help = "the input's format, if it is not detected correctly"},
        WHOLE_COMMANDS_OPTION(&whole_commands),
    };
    TRY(declare_options(&line, specs));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    if (!output || line.operand_count != 1)
        return error_usage("give one input and -o OUT");
    TRY(check_binary_output(output));

    char formats[] = FORMAT_NAMES, *rest = formats;
    for (int i = 0; i <= format; i++)
        load.read.format = strsep(&rest, "|");
    load.read.symbolizes = true;
    load.read.commands = whole_commands ? COMMANDS_UNMASKED : COMMANDS_MASKED;
    SCOPED_PROFILE *profile = NULL;
    TRY(read_any_profile(line.operands[0], &load.read, &profile));
    TRY(sp_profile_write(profile, output));

    SCOPED_WARNINGS warnings = {0};
    struct stacks stacks;
    TRY(stacks_measure(profile, NULL, &stacks));
    TRY(warn_of_runs(&warnings, &stacks));
    TRY(warn_of_samples(&warnings, &stacks));
    SCOPED_TEXT file = {0};
    add_option(&file, "", output);
    say_warnings(&warnings, equal(output, "-") ? NULL : text_string(&file));
    return say_written(profile, output);
}

int main(int argc, char **argv)
{
    prepare_process_for_loading();
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
