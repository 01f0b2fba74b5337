/* Suspects are the functions with a large share of the largest growth. Each sample is charged to
 * its innermost suspect, so a caller keeps only growth that is spread thinly over its callees. */
#include "regression.h"

#include "line_match.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/profile/conventions.h"

#define MIN_SUSPECT_SHARE 0.25   /* of the largest growth; less would distract from that one */
#define MIN_SELF_SHARE (2.0 / 3) /* of a function's growth, to be reported as self cost */
enum { MAX_REGRESSIONS = 3 };    /* the table of functions shows the rest */

/* A sample is charged to the innermost of its functions with the highest rank. */
enum rank { CLEARED, LAST_RESORT, SUSPECT };

struct search {
    const struct comparison *comparison;
    const struct function_changes *changes;
    struct ownership ownership;
    struct interner new_binaries; /* paths of the binaries that only the new side has */
    VEC(enum rank) ranks;         /* by function */
    VEC(double) charged;
};

static void search_free(struct search *search)
{
    ownership_free(&search->ownership);
    interner_free(&search->new_binaries);
    vec_free(&search->ranks);
    vec_free(&search->charged);
}

void regressions_free(regression_vec *regressions)
{
    vec_each (regression, regressions)
        vec_free(&regression->path);
    vec_free(regressions);
}

static double growth_as(const struct function_changes *changes, enum cost_kind kind,
                        uint32_t function)
{
    return has_grown(changes, kind, function) ? growth_of(&changes->of[kind].items[function]) : 0;
}

static double significant_growth(const struct function_changes *changes, uint32_t function)
{
    return fmax(growth_as(changes, COST_SELF, function),
                growth_as(changes, COST_INCLUSIVE, function));
}

static bool is_mostly_self(const struct function_changes *changes, uint32_t function)
{
    return growth_of(&changes->of[COST_SELF].items[function]) >=
           MIN_SELF_SHARE * significant_growth(changes, function);
}

static sp_error *find_new_binaries(struct search *search)
{
    SCOPED(interner_free) struct interner base_builds = {0};
    each_profile (entry, search->comparison)
        for (sp_mapping_id i = 0; i < sp_profile_mapping_count(entry->profile); i++) {
            sp_mapping mapping = sp_profile_mapping(entry->profile, i);
            uint32_t id;
            if (side == BASE)
                TRY(intern_string(&base_builds, mapping.build_id, &id));
            else if (*mapping.build_id && interner_find(&base_builds, mapping.build_id,
                                                        strlen(mapping.build_id)) == NO_ID)
                TRY(intern_string(&search->new_binaries, mapping.file, &id));
        }
    return NULL;
}

/* Unchanged system code and new wrapper functions rank low: their caller is the likelier cause. */
static enum rank rank_of(const struct search *search, uint32_t function)
{
    const struct compared_function *compared = &search->comparison->functions.items[function];
    const struct row *row = &compared->row;
    if (equal(row->name, FRAME_UNREAD))
        return CLEARED;
    bool is_system =
        is_system_library(&search->ownership, row->library)
            ? interner_find(&search->new_binaries, row->library, strlen(row->library)) == NO_ID
            : is_system_function(&search->ownership,
                                 &(sp_function){row->name, row->system_name, row->file, row->line});
    bool is_wrapper = !compared->is_in[BASE] && !is_mostly_self(search->changes, function);
    return is_system || is_wrapper || is_bracketed(row) ? LAST_RESORT : SUSPECT;
}

/* The stack index of the function to charge, or the stack's depth if there is none. */
static size_t suspect_index(const struct search *search, const struct compared_stack *stack)
{
    size_t index = stack->depth;
    enum rank best = CLEARED;
    for (size_t i = 0; i < stack->depth && best != SUSPECT; i++) {
        enum rank rank = search->ranks.items[stack->functions[i]];
        index = rank > best ? i : index;
        best = MAX(best, rank);
    }
    return index;
}

static sp_error *charge(void *context, const struct compared_stack *stack)
{
    struct search *search = context;
    size_t index = suspect_index(search, stack);
    if (index < stack->depth)
        search->charged.items[stack->functions[index]] += stack->growth;
    return NULL;
}

/* Growth charged to a caller counts only if it exceeds the noise, or half its inclusive growth. */
static double size_of(const struct search *search, uint32_t function)
{
    const struct change *inclusive = &search->changes->of[COST_INCLUSIVE].items[function];
    double charged = search->charged.items[function], growth = growth_of(inclusive);
    bool exceeds_noise = has_grown(search->changes, COST_INCLUSIVE, function) &&
                         charged > fmin(inclusive->high - growth, growth / 2);
    double self = growth_as(search->changes, COST_SELF, function);
    if (search->ranks.items[function] == LAST_RESORT)
        self = fmin(self, charged);
    return fmax(exceeds_noise ? charged : 0, self);
}

