/* Text for people: how wide it may be, and whether it has colour. */
#pragma once

#include "libsample/base/escape.h"

enum style { STYLE_NONE, STYLE_BOLD, STYLE_DIM, STYLE_HOT, STYLE_WARM, STYLE_GOOD };

struct terminal {
    FILE *stream;
    size_t width; /* SIZE_MAX for a pipe or a file, where nothing is cut */
    bool has_colour;
};

struct terminal terminal_of(FILE *stream);
void set_style(const struct terminal *terminal, enum style style);
enum style style_for_share(double percent);
/* A line of prose, made plain text and folded between words. */
void print_line(const struct terminal *terminal, enum style style, const char *format, ...)
    PRINTF_LIKE(3);

/* These take text that has been through ESCAPE_PLAIN. */
size_t display_width(const char *text);
/* How many leading bytes fit in `width` columns. */
size_t bytes_within(const char *text, size_t width);
