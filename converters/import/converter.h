/* What a reader of a foreign format has to offer. read.h puts the readers to use. */
#pragma once

#include "libsample/base/lines.h"
#include "libsample/binary/debug_files.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/input_limits.h"
#include "libsample/profile/masking.h"
#include "libsample/profile/runs.h"

/* What becomes of the command lines in an input. */
enum command_policy {
    COMMANDS_AS_STORED, /* a profile's stay as they are; those of other formats are masked */
    COMMANDS_MASKED,
    COMMANDS_WHOLE,
};

struct read_options {
    struct search_paths paths;
    sp_limits limits;
    const char *format;   /* NULL to tell by content */
    bool names_addresses; /* symbolize what a pprof input lacks, even without search paths */
    enum command_policy commands;
    /* Called now and then during a long read; `total` is 0 if unknown. May be NULL. */
    void (*progress)(const char *name, uint64_t done, uint64_t total);
    /* The same for a long merge, in files; and the end of a read or a merge. Both may be NULL. */
    void (*merge_progress)(size_t done, size_t total);
    void (*progress_ends)(void);
};

struct conversion {
    const struct read_options *options;
    const char *name; /* the input's path, or "standard input" */
    int64_t modified; /* the file's time in Unix seconds, or 0 */
    /*
     * The whole input, unpacked and followed by a NUL; for a text format, through decode_text().
     * A reader may change it. For a streaming format it is only the start, and `fd` has the rest.
     */
    byte_vec bytes;
    int fd;              /* -1 if `bytes` is all there is */
    struct run_name run; /* from the content; a streaming reader sets it itself */
};

struct converter {
    const char *name; /* as the user may give it, and as the fact `engine` gives it */
    bool is_text, streams;
    /* Looks at no more than the first 64 KiB or so. Text is decoded, but may end inside a line. */
    bool (*recognizes)(struct bytes start);
    /* Errors do not repeat the input's name. *profile is the caller's to free, even after one. */
    sp_error *(*read)(struct conversion *conversion, sp_profile **profile);
};

extern const struct converter pprof_converter, perf_data_converter, gmon_converter,
    gperftools_converter, callgrind_converter, perf_script_converter, folded_converter;

/* Every command line that a reader finds goes through this. */
static inline void conversion_add_command(const struct conversion *conversion, struct text *text,
                                          const char *line)
{
    text_add_command(text, line, SYNTAX_ARGUMENTS, conversion->options->commands == COMMANDS_WHOLE);
}

/* Sets the fact `command` of the conversion's run. */
MUST_USE static inline sp_error *conversion_set_command(const struct conversion *conversion,
                                                        sp_profile *profile, const char *line)
{
    SCOPED_TEXT command = {0};
    conversion_add_command(conversion, &command, line);
    TRY(text_check(&command));
    return fact_set_text(profile, conversion->run.text, FACT_COMMAND, text_string(&command));
}

static inline void conversion_progress(const struct conversion *conversion, uint64_t done,
                                       uint64_t total)
{
    if (conversion->options->progress)
        conversion->options->progress(conversion->name, done, total);
}

/* For a text reader to call after each line. */
static inline void line_progress(const struct conversion *conversion, const struct lines *lines)
{
    if (lines->number % (1 << 15) == 0)
        conversion_progress(conversion, (uint64_t)(lines->at - (char *)conversion->bytes.items),
                            conversion->bytes.count);
}
