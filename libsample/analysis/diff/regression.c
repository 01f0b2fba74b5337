/*
 * The suspects are the functions with a fair part of the largest growth. Each sample is charged to
 * its innermost suspect, so a caller keeps only what is spread too thin for any callee to hold.
 */
#include "regression.h"

#include "libsample/analysis/select/ownership.h"
#include "line_match.h"

#define FAIR_SHARE 0.25
#define MOST_SHARE (2.0 / 3)
enum { MOST_REGRESSIONS = 3 };

/* A sample goes to a suspect of the highest standing that it has. */
enum standing { CLEARED, LAST_RESORT, SUSPECT };

struct search {
    const struct comparison *comparison;
    const struct function_changes *changes;
    struct ownership ownership;
    struct interner base_builds;  /* the build ids of the base side */
    struct interner new_binaries; /* the paths of those that it lacks */
    VEC(enum standing) standings; /* by function */
    VEC(double) charged;
};

static void search_free(struct search *search)
{
    ownership_free(&search->ownership);
    interner_free(&search->base_builds);
    interner_free(&search->new_binaries);
    vec_free(&search->standings);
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

static double real_growth(const struct function_changes *changes, uint32_t function)
{
    return fmax(growth_as(changes, COST_SELF, function),
                growth_as(changes, COST_INCLUSIVE, function));
}

static bool grew_in_itself(const struct function_changes *changes, uint32_t function)
{
    return growth_of(&changes->of[COST_SELF].items[function]) >=
           MOST_SHARE * real_growth(changes, function);
}

static sp_error *find_new_binaries(struct search *search)
{
    each_profile (entry, search->comparison)
        for (sp_mapping_id i = 0; i < sp_profile_mapping_count(entry->profile); i++) {
            sp_mapping mapping = sp_profile_mapping(entry->profile, i);
            uint32_t id;
            if (side == BASE)
                TRY(intern_string(&search->base_builds, mapping.build_id, &id));
            else if (*mapping.build_id && interner_find(&search->base_builds, mapping.build_id,
                                                        strlen(mapping.build_id)) == NO_ID)
                TRY(intern_string(&search->new_binaries, mapping.file, &id));
        }
    return NULL;
}

/* System code that has not changed, and a new call that only passes cost on, do as they are told.
 */
static enum standing standing_of(const struct search *search, uint32_t function)
{
    const struct compared_function *compared = &search->comparison->functions.items[function];
    const struct row *row = &compared->row;
    bool is_system =
        is_system_library(&search->ownership, row->library)
            ? interner_find(&search->new_binaries, row->library, strlen(row->library)) == NO_ID
            : is_system_function(&search->ownership,
                                 &(sp_function){row->name, row->system_name, row->file, row->line});
    bool passes_on = !compared->is_in[BASE] && !grew_in_itself(search->changes, function);
    return is_system || passes_on || is_bracketed(row) ? LAST_RESORT : SUSPECT;
}

/* The place in the stack of the function that it is charged to; its depth if there is none. */
static size_t place_of_suspect(const struct search *search, const struct compared_stack *stack)
{
    size_t place = stack->depth;
    enum standing best = CLEARED;
    for (size_t i = 0; i < stack->depth && best != SUSPECT; i++) {
        enum standing standing = search->standings.items[stack->functions[i]];
        place = standing > best ? i : place;
        best = MAX(best, standing);
    }
    return place;
}

static sp_error *charge(void *context, const struct compared_stack *stack)
{
    struct search *search = context;
    size_t place = place_of_suspect(search, stack);
    if (place < stack->depth)
        search->charged.items[stack->functions[place]] += stack->growth;
    return NULL;
}

/* What is left to a caller may be no more than the noise of all else that it calls. */
static double size_of(const struct search *search, uint32_t function)
{
    const struct change *inclusive = &search->changes->of[COST_INCLUSIVE].items[function];
    double charged = search->charged.items[function], growth = growth_of(inclusive);
    bool is_clear = has_grown(search->changes, COST_INCLUSIVE, function) &&
                    charged > fmin(inclusive->high - growth, growth / 2);
    double own = growth_as(search->changes, COST_SELF, function);
    if (search->standings.items[function] == LAST_RESORT)
        own = fmin(own, charged);
    return fmax(is_clear ? charged : 0, own);
}

static int compare_regressions(const void *left, const void *right)
{
    const struct regression *a = left, *b = right;
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->function, b->function);
}

