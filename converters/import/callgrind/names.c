#include "names.h"

#include "libsample/base/text.h"
#include "libsample/binary/symbols/demangle.h"
#include "libsample/profile/conventions.h"

sp_error *names_begin(struct names *names)
{
    return intern_string(&names->strings, "", &(uint32_t){0});
}

void names_free(struct names *names)
{
    interner_free(&names->strings);
    for (size_t kind = 0; kind < NAME_KINDS; kind++)
        int_map_free(&names->abbreviations[kind]);
    interner_free(&names->nodes);
    interner_free(&names->sites);
    vec_free(&names->site_ids);
}

static sp_error *add_string(struct names *names, const char *text, uint32_t *id)
{
    return intern_string(&names->strings, equal(text, "???") ? "" : text, id);
}

sp_error *names_read(struct names *names, enum name_kind kind, const char *text, uint32_t *id)
{
    text = skip_blanks(text);
    const char *rest = *text == '(' ? text + 1 : "";
    uint64_t number;
    if (!parse_decimal(&rest, &number) || *rest != ')')
        return add_string(names, text, id);
    rest = skip_blanks(rest + 1);
    if (!*rest) {
        *id = int_map_get(&names->abbreviations[kind], number);
        return NULL;
    }
    TRY(add_string(names, rest, id));
    return int_map_put(&names->abbreviations[kind], number, *id);
}

sp_error *names_node(struct names *names, struct code_name name, uint32_t *node)
{
    return intern(&names->nodes, &name, sizeof name, node);
}

/* f'2 is f at a deeper level of recursion: a separate node, but the same function. */
static size_t size_without_level(const char *name)
{
    const char *mark = strrchr(name, '\'');
    bool has_level = mark && mark > name && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")];
    return has_level ? (size_t)(mark - name) : strlen(name);
}

static sp_error *add_site(struct names *names, struct code_name name, sp_profile *profile)
{
    struct site_ids ids = {.mapping = SP_NONE};
    sp_mapping mapping = {.file = interned(&names->strings, name.object),
                          .flags = SP_HAS_FUNCTIONS | SP_HAS_FILES | SP_HAS_LINES};
    if (name.object)
        TRY(sp_profile_add_mapping(profile, &mapping, &ids.mapping));
    const char *written = name.function ? interned(&names->strings, name.function) : FRAME_UNKNOWN;
    SCOPED_MEMORY char *symbol = strndup(written, size_without_level(written));
    TRY(allocated(symbol));
    SCOPED(arena_free) struct arena arena = {0};
    sp_function function = {.name = is_mangled(symbol) ? readable_name(&arena, symbol) : symbol,
                            .system_name = symbol,
                            .file = interned(&names->strings, name.file)};
    TRY(allocated(function.name));
    TRY(sp_profile_add_function(profile, &function, &ids.function));
    return vec_push(&names->site_ids, ids);
}

sp_error *names_location(struct names *names, struct code_name name, uint64_t line,
                         sp_profile *profile, sp_location_id *location)
{
    uint32_t site;
    TRY(intern(&names->sites, &name, sizeof name, &site));
    if (site == names->site_ids.count)
        TRY(add_site(names, name, profile));
    struct site_ids ids = names->site_ids.items[site];
    sp_line source = {.function = ids.function, .line = line <= INT64_MAX ? (int64_t)line : 0};
    return sp_profile_add_location(
        profile, &(sp_location){.mapping = ids.mapping, .lines = &source, .line_count = 1},
        location);
}

static uint64_t key_without_file(const struct names *names, uint32_t node)
{
    const struct code_name *name = interned(&names->nodes, node);
    return id_pair(name->object, name->function);
}

sp_error *names_resolve_callees(const struct names *names, struct call_graph *graph)
{
    const uint32_t ambiguous = SP_NONE - 1;
    SCOPED_MEMORY bool *has_costs = NULL;
    TRY(allocate(has_costs, names->nodes.keys.count));
    vec_each (flow, &graph->flows)
        has_costs[flow->node] = true;
    SCOPED(int_map_free) struct int_map by_name = {0};
    for (uint32_t node = 0; node < names->nodes.keys.count; node++) {
        uint64_t key = key_without_file(names, node);
        if (has_costs[node])
            TRY(int_map_put(&by_name, key,
                            int_map_get(&by_name, key) == SP_NONE ? node : ambiguous));
    }
    vec_each (flow, &graph->flows) {
        if (flow->callee == SP_NONE || has_costs[flow->callee])
            continue;
        uint32_t found = int_map_get(&by_name, key_without_file(names, flow->callee));
        if (found < ambiguous)
            flow->callee = found;
    }
    return NULL;
}