static int compare_regressions(const void *left, const void *right)
{
    const struct regression *a = left, *b = right;
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->function, b->function);
}

static sp_error *select_regressions(struct search *search, double threshold,
                                    regression_vec *regressions)
{
    const struct function_changes *changes = search->changes;
    for (uint32_t i = 0; i < search->ranks.count; i++) {
        double size = search->ranks.items[i] ? size_of(search, i) : 0;
        bool is_self = has_grown(changes, COST_SELF, i) && is_mostly_self(changes, i);
        const char *file = search->comparison->functions.items[i].row.file;
        if (size >= threshold)
            TRY(vec_push(regressions, (struct regression){i, is_self ? COST_SELF : COST_INCLUSIVE,
                                                          size, file, .callee = SP_NONE}));
    }
    vec_sort(regressions, compare_regressions);
    regressions->count = MIN(regressions->count, (size_t)MAX_REGRESSIONS);
    return NULL;
}

/* Costs on each side, by variable-length key. */
struct breakdown {
    struct interner keys;
    VEC(struct change) costs;
};

static sp_error *breakdown_add(struct breakdown *breakdown, const void *key, size_t size,
                               const struct compared_stack *stack)
{
    uint32_t id;
    TRY(intern(&breakdown->keys, key, size, &id));
    TRY(vec_extend_to(&breakdown->costs, id + 1));
    if (stack->side == BASE)
        breakdown->costs.items[id].base -= stack->growth;
    else
        breakdown->costs.items[id].new += stack->growth;
    return NULL;
}

static struct change breakdown_get(const struct breakdown *breakdown, const void *key, size_t size)
{
    uint32_t id = interner_find(&breakdown->keys, key, size);
    return id == NO_ID ? (struct change){0} : breakdown->costs.items[id];
}

static size_t largest_growth(const struct breakdown *breakdown)
{
    size_t best = 0;
    for (size_t i = 1; i < breakdown->costs.count; i++)
        best = growth_of(&breakdown->costs.items[i]) > growth_of(&breakdown->costs.items[best])
                   ? i
                   : best;
    return best;
}

/* Breakdowns of the samples charged to one function. */
struct details {
    const struct search *search;
    uint32_t function;
    struct breakdown lines, callees, paths;
    struct breakdown calls, waits,
        resources;                         /* by system call; the last by that and its resource */
    string_vec call_names, resource_names; /* of those, borrowed from the profiles */
};

static void details_free(struct details *details)
{
    struct breakdown *all[] = {&details->lines, &details->callees, &details->paths,
                               &details->calls, &details->waits,   &details->resources};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        interner_free(&all[i]->keys);
        vec_free(&all[i]->costs);
    }
    vec_free(&details->call_names);
    vec_free(&details->resource_names);
}

static sp_error *add_call_details(struct details *details, const struct compared_stack *stack)
{
    const struct stacks *stacks = &stack->entry->stacks;
    const char *call = stacks_label(stacks, stack->sample, LABEL_SYSCALL).text,
               *resource = stacks_label(stacks, stack->sample, LABEL_RESOURCE).text;
    if (!*call)
        return NULL;
    TRY(breakdown_add(&details->calls, call, strlen(call), stack));
    if (details->call_names.count < details->calls.costs.count)
        TRY(vec_push(&details->call_names, call));
    size_t column = metric_named(stacks->profile, METRIC_WAITS);
    struct compared_stack waits = *stack;
    if (column != SIZE_MAX && stacks->kind == METRIC_KIND_WALL) {
        waits.growth *= (double)stacks_sample(stacks, stack->sample).values[column] /
                        (double)stacks_value(stacks, stack->sample);
        TRY(breakdown_add(&details->waits, call, strlen(call), &waits));
    }
    if (!*resource)
        return NULL;
    uint64_t key[] = {interner_find(&details->calls.keys, call, strlen(call)),
                      hash_bytes(resource, strlen(resource), 0)};
    TRY(breakdown_add(&details->resources, key, sizeof key, stack));
    return details->resource_names.count < details->resources.costs.count
               ? vec_push(&details->resource_names, resource)
               : NULL;
}

