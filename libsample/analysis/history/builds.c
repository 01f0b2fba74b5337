#include "builds.h"

struct build {
    const char *text;     /* "NAME BUILD-ID" */
    double recordings[2]; /* how many have samples in it, on average */
};

typedef VEC(struct build) build_vec;

static sp_error *add_use(build_vec *builds, const char *text, int side, double share)
{
    struct build *found = NULL;
    vec_each (build, builds)
        found = build->text == text ? build : found;
    if (!found)
        TRY(vec_push(builds, (struct build){.text = text}));
    (found ?: vec_last(builds))->recordings[side] += share;
    return NULL;
}

static sp_error *list_builds(const struct cost_history *history, const struct bins *bins,
                             struct window window, int side, build_vec *builds, id_vec *runs)
{
    for (size_t at = window.first; at < window.end; at++)
        each_part (part, bins, &bins->list.items[at]) {
            const struct slice *slice = part->slice;
            double share = part->to_rate * (double)(slice->end_ns - slice->start_ns) / NS_PER_S /
                           (double)(window.end - window.first);
            if (!ids_contain(runs, slice->run))
                TRY(vec_push(runs, slice->run));
            for (size_t i = 0; i < slice->binary_count; i++)
                TRY(add_use(builds, interned(&history->strings, slice->binaries[i]), side, share));
        }
    return NULL;
}

static bool have_one_name(const struct build *a, const struct build *b)
{
    return strncmp(a->text, b->text, (size_t)(strrchr(a->text, ' ') - a->text) + 1) == 0;
}

/* In a rollout, both builds run on both sides. Under another name, one must end as the other
 * begins. */
static bool replaces(const struct build *new, const struct build *old)
{
    bool is_new = new->recordings[EARLIER] == 0,
         has_moved = new->recordings[LATER] - new->recordings[EARLIER] > 0.5 &&
                     old->recordings[EARLIER] - old->recordings[LATER] > 0.5;
    return have_one_name(new, old) ? has_moved || (is_new && old->recordings[EARLIER] > 0)
                                   : has_moved && is_new && old->recordings[LATER] == 0;
}

static int compare_builds_by_text(const void *left, const void *right)
{
    return strcmp(((const struct build *)left)->text, ((const struct build *)right)->text);
}

sp_error *compare_builds(const struct cost_history *history, const struct bins *bins,
                         struct history_change *change)
{
    SCOPED_MEMORY build_vec builds = {0};
    SCOPED_MEMORY id_vec old_runs = {0}, new_runs = {0};
    TRY(list_builds(history, bins, change->windows[EARLIER], EARLIER, &builds, &old_runs));
    TRY(list_builds(history, bins, change->windows[LATER], LATER, &builds, &new_runs));
    vec_sort(&builds, compare_builds_by_text);
    vec_each (new, &builds)
        vec_each (old, &builds) {
            change->has_binaries |= new->recordings[LATER] > 0 && old->recordings[EARLIER] > 0;
            bool is_better =
                !change->new_binary || (change->replaced_binary && have_one_name(new, old));
            if (is_better && replaces(new, old)) {
                change->new_binary = new->text;
                change->replaced_binary = have_one_name(new, old) ? NULL : old->text;
            }
        }
    change->was_restarted =
        old_runs.count == 1 && new_runs.count == 1 && old_runs.items[0] != new_runs.items[0];
    return NULL;
}
