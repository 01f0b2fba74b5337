/* An output stream's width and colour support, and the display width of text. */
#pragma once

#include "libsample/base/escape.h"

enum { TAB_STOP = 4 };                       /* in source code */
enum { WARM_PERCENT = 2, HOT_PERCENT = 10 }; /* the shares that stand out */
enum style { STYLE_NONE, STYLE_BOLD, STYLE_DIM, STYLE_HOT, STYLE_WARM, STYLE_GOOD };

struct terminal {
    FILE *stream;
    size_t width; /* SIZE_MAX for a pipe or a file, where nothing is cut */
    bool has_colour;
};

struct terminal terminal_of(FILE *stream);
void set_style(const struct terminal *terminal, enum style style);
enum style style_for_share(double percent);
/* Prints prose, escaped and wrapped between words. Lines after the first start at `indent`. */
void print_indented(const struct terminal *terminal, size_t indent, enum style style,
                    const char *format, ...) PRINTF_LIKE(4);
#define print_line(terminal, ...) print_indented(terminal, 0, __VA_ARGS__)

/* These take text that has been through ESCAPE_PLAIN. */
size_t display_width(const char *text);
/* How many leading bytes fit in `width` columns. */
size_t bytes_within(const char *text, size_t width);
/* The same for prose, which is wrapped between words. */
size_t bytes_of_line(const char *text, size_t width);
