#include "write.h"

#include "converters/export/pprof/write.h"
#include "converters/strict_pprof.h"
#include "libsample/analysis/report/tree.h"
#include "libsample/profile/conventions.h"

#include <math.h>

/* Pyroscope refuses 4 MiB, but its rate limiter already refuses a burst of 2 MiB. */
enum { MAX_BYTES = 2 << 20 };
/* Upper bounds on the encoded sizes, apart from names. */
enum { HEADER_BYTES = 4096, SAMPLE_BYTES = 24, FRAME_BYTES = 3, FUNCTION_BYTES = 56 };

struct attempt {
    const struct stacks *stacks;
    const struct chained_tree *tree;
    double min_size; /* of a call that is kept */
    sp_profile *profile;
    id_vec locations; /* by row; the last is for the small calls */
    id_vec stack;
    size_t bytes;
    double folded;
};

static void attempt_free(struct attempt *attempt)
{
    sp_profile_free(attempt->profile);
    vec_free(&attempt->locations);
    vec_free(&attempt->stack);
}

static sp_error *push_row(struct attempt *attempt, uint32_t id)
{
    sp_location_id *location = &attempt->locations.items[id];
    if (*location == SP_NONE) {
        struct row row = id < attempt->stacks->rows.count
                             ? attempt->stacks->rows.items[id]
                             : (struct row){FRAME_SMALL_CALLS, .file = ""};
        sp_line line = {.line = row.line};
        attempt->bytes += FUNCTION_BYTES + strlen(row.name) + strlen(row.file);
        TRY(sp_profile_add_function(
            attempt->profile, &(sp_function){row.name, "", row.file, row.line}, &line.function));
        TRY(sp_profile_add_location(attempt->profile,
                                    &(sp_location){.mapping = 0, .lines = &line, .line_count = 1},
                                    location));
    }
    return vec_push(&attempt->stack, *location);
}

static sp_error *add_sample(struct attempt *attempt, const struct tree_node *node, int64_t value,
                            bool is_folded)
{
    struct chain path = node->depth ? path_to(attempt->tree, node) : (struct chain){0};
    if (!value)
        return NULL;
    attempt->stack.count = 0;
    if (is_folded)
        TRY(push_row(attempt, (uint32_t)attempt->stacks->rows.count));
    for (size_t i = path.length; i-- > 0;)
        TRY(push_row(attempt, path.rows[i]));
    attempt->bytes += SAMPLE_BYTES + FRAME_BYTES * attempt->stack.count;
    attempt->folded += is_folded ? fabs((double)value) : 0;
    return sp_profile_add_sample(
        attempt->profile,
        &(sp_sample){attempt->stack.items, attempt->stack.count, &value, SP_NO_LABELS});
}

static bool fits(const struct attempt *attempt)
{
    return attempt->bytes <= MAX_BYTES &&
           sp_profile_sample_count(attempt->profile) <= PYROSCOPE_MAX_SAMPLES;
}

static sp_error *fill(struct attempt *attempt, const sp_header *header)
{
    const tree_vec *nodes = &attempt->tree->nodes;
    sp_metric metric = attempt->stacks->type;
    TRY(sp_profile_new(&attempt->profile));
    TRY(sp_profile_add_metric(attempt->profile, metric.name, metric.unit));
    TRY(sp_profile_set_header(attempt->profile, header));
    TRY(sp_profile_add_mapping(attempt->profile,
                               &(sp_mapping){.file = "", .build_id = "", .flags = SP_HAS_FUNCTIONS},
                               &(sp_mapping_id){0}));
    TRY(ids_reset(&attempt->locations, attempt->stacks->rows.count + 1));
    for (size_t i = 0; i < nodes->count && fits(attempt); i++) {
        const struct tree_node *node = &nodes->items[i];
        int64_t small = 0;
        if (i && node->size < attempt->min_size)
            continue;
        for (uint32_t child = node->first_child; child; child = nodes->items[child].next_sibling)
            small += nodes->items[child].size < attempt->min_size ? nodes->items[child].total : 0;
        TRY(add_sample(attempt, node, node->self, false));
        TRY(add_sample(attempt, node, small, true));
    }
    return NULL;
}

sp_error *write_pyroscope(const struct stacks *stacks, int64_t written_ns,
                          struct warnings *warnings, const char *path)
{
    const double growth = 1.25; /* of the least size, from one attempt to the next */
    SCOPED(chained_tree_free) struct chained_tree tree = {0};
    sp_header header;
    TRY(pprof_header_of(stacks, written_ns, &header));
    TRY(chained_tree_build(stacks, false, TREE_BY_COST, &tree));
    double first_size = fmax(stacks->denominator / (double)MAX(tree.nodes.count, 1u) / 16, 1);
    for (int round = 0;; round++) {
        SCOPED(attempt_free)
        struct attempt attempt = {stacks, &tree, round ? first_size * pow(growth, round) : 0,
                                  .bytes = HEADER_BYTES};
        TRY(fill(&attempt, &header));
        if (!fits(&attempt))
            continue;
        double percent = 100 * attempt.folded / fmax(stacks->denominator, 1);
        if (attempt.folded > 0)
            TRY(warn_of_share(
                warnings, "folded", percent,
                "to fit Pyroscope's limits, %.1f%% of the total is in " FRAME_SMALL_CALLS
                ", under its true callers",
                percent));
        return write_strict_pprof(attempt.profile, path);
    }
}
