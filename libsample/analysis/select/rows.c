/* Groups the frames of a selection into rows. */
#include "disambiguation.h"
#include "stacks.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/walk.h"

#include <stdio.h>

#define AMBIGUOUS (SP_NONE - 1) /* in place of the id of a function or mapping */
#define LISTED (NO_ID - 1)

/* The strings are interned, so they are compared by pointer. */
struct row_key {
    const char *name, *file, *library;
    int64_t line;
    uint64_t address;
    const char *scope;
};

/* How one of the profile's strings is used as a function name. */
struct name_use {
    uint32_t mapping;   /* the one with an out-of-line copy */
    uint32_t first_row; /* most names have only this row, which then needs no hashing */
    bool has_file;      /* that copy has debug data */
};

/* With BY_FUNCTION, all frames of one function in one mapping share a row. */
struct cached_row {
    const char *file;
    uint32_t row;
    sp_mapping_id mapping;
};

struct builder {
    struct stacks *stacks;
    const struct stack_options *options;
    struct id_table row_index; /* rows that are not the first of their name */
    VEC(struct row_key) row_keys;
    VEC(bool) is_only_row; /* of its name */
    VEC(struct name_use) names;
    VEC(struct cached_row) cached; /* by function; `file` is NULL if empty */
    string_vec scopes;             /* by function */
    struct int_map definitions;    /* (name, scope) -> the function entry with a start line */
};

/* What a frame's row depends on. */
struct code {
    sp_function function;
    uint32_t name; /* its string id, or NO_ID if the function is unnamed */
    const char *scope, *library;
    uint64_t address;
};

static void builder_free(struct builder *builder)
{
    id_table_free(&builder->row_index);
    vec_free(&builder->row_keys);
    vec_free(&builder->is_only_row);
    vec_free(&builder->names);
    vec_free(&builder->cached);
    vec_free(&builder->scopes);
    int_map_free(&builder->definitions);
}

static uint64_t definition_key(const char *name, const char *scope)
{
    return (uintptr_t)name + hash_int((uintptr_t)scope);
}

/* A function whose lines come from several files has an entry for each, and only its definition has
 * a start line. The others share that row. Two definitions, such as two statics, stay apart. */
static sp_error *find_definitions(struct builder *builder)
{
    const sp_profile *profile = builder->stacks->profile;
    struct id_list functions = selected_functions(&builder->stacks->selection);
    TRY(vec_extend_to(&builder->scopes, sp_profile_function_count(profile)));
    if (!builder->stacks->is_difference)
        TRY(scope_script_namesakes(profile, &builder->stacks->strings, builder->scopes.items));
    for (size_t i = 0; i < functions.count; i++) {
        sp_function_id id = id_at(functions, i);
        sp_function function = sp_profile_function(profile, id);
        if (!builder->scopes.items[id])
            TRY(function_scope(&builder->stacks->strings, &function, &builder->scopes.items[id]));
        if (function.start_line <= 0)
            continue;
        uint64_t key = definition_key(function.name, builder->scopes.items[id]);
        uint32_t definition = int_map_get(&builder->definitions, key);
        if (definition == SP_NONE)
            TRY(int_map_put(&builder->definitions, key, id));
        else if (definition != AMBIGUOUS &&
                 sp_profile_function(profile, definition).file != function.file)
            TRY(int_map_put(&builder->definitions, key, AMBIGUOUS));
    }
    return NULL;
}

static struct name_use *use_of(const struct builder *builder, sp_function_id function)
{
    return &builder->names.items[profile_function_names(builder->stacks->profile, function).name];
}

static bool is_in_other_library(const sp_profile *profile, const struct name_use *use,
                                sp_mapping_id mapping)
{
    return use->mapping < AMBIGUOUS && use->mapping != mapping &&
           sp_profile_mapping(profile, use->mapping).file !=
               sp_profile_mapping(profile, mapping).file;
}

/* A function inlined into several libraries is one row; out-of-line copies get a row each. */
static sp_error *find_libraries(struct builder *builder)
{
    const sp_profile *profile = builder->stacks->profile;
    size_t count = profile_string_count(profile);
    TRY(vec_reserve(&builder->names, count));
    while (builder->names.count < count)
        builder->names.items[builder->names.count++] = (struct name_use){SP_NONE, NO_ID, false};
    for (sp_location_id id = 0; id < builder->stacks->no_stack; id++) {
        sp_location location = selected_location(&builder->stacks->selection, id);
        if (!location.line_count || location.mapping == SP_NONE)
            continue;
        sp_function_id outermost = location.lines[location.line_count - 1].function;
        struct name_use *use = use_of(builder, outermost);
        if (use->mapping == SP_NONE)
            use->mapping = location.mapping;
        else if (is_in_other_library(profile, use, location.mapping))
            use->mapping = AMBIGUOUS;
        use->has_file = use->has_file || *sp_profile_function(profile, outermost).file;
    }
    return NULL;
}

/* Inlined code is another library's function only if both come from one definition. An equal name
 * is no evidence: the C library and the kernel each have their own futex_wait. */
