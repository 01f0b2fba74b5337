#include "listing.h"

enum { CONTEXT = 3, LONGEST_GAP = 12 };

static sp_error *add_line(struct listing *listing, int64_t number, const struct total *total)
{
    const char *text = source_line(listing->source, number);
    return text || total
               ? vec_push(&listing->rows, (struct listing_row){false, number, text, total})
               : NULL;
}

/* `unlisted` is the first line not yet listed, or else 0. */
static sp_error *add_lines_before(struct listing *listing, int64_t unlisted, int64_t number)
{
    if (number > 0 && (unlisted <= 0 || number - unlisted > LONGEST_GAP)) {
        for (int64_t i = 0; unlisted > 0 && i < CONTEXT; i++)
            TRY(add_line(listing, unlisted + i, NULL));
        if (unlisted > 0 && listing->source->lines.count)
            TRY(vec_push(&listing->rows, (struct listing_row){.is_gap = true}));
        unlisted = number - CONTEXT;
    }
    for (; unlisted < number; unlisted++)
        TRY(add_line(listing, unlisted, NULL));
    return NULL;
}

sp_error *listing_query(struct sources *sources, const struct row *function,
                        const struct line_total **next, const struct line_total *end,
                        struct listing *listing)
{
    const char *file = (*next)->file;
    TRY(sources_get(sources, file, &listing->source));
    int64_t unlisted = equal(file, function->file) ? function->line : 0;
    for (; *next < end && equal((*next)->file, file); ++*next) {
        int64_t number = MIN((*next)->line, (int64_t)INT32_MAX);
        TRY(add_lines_before(listing, unlisted, number));
        TRY(add_line(listing, (*next)->line, &(*next)->total));
        unlisted = number > 0 ? number + 1 : MAX(unlisted, number);
    }
    for (int64_t i = 0; unlisted > 0 && i < CONTEXT; i++) {
        const char *previous = source_line(listing->source, unlisted + i - 1);
        if (previous && *previous == '}')
            break;
        TRY(add_line(listing, unlisted + i, NULL));
    }
    return NULL;
}

void listing_free(struct listing *listing)
{
    vec_free(&listing->rows);
}
