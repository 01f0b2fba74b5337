/* A user's pattern: unanchored, and POSIX extended unless it is plainly written for pprof. */
#pragma once

#include "re2_pattern.h"
#include "stacks.h"

#include "libsample/base/text.h"

#include <regex.h>

struct pattern {
    const char *text; /* NULL while it is not compiled */
    struct re2_pattern *re2;
    regex_t posix; /* if it is neither that nor literal */
    bool is_literal;
};

#define SCOPED_PATTERN SCOPED(pattern_free) struct pattern

/* `text` is borrowed; NULL leaves the pattern unset. */
MUST_USE sp_error *pattern_compile(struct pattern *pattern, const char *text);
/*
 * A profile's own pattern is RE2's and matches whole names; `text` keeps its anchored form. False
 * for one that is not valid, or could tie up the regex engine.
 */
bool pattern_compile_own(struct pattern *pattern, struct text *text, const char *source);
void pattern_free(struct pattern *pattern);
/* A name pasted whole matches too, though C++ names are full of brackets and stars. */
bool pattern_matches(const struct pattern *pattern, const char *name);
/* Of functions that share their code, any one's name will do. */
bool pattern_matches_function(const struct pattern *pattern, const char *name,
                              const char *system_name);
/* What tells a row from its namesakes matches only as part of its name pasted whole. */
bool pattern_matches_row(const struct pattern *pattern, const struct row *row);
/* Adds a pattern that matches a row, and not those whose names only contain its name. */
void add_pattern_for(struct text *pattern, const struct row *row);
/* "no function matches 'X'", with the selection's nearest names. */
void describe_no_match(struct text *message, const char *pattern,
                       const struct selection *selection);
MUST_USE sp_error *error_no_match(const char *pattern, const struct selection *selection);
