#include "listing.h"

enum { MAX_GAP_LINES = 12 }; /* eliding a shorter gap would save little beside its context */

static sp_error *add_line(struct listing *listing, int64_t number, const struct total *total)
{
    const char *text = source_line(listing->source, number);
    return text || total
               ? vec_push(&listing->rows, (struct listing_row){false, number, text, total})
               : NULL;
}

/* `resume` is the first line not yet listed, or 0 if unknown. */
static sp_error *add_lines_before(struct listing *listing, int64_t resume, int64_t number)
{
    if (number > 0 && (resume <= 0 || number - resume > MAX_GAP_LINES)) {
        for (int64_t i = 0; resume > 0 && i < CONTEXT_LINES; i++)
            TRY(add_line(listing, resume + i, NULL));
        if (resume > 0 && listing->source->lines.count)
            TRY(vec_push(&listing->rows, (struct listing_row){.is_gap = true}));
        resume = number - CONTEXT_LINES;
    }
    for (; resume < number; resume++)
        TRY(add_line(listing, resume, NULL));
    return NULL;
}

sp_error *listing_query(struct sources *sources, const struct row *function,
                        const struct line_total **next, const struct line_total *end,
                        struct listing *listing)
{
    const char *file = (*next)->file;
    TRY(sources_get(sources, file, &listing->source));
    int64_t resume = equal(file, function->file) ? function->line : 0;
    for (; *next < end && equal((*next)->file, file); ++*next) {
        int64_t number = MIN((*next)->line, (int64_t)INT32_MAX);
        TRY(add_lines_before(listing, resume, number));
        TRY(add_line(listing, (*next)->line, &(*next)->total));
        resume = number > 0 ? number + 1 : MAX(resume, number);
    }
    for (int64_t i = 0; resume > 0 && i < CONTEXT_LINES; i++) {
        const char *previous = source_line(listing->source, resume + i - 1);
        if (previous && ends_function(previous))
            break;
        TRY(add_line(listing, resume + i, NULL));
    }
    return NULL;
}

void listing_free(struct listing *listing)
{
    vec_free(&listing->rows);
}
