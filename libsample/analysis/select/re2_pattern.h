/* Regular expressions in pprof's syntax, which is RE2's as Go implements it, run on PCRE2. */
#pragma once

#include "libsample/base/common.h"

struct re2_pattern;

/* A syntax error has the kind SP_ERROR_ARGUMENT, and its message is only the cause. */
MUST_USE sp_error *re2_compile(const char *text, struct re2_pattern **pattern);
/* The search is unanchored. */
enum re2_result { RE2_NO_MATCH, RE2_MATCH, RE2_TOO_COMPLEX };
enum re2_result re2_search(struct re2_pattern *pattern, const char *name);
void re2_release(struct re2_pattern **pattern);
