/* What the page needs to fill some tables itself, for any selection or function. */
#pragma once

#include "sheet.h"

#include "libsample/analysis/source/sources.h"

extern const struct column_list function_columns, group_columns, edge_columns, listing_columns;

/* The name, self cost, its share, inclusive cost and its share. */
#define FUNCTION_HEADING "%s: %s (%s) self, %s (%s) inclusive"
#define CALLERS_SUBJECT "Called by"
#define CALLEES_SUBJECT "Calls to"
#define NO_LINE_TEXT "(code without a line number)"
/* A line leads to its costliest call if that has more than this share of the line. */
#define MIN_CALL_SHARE 0.1

/* What follows a file's path above its listing: any reason to doubt or miss the text. */
const char *source_note(const struct sources *sources, const struct source_text *source);
