#include "stacks.h"

#include "namesakes.h"

#include "libsample/profile/conventions.h"

#include <stdio.h>

#define SEVERAL_HOMES (SP_NONE - 1)
#define LISTED (NO_ID - 1)

/* The strings are interned, so their pointers stand for them. */
struct row_key {
    const char *name, *file, *library;
    int64_t line;
    uint64_t address;
    const char *scope;
};

struct builder {
    struct stacks *stacks;
    const struct stack_options *options;
    struct id_table row_index;
    VEC(struct row_key) row_keys;
    string_vec scopes;        /* by function */
    struct int_map homes;     /* a name in its scope -> the function that says where it starts */
    struct int_map libraries; /* a name -> a mapping that has it out of line */
};

static void builder_free(struct builder *builder)
{
    id_table_free(&builder->row_index);
    vec_free(&builder->row_keys);
    vec_free(&builder->scopes);
    int_map_free(&builder->homes);
    int_map_free(&builder->libraries);
}

static uint64_t home_key(const char *name, const char *scope)
{
    return (uintptr_t)name + hash_int((uintptr_t)scope);
}

/*
 * A function whose lines come from several files has an entry for each, and only one of them has
 * a start line. The others join it; functions that each have one stay apart, as two statics must.
 */
static sp_error *find_homes(struct builder *builder)
{
    const sp_profile *profile = builder->stacks->profile;
    struct id_list functions = selected_functions(&builder->stacks->selection);
    TRY(vec_extend_to(&builder->scopes, sp_profile_function_count(profile)));
    for (size_t i = 0; i < functions.count; i++) {
        sp_function_id id = id_at(functions, i);
        sp_function function = sp_profile_function(profile, id);
        TRY(function_scope(&builder->stacks->strings, &function, &builder->scopes.items[id]));
        if (function.start_line <= 0)
            continue;
        uint64_t key = home_key(function.name, builder->scopes.items[id]);
        uint32_t home = int_map_get(&builder->homes, key);
        if (home == SP_NONE)
            TRY(int_map_put(&builder->homes, key, id));
        else if (home != SEVERAL_HOMES && sp_profile_function(profile, home).file != function.file)
            TRY(int_map_put(&builder->homes, key, SEVERAL_HOMES));
    }
    return NULL;
}

/* A function that is inlined into several libraries is one; two libraries' own copies are two. */
static sp_error *find_libraries(struct builder *builder)
{
    const sp_profile *profile = builder->stacks->profile;
    for (sp_location_id id = 0; id < builder->stacks->no_stack; id++) {
        sp_location location = selected_location(&builder->stacks->selection, id);
        if (!location.line_count || location.mapping == SP_NONE)
            continue;
        uintptr_t name = (uintptr_t)sp_profile_function(
                             profile, location.lines[location.line_count - 1].function)
                             .name;
        uint32_t home = int_map_get(&builder->libraries, name);
        if (home == SP_NONE)
            TRY(int_map_put(&builder->libraries, name, location.mapping));
        else if (home != SEVERAL_HOMES && home != location.mapping &&
                 sp_profile_mapping(profile, home).file !=
                     sp_profile_mapping(profile, location.mapping).file)
            TRY(int_map_put(&builder->libraries, name, SEVERAL_HOMES));
    }
    return NULL;
}

static void describe_function(const struct builder *builder, sp_function function, struct row *row,
                              struct row_key *key)
{
    uint32_t home = function.start_line > 0
                        ? SP_NONE
                        : int_map_get(&builder->homes, home_key(function.name, row->scope));
    if (home < SEVERAL_HOMES)
        function = sp_profile_function(builder->stacks->profile, home);
    uint32_t library = int_map_get(&builder->libraries, (uintptr_t)function.name);
    if (library < SEVERAL_HOMES)
        row->library = sp_profile_mapping(builder->stacks->profile, library).file;
    if (library != SEVERAL_HOMES && *function.file)
        key->library = NULL;
    else
        key->library = *row->library ? row->library : NULL;
    row->file = function.file;
    row->line = function.start_line;
    key->file = function.start_line > 0 || home == SEVERAL_HOMES ? function.file : NULL;
}

/* The two builds in a difference lie at different paths, so as in pprof only names count. */
static sp_error *unite_builds(struct builder *builder, const struct row *row, struct row_key *key)
{
    key->library = NULL;
    if (builder->options->granularity == BY_FILE)
        return intern_copy(&builder->stacks->strings, base_name(row->name), &key->name);
    if (builder->options->granularity == BY_LIBRARY)
        return intern_copy(&builder->stacks->strings, row->name, &key->name);
    key->file = NULL;
    return NULL;
}

static sp_error *find_row(struct builder *builder, struct row row, struct row_key key, uint32_t *id)
{
    uint64_t hash = hash_bytes(&key, sizeof key, 0);
    id_table_each_match (match, &builder->row_index, hash)
        if (memcmp(&builder->row_keys.items[match.id], &key, sizeof key) == 0) {
            *id = match.id;
            return NULL;
        }
    *id = (uint32_t)builder->row_keys.count;
    TRY(id_table_insert(&builder->row_index, hash, *id));
    TRY(vec_push(&builder->row_keys, key));
    return vec_push(&builder->stacks->rows, row);
}

