/* Patterns in the syntax of RE2, which is pprof's. */
#pragma once

#include "libsample/base/common.h"

struct re2_pattern;

/* Whether the text has something that POSIX lacks, or reads as nobody would mean it. */
bool is_written_for_re2(const char *text);
/* The error's message is the bare cause. */
MUST_USE sp_error *re2_compile(const char *text, struct re2_pattern **pattern);
bool re2_matches(struct re2_pattern *pattern, const char *name);
void re2_release(struct re2_pattern **pattern);
