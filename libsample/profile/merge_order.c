/* The last step of a merge: sorts each table by content, and renumbers the references to it. */
#include "merger.h"
#include "sample_order.h"

struct ordering {
    sp_merger *merger;
    sp_profile *sum, *result;
    id_vec order;
    id_vec mappings, functions, locations, labels, samples; /* from the sum's ids to the result's */
};

static void ordering_free(struct ordering *ordering)
{
    id_vec *vecs[] = {&ordering->order,     &ordering->mappings, &ordering->functions,
                      &ordering->locations, &ordering->labels,   &ordering->samples};
    for (size_t i = 0; i < COUNT_OF(vecs); i++)
        vec_free(vecs[i]);
}

#define ORDER_BY(comparison)      \
    do {                          \
        int order = (comparison); \
        if (order)                \
            return order;         \
    } while (0)

#define ENTRY(vec, position) (&(vec).items[*(const uint32_t *)(position)])

static int compare_string_ids(const sp_profile *sum, uint32_t a, uint32_t b)
{
    if (a == b)
        return 0;
    const struct interned *first = &sum->strings.keys.items[a],
                          *second = &sum->strings.keys.items[b];
    ORDER_BY(memcmp(first->data, second->data, MIN(first->size, second->size)));
    return COMPARE(first->size, second->size);
}

static int compare_mappings(const void *left, const void *right, void *context)
{
    const sp_merger *merger = ((const struct ordering *)context)->merger;
    const struct mapping_entry *a = &ENTRY(merger->mappings, left)->entry,
                               *b = &ENTRY(merger->mappings, right)->entry;
    ORDER_BY(compare_string_ids(merger->sum, a->build_id, b->build_id));
    ORDER_BY(a->build_id ? 0 : compare_string_ids(merger->sum, a->file, b->file));
    return COMPARE(a->offset, b->offset);
}

static int compare_functions(const void *left, const void *right, void *context)
{
    const sp_profile *sum = ((const struct ordering *)context)->sum;
    const struct function_entry *a = ENTRY(sum->functions, left), *b = ENTRY(sum->functions, right);
    ORDER_BY(compare_string_ids(sum, a->name, b->name));
    ORDER_BY(compare_string_ids(sum, a->system_name, b->system_name));
    ORDER_BY(compare_string_ids(sum, a->file, b->file));
    return COMPARE(a->start_line, b->start_line);
}

static int compare_locations(const void *left, const void *right, void *context)
{
    const sp_profile *sum = ((const struct ordering *)context)->sum;
    const struct location_entry *a = ENTRY(sum->locations, left), *b = ENTRY(sum->locations, right);
    ORDER_BY(COMPARE(a->mapping, b->mapping));
    ORDER_BY(COMPARE(a->address, b->address));
    ORDER_BY(COMPARE(a->line_count, b->line_count));
    for (size_t i = 0; i < a->line_count; i++) {
        ORDER_BY(COMPARE(a->lines[i].function, b->lines[i].function));
        ORDER_BY(COMPARE(a->lines[i].line, b->lines[i].line));
        ORDER_BY(COMPARE(a->lines[i].column, b->lines[i].column));
    }
    return COMPARE(a->folded, b->folded);
}

static int compare_label_sets(const void *left, const void *right, void *context)
{
    const sp_profile *sum = ((const struct ordering *)context)->sum;
    size_t a_count, b_count;
    const struct label_entry *a = profile_labels(sum, *(const uint32_t *)left, &a_count),
                             *b = profile_labels(sum, *(const uint32_t *)right, &b_count);
    ORDER_BY(COMPARE(a_count, b_count));
    for (size_t i = 0; i < a_count; i++) {
        ORDER_BY(compare_string_ids(sum, a[i].key, b[i].key));
        ORDER_BY(compare_string_ids(sum, a[i].text, b[i].text));
        ORDER_BY(compare_string_ids(sum, a[i].unit, b[i].unit));
        ORDER_BY(COMPARE(a[i].number, b[i].number));
    }
    return 0;
}

static int compare_sources(const void *left, const void *right, void *context)
{
    const sp_profile *sum = ((const struct ordering *)context)->sum;
    sp_source a = sp_profile_source(sum, *(const uint32_t *)left),
              b = sp_profile_source(sum, *(const uint32_t *)right);
    ORDER_BY(strcmp(a.file, b.file));
    ORDER_BY(COMPARE(a.first_line, b.first_line));
    return strcmp(a.text, b.text);
}

/* Fills `order`; `renumbered` may be NULL. */
static sp_error *sort_table(struct ordering *ordering, size_t count,
                            int (*compare)(const void *, const void *, void *), id_vec *renumbered)
{
    TRY(ids_reset(&ordering->order, count));
    for (uint32_t i = 0; i < count; i++)
        ordering->order.items[i] = i;
    vec_sort_with(&ordering->order, compare, ordering);
    return renumbered ? ids_reset(renumbered, count) : NULL;
}

static sp_error *move_string(struct ordering *ordering, uint32_t *id)
{
    const struct interned *string = &ordering->sum->strings.keys.items[*id];
    return intern(&ordering->result->strings, string->data, string->size, id);
}

static sp_error *move_mapping(struct ordering *ordering, uint32_t id)
{
    struct mapping_entry entry = ordering->merger->mappings.items[id].entry;
    entry.limit = entry.start + ordering->merger->mappings.items[id].size;
    TRY(move_string(ordering, &entry.file));
    TRY(move_string(ordering, &entry.build_id));
    ordering->mappings.items[id] = (uint32_t)ordering->result->mappings.count;
    return vec_push(&ordering->result->mappings, entry);
}

