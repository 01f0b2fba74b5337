/* Shortens text to a number of columns. */
#pragma once

#include "libsample/base/arena.h"
#include "libsample/base/text.h"

/* Adds an escaped name, dropping its directories, template arguments, parameters, then middle. */
void add_shortened(struct text *out, const char *name, size_t width);

/* The end of `name`: "print" for "go/printer.(*printer).print". */
const char *without_scope(const char *name);

/* Replaces each of a column's escaped names with one that fits its width, and keeps what
 * distinguishes it. Different names stay different. The new names are allocated in the arena. */
MUST_USE sp_error *shorten_names(const char **names, const size_t *widths, size_t count,
                                 struct arena *arena);
/* A first step for command lines: drops the words that most commands of a program share. */
MUST_USE sp_error *shorten_commands(const char **commands, size_t count, size_t width,
                                    struct arena *arena);