static void separate_namesakes(struct builder *builder)
{
    const sp_profile *profile = builder->stacks->profile;
    for (sp_location_id id = 0; id < builder->stacks->no_stack; id++) {
        sp_location location = selected_location(&builder->stacks->selection, id);
        for (size_t i = 0; i + 1 < location.line_count && location.mapping != SP_NONE; i++) {
            sp_function_id inlined = location.lines[i].function;
            struct name_use *use = use_of(builder, inlined);
            if (!is_in_other_library(profile, use, location.mapping))
                continue;
            uint64_t key = definition_key(sp_profile_function(profile, inlined).name,
                                          builder->scopes.items[inlined]);
            if (!use->has_file || int_map_get(&builder->definitions, key) == AMBIGUOUS)
                use->mapping = AMBIGUOUS;
        }
    }
}

static void describe_function(const struct builder *builder, const struct code *code,
                              struct row *row, struct row_key *key)
{
    sp_function function = code->function;
    uint32_t library = code->name == NO_ID ? SP_NONE : builder->names.items[code->name].mapping;
    /* A bare symbol may be a copy of a library's function, but not in the kernel or the vDSO. */
    uint32_t definition =
        function.start_line > 0 || (!*function.file && code->library[0] == '[')
            ? SP_NONE
            : int_map_get(&builder->definitions, definition_key(function.name, row->scope));
    if (definition < AMBIGUOUS)
        function = sp_profile_function(builder->stacks->profile, definition);
    if (library < AMBIGUOUS)
        row->library = sp_profile_mapping(builder->stacks->profile, library).file;
    if (library != AMBIGUOUS && *function.file)
        key->library = NULL;
    else
        key->library = *row->library ? row->library : NULL;
    row->file = function.file;
    row->line = function.start_line;
    key->file = function.start_line > 0 || definition == AMBIGUOUS ? function.file : NULL;
}

/* The two builds in a difference have different paths, so as in pprof only names are compared. */
static sp_error *merge_builds(struct builder *builder, const struct row *row, struct row_key *key)
{
    key->library = NULL;
    if (builder->options->granularity == BY_FILE)
        return intern_copy(&builder->stacks->strings, base_name(row->name), &key->name);
    if (builder->options->granularity == BY_LIBRARY)
        return intern_copy(&builder->stacks->strings, row->name, &key->name);
    key->file = NULL;
    return NULL;
}

static bool has_key(const struct builder *builder, uint32_t row, const struct row_key *key)
{
    return memcmp(&builder->row_keys.items[row], key, sizeof *key) == 0;
}

static sp_error *add_row(struct builder *builder, const struct row *row, const struct row_key *key,
                         bool is_first_of_name)
{
    TRY(vec_push(&builder->row_keys, *key));
    TRY(vec_push(&builder->is_only_row, is_first_of_name));
    return vec_push(&builder->stacks->rows, *row);
}

/* `name` is the id of the key's name, or NO_ID. */
static sp_error *find_row(struct builder *builder, const struct row *row, const struct row_key *key,
                          uint32_t name, uint32_t *id)
{
    uint32_t new_row = (uint32_t)builder->row_keys.count;
    if (name != NO_ID) {
        *id = builder->names.items[name].first_row;
        if (*id == NO_ID) {
            *id = builder->names.items[name].first_row = new_row;
            return add_row(builder, row, key, true);
        }
        if (has_key(builder, *id, key))
            return NULL;
        builder->is_only_row.items[*id] = false;
    }
    uint64_t hash = hash_bytes(key, sizeof *key, 0);
    id_table_each_match (match, &builder->row_index, hash)
        if (has_key(builder, match.id, key)) {
            *id = match.id;
            return NULL;
        }
    *id = new_row;
    TRY(id_table_insert(&builder->row_index, hash, new_row));
    return add_row(builder, row, key, false);
}

static const char *container_of(const struct code *code)
{
    return *code->library                  ? base_name(code->library)
           : code->function.name[0] == '[' ? code->function.name
                                           : FRAME_UNKNOWN;
}

static sp_error *row_of_code(struct builder *builder, const struct code *code, int64_t line,
                             uint32_t *id)
{
    const sp_function *function = &code->function;
    const char *library = code->library;
    /* A line is one row, whichever instance of a generic function ran it. */
    const char *scope = builder->options->granularity == BY_LINE && line ? NULL : code->scope;
    struct row row = {function->name, function->system_name, function->file, library,
                      line,           .scope = scope};
    struct row_key key = {function->name, function->file, library, line, 0, scope};
    uint32_t name = code->name;
    switch (builder->options->granularity) {
    case BY_FUNCTION:
        key.line = 0;
        describe_function(builder, code, &row, &key);
        break;
    case BY_ADDRESS:
        row.address = key.address = code->address;
        break;
    case BY_FILE:
    case BY_LIBRARY: {
        const char *file = builder->options->granularity == BY_FILE ? function->file : "";
        row = (struct row){*file ? file : container_of(code), "", file, library, .line = 0};
        key = (struct row_key){.name = row.name};
        name = NO_ID;
        break;
    }
    default:
        break;
    }
    if (builder->stacks->is_difference)
        TRY(merge_builds(builder, &row, &key));
    return find_row(builder, &row, &key, name, id);
}

