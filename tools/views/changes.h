/* The rows of a comparison, for spdiff's tables and its page. */
#pragma once

#include "sheet.h"

#include "libsample/analysis/diff/line_changes.h"

struct change_row {
    struct entry entry;
    double base, new, change, margin;
    const char *verdict;
    int64_t base_line;
    const char *text;
};

extern const struct column_list function_change_columns, line_change_columns;

enum style style_of_change(const struct change *change);
const char *changes_subject(enum cost_kind kind);
/* "added" or "removed" if only one side has samples of the function, and otherwise "". */
const char *presence_of(const struct compared_function *function);
/* The verdicts of these rows are allocated in the sheet. */
struct change_row function_change_row(struct sheet *sheet, const struct compared_function *function,
                                      const struct change *change);
struct change_row line_change_row(struct sheet *sheet, const struct matched_line *line,
                                  const struct change *change);
