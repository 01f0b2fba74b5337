/*
 * A user's pattern: an unanchored regular expression in pprof's syntax. It also matches a name that
 * equals its text, so that "f(char**)" can be pasted from a report even though it is not a valid
 * expression. Errors are therefore known only after matching: call pattern_check() then.
 */
#pragma once

#include "re2_pattern.h"
#include "stacks.h"

#include "libsample/base/text.h"

struct pattern {
    const char *text;        /* borrowed; NULL if unset, which matches nothing */
    struct re2_pattern *re2; /* NULL for a plain substring, and after an error */
    sp_error *error;         /* a syntax error is dropped once a name equals the text */
    bool is_substring;
};

MUST_USE sp_error *pattern_compile(struct pattern *pattern, const char *text);
/* Fails if the pattern was too complex for some name, or is invalid and equalled none. */
MUST_USE sp_error *pattern_check(struct pattern *pattern);
void pattern_free(struct pattern *pattern);
bool pattern_matches(struct pattern *pattern, const char *name);
/* Functions that the linker folded into one copy match by any of their names. */
bool pattern_matches_function(struct pattern *pattern, const char *name, const char *system_name);
/* Whether the text, or a part quoted as ^\Q...\E$, is a disambiguated name such as "f (a.c)". */
bool pattern_is_full_name(struct pattern *pattern, const sp_function *function,
                          const char *library);
/* Matches by function name, exact symbol or exact disambiguated name. */
bool pattern_matches_row(struct pattern *pattern, const struct row *row);
/* Appends a pattern that matches the row, but no longer name that contains the row's. */
void add_pattern_for(struct text *pattern, const struct row *row);
/* "no function matches 'X'", with the most similar names in the selection. */
void describe_no_match(struct text *message, const char *pattern,
                       const struct selection *selection);
MUST_USE sp_error *error_no_match(const char *pattern, const struct selection *selection);
