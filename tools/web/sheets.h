/* Writes sheets, and the columns of tables, as JSON values for sheet.js and table.js. */
#pragma once

#include "writer.h"

void put_columns(FILE *stream, struct column_list columns);
/* An array of blocks. Without `has_tables`, only the sentences around them. */
MUST_USE sp_error *put_blocks(struct page *page, const struct sheet *sheet, bool has_tables);
/* An object: the blocks, what a chart's symbols mean, and the view's own warnings. */
MUST_USE sp_error *put_sheet(struct page *page, const struct report *report, bool has_tables);
/* Array elements, each with a comma before it unless *is_first. */
void put_warnings(FILE *stream, const struct warnings *warnings, bool are_minor, bool *is_first);
const char *style_name(enum style style);
