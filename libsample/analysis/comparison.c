#include "comparison.h"

#include "totals.h"

#include "libsample/profile/unit_scale.h"

sp_error *comparison_add(struct comparison *comparison, int side, sp_profile *profile)
{
    sp_error *error =
        vec_push(&comparison->sides[side].profiles, (struct compared_profile){.profile = profile});
    if (error)
        sp_profile_free(profile);
    return error;
}

void comparison_free(struct comparison *comparison)
{
    each_profile (entry, comparison) {
        stacks_free(&entry->stacks);
        runs_free(&entry->runs);
        vec_free(&entry->functions);
        vec_free(&entry->keys);
        sp_profile_free(entry->profile);
    }
    vec_free(&comparison->sides[BASE].profiles);
    vec_free(&comparison->sides[NEW].profiles);
    vec_free(&comparison->functions);
}

static bool all_have(const struct comparison *comparison, const char *metric)
{
    size_t index;
    each_profile (entry, comparison)
        if (!succeeded(sp_profile_find_metric(entry->profile, metric, &index)))
            return false;
    return true;
}

/* The base's default metric, or else the last one that every profile has. */
static sp_error *choose_metric(const struct comparison *comparison, const char **name,
                               struct warnings *warnings)
{
    const sp_profile *first = comparison->sides[BASE].profiles.items[0].profile;
    size_t index;
    TRY(sp_profile_find_metric(first, *name, &index));
    const char *preferred = sp_profile_metric(first, index).name;
    bool is_settled = *name || all_have(comparison, preferred);
    *name = preferred;
    for (size_t i = sp_profile_metric_count(first); !is_settled && i-- > 0;)
        if (all_have(comparison, sp_profile_metric(first, i).name)) {
            *name = sp_profile_metric(first, i).name;
            return warn(warnings, "metric", "not every profile has '%s', so '%s' is compared",
                        preferred, *name);
        }
    return NULL;
}

static sp_error *measure_side(struct comparison *comparison, int side, struct warnings *warnings)
{
    SCOPED(interner_free) struct interner names = {0};
    struct side_shape *shape = &comparison->sides[side].shape;
    vec_each (entry, &comparison->sides[side].profiles) {
        entry->scale = (double)unit_scale_of(entry->stacks.type.unit).factor /
                       (double)unit_scale_of(comparison->metric.unit).factor;
        TRY(runs_find(entry->profile, &entry->runs));
        shape->runs += (double)runs_total(&entry->runs);
        shape->groups += (double)entry->runs.counts.count;
        shape->sample_weight = MAX(shape->sample_weight, entry->stacks.mean_weight * entry->scale);
        vec_each (name, &entry->runs.names.keys) {
            uint32_t id;
            size_t known = names.keys.count;
            TRY(intern(&names, name->data, name->size, &id));
            if (id < known && name->size && entry->stacks.precision != PRECISION_EXACT)
                TRY(warn(warnings, "repeated-run",
                         "the %s side has the same run more than once, which makes its noise look "
                         "smaller than it is",
                         side == BASE ? "base" : "new"));
        }
    }
    return NULL;
}

/* How much of a row it takes to tell it from others of its name. Less survives more rebuilds. */
enum { BY_NAME, BY_FILE_NAME, BY_PATH, BY_LIBRARY_NAME };

struct matcher {
    struct interner strings;
    id_vec levels; /* by the string id of a name */
    struct interner keys;
    id_vec function_of_name;
};