static sp_error *move_mappings(struct ordering *ordering)
{
    TRY(sort_table(ordering, ordering->merger->mappings.count, compare_mappings,
                   &ordering->mappings));
    vec_each (id, &ordering->order)
        if (ordering->merger->mappings.items[*id].is_program && !ordering->result->mappings.count)
            TRY(move_mapping(ordering, *id));
    vec_each (id, &ordering->order)
        if (ordering->mappings.items[*id] == SP_NONE)
            TRY(move_mapping(ordering, *id));
    return NULL;
}

static sp_error *move_functions(struct ordering *ordering)
{
    TRY(sort_table(ordering, ordering->sum->functions.count, compare_functions,
                   &ordering->functions));
    vec_each (id, &ordering->order) {
        struct function_entry entry = ordering->sum->functions.items[*id];
        TRY(move_string(ordering, &entry.name));
        TRY(move_string(ordering, &entry.system_name));
        TRY(move_string(ordering, &entry.file));
        ordering->functions.items[*id] = (uint32_t)ordering->result->functions.count;
        TRY(vec_push(&ordering->result->functions, entry));
    }
    return NULL;
}

static sp_error *move_locations(struct ordering *ordering)
{
    vec_each (location, &ordering->sum->locations) {
        for (size_t i = 0; i < location->line_count; i++)
            ((sp_line *)location->lines)[i].function =
                ordering->functions.items[location->lines[i].function];
        if (location->mapping == SP_NONE)
            continue;
        location->mapping = ordering->mappings.items[location->mapping];
        location->address += ordering->result->mappings.items[location->mapping].start;
    }
    TRY(sort_table(ordering, ordering->sum->locations.count, compare_locations,
                   &ordering->locations));
    vec_each (id, &ordering->order) {
        ordering->locations.items[*id] = (uint32_t)ordering->result->locations.count;
        TRY(vec_push(&ordering->result->locations, ordering->sum->locations.items[*id]));
    }
    return NULL;
}

static sp_error *move_label_sets(struct ordering *ordering)
{
    TRY(sort_table(ordering, ordering->sum->label_sets.keys.count, compare_label_sets,
                   &ordering->labels));
    vec_each (id, &ordering->order) {
        size_t count;
        struct label_entry *labels =
            (struct label_entry *)profile_labels(ordering->sum, *id, &count);
        for (size_t i = 0; i < count; i++) {
            if (labels[i].is_unix_time)
                TRY(add_checked(&labels[i].number, -origin_for(ordering->merger->first_start_ns)));
            labels[i].is_unix_time = false;
            TRY(move_string(ordering, &labels[i].key));
            TRY(move_string(ordering, &labels[i].text));
            TRY(move_string(ordering, &labels[i].unit));
        }
        TRY(intern(&ordering->result->label_sets, labels, count * sizeof *labels,
                   &ordering->labels.items[*id]));
    }
    return NULL;
}

static sp_error *move_samples(struct ordering *ordering)
{
    sp_profile *sum = ordering->sum, *result = ordering->result;
    id_table_free(&sum->sample_index);
    vec_each (sample, &sum->samples) {
        for (size_t i = 0; i < sample->depth; i++)
            ((sp_location_id *)sample->stack)[i] = ordering->locations.items[sample->stack[i]];
        sample->labels = ordering->labels.items[sample->labels];
    }
    TRY(sort_samples(sum, &ordering->order));
    TRY(ids_reset(&ordering->samples, sum->samples.count));
    TRY(vec_reserve(&result->samples, sum->samples.count));
    TRY(vec_reserve(&result->values, sum->values.count));
    vec_each (id, &ordering->order) {
        const struct sample_entry *sample = &sum->samples.items[*id];
        if (!result->samples.count || !same_sample(vec_last(&result->samples), sample)) {
            TRY(vec_push(&result->samples, *sample));
            TRY(vec_extend_to(&result->values, result->samples.count * result->metrics.count));
        }
        ordering->samples.items[*id] = (uint32_t)result->samples.count - 1;
        int64_t *value = profile_values(result, result->samples.count - 1);
        for (size_t i = 0; i < sum->metrics.count; i++)
            if (ordering->merger->is_shared.items[i])
                TRY(add_checked(value++, profile_values(sum, *id)[i]));
    }
    result->moments = sum->moments;
    sum->moments = (moment_vec){0};
    vec_each (moment, &result->moments)
        moment->sample = ordering->samples.items[moment->sample];
    return NULL;
}

sp_error *write_merged_entries(sp_merger *merger, sp_profile *result)
{
    SCOPED(ordering_free)
    struct ordering ordering = {.merger = merger, .sum = merger->sum, .result = result};
    /* Stacks and lines are renumbered in place. */
    result->arena = merger->sum->arena;
    merger->sum->arena = (struct arena){0};
    TRY(move_mappings(&ordering));
    TRY(move_functions(&ordering));
    TRY(move_locations(&ordering));
    TRY(move_label_sets(&ordering));
    TRY(move_samples(&ordering));
    TRY(sort_table(&ordering, merger->sum->sources.count, compare_sources, NULL));
    vec_each (id, &ordering.order) {
        sp_source source = sp_profile_source(merger->sum, *id);
        TRY(sp_profile_add_source(result, &source));
    }
    return NULL;
}
