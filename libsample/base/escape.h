/* Names in a profile may contain any bytes. Escaping makes them inert in each output format. */
#pragma once

#include "text.h"

#include <stdio.h>

enum escape {
    ESCAPE_PLAIN,    /* controls and invalid UTF-8 become \xNN; the other kinds escape them too */
    ESCAPE_JSON,     /* a quoted string */
    ESCAPE_SCRIPT,   /* a JSON string that is safe inside an HTML script element */
    ESCAPE_CSV,      /* a field that a spreadsheet does not evaluate as a formula */
    ESCAPE_XML,      /* text, or an attribute's value */
    ESCAPE_MARKDOWN, /* text, also inside a table */
};

void text_add_escaped(struct text *text, const char *name, enum escape kind);
void put_escaped(FILE *stream, const char *name, enum escape kind);
