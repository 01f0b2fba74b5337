/* Renders a sheet as text for a terminal or a pipe, or as Markdown. */
#pragma once

#include "sheet.h"

#include "libsample/analysis/select/warnings.h"

enum { TERM_WIDTH = 15 }; /* of the terms in a list */

/* A block's whole text. `show_all` completes "...; SHOW_ALL shows all.", and may be NULL if the
 * front end has another way. The result may be in `buffer`. */
const char *block_text(const struct block *block, const char *show_all, struct text *buffer);

MUST_USE sp_error *print_sheet(const struct sheet *sheet, const struct terminal *terminal);
MUST_USE sp_error *print_markdown(const struct sheet *sheet, const struct warnings *warnings,
                                  FILE *stream);