static sp_error *add_frame(struct builder *builder, sp_function function, const char *scope,
                           const char *library, uint64_t address, struct frame frame)
{
    function.name = *function.name || !*function.system_name ? function.name : function.system_name;
    /* A line is one row, whichever instance of a generic function ran it. */
    scope = builder->options->granularity == BY_LINE && frame.line ? NULL : scope;
    struct row row = {function.name, function.system_name, function.file,
                      library,       frame.line,           .scope = scope};
    struct row_key key = {function.name, function.file, library, frame.line, 0, scope};
    const char *container = *library                  ? base_name(library)
                            : function.name[0] == '[' ? function.name
                                                      : FRAME_UNKNOWN;
    switch (builder->options->granularity) {
    case BY_FUNCTION:
        key.line = 0;
        describe_function(builder, function, &row, &key);
        break;
    case BY_ADDRESS:
        row.address = key.address = address;
        break;
    case BY_FILE:
        row = (struct row){*function.file ? function.file : container, "", function.file, library,
                           .line = 0};
        key = (struct row_key){.name = row.name};
        break;
    case BY_LIBRARY:
        row = (struct row){container, "", "", library, .line = 0};
        key = (struct row_key){.name = container};
        break;
    default:
        break;
    }
    if (builder->stacks->is_difference)
        TRY(unite_builds(builder, &row, &key));
    TRY(find_row(builder, row, key, &frame.row));
    return vec_push(&builder->stacks->frames, frame);
}

static sp_error *add_location(struct builder *builder, sp_location_id id)
{
    struct stacks *stacks = builder->stacks;
    static const char *const none = "";
    sp_location location = selected_location(&stacks->selection, id);
    sp_mapping mapping = location.mapping == SP_NONE
                             ? (sp_mapping){.file = none}
                             : sp_profile_mapping(stacks->profile, location.mapping);
    const char *library = *mapping.file ? mapping.file : none;
    uint64_t offset = location.address - mapping.start + mapping.offset;
    size_t first =
        builder->options->no_inlines && location.line_count ? location.line_count - 1 : 0;
    sp_function function = {.name = none, .system_name = none, .file = none};
    struct frame frame = {.location = id, .file = none};
    const char *scope = NULL;
    for (size_t i = first; i < MAX(location.line_count, (size_t)1); i++) {
        if (location.line_count) {
            function = sp_profile_function(stacks->profile, location.lines[i].function);
            scope = builder->scopes.items[location.lines[i].function];
            frame = (struct frame){
                .location = id, .file = function.file, .line = location.lines[i].line};
        }
        if (!*function.name && !*function.system_name) {
            char name[320];
            snprintf(name, sizeof name, "%.255s%s0x%" PRIx64, base_name(library),
                     *library ? "+" : "", *library ? offset : location.address);
            TRY(intern_copy(&stacks->strings, name, &function.name));
        }
        TRY(add_frame(builder, function, scope, library, offset, frame));
    }
    return NULL;
}

/* Rows by line read alike only at one line number; other granularities leave no doubt. */
static sp_error *name_rows(struct stacks *stacks, int granularity)
{
    SCOPED(int_map_free) struct int_map first_of_group = {0};
    SCOPED_MEMORY namesake_vec namesakes = {0};
    for (size_t i = 0; granularity <= BY_LINE && i < stacks->rows.count; i++) {
        struct row *row = &stacks->rows.items[i];
        uint64_t group =
            (uintptr_t)row->name + (granularity == BY_LINE ? hash_int((uint64_t)row->line) : 0);
        uint32_t first = int_map_get(&first_of_group, group);
        TRY(int_map_put(&first_of_group, group, first == NO_ID ? i : LISTED));
        if (first < LISTED)
            TRY(vec_push(&namesakes, (struct namesake){group, &stacks->rows.items[first]}));
        if (first != NO_ID)
            TRY(vec_push(&namesakes, (struct namesake){group, row}));
    }
    return namesakes_tell_apart(&namesakes, &stacks->strings);
}

sp_error *stacks_build(const sp_profile *profile, const struct stack_options *options,
                       struct stacks *stacks)
{
    struct selection all = selection_of_all(profile);
    return stacks_build_selected(&all, options, stacks);
}

sp_error *stacks_build_selected(struct selection *selection, const struct stack_options *options,
                                struct stacks *stacks)
{
    *stacks = (struct stacks){.selection = *selection};
    *selection = (struct selection){0};
    TRY(stacks_total(stacks, options->metric));
    size_t locations = selected_location_count(&stacks->selection);
    SCOPED(builder_free) struct builder builder = {.stacks = stacks, .options = options};
    TRY(find_homes(&builder));
    TRY(find_libraries(&builder));
    size_t functions = selected_functions(&stacks->selection).count;
    TRY(id_table_reserve(&builder.row_index, functions));
    TRY(vec_reserve(&builder.row_keys, functions + 1));
    TRY(vec_reserve(&stacks->rows, functions + 1));
    TRY(vec_reserve(&stacks->frames, locations + locations / 8));
    for (sp_location_id id = 0; id <= locations; id++) {
        TRY(vec_push(&stacks->first_frame, (uint32_t)stacks->frames.count));
        if (id < locations)
            TRY(add_location(&builder, id));
    }
    sp_function nothing = {FRAME_NO_STACK, "", "", 0};
    TRY(add_frame(&builder, nothing, NULL, "", 0,
                  (struct frame){.location = stacks->no_stack, .file = ""}));
    TRY(name_rows(stacks, options->granularity));
    return vec_push(&stacks->first_frame, (uint32_t)stacks->frames.count);
}

void stacks_free(struct stacks *stacks)
{
    selection_free(&stacks->selection);
    vec_free(&stacks->rows);
    vec_free(&stacks->frames);
    vec_free(&stacks->first_frame);
    interner_free(&stacks->strings);
}

sp_error *stacks_expand(const struct stacks *stacks, const sp_sample *sample, id_vec *frames)
{
    frames->count = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        const uint32_t *first = &stacks->first_frame.items[sample->stack[i]];
        for (uint32_t frame = first[0]; frame < first[1]; frame++)
            TRY(vec_push(frames, frame));
    }
    return NULL;
}
