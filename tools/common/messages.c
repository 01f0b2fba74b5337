#include "messages.h"

#include "advice.h"
#include "terminal.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/select/units.h"
#include "libsample/base/escape.h"
#include "libsample/base/output.h"
#include "libsample/profile/runs.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

enum { MAX_MESSAGE_SIZE = 8192 };

/* The state of standard error, which all threads share. */
static bool quiet_is_set, progress_is_showing, has_announced_download;

void set_quiet(bool quiet)
{
    quiet_is_set = quiet;
}

bool is_quiet(void)
{
    return quiet_is_set;
}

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

void print_message(enum message_kind kind, const char *format, ...)
{
    bool is_progress = kind == MESSAGE_PROGRESS;
    if ((quiet_is_set && kind != MESSAGE_ALWAYS) || (is_progress && !owns_terminal()))
        return;
    char message[MAX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    SCOPED_TEXT line = {0};
    text_printf(&line, "%s: ", program_invocation_short_name);
    text_add_escaped(&line, message, ESCAPE_PLAIN);
    if (is_progress)
        text_truncate(&line, bytes_within(text_string(&line), terminal_of(stderr).width - 1));
    fprintf(stderr, "%s%s%s", line.failed ? "out of memory" : text_string(&line),
            swap_progress_state(is_progress) ? "\033[K" : "", is_progress ? "\r" : "\n");
}

void say_warnings(const struct warnings *warnings, const char *info_arguments)
{
    SCOPED_TEXT text = {0};
    bool has_more = false;
    vec_each (warning, &warnings->list) {
        if (warning->is_minor)
            continue;
        if (info_arguments && warning->is_in_info) {
            say("warning: %s", brief_warning(&text, warning));
            has_more |= warning_detail(&text, warning, 0) != NULL;
            continue;
        }
        say("warning: %s", warning_headline(&text, warning));
        const char *detail;
        for (size_t i = 0; (detail = warning_detail(&text, warning, i)); i++)
            say("  %s", detail);
    }
    const char *minor = minor_warnings(&text, warnings);
    if (has_more || minor)
        say("for %s%s%s, run: sprep --info%s", has_more ? "advice" : "",
            has_more && minor ? " and " : "", minor ?: "", info_arguments ?: " FILE");
}

int exit_status_for(sp_error *error, int failure)
{
    if (!error)
        return 0;
    SCOPED_TEXT text = {0};
    say_always("%s", advised_error(&text, error));
    sp_error_free(error);
    return failure;
}

void clear_progress(void)
{
    if (swap_progress_state(false))
        fputs("\033[K", stderr);
}

void show_download(const struct download *download, const char *how_to_skip, bool is_recording)
{
    if (!download->is_slow)
        return;
    if (download->is_finished)
        return clear_progress();
    if (!__atomic_exchange_n(&has_announced_download, true, __ATOMIC_RELAXED))
        say("waiting for debuginfod to send the names of %s; %s", base_name(download->name),
            how_to_skip);
    SCOPED_TEXT size = {0};
    text_add(&size,
             download->bytes ? format_value((double)download->bytes, "bytes").text : "no data");
    if (download->total_bytes)
        text_printf(&size, " of %s", format_value((double)download->total_bytes, "bytes").text);
    if (!is_recording)
        show_progress("debuginfod, %s: %s in %.0f s; %s", base_name(download->name),
                      text_string(&size), (double)(monotonic_ns() - download->start_ns) / NS_PER_S,
                      how_to_skip);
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
    size_t installed = 0;
    vec_each (file, files)
        if (is_installed_script(*file))
            installed++;
        else
            say("embedded source from %s", *file);
    if (installed)
        say("embedded source from %zu file%s of the runtime and of installed packages", installed,
            installed == 1 ? "" : "s");
}
