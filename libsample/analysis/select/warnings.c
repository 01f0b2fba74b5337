#include "warnings.h"

#include "libsample/base/text.h"

static bool outranks(const struct warning *a, const struct warning *b)
{
    if (a->is_minor != b->is_minor)
        return b->is_minor;
    return isnan(a->percent) ? !isnan(b->percent) : a->percent > b->percent;
}

/* A stable insertion sort. */
static void rank(struct warnings *warnings)
{
    struct warning *list = warnings->list.items;
    for (size_t i = 1; i < warnings->list.count; i++) {
        struct warning moved = list[i];
        size_t at = i;
        for (; at && outranks(&moved, &list[at - 1]); at--)
            list[at] = list[at - 1];
        list[at] = moved;
    }
}

static sp_error *copy_clauses(struct arena *arena, struct warning *warning)
{
    if (!warning->clause_count)
        return NULL;
    struct clause *copies =
        arena_copy(arena, warning->clauses, warning->clause_count * sizeof *copies);
    TRY(allocated(warning->clauses = copies));
    for (size_t i = 0; i < warning->clause_count; i++)
        TRY(allocated(copies[i].text = arena_string(arena, copies[i].text)));
    return NULL;
}

sp_error *warn_as(struct warnings *warnings, struct warning warning, const char *format, ...)
{
    SCOPED_TEXT formatted = {0};
    TEXT_ADD_ARGUMENTS(&formatted, format);
    TRY(text_check(&formatted));
    const char *message = text_string(&formatted);
    vec_each (known, &warnings->list)
        if (equal(known->message, message) && equal(known->cause ?: "", warning.cause ?: "") &&
            !outranks(&warning, known))
            return NULL;
    TRY(allocated(warning.code = arena_string(&warnings->arena, warning.code)));
    TRY(allocated(warning.message = arena_string(&warnings->arena, message)));
    TRY(copy_clauses(&warnings->arena, &warning));
    TRY(vec_push(&warnings->list, warning));
    rank(warnings);
    return NULL;
}

sp_error *warnings_add_copy(struct warnings *warnings, const struct warning *warning,
                            const char *prefix)
{
    return warn_as(warnings, *warning, "%s%s", prefix, warning->message);
}

sp_error *warnings_add_from_profile(struct warnings *warnings, struct warnings *found)
{
    vec_each (warning, &found->list) {
        warning->is_in_info = true;
        TRY(warnings_add_copy(warnings, warning, ""));
    }
    return NULL;
}

const struct warning *warnings_find(const struct warnings *warnings, const char *code)
{
    vec_each (warning, &warnings->list)
        if (equal(warning->code, code))
            return warning;
    return NULL;
}

void warnings_mark_minor(struct warnings *warnings, const char *code)
{
    vec_each (warning, &warnings->list)
        warning->is_minor |= equal(warning->code, code);
    rank(warnings);
}

void warnings_free(struct warnings *warnings)
{
    vec_free(&warnings->list);
    arena_free(&warnings->arena);
}