static struct call_cause find_call(const struct details *details, double growth)
{
    size_t id = largest_growth(&details->calls), resource = largest_growth(&details->resources);
    if (!details->calls.costs.count || growth_of(&details->calls.costs.items[id]) <= growth / 2)
        return (struct call_cause){0};
    const char *name = details->call_names.items[id];
    struct call_cause cause = {name, .time = details->calls.costs.items[id],
                               .waits = breakdown_get(&details->waits, name, strlen(name))};
    vec_each (entry, &details->search->comparison->sides[BASE].profiles)
        cause.is_new |= cause.time.base == 0 && has_label(entry->profile, LABEL_SYSCALL);
    if (details->resources.costs.count &&
        *(const uint64_t *)interned(&details->resources.keys, resource) == id &&
        growth_of(&details->resources.costs.items[resource]) > growth_of(&cause.time) / 2)
        cause.resource = details->resource_names.items[resource];
    return cause;
}

static sp_error *add_details(void *context, const struct compared_stack *stack)
{
    struct details *details = context;
    size_t index = suspect_index(details->search, stack);
    if (index == stack->depth || stack->functions[index] != details->function)
        return NULL;
    uint32_t callee = index ? stack->functions[index - 1] : SP_NONE;
    int64_t line = stack->entry->stacks.frames.items[stack->frames[index]].line;
    TRY(add_call_details(details, stack));
    TRY(breakdown_add(&details->lines, &line, sizeof line, stack));
    TRY(breakdown_add(&details->callees, &callee, sizeof callee, stack));
    return breakdown_add(&details->paths, stack->functions + index,
                         (stack->depth - index) * sizeof *stack->functions, stack);
}

static void find_line(const struct details *details, const struct line_match *match,
                      struct regression *regression)
{
    double largest = 0;
    vec_each (line, &match->lines) {
        if (line->function != regression->function || !line->lines[NEW])
            continue;
        const int64_t *base = &line->lines[BASE], *new = &line->lines[NEW];
        double growth = breakdown_get(&details->lines, new, sizeof *new).new -
                        (*base ? breakdown_get(&details->lines, base, sizeof *base).base : 0);
        if (growth <= largest)
            continue;
        largest = growth;
        regression->file = line->file;
        regression->line = *new;
    }
}

static sp_error *describe(const struct search *search, const struct line_match *match,
                          struct regression *regression)
{
    SCOPED(details_free) struct details details = {search, .function = regression->function};
    TRY(comparison_each_stack(search->comparison, add_details, &details));
    if (!details.paths.costs.count)
        return NULL;
    find_line(&details, match, regression);
    regression->call = find_call(&details, regression->size);

    size_t callee = largest_growth(&details.callees);
    const struct change *call = &details.callees.costs.items[callee];
    if (growth_of(call) > regression->size / 2) {
        regression->callee = *(const uint32_t *)interned(&details.callees.keys, callee);
        regression->is_new_call = regression->callee != SP_NONE && call->base == 0;
    }

    size_t path = largest_growth(&details.paths);
    const uint32_t *functions = interned(&details.paths.keys, path);
    regression->path_growth = growth_of(&details.paths.costs.items[path]);
    for (size_t i = details.paths.keys.keys.items[path].size / sizeof *functions; i-- > 0;)
        TRY(vec_push(&regression->path, functions[i]));
    return NULL;
}

sp_error *regressions_find(const struct comparison *comparison,
                           const struct function_changes *changes, const struct source_paths *paths,
                           regression_vec *regressions)
{
    SCOPED(search_free) struct search search = {.comparison = comparison, .changes = changes};
    SCOPED(line_match_free) struct line_match match = {0};
    SCOPED_MEMORY id_vec found = {0};
    double threshold = 0;
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        threshold = fmax(threshold, MIN_SUSPECT_SHARE * significant_growth(changes, i));
    if (threshold == 0)
        return NULL;
    TRY(ownership_of(comparison->sides[NEW].profiles.items[0].profile, &search.ownership));
    TRY(find_new_binaries(&search));
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        TRY(vec_push(&search.ranks,
                     significant_growth(changes, i) >= threshold ? rank_of(&search, i) : CLEARED));
    TRY(vec_extend_to(&search.charged, comparison->functions.count));
    TRY(comparison_each_stack(comparison, charge, &search));
    TRY(select_regressions(&search, threshold, regressions));
    vec_each (regression, regressions)
        TRY(vec_push(&found, regression->function));
    TRY(lines_match(&match, comparison, &found, paths));
    vec_each (regression, regressions)
        TRY(describe(&search, &match, regression));
    return NULL;
}