static void matcher_free(struct matcher *matcher)
{
    interner_free(&matcher->strings);
    interner_free(&matcher->keys);
    vec_free(&matcher->levels);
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

/* Leaves each row's name in `keys`. */
static sp_error *raise_levels(struct matcher *matcher, struct compared_profile *entry)
{
    SCOPED_MEMORY id_vec uses = {0};
    SCOPED(int_map_free) struct int_map seen = {0};
    const struct row *rows = entry->stacks.rows.items;
    TRY(ids_reset(&entry->keys, entry->stacks.rows.count));
    for (size_t i = 0; i < entry->keys.count; i++)
        TRY(intern_string(&matcher->strings, rows[i].name, &entry->keys.items[i]));
    TRY(vec_extend_to(&matcher->levels, matcher->strings.keys.count));
    TRY(vec_extend_to(&uses, matcher->strings.keys.count));
    vec_each (name, &entry->keys)
        uses.items[*name]++;
    for (size_t i = 0; i < entry->keys.count; i++) {
        uint32_t name = entry->keys.items[i], needed = BY_FILE_NAME, key;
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
                            struct compared_profile *entry, struct int_map *function_of_key)
{
    for (size_t i = 0; i < entry->keys.count; i++) {
        const struct row *row = &entry->stacks.rows.items[i];
        uint32_t name = entry->keys.items[i], level = matcher->levels.items[name], key = 0;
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
        entry->keys.items[i] = id;
    }
    vec_each (frame, &entry->stacks.frames)
        TRY(vec_push(&entry->functions, entry->keys.items[frame->row]));
    entry->keys.count = 0;
    return vec_append(&entry->keys, entry->functions.items, entry->functions.count);
}

sp_error *comparison_prepare(struct comparison *comparison, struct stack_options options,
                             struct warnings *warnings)
{
    SCOPED(matcher_free) struct matcher matcher = {0};
    SCOPED(int_map_free) struct int_map function_of_key = {0};
    TRY(choose_metric(comparison, &options.metric, warnings));
    each_profile (entry, comparison) {
        TRY(error_context(stacks_build(entry->profile, &options, &entry->stacks), "the %s side",
                          side == BASE ? "base" : "new"));
        sp_metric *metric = &comparison->metric, own = entry->stacks.type;
        if (metric->name && !same_metric(*metric, own))
            return error_argument("'%s' is in %s in one profile and in %s in another", own.name,
                                  metric->unit, own.unit);
        if (!metric->name || unit_scale_of(own.unit).factor < unit_scale_of(metric->unit).factor)
            *metric = own;
        TRY(raise_levels(&matcher, entry));
    }
    TRY(ids_reset(&matcher.function_of_name, matcher.levels.count));
    each_profile (entry, comparison)
        TRY(match_rows(comparison, &matcher, side, entry, &function_of_key));
    TRY(measure_side(comparison, BASE, warnings));
    return measure_side(comparison, NEW, warnings);
}

/* `series` has one entry for each key, and then the total's. */
static sp_error *add_runs(const struct compared_profile *entry, size_t key_count, bool inclusive,
                          struct series *series)
{
    const struct stacks *stacks = &entry->stacks;
    SCOPED_MEMORY id_vec latest = {0}; /* each run's samples form a list */
    SCOPED_MEMORY id_vec earlier = {0};
    SCOPED_MEMORY struct total *totals = NULL;
    TRY(ids_reset(&latest, entry->runs.counts.count));
    TRY(ids_reset(&earlier, stacks->sample_count));
    TRY(allocate(totals, key_count + 1));
    for (size_t i = stacks->sample_count; i-- > 0;) {
        uint32_t *head =
            &latest.items[entry->runs.of_labels.items[sp_profile_sample(entry->profile, i).labels]];
        earlier.items[i] = *head;
        *head = (uint32_t)i;
    }
    for (size_t run = 0; run < latest.count; run++) {
        double runs = (double)entry->runs.counts.items[run], scale = entry->scale, sum = 0,
               variance = 0;
        for (uint32_t i = latest.items[run]; i != SP_NONE; i = earlier.items[i])
            totals_add_sample(stacks, i, entry->keys.items, totals);
        for (size_t key = 0; key <= key_count; key++) {
            struct total *total = &totals[key];
            if (!total->last_sample)
                continue;
            sum += (double)total->self;
            variance += total->self_variance;
            if (key < key_count)
                series_add(&series[key],
                           scale * (double)(inclusive ? total->inclusive : total->self), runs,
                           scale * scale *
                               (inclusive ? total->inclusive_variance : total->self_variance));
            *total = (struct total){0};
        }
        series_add(&series[key_count], scale * sum, runs, scale * scale * variance);
    }
    return NULL;
}

sp_error *comparison_judge(const struct comparison *comparison, size_t key_count, bool inclusive,
                           change_vec *changes)
{
    SCOPED_MEMORY struct series *series = NULL;
    size_t count = key_count + 1;
    TRY(allocate(series, 2 * count));
    each_profile (entry, comparison)
        TRY(add_runs(entry, key_count, inclusive, series + (size_t)side * count));
    TRY(vec_extend_to(changes, count));
    return judge_changes(
        (const struct series *[]){series, series + count},
        (struct side_shape[]){comparison->sides[BASE].shape, comparison->sides[NEW].shape}, count,
        changes->items);
}

/* Turns a sample's frames into its functions from the root to `function`; none if it is not there.
 */
static void path_to(const struct compared_profile *entry, uint32_t function, bool inclusive,
                    id_vec *frames)
{
    for (size_t i = 0; i < (frames->count + 1) / 2; i++) {
        uint32_t inner = entry->functions.items[frames->items[i]];
        frames->items[i] = entry->functions.items[frames->items[frames->count - 1 - i]];
        frames->items[frames->count - 1 - i] = inner;
    }
    size_t end = inclusive ? 0 : frames->count - 1;
    while (end < frames->count && frames->items[end] != function)
        end++;
    frames->count = end < frames->count ? end + 1 : 0;
}

sp_error *comparison_grown_path(const struct comparison *comparison, uint32_t function,
                                bool inclusive, id_vec *path, double *growth)
{
    SCOPED(interner_free) struct interner paths = {0};
    SCOPED_VEC(double) growths = {0};
    each_profile (entry, comparison)
        for (size_t i = 0; i < entry->stacks.sample_count; i++) {
            sp_sample sample = stacks_sample(&entry->stacks, i);
            TRY(stacks_expand(&entry->stacks, &sample, path));
            path_to(entry, function, inclusive, path);
            uint32_t id;
            if (!path->count)
                continue;
            TRY(intern(&paths, path->items, path->count * sizeof id, &id));
            TRY(vec_extend_to(&growths, id + 1));
            growths.items[id] += (side == BASE ? -1 : 1) * entry->scale *
                                 (double)sample.values[entry->stacks.metric] /
                                 comparison->sides[side].shape.runs;
        }
    size_t best = 0;
    for (size_t i = 1; i < growths.count; i++)
        best = growths.items[i] > growths.items[best] ? i : best;
    path->count = 0;
    *growth = growths.count ? growths.items[best] : 0;
    return growths.count ? vec_append(path, interned(&paths, best),
                                      paths.keys.items[best].size / sizeof *path->items)
                         : NULL;
}
