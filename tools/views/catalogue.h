/* The list of views, and the command-line flags that choose one. */
#pragma once

#include "report.h"

enum { MAX_VIEWS = 32 };

/* In the order of menus; NULL past the last. */
const struct view_kind *view_at(size_t index);
/* NULL if there is none. */
const struct view_kind *view_named(const char *name);

struct view_flags {
    struct view_request request; /* set `rows` before parsing */
    bool is_default;             /* no flag chose the view */
    bool is_set[MAX_VIEWS];
    const char *arguments[MAX_VIEWS];
};

MUST_USE sp_error *declare_view_flags(struct command_line *line, const char *heading,
                                      struct view_flags *flags);
/* Call after parsing. Completes `flags->request`, whose kind is `by_default` without a flag. */
MUST_USE sp_error *choose_view(struct view_flags *flags, const struct view_kind *by_default);
/* Appends the flags for a request, each after a space. */
void add_view_flags(struct text *command, const struct view_request *request);
