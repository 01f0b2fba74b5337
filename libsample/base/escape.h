/* Names from a profile may hold anything. These keep them plain text wherever they are written. */
#pragma once

#include "text.h"

#include <stdio.h>

enum escape {
    ESCAPE_PLAIN, /* control characters and stray bytes become \xNN; every other kind does so too */
    ESCAPE_JSON,  /* a quoted string */
    ESCAPE_SCRIPT,   /* a JSON string that is safe inside an HTML script element */
    ESCAPE_CSV,      /* a field that no spreadsheet takes for a formula */
    ESCAPE_XML,      /* text, or an attribute's value */
    ESCAPE_MARKDOWN, /* text, also inside a table */
};

void text_add_escaped(struct text *text, const char *name, enum escape kind);
void put_escaped(FILE *stream, const char *name, enum escape kind);
