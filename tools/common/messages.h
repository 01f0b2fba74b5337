/*
 * Everything that a tool prints on standard error. A line starts with the tool's name, and control
 * characters in it are escaped.
 *
 * The rest of this folder is other code that the tools share:
 *   options, load, view_options         the command line, and loading the profiles that it names
 *   advice                              the remedy for each error and warning
 *   terminal, table, shorten            text that fits the terminal; a pipe gets it uncut
 *   records                             JSON and CSV
 *   process, scratch                    process-wide settings, and temporary folders
 *   repeated_input                      the same standard input for every run of a command
 *
 * A warning that `sprep --info` can show again is printed as one line, followed at the end by
 * that command. Any other is printed with its remedy. -q silences everything here
 * but say_always() and errors.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/binary/elf/download.h"

enum { EXIT_REGRESSION = 1, EXIT_ERROR = 2, EXIT_UNSURE = 3 };

/* Call before any thread starts. */
void set_quiet(bool quiet);
bool is_quiet(void);

enum message_kind { MESSAGE_NOTE, MESSAGE_ALWAYS, MESSAGE_PROGRESS };
void print_message(enum message_kind kind, const char *format, ...) PRINTF_LIKE(2);
#define say(...) print_message(MESSAGE_NOTE, __VA_ARGS__)
#define say_always(...) print_message(MESSAGE_ALWAYS, __VA_ARGS__)
/* The minor warnings share a line. `info_arguments` follow "sprep --info", each after a space; NULL
 * prints the other warnings in full. */
void say_warnings(const struct warnings *warnings, const char *info_arguments);
/* Prints and frees the error; returns `failure` if there was one, and 0 otherwise. */
int exit_status_for(sp_error *error, int failure);

/* A line that the next one replaces. It appears on a terminal only. */
#define show_progress(...) print_message(MESSAGE_PROGRESS, __VA_ARGS__)
void clear_progress(void);
/* Announces the first slow download, with `how_to_skip`. Every slow download also shows its
 * progress, unless a recording is using the terminal. */
void show_download(const struct download *download, const char *how_to_skip, bool is_recording);

/* "wrote FILE: 1.25 s of CPU time, ...". */
MUST_USE sp_error *say_written(const sp_profile *profile, const char *path);
/* Fails early if the file cannot be written, or is a terminal. */
MUST_USE sp_error *check_binary_output(const char *path);
/* Lists the source files copied into an output, so that none is shared unnoticed. */
void say_embedded(const string_vec *files);
