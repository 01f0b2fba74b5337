#include "labels.h"

#include "libsample/analysis/timeline/lanes.h"
#include "libsample/base/text.h"

static bool is_id(const char *key)
{
    return equal(key, "tid") || equal(key, "pid") || equal(key, "run");
}

static sp_error *add_value(struct page_labels *labels, sp_label label, uint32_t *id)
{
    uint32_t key;
    SCOPED_TEXT text = {0};
    TRY(intern_string(&labels->keys, label.key, &key));
    text_printf(&text, "%u ", key);
    size_t start = text.chars.count;
    if (*label.text)
        text_add(&text, label.text);
    else
        text_printf(&text, "%" PRId64, label.number);
    TRY(text_check(&text));
    TRY(intern_string(&labels->texts, text_string(&text), id));
    const char *stored = interned(&labels->texts, *id);
    return *id < labels->values.count
               ? NULL
               : vec_push(&labels->values,
                          (struct page_label){key, stored + start, "", "", .weight = -1});
}

/* As in a report, only the first of a key's labels counts. */
static sp_error *add_set(struct page_labels *labels, const sp_profile *profile, sp_labels_id set,
                         uint32_t *id)
{
    SCOPED_MEMORY id_vec values = {0};
    SCOPED(int_map_free) struct int_map seen = {0};
    TRY(vec_reserve(&values, 1));
    for (size_t i = 0; i < sp_labels_size(profile, set); i++) {
        sp_label label = sp_labels_get(profile, set, i);
        if (int_map_get(&seen, (uintptr_t)label.key) != NO_ID ||
            (!labels->has_ids && is_id(label.key)))
            continue;
        TRY(int_map_put(&seen, (uintptr_t)label.key, 0));
        TRY(vec_push(&values, 0));
        TRY(add_value(labels, label, vec_last(&values)));
    }
    return intern(&labels->sets, values.items, values.count * sizeof *values.items, id);
}

static void update_names(struct page_labels *labels, const struct stacks *stacks, uint32_t sample,
                         uint32_t set, double weight)
{
    struct lane lane;
    lane_identify(stacks, sample, &lane);
    bool is_main = lane.pid == lane.tid;
    const uint32_t *ids = interned(&labels->sets, set);
    for (size_t i = 0; i < labels->sets.keys.items[set].size / sizeof *ids; i++) {
        struct page_label *value = &labels->values.items[ids[i]];
        const char *key = interned(&labels->keys, value->key);
        if ((equal(key, "tid") || equal(key, "pid")) &&
            2 * COMPARE(is_main, value->is_of_main_thread) + COMPARE(weight, value->weight) > 0)
            *value = (struct page_label){
                value->key, value->text, lane.comm, is_main ? lane.command : "", weight, is_main};
    }
}

sp_error *labels_add(struct page_labels *labels, const struct stacks *stacks, id_vec *ids)
{
    SCOPED_VEC(double) weights = {0};
    TRY(ids_reset(ids, sp_profile_labels_count(stacks->profile)));
    TRY(vec_extend_to(&weights, ids->count));
    for (size_t i = 0; i < stacks->sample_count; i++)
        weights.items[stacks_sample(stacks, i).labels] += fabs((double)stacks_value(stacks, i));
    for (uint32_t i = 0; i < stacks->sample_count; i++) {
        sp_labels_id set = stacks_sample(stacks, i).labels;
        if (ids->items[set] != NO_ID)
            continue;
        TRY(add_set(labels, stacks->profile, set, &ids->items[set]));
        update_names(labels, stacks, i, ids->items[set], weights.items[set]);
    }
    return NULL;
}

void labels_free(struct page_labels *labels)
{
    interner_free(&labels->keys);
    interner_free(&labels->texts);
    interner_free(&labels->sets);
    vec_free(&labels->values);
}
