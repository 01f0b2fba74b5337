/* What a tool says on standard error. */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/binary/download.h"

enum { EXIT_REGRESSION = 1, EXIT_ERROR = 2, EXIT_UNSURE = 3 };

/* One line, "TOOL: ...", in which names stay plain text. */
void say(const char *format, ...) PRINTF_LIKE(1);
/* Those that were set aside share one short line. */
void say_warnings(const struct warnings *warnings);
/* Says and frees the error; returns `failure` if there was one, and 0 otherwise. */
int exit_status_for(sp_error *error, int failure);

/* A line that the next one replaces. It appears on a terminal only. */
void show_progress(const char *format, ...) PRINTF_LIKE(1);
void clear_progress(void);
/*
 * The first slow download gets a line, which ends in the `way_out`, and each shows its progress
 * unless a recording is using the terminal.
 */
void show_download(const struct download *download, const char *way_out, bool is_recording);

/* "wrote FILE: 1.25 s of CPU time, ...". */
MUST_USE sp_error *say_written(const sp_profile *profile, const char *path);
/* Fails early if the file cannot be written, or is a terminal. */
MUST_USE sp_error *check_binary_output(const char *path);
/* Names every file whose text has gone into an output, so that none leaves the machine unnoticed.
 */
void say_embedded(const string_vec *files);
