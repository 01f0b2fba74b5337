#include "function_match.h"

#include "libsample/analysis/select/disambiguation.h"
#include "libsample/profile/conventions.h"

/* The detail needed to distinguish functions with the same name and scope: none, 1 to 7 trailing
 * path components, the whole path, or the library too. Less detail survives more rebuilds. */
enum { BY_NAME, BY_PATH = 8, BY_LIBRARY_NAME };

enum { BOTH_SIDES = 1 << BASE | 1 << NEW };

/* Indexed by a name's id in `strings`. */
struct name_info {
    uint32_t parent;          /* union-find parent, plus 1; 0 for a canonical name */
    uint8_t unmatched_scopes; /* bit per side: has the name in a scope that the other side lacks */
};

/* One per row, for all profiles in order. */
struct identity {
    uint32_t name, scoped; /* ids in `strings` and `scoped_names` */
    bool has_line_as_scope;
};

struct matcher {
    struct interner strings, scoped_names, keys;
    VEC(struct name_info) names;
    VEC(uint8_t) scope_sides, levels; /* by scoped name */
    VEC(struct identity) rows;
    id_vec function_of_scoped_name;
    struct int_map function_of_key;
    id_vec name_of_function;
};

static void matcher_free(struct matcher *matcher)
{
    interner_free(&matcher->strings);
    interner_free(&matcher->scoped_names);
    interner_free(&matcher->keys);
    vec_free(&matcher->names);
    vec_free(&matcher->scope_sides);
    vec_free(&matcher->levels);
    vec_free(&matcher->rows);
    vec_free(&matcher->function_of_scoped_name);
    int_map_free(&matcher->function_of_key);
    vec_free(&matcher->name_of_function);
}

static uint32_t canonical_name(const struct matcher *matcher, uint32_t name)
{
    while (matcher->names.items[name].parent)
        name = matcher->names.items[name].parent - 1;
    return name;
}

static sp_error *add_name(struct matcher *matcher, const char *text, size_t size, uint32_t *name)
{
    TRY(intern(&matcher->strings, text, size, name));
    return vec_extend_to(&matcher->names, matcher->strings.keys.count);
}

/* Functions that the linker folded in any build can only be compared as a group. */
static sp_error *list_names(struct matcher *matcher, const struct stacks *stacks)
{
    vec_each (row, &stacks->rows) {
        const char *text = row_plain_name(row);
        uint32_t whole, member;
        TRY(add_name(matcher, text, strlen(text), &whole));
        TRY(vec_push(&matcher->rows, (struct identity){.name = whole}));
        if (!is_shared_code_name(text, row->system_name))
            continue;
        for (size_t size; (size = next_shared_name(&text));) {
            TRY(add_name(matcher, text, size, &member));
            member = canonical_name(matcher, member);
            if (member != canonical_name(matcher, whole))
                matcher->names.items[member].parent = canonical_name(matcher, whole) + 1;
            text += size;
        }
    }
    return NULL;
}

static sp_error *set_scope(struct matcher *matcher, struct identity *identity, const char *scope)
{
    uint32_t parts[] = {identity->name, NO_ID};
    if (scope)
        TRY(intern_string(&matcher->strings, scope, &parts[1]));
    TRY(intern(&matcher->scoped_names, parts, sizeof parts, &identity->scoped));
    return vec_extend_to(&matcher->scope_sides, matcher->scoped_names.keys.count);
}

/* Scopes get renumbered or renamed, and some builds have none. If each side has scopes of a name
 * that the other lacks, those are merged. Lines have then shifted, so equal ones match only by
 * chance. */
static sp_error *match_scopes(struct matcher *matcher, const struct comparison *comparison)
{
    struct identity *identity = matcher->rows.items;
    each_profile (entry, comparison)
        vec_each (row, &entry->stacks.rows) {
            identity->name = canonical_name(matcher, identity->name);
            TRY(set_scope(matcher, identity, row->scope));
            identity->has_line_as_scope = starts_with(row->scope ?: "", LINE_SCOPE);
            matcher->scope_sides.items[identity++->scoped] |= (uint8_t)(1 << side);
        }
    vec_each (row, &matcher->rows)
        if (matcher->scope_sides.items[row->scoped] != BOTH_SIDES)
            matcher->names.items[row->name].unmatched_scopes |=
                matcher->scope_sides.items[row->scoped];
    vec_each (row, &matcher->rows)
        if ((matcher->scope_sides.items[row->scoped] != BOTH_SIDES || row->has_line_as_scope) &&
            matcher->names.items[row->name].unmatched_scopes == BOTH_SIDES)
            TRY(set_scope(matcher, row, ""));
    return vec_extend_to(&matcher->levels, matcher->scoped_names.keys.count);
}

static sp_error *key_at_level(struct matcher *matcher, const struct row *row, uint32_t scoped,
                              uint32_t level, uint32_t *key)
{
    uint32_t parts[] = {scoped, level, 0, 0};
    TRY(intern_string(&matcher->strings, level < BY_PATH ? path_end(row->file, level) : row->file,
                      &parts[2]));
    TRY(intern_string(&matcher->strings, level == BY_LIBRARY_NAME ? base_name(row->library) : "",
                      &parts[3]));
    return intern(&matcher->keys, parts, sizeof parts, key);
}

/* Raises the level until the row differs from the profile's earlier rows, whose keys are in
 * `seen`. */