/* `function` may be SP_NONE. */
static sp_error *describe_code(struct builder *builder, const sp_location *location,
                               sp_function_id function, struct code *code)
{
    const sp_profile *profile = builder->stacks->profile;
    static const char *const none = "";
    sp_mapping mapping = location->mapping == SP_NONE
                             ? (sp_mapping){.file = none}
                             : sp_profile_mapping(profile, location->mapping);
    *code = (struct code){{none, none, none, 0},
                          NO_ID,
                          .library = *mapping.file ? mapping.file : none,
                          .address = location->address - mapping.start + mapping.offset};
    if (function != SP_NONE) {
        struct name_ids ids = profile_function_names(profile, function);
        code->function = sp_profile_function(profile, function);
        code->function.name = ids.name ? code->function.name : code->function.system_name;
        code->name = ids.name ? ids.name : ids.system_name ? ids.system_name : NO_ID;
        code->scope = builder->scopes.items[function];
    }
    if (code->name != NO_ID)
        return NULL;
    char name[320];
    snprintf(name, sizeof name, "%.255s%s0x%" PRIx64, base_name(code->library),
             *code->library ? "+" : "", *code->library ? code->address : location->address);
    return intern_copy(&builder->stacks->strings, name, &code->function.name);
}

static sp_error *add_frame(struct builder *builder, sp_location_id id, const sp_location *location,
                           sp_line line)
{
    struct cached_row *cached =
        line.function == SP_NONE ? NULL : &builder->cached.items[line.function];
    struct cached_row found = cached ? *cached : (struct cached_row){0};
    if (!found.file || found.mapping != location->mapping) {
        struct code code;
        uint32_t row;
        TRY(describe_code(builder, location, line.function, &code));
        TRY(row_of_code(builder, &code, line.line, &row));
        found = (struct cached_row){code.function.file, row, location->mapping};
        if (cached && code.name != NO_ID && builder->options->granularity == BY_FUNCTION)
            *cached = found;
    }
    return vec_push(&builder->stacks->frames, (struct frame){found.row, id, found.file, line.line});
}

static sp_error *add_location(struct builder *builder, sp_location_id id)
{
    sp_location location = selected_location(&builder->stacks->selection, id);
    if (!location.line_count)
        return add_frame(builder, id, &location, (sp_line){.function = SP_NONE});
    for (size_t i = builder->options->no_inlines ? location.line_count - 1 : 0;
         i < location.line_count; i++)
        TRY(add_frame(builder, id, &location, location.lines[i]));
    return NULL;
}

/* Rows by line are ambiguous only at equal line numbers; later granularities never are. */
static sp_error *name_rows(const struct builder *builder)
{
    struct stacks *stacks = builder->stacks;
    int granularity = builder->options->granularity;
    SCOPED(int_map_free) struct int_map first_of_group = {0};
    SCOPED_MEMORY ambiguous_row_vec ambiguous = {0};
    for (size_t i = 0; granularity <= BY_LINE && i < stacks->rows.count; i++) {
        if (builder->is_only_row.items[i])
            continue;
        struct row *row = &stacks->rows.items[i];
        uint64_t group =
            (uintptr_t)row->name + (granularity == BY_LINE ? hash_int((uint64_t)row->line) : 0);
        uint32_t first = int_map_get(&first_of_group, group);
        TRY(int_map_put(&first_of_group, group, first == NO_ID ? i : LISTED));
        if (first < LISTED)
            TRY(vec_push(&ambiguous, (struct ambiguous_row){group, &stacks->rows.items[first]}));
        if (first != NO_ID)
            TRY(vec_push(&ambiguous, (struct ambiguous_row){group, row}));
    }
    return disambiguate_rows(&ambiguous, &stacks->strings);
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
    TRY(find_definitions(&builder));
    TRY(find_libraries(&builder));
    separate_namesakes(&builder);
    size_t functions = selected_functions(&stacks->selection).count;
    TRY(vec_extend_to(&builder.cached, sp_profile_function_count(stacks->profile)));
    TRY(vec_reserve(&builder.row_keys, functions + 1));
    TRY(vec_reserve(&stacks->rows, functions + 1));
    TRY(vec_reserve(&stacks->first_frame, locations + 2));
    TRY(vec_reserve(&stacks->frames, locations + locations / 8));
    for (sp_location_id id = 0; id <= locations; id++) {
        TRY(vec_push(&stacks->first_frame, (uint32_t)stacks->frames.count));
        if (id < locations)
            TRY(add_location(&builder, id));
    }
    struct code no_stack = {
        {stacks->selection.is_mine ? FRAME_NOT_MINE : FRAME_NO_STACK, "", "", 0},
        NO_ID,
        .library = ""};
    struct frame frame = {.location = stacks->no_stack, .file = ""};
    TRY(row_of_code(&builder, &no_stack, 0, &frame.row));
    TRY(vec_push(&stacks->frames, frame));
    TRY(name_rows(&builder));
    return vec_push(&stacks->first_frame, (uint32_t)stacks->frames.count);
}
