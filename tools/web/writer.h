/* What the parts of the page's data share. Each put_*() writes members of one JSON object. */
#pragma once

#include "layout.h"
#include "reports.h"

struct page {
    const struct page_request *request;
    const struct stacks *stacks; /* of the profile, or of the new side's first */
    struct layout layout;
    struct page_reports reports; /* none in a comparison */
    struct source_paths source_paths;
    struct sources sources;
    struct warnings own_warnings; /* such as missing source files */
    struct interner embedded;     /* the files whose text is in the page */
    FILE *stream;
};

/* Writes `before`, then the text. Control characters become visible escapes, as in a terminal. */
void put_string(FILE *stream, const char *before, const char *text);
/* The same for code, whose tabs stay. */
void put_code(FILE *stream, const char *before, const char *text);
/* Escapes the texts, and shortens them to `width` so that they stay apart. */
MUST_USE sp_error *shorten_all(string_vec *texts, enum column_kind kind, size_t width,
                               struct arena *arena);
MUST_USE sp_error *note_embedded(struct page *page, const struct source_text *source);

enum { COMMAND_WIDTH = 72 }; /* in a table */
