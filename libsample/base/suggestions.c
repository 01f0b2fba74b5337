#include "suggestions.h"

#include <ctype.h>

/* The prefixes that are compared; edit distance costs their product. */
enum { MAX_WANTED_PREFIX = 64, MAX_NAME_PREFIX = 400 };
enum { LETTERS_PER_EDIT = 4 };

/* The case-insensitive edit distance from `wanted` to the closest substring of `name`. */
static size_t distance_within(const char *wanted, size_t size, const char *name)
{
    size_t costs[MAX_WANTED_PREFIX + 1], best = size;
    for (size_t i = 0; i <= size; i++)
        costs[i] = i;
    for (size_t at = 0; name[at] && at < MAX_NAME_PREFIX; at++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= size; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)wanted[i - 1]) !=
                                          tolower((unsigned char)name[at]));
            diagonal = costs[i];
            costs[i] = MIN(replaced, MIN(costs[i], costs[i - 1]) + 1);
        }
        best = MIN(best, costs[size]);
    }
    return best;
}

bool suggestions_offer(struct suggestions *suggestions, const char *name)
{
    __typeof__(*suggestions->nearest) *nearest = suggestions->nearest;
    size_t size = strnlen(suggestions->wanted, MAX_WANTED_PREFIX),
           distance = distance_within(suggestions->wanted, size, name),
           edit_cost = suggestions->is_whole_name ? LETTERS_PER_EDIT : MAX_NAME_PREFIX,
           score = distance * edit_cost + strnlen(name, MAX_NAME_PREFIX), at = 0;
    for (; at < MAX_SUGGESTIONS && nearest[at].name && nearest[at].score <= score; at++)
        if (equal(nearest[at].name, name))
            return false;
    if (2 * distance > size || at == MAX_SUGGESTIONS)
        return false;
    memmove(&nearest[at + 1], &nearest[at], (MAX_SUGGESTIONS - at) * sizeof *nearest);
    nearest[at].name = name;
    nearest[at].score = score;
    return true;
}

void suggestions_describe(const struct suggestions *suggestions, struct text *message)
{
    for (size_t i = 0; i < MAX_SUGGESTIONS && suggestions->nearest[i].name; i++)
        text_printf(message, "%s'%.100s'",
                    i ? ", " : "; similar names: ", suggestions->nearest[i].name);
}