static sp_error *raise_level(struct matcher *matcher, const struct row *row, uint32_t scoped,
                             struct int_map *seen)
{
    uint32_t key;
    TRY(key_at_level(matcher, row, scoped, BY_LIBRARY_NAME, &key));
    if (int_map_get(seen, key) != NO_ID)
        return NULL; /* identical to an earlier row at every level */
    TRY(int_map_put(seen, key, 0));
    uint8_t *needed = &matcher->levels.items[scoped];
    for (uint32_t level = BY_NAME; level < BY_LIBRARY_NAME; level++) {
        struct row part = {.file = level == BY_NAME ? "" : row->file};
        TRY(key_at_level(matcher, &part, scoped, level, &key));
        if (int_map_get(seen, key) != NO_ID)
            *needed = MAX(*needed, (uint8_t)(level + 1));
        TRY(int_map_put(seen, key, 0));
    }
    return NULL;
}

/* Rows that were folded into another name stay in that group, whatever their file. */
static sp_error *raise_levels(struct matcher *matcher, const struct stacks *stacks,
                              const struct identity *identities)
{
    SCOPED_MEMORY id_vec uses = {0};
    SCOPED(int_map_free) struct int_map seen = {0};
    TRY(vec_extend_to(&uses, matcher->levels.count));
    for (size_t i = 0; i < stacks->rows.count; i++)
        uses.items[identities[i].scoped]++;
    for (size_t i = 0; i < stacks->rows.count; i++) {
        const struct row *row = &stacks->rows.items[i];
        if (uses.items[identities[i].scoped] > 1 &&
            equal(row_plain_name(row), interned(&matcher->strings, identities[i].name)))
            TRY(raise_level(matcher, row, identities[i].scoped, &seen));
    }
    return NULL;
}

static sp_error *find_function(struct comparison *comparison, struct matcher *matcher,
                               const struct row *row, struct identity identity, uint32_t *id)
{
    uint32_t level = matcher->levels.items[identity.scoped], key = 0;
    if (level != BY_NAME)
        TRY(key_at_level(matcher, row, identity.scoped, level, &key));
    *id = level == BY_NAME ? matcher->function_of_scoped_name.items[identity.scoped]
                           : int_map_get(&matcher->function_of_key, key);
    if (*id != NO_ID)
        return NULL;
    *id = (uint32_t)comparison->functions.count;
    matcher->function_of_scoped_name.items[identity.scoped] = *id;
    TRY(vec_push(&comparison->functions, (struct compared_function){0}));
    TRY(vec_push(&matcher->name_of_function, identity.name));
    return level == BY_NAME ? NULL : int_map_put(&matcher->function_of_key, key, *id);
}

static sp_error *match_rows(struct comparison *comparison, struct matcher *matcher, int side,
                            struct compared_profile *entry, const struct identity *identities)
{
    SCOPED_MEMORY uint32_t *function_of_row = NULL;
    TRY(allocate(function_of_row, entry->stacks.rows.count));
    for (size_t i = 0; i < entry->stacks.rows.count; i++) {
        struct row row = entry->stacks.rows.items[i];
        TRY(find_function(comparison, matcher, &row, identities[i], &function_of_row[i]));
        struct compared_function *function = &comparison->functions.items[function_of_row[i]];
        if (function->is_in[side])
            continue;
        const char *name = interned(&matcher->strings, identities[i].name);
        row.name = row_plain_name(&row);
        row.plain_name = NULL;
        if (!equal(row.name, name))
            TRY(intern_copy(&entry->stacks.strings, name, &row.name));
        if (matcher->scope_sides.items[identities[i].scoped] == 0)
            row.scope = NULL; /* merged from several scopes */
        function->row = row;
        function->is_in[side] = true;
    }
    vec_each (frame, &entry->stacks.frames)
        TRY(vec_push(&entry->functions, function_of_row[frame->row]));
    return NULL;
}

/* Functions from different profiles may share a display name, so they are disambiguated again. */
static sp_error *disambiguate_names(struct comparison *comparison, const struct matcher *matcher)
{
    SCOPED_MEMORY id_vec uses = {0};
    SCOPED_MEMORY ambiguous_row_vec ambiguous = {0};
    TRY(vec_extend_to(&uses, matcher->names.count));
    vec_each (name, &matcher->name_of_function)
        uses.items[*name]++;
    for (size_t i = 0; i < matcher->name_of_function.count; i++)
        if (uses.items[matcher->name_of_function.items[i]] > 1)
            TRY(vec_push(&ambiguous, (struct ambiguous_row){matcher->name_of_function.items[i],
                                                            &comparison->functions.items[i].row}));
    return disambiguate_rows(&ambiguous, &comparison->sides[BASE].profiles.items[0].stacks.strings);
}

sp_error *match_functions(struct comparison *comparison)
{
    SCOPED(matcher_free) struct matcher matcher = {0};
    each_profile (entry, comparison)
        TRY(list_names(&matcher, &entry->stacks));
    TRY(match_scopes(&matcher, comparison));
    const struct identity *identities = matcher.rows.items;
    each_profile (entry, comparison) {
        TRY(raise_levels(&matcher, &entry->stacks, identities));
        identities += entry->stacks.rows.count;
    }
    TRY(ids_reset(&matcher.function_of_scoped_name, matcher.levels.count));
    identities = matcher.rows.items;
    each_profile (entry, comparison) {
        TRY(match_rows(comparison, &matcher, side, entry, identities));
        identities += entry->stacks.rows.count;
    }
    return disambiguate_names(comparison, &matcher);
}