static sp_error *choose(struct search *search, double least, regression_vec *regressions)
{
    const struct function_changes *changes = search->changes;
    for (uint32_t i = 0; i < search->standings.count; i++) {
        double size = search->standings.items[i] ? size_of(search, i) : 0;
        bool is_own = has_grown(changes, COST_SELF, i) && grew_in_itself(changes, i);
        if (size >= least)
            TRY(vec_push(regressions, (struct regression){
                                          .function = i,
                                          .kind = is_own ? COST_SELF : COST_INCLUSIVE,
                                          .size = size,
                                          .file = search->comparison->functions.items[i].row.file,
                                          .callee = SP_NONE,
                                      }));
    }
    vec_sort(regressions, compare_regressions);
    regressions->count = MIN(regressions->count, (size_t)MOST_REGRESSIONS);
    return NULL;
}

/* Costs on each side, under keys of any length. */
struct tally {
    struct interner keys;
    VEC(struct change) costs;
};

static sp_error *tally_add(struct tally *tally, const void *key, size_t size,
                           const struct compared_stack *stack)
{
    uint32_t id;
    TRY(intern(&tally->keys, key, size, &id));
    TRY(vec_extend_to(&tally->costs, id + 1));
    if (stack->side == BASE)
        tally->costs.items[id].base -= stack->growth;
    else
        tally->costs.items[id].new += stack->growth;
    return NULL;
}

static struct change tally_get(const struct tally *tally, const void *key, size_t size)
{
    uint32_t id = interner_find(&tally->keys, key, size);
    return id == NO_ID ? (struct change){0} : tally->costs.items[id];
}

static size_t tally_most_grown(const struct tally *tally)
{
    size_t best = 0;
    for (size_t i = 1; i < tally->costs.count; i++)
        best = growth_of(&tally->costs.items[i]) > growth_of(&tally->costs.items[best]) ? i : best;
    return best;
}

/* Of the samples that are charged to one function. */
struct details {
    const struct search *search;
    uint32_t function;
    struct tally lines, callees, paths;
};

static void details_free(struct details *details)
{
    struct tally *tallies[] = {&details->lines, &details->callees, &details->paths};
    for (size_t i = 0; i < COUNT_OF(tallies); i++) {
        interner_free(&tallies[i]->keys);
        vec_free(&tallies[i]->costs);
    }
}

static sp_error *add_details(void *context, const struct compared_stack *stack)
{
    struct details *details = context;
    size_t place = place_of_suspect(details->search, stack);
    if (place == stack->depth || stack->functions[place] != details->function)
        return NULL;
    uint32_t callee = place ? stack->functions[place - 1] : SP_NONE;
    int64_t line = stack->entry->stacks.frames.items[stack->frames[place]].line;
    TRY(tally_add(&details->lines, &line, sizeof line, stack));
    TRY(tally_add(&details->callees, &callee, sizeof callee, stack));
    return tally_add(&details->paths, stack->functions + place,
                     (stack->depth - place) * sizeof *stack->functions, stack);
}

static void find_line(const struct details *details, const struct line_match *match,
                      struct regression *regression)
{
    double most = 0;
    vec_each (line, &match->lines) {
        if (line->function != regression->function || !line->lines[NEW])
            continue;
        const int64_t *base = &line->lines[BASE], *new = &line->lines[NEW];
        double growth = tally_get(&details->lines, new, sizeof *new).new -
                        (*base ? tally_get(&details->lines, base, sizeof *base).base : 0);
        if (growth <= most)
            continue;
        most = growth;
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

    size_t callee = tally_most_grown(&details.callees);
    const struct change *call = &details.callees.costs.items[callee];
    if (growth_of(call) > regression->size / 2) {
        regression->callee = *(const uint32_t *)interned(&details.callees.keys, callee);
        regression->is_new_call = regression->callee != SP_NONE && call->base == 0;
    }

    size_t path = tally_most_grown(&details.paths);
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
    double least = 0;
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        least = fmax(least, FAIR_SHARE * real_growth(changes, i));
    if (least == 0)
        return NULL;
    TRY(ownership_of(comparison->sides[NEW].profiles.items[0].profile, &search.ownership));
    TRY(find_new_binaries(&search));
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        TRY(vec_push(&search.standings,
                     real_growth(changes, i) >= least ? standing_of(&search, i) : CLEARED));
    TRY(vec_extend_to(&search.charged, comparison->functions.count));
    TRY(comparison_each_stack(comparison, charge, &search));
    TRY(choose(&search, least, regressions));
    vec_each (regression, regressions)
        TRY(vec_push(&found, regression->function));
    TRY(lines_match(&match, comparison, &found, paths));
    vec_each (regression, regressions)
        TRY(describe(&search, &match, regression));
    return NULL;
}
