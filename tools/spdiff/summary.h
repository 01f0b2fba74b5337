/* The findings as sentences, shared by all formats. Each function appends to its text. */
#pragma once

#include "diff.h"

/* Lists the available measures, headline first. Returns their count. */
size_t measures_in_order(const struct diff *diff, const struct measure *measures[MEASURE_COUNT]);
/* "CPU time per run: 1.00 s to 1.25 s, an increase (...)". */
void describe_measure(const struct measure *measure, struct text *line);
/* "f is called more often, and each call takes as long as before."; nothing without timed calls. */
void describe_timed_calls(const struct diff *diff, struct text *line);
/* "f has grown by more than 5% of the base total". */
void describe_failure(const struct diff *diff, struct text *line);
/* "Gate: unsure. ..." */
void describe_gate(const struct diff *diff, struct text *line);
/* "Cause: f, inclusive cost +12 ms (...), largest at f.c:3, in a new call to g." */
void describe_regression(const struct diff *diff, const struct regression *regression,
                         struct text *line);
/* The measures, the gate and the causes, one per line. */
void describe_all(const struct diff *diff, struct text *lines);

const char *gate_name(enum gate_answer answer);
