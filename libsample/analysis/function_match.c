#include "function_match.h"

/* How much of a row it takes to tell it from others of its name. Less survives more rebuilds. */
enum { BY_NAME, BY_FILE_NAME, BY_PATH, BY_LIBRARY_NAME };

struct matcher {
    struct interner strings;
    id_vec levels; /* by the string id of a name */
    struct interner keys;
    id_vec function_of_name;
    id_vec row_names; /* of one profile after another */
};

static void matcher_free(struct matcher *matcher)
{
    interner_free(&matcher->strings);
    interner_free(&matcher->keys);
    vec_free(&matcher->levels);
    vec_free(&matcher->row_names);
    vec_free(&matcher->function_of_name);
}

static sp_error *key_at_level(struct matcher *matcher, const struct row *row, uint32_t name,
                              uint32_t level, uint32_t *key)
{
    uint32_t parts[] = {name, level, 0, 0};
    TRY(intern_string(&matcher->strings, level == BY_FILE_NAME ? base_name(row->file) : row->file,
                      &parts[2]));
    TRY(intern_string(&matcher->strings, level == BY_LIBRARY_NAME ? base_name(row->library) : "",
                      &parts[3]));
    return intern(&matcher->keys, parts, sizeof parts, key);
}

static sp_error *raise_levels(struct matcher *matcher, const struct compared_profile *entry)
{
    SCOPED_MEMORY id_vec uses = {0};
    SCOPED(int_map_free) struct int_map seen = {0};
    const struct row *rows = entry->stacks.rows.items;
    size_t count = entry->stacks.rows.count;
    TRY(vec_extend_to(&matcher->row_names, matcher->row_names.count + count));
    uint32_t *names = matcher->row_names.items + matcher->row_names.count - count;
    for (size_t i = 0; i < count; i++)
        TRY(intern_string(&matcher->strings, rows[i].name, &names[i]));
    TRY(vec_extend_to(&matcher->levels, matcher->strings.keys.count));
    TRY(vec_extend_to(&uses, matcher->strings.keys.count));
    for (size_t i = 0; i < count; i++)
        uses.items[names[i]]++;
    for (size_t i = 0; i < count; i++) {
        uint32_t name = names[i], needed = BY_FILE_NAME, key;
        if (uses.items[name] == 1)
            continue;
        for (uint32_t level = BY_FILE_NAME; level < BY_LIBRARY_NAME; level++) {
            TRY(key_at_level(matcher, &rows[i], name, level, &key));
            needed = int_map_get(&seen, key) == SP_NONE ? needed : level + 1;
            TRY(int_map_put(&seen, key, 0));
        }
        matcher->levels.items[name] = MAX(matcher->levels.items[name], needed);
    }
    return NULL;
}

static sp_error *match_rows(struct comparison *comparison, struct matcher *matcher, int side,
                            struct compared_profile *entry, const uint32_t *names,
                            struct int_map *function_of_key)
{
    SCOPED_MEMORY uint32_t *function_of_row = NULL;
    TRY(allocate(function_of_row, entry->stacks.rows.count));
    for (size_t i = 0; i < entry->stacks.rows.count; i++) {
        const struct row *row = &entry->stacks.rows.items[i];
        uint32_t name = names[i], level = matcher->levels.items[name], key = 0;
        if (level != BY_NAME)
            TRY(key_at_level(matcher, row, name, level, &key));
        uint32_t id = level == BY_NAME ? matcher->function_of_name.items[name]
                                       : int_map_get(function_of_key, key);
        if (id == SP_NONE) {
            id = matcher->function_of_name.items[name] = (uint32_t)comparison->functions.count;
            TRY(vec_push(&comparison->functions, (struct compared_function){0}));
            if (level != BY_NAME)
                TRY(int_map_put(function_of_key, key, id));
        }
        struct compared_function *function = &comparison->functions.items[id];
        if (!function->is_in[side])
            function->row = *row;
        function->is_in[side] = true;
        function_of_row[i] = id;
    }
    vec_each (frame, &entry->stacks.frames)
        TRY(vec_push(&entry->functions, function_of_row[frame->row]));
    return NULL;
}

sp_error *match_functions(struct comparison *comparison)
{
    SCOPED(matcher_free) struct matcher matcher = {0};
    SCOPED(int_map_free) struct int_map function_of_key = {0};
    each_profile (entry, comparison)
        TRY(raise_levels(&matcher, entry));
    TRY(ids_reset(&matcher.function_of_name, matcher.levels.count));
    const uint32_t *names = matcher.row_names.items;
    each_profile (entry, comparison) {
        TRY(match_rows(comparison, &matcher, side, entry, names, &function_of_key));
        names += entry->stacks.rows.count;
    }
    return NULL;
}
