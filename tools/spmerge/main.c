#include "libsample/profile/encoder.h"
#include "tools/common/load.h"
#include "tools/common/messages.h"
#include "tools/common/process.h"

static sp_error *run(int argc, char **argv)
{
    SCOPED(command_line_free)
    struct command_line line = {
        .tool = "spmerge",
        .usage = "[OPTION]... -o OUT FILE|FOLDER...",
        .description =
            "Sum profiles exactly, whatever their load addresses, rates and units.\nRuns stay "
            "apart inside the result, so spdiff can still see their spread.",
        .examples = "  spmerge -o all.pb.gz base.pb.gz new.pb.gz\n  spmerge --drop-labels -o "
                    "total.pb.gz runs/\n",
        .exit_status = "0 when done; 2 after an error, which leaves OUT as it was.",
    };
    SCOPED(load_options_free) struct load_options load = {0};
    const char *output = NULL, *list = NULL;
    bool drop_labels = false;
    const struct option_spec specs[] = {
        HEADING("Merging"),
        {OPTION_TEXT, 'o', "output", "FILE", &output,
         .help = "the merged profile; it may be one of the inputs"},
        {OPTION_TEXT, 0, "files-from", "FILE", &list,
         .help = "read more input paths from FILE, one per line"},
        {OPTION_FLAG, 0, "drop-labels", NULL, &drop_labels,
         .help = "sum over runs, processes and threads, so that the file does not grow with the "
                 "number of runs"},
    };
    TRY(declare_options(&line, specs));
    TRY(parse_with_load_options(&line, &load, argc, argv));
    if (!output || (!line.operand_count && !list))
        return error_usage("give -o OUT and at least one input");
    TRY(check_binary_output(output));

    SCOPED(inputs_free) struct inputs inputs = {0};
    SCOPED_WARNINGS warnings = {0};
    SCOPED_PROFILE *sum = NULL;
    for (size_t i = 0; i < line.operand_count; i++)
        TRY(inputs_add(&inputs, line.operands[i]));
    if (list)
        TRY(inputs_add_list(&inputs, list));
    TRY(inputs_merge(&inputs, &load.read, drop_labels ? SP_MERGE_DROP_LABELS : 0, &warnings, &sum));
    TRY(warn_of_unused_binaries(&warnings, &load.read.paths, &sum, 1));
    TRY(profile_write_in_parallel(sum, output));
    say_warnings(&warnings, NULL);
    return say_written(sum, output);
}

int main(int argc, char **argv)
{
    prepare_process_for_loading();
    return exit_status_for(run(argc, argv), EXIT_ERROR);
}
