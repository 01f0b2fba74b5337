#include "messages.h"
#include "advice.h"

#include "terminal.h"

#include "libsample/analysis/select/units.h"
#include "libsample/base/escape.h"
#include "libsample/base/output.h"
#include "libsample/profile/runs.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

enum { LONGEST_MESSAGE = 8192 };

/* The state of the terminal itself, which all threads share. */
static bool progress_is_showing, has_told_of_downloads;

static bool swap_progress_state(bool is_showing)
{
    return __atomic_exchange_n(&progress_is_showing, is_showing, __ATOMIC_RELAXED);
}

/* A job in the background must not draw over the shell's prompt. */
static bool owns_terminal(void)
{
    const char *kind = getenv("TERM");
    pid_t foreground = isatty(STDERR_FILENO) ? tcgetpgrp(STDERR_FILENO) : 0;
    return (foreground == getpgrp() || foreground < 0) && !(kind && equal(kind, "dumb"));
}

static void write_line(const char *format, va_list arguments, bool is_progress)
{
    char message[LONGEST_MESSAGE];
    vsnprintf(message, sizeof message, format, arguments);
    SCOPED_TEXT line = {0};
    text_printf(&line, "%s: ", program_invocation_short_name);
    text_add_escaped(&line, message, ESCAPE_PLAIN);
    if (is_progress)
        text_cut(&line, bytes_within(text_string(&line), terminal_of(stderr).width - 1));
    fprintf(stderr, "%s%s%s", line.failed ? "out of memory" : text_string(&line),
            swap_progress_state(is_progress) ? "\033[K" : "", is_progress ? "\r" : "\n");
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments, false);
    va_end(arguments);
}

void say_warnings(const struct warnings *warnings)
{
    SCOPED_TEXT text = {0};
    vec_each (warning, &warnings->list)
        if (!warning->is_aside)
            say("warning: %s", advised_warning(&text, warning));
    const char *rest = warnings_aside_line(&text, warnings);
    if (rest)
        say("%s", rest);
}

int exit_status_for(sp_error *error, int failure)
{
    if (!error)
        return 0;
    SCOPED_TEXT text = {0};
    say("%s", advised_error(&text, error));
    sp_error_free(error);
    return failure;
}

void show_progress(const char *format, ...)
{
    if (!owns_terminal())
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments, true);
    va_end(arguments);
}

void clear_progress(void)
{
    if (swap_progress_state(false))
        fputs("\033[K", stderr);
}

void show_download(const struct download *download, const char *way_out, bool is_recording)
{
    if (!download->is_slow)
        return;
    if (download->is_over)
        return clear_progress();
    if (!__atomic_exchange_n(&has_told_of_downloads, true, __ATOMIC_RELAXED))
        say("waiting for debuginfod to send the names of %s; %s", base_name(download->name),
            way_out);
    SCOPED_TEXT size = {0};
    text_add(&size,
             download->bytes ? format_value((double)download->bytes, "bytes").text : "no data");
    if (download->total_bytes)
        text_printf(&size, " of %s", format_value((double)download->total_bytes, "bytes").text);
    if (!is_recording)
        show_progress("debuginfod, %s: %s in %.0f s; %s", base_name(download->name),
                      text_string(&size), (double)(monotonic_ns() - download->start_ns) / NS_PER_S,
                      way_out);
}

sp_error *say_written(const sp_profile *profile, const char *path)
{
    struct stacks stacks;
    SCOPED_TEXT title = {0};
    int64_t runs;
    TRY(stacks_measure(profile, NULL, &stacks));
    TRY(count_runs(profile, &runs));
    describe_profile(&title, &stacks, runs);
    say("wrote %s: %s", equal(path, "-") ? "standard output" : path, text_string(&title));
    return NULL;
}

sp_error *check_binary_output(const char *path)
{
    if (equal(path, "-") && isatty(STDOUT_FILENO))
        return error_argument(
            "a profile is binary, and standard output is a terminal; name a file with -o");
    return output_check(path);
}

void say_embedded(const string_vec *files)
{
    vec_each (file, files)
        say("embedded source from %s", *file);
}
