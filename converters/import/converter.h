/*
 * The interface of an importer. Each input format has a folder that defines one `struct converter`.
 *
 * converters/load/read.c offers the start of an input to each `recognizes`, then calls the matching
 * `read`. Formats with raw addresses (perf_data/, gperftools/) replay events into a trace, which
 * symbolizes them. Formats with only callers and callees (gmon/, callgrind/) estimate stacks
 * through call_graph/. The text profiles of pprof and jemalloc (legacy/) have addresses and a
 * memory map. Formats with named frames (perf_script/, folded/, massif/, json/) become samples
 * directly.
 *
 * Input is untrusted. A reader keeps what is intact, and stores a warning for what it skips.
 */
#pragma once

#include "libsample/base/lines.h"
#include "libsample/binary/elf/debug_files.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/input_limits.h"
#include "libsample/profile/masking.h"
#include "libsample/profile/runs.h"

/* How the command lines in an input are treated. */
enum command_policy {
    COMMANDS_AS_STORED, /* unchanged in a pprof input; masked in other formats */
    COMMANDS_MASKED,
    COMMANDS_UNMASKED,
};

struct read_options {
    struct search_paths paths;
    sp_limits limits;
    const char *format; /* NULL to detect it by content */
    bool symbolizes;    /* symbolize what a pprof input lacks, even without search paths */
    enum command_policy commands;
    /* Called periodically during a long read; `total` is 0 if unknown. May be NULL. */
    void (*progress)(const char *name, uint64_t done, uint64_t total);
    /* Called after a read. May be NULL. */
    void (*progress_ends)(void);
};

struct conversion {
    const struct read_options *options;
    const char *name; /* the input's path, or "standard input" */
    int64_t modified; /* the file's time in Unix nanoseconds, or 0 */
    /* The whole input, decompressed and NUL-terminated; for a text format, after decode_text(). A
     * reader may modify it. For a streaming format it is only the start, and `fd` has the rest. */
    byte_vec bytes;
    int fd;              /* -1 if `bytes` contains the whole input */
    struct run_name run; /* a hash of the content; a streaming reader sets it itself */
};

struct converter {
    const char *name; /* selects the format, and is stored as the fact `engine` */
    bool is_text, streams;
    unsigned size_divisor; /* of the limit on size, if the reader needs that much more memory */
    /* Receives about the first 64 KiB. Text is decoded, but may end mid-line. */
    bool (*recognizes)(struct bytes start);
    /* Errors omit the input's name. The caller frees *profile, even after an error. */
    sp_error *(*read)(struct conversion *conversion, sp_profile **profile);
};

extern const struct converter pprof_converter, perf_data_converter, gmon_converter,
    gperftools_converter, callgrind_converter, perf_script_converter, folded_converter,
    jemalloc_converter, pprof_text_converter, massif_converter, cpuprofile_converter,
    speedscope_converter;

/* Appends a command line, masked if required. Every command that a reader finds must use this. */
static inline void conversion_add_command(const struct conversion *conversion, struct text *text,
                                          const char *line)
{
    text_add_command(text, line, SYNTAX_ARGUMENTS,
                     conversion->options->commands == COMMANDS_UNMASKED);
}

/* py-spy adds a frame for each process: process PID:"COMMAND". Returns NULL for other frames. */
const char *command_in_frame(const char *frame);
/* Appends a frame's name, with any such command masked if required. */
void conversion_add_frame_name(const struct conversion *conversion, struct text *text,
                               const char *name);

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

/* Text readers call this after each line. */
static inline void line_progress(const struct conversion *conversion, const struct lines *lines)
{
    if (lines->number % (1 << 15) == 0)
        conversion_progress(conversion, (uint64_t)(lines->at - (char *)conversion->bytes.items),
                            conversion->bytes.count);
}
