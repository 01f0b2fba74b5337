#include "write.h"

#include "locations.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

/* One profile, on its way. */
struct writing {
    struct trace_writer *writer;
    const struct books *books;
    const struct sites *sites;
    sp_profile *profile;
    const char *run;
    struct location_writer locations;
    id_vec column_of_metric, location_of_site, mapping_of_segment;
    struct interner label_keys;
    id_vec labels_of_key, stack, sample_of_tally;
    label_vec labels;
    VEC(int64_t) values;
};

static void writing_free(struct writing *writing)
{
    location_writer_free(&writing->locations);
    interner_free(&writing->label_keys);
    id_vec *vecs[] = {&writing->column_of_metric,
                      &writing->location_of_site,
                      &writing->mapping_of_segment,
                      &writing->labels_of_key,
                      &writing->stack,
                      &writing->sample_of_tally};
    for (size_t i = 0; i < COUNT_OF(vecs); i++)
        vec_free(vecs[i]);
    vec_free(&writing->labels);
    vec_free(&writing->values);
}

void trace_writer_free(struct trace_writer *writer)
{
    interner_free(&writer->metric_names);
    interner_free(&writer->noted_sources);
    vec_free(&writer->metrics);
    arena_free(&writer->units);
    shown_stacks_free(&writer->stacks);
}

sp_error *trace_writer_add_metric(struct trace_writer *writer, sp_metric metric, uint32_t *id)
{
    TRY(intern_string(&writer->metric_names, metric.name, id));
    if (*id < writer->metrics.count)
        return NULL;
    metric.name = interned(&writer->metric_names, *id);
    TRY(allocated(metric.unit = arena_string(&writer->units, metric.unit)));
    return vec_push(&writer->metrics, metric);
}

static sp_error *write_metrics(struct writing *writing)
{
    vec_each (metric, &writing->writer->metrics) {
        size_t column;
        if (!succeeded(sp_profile_find_metric(writing->profile, metric->name, &column))) {
            column = sp_profile_metric_count(writing->profile);
            TRY(sp_profile_add_metric(writing->profile, metric->name, metric->unit));
        }
        TRY(vec_push(&writing->column_of_metric, (uint32_t)column));
    }
    return vec_extend_to(&writing->values, sp_profile_metric_count(writing->profile));
}

static sp_error *write_mapping(struct writing *writing, uint32_t index, sp_mapping_id *id)
{
    sp_mapping_id *known = &writing->mapping_of_segment.items[index];
    if (*known == SP_NONE) {
        const struct segment *segment = &writing->sites->segments.items[index];
        const struct module *module = segment->image->module,
                            *names = module->kind == MODULE_KERNEL
                                         ? writing->sites->images->kernel.module
                                         : module;
        sp_mapping mapping = {
            segment->start, segment->end,     module->kind == MODULE_FILE ? segment->offset : 0,
            module->path,   module->build_id, names ? module_mapping_flags(names) : 0};
        TRY(sp_profile_add_mapping(writing->profile, &mapping, known));
    }
    *id = *known;
    return NULL;
}

static sp_error *write_site(struct writing *writing, uint32_t id, sp_location_id *location)
{
    static const char *const bracketed[BRACKETED_SITES] = {
        FRAME_TRUNCATED, FRAME_UNSAMPLED, FRAME_UNKNOWN, FRAME_KERNEL, FRAME_HEAP_PROFILER};
    if (id < BRACKETED_SITES)
        return profile_add_named_location(writing->profile, bracketed[id], location);
    const struct site *site = writing->sites->list.items[id];
    const struct segment *segment = &writing->sites->segments.items[site->segment];
    sp_mapping_id mapping;
    TRY(write_mapping(writing, site->segment, &mapping));
    return location_write(&writing->locations, site->image->module, mapping,
                          site->offset - segment->offset + segment->start, site->frames,
                          site->frame_count, location);
}

static sp_error *list_labels(struct writing *writing, const struct aggregate_key *key,
                             uint32_t marks)
{
    static const char *const states[STATE_COUNT] = {"running", "runnable", "sleeping", "disk",
                                                    "unknown"};
    const struct trace_writer *writer = writing->writer;
    label_vec *labels = &writing->labels;
    labels->count = 0;
    TRY(vec_push(labels, (sp_label){.key = LABEL_RUN, .text = writing->run}));
    TRY(label_sets_list(writer->label_sets, key->thread_labels, labels));
    /* Keeping events apart keeps each one's count of samples its own. */
    if (writing->books->wall_metric != NO_ID && !is_heap_metric(writer->heap, key->metric))
        TRY(vec_push(labels, (sp_label){.key = "state", .text = states[key->state]}));
    else if (writer->metrics.count > 2)
        TRY(vec_push(labels, (sp_label){.key = LABEL_EVENT,
                                        .text = writer->metrics.items[key->metric].name}));
    if (key->cause)
        TRY(vec_push(labels,
                     (sp_label){.key = LABEL_CAUSE, .text = unseen_cause_name(key->cause)}));
    TRY(marks_list_labels(marks, labels));
    return label_sets_list(writer->label_sets, key->own_labels, labels);
}

static sp_error *write_labels(struct writing *writing, struct aggregate_key key, sp_labels_id *id)
{
    uint32_t known;
    uint32_t marks = writing->writer->stacks.list.items[key.stack].marks;
    key.stack = marks; /* all that the labels take from it */
    TRY(intern(&writing->label_keys, &key, sizeof key, &known));
    if (known == writing->labels_of_key.count) {
        TRY(list_labels(writing, &key, marks));
        TRY(sp_profile_add_labels(writing->profile, writing->labels.items, writing->labels.count,
                                  id));
        TRY(vec_push(&writing->labels_of_key, *id));
    }
    *id = writing->labels_of_key.items[known];
    return NULL;
}

static bool is_unnamed(const struct sites *sites, uint32_t id)
{
    const struct site *site = sites->list.items[id];
    return id == SITE_UNKNOWN || (site && (!site->frame_count || !*site->frames[0].system_name));
}

static sp_error *fill_values(struct writing *writing, const struct entry *entry)
{
    const struct books *books = writing->books;
    const uint32_t *column = writing->column_of_metric.items;
    int64_t *values = writing->values.items;
    memset(values, 0, writing->values.count * sizeof *values);
    values[column[0]] = entry->count;
    if (entry->key.metric)
        values[column[entry->key.metric]] = entry->weight;
    if (entry->key.metric == books->sampled_metric && books->wall_metric != NO_ID)
        values[column[books->wall_metric]] = entry->weight;
    uint32_t metric = 0;
    int64_t objects = 0;
    if (is_heap_metric(writing->writer->heap, entry->key.metric))
        TRY(heap_count_objects(writing->writer->heap, entry, &metric, &objects));
    values[column[metric]] += objects;
    return NULL;
}

static sp_error *write_entry(struct writing *writing, const struct entry *entry, uint32_t *id)
{
    struct shown_stack sites = writing->writer->stacks.list.items[entry->key.stack];
    TRY(vec_reserve(&writing->stack, sites.depth));
    for (size_t i = 0; i < sites.depth; i++) {
        sp_location_id *location = &writing->location_of_site.items[sites.ids[i]];
        if (*location == SP_NONE)
            TRY(write_site(writing, sites.ids[i], location));
        writing->stack.items[i] = *location;
    }
    sp_sample sample = {writing->stack.items, sites.depth, writing->values.items, SP_NO_LABELS};
    TRY(write_labels(writing, entry->key, &sample.labels));
    TRY(fill_values(writing, entry));
    writing->writer->unnamed += is_unnamed(writing->sites, sites.ids[0]) ? entry->count : 0;
    writing->writer->truncated += sites.ids[sites.depth - 1] == SITE_TRUNCATED ? entry->count : 0;
    writing->writer->followed += sites.marks & BY_CODE ? entry->count : 0;
    writing->writer->tail_calls += sites.marks & BY_TAIL_CALL ? entry->count : 0;
    return profile_add_numbered_sample(writing->profile, &sample, id);
}

static sp_error *write_changes(struct writing *writing, struct tallies *tallies)
{
    id_vec *samples = &writing->sample_of_tally;
    TRY(vec_extend_to(samples, tallies->sums.count));
    vec_each (id, &tallies->changed) {
        struct entry change = tallies_take(tallies, *id);
        TRY(write_entry(writing, &change, &samples->items[*id]));
        int64_t untimed = tallies_untimed(tallies, *id);
        if (untimed > 0 && writing->writer->start_us)
            TRY(profile_add_moment(writing->profile,
                                   (sp_moment){samples->items[*id], SP_NO_TIME, 0, untimed}));
    }
    tallies->changed.count = 0;
    struct moment_log *log = &tallies->log;
    for (; log->taken < log->moments.count; log->taken++) {
        sp_moment moment = log->moments.items[log->taken];
        int64_t end = moment.start_us + moment.duration_us - writing->writer->start_us;
        moment.sample = samples->items[moment.sample];
        moment.start_us = MAX(end - moment.duration_us, 0);
        moment.duration_us = MAX(end - moment.start_us, 0);
        TRY(profile_add_moment(writing->profile, moment));
    }
    return moment_log_note(log, writing->profile, writing->run);
}

static sp_error *write_heap(struct writing *writing)
{
    SCOPED(tallies_free) struct tallies sums = {0};
    TRY(heap_sum_up(writing->writer->heap, &sums));
    return write_changes(writing, &sums);
}

static int compare_by_use(const void *a, const void *b, void *context)
{
    const struct sites *sites = context;
    const struct image *first = *(struct image *const *)a, *second = *(struct image *const *)b;
    int order = 2 * COMPARE(second->samples_as_program, first->samples_as_program) +
                COMPARE(sites->of_image.items[second->id].by_offset.entries.count,
                        sites->of_image.items[first->id].by_offset.entries.count);
    return order ? order : strcmp(first->module->path, second->module->path);
}

/* pprof takes the first mapping for the program: here, the one with the most samples. */
static sp_error *write_images(struct writing *writing)
{
    const struct sites *sites = writing->sites;
    SCOPED_VEC(struct image *) used = {0};
    for (size_t id = 0; id < sites->of_image.count; id++)
        if (sites->of_image.items[id].segments.count)
            TRY(vec_push(&used, sites->images->list.items[id]));
    vec_sort_with(&used, compare_by_use, sites);
    sp_mapping_id mapping;
    if (used.count)
        TRY(write_mapping(writing, sites->of_image.items[used.items[0]->id].segments.items[0],
                          &mapping));
    vec_each (image, &used) {
        const struct jit *jit = (*image)->jit;
        location_writer_note(&writing->locations, (*image)->module);
        if (jit && jit->dump.problem)
            TRY(warning_add(writing->profile, writing->run, "jitdump",
                            "names of generated code are missing: %s %s", jit->dump_path,
                            jit->dump.problem));
    }
    return location_writer_finish(&writing->locations, writing->run);
}

static sp_error *write_facts(const struct writing *writing)
{
    const struct trace_writer *writer = writing->writer;
    const struct books *books = writing->books;
    sp_profile *profile = writing->profile;
    TRY(fact_set_number(profile, writing->run, FACT_TRUNCATED, (uint64_t)writer->truncated));
    TRY(fact_set_number(profile, writing->run, FACT_UNNAMED, (uint64_t)writer->unnamed));
    if (books->stacks->assumed)
        TRY(fact_set_number(profile, writing->run, FACT_ASSUMED, (uint64_t)books->stacks->assumed));
    if (writer->followed)
        TRY(fact_set_number(profile, writing->run, FACT_FOLLOWED, (uint64_t)writer->followed));
    if (writer->tail_calls)
        TRY(fact_set_number(profile, writing->run, FACT_TAIL_CALLS, (uint64_t)writer->tail_calls));
    if (books->inferred_ns)
        TRY(fact_set_number(profile, writing->run, FACT_INFERRED, (uint64_t)books->inferred_ns));
    return NULL;
}

sp_error *trace_writer_write(struct trace_writer *writer, sp_profile *profile, const char *run)
{
    const struct books *books = &writer->ledger->books;
    const struct origin *origin = books->stacks->sites->images->origin;
    struct tallies *tallies = &writer->ledger->tallies;
    SCOPED(writing_free)
    struct writing writing = {.writer = writer,
                              .books = books,
                              .sites = books->stacks->sites,
                              .profile = profile,
                              .run = run,
                              .locations = {.profile = profile,
                                            .host = &origin->host,
                                            .is_live = origin->live,
                                            .noted_earlier = &writer->noted_sources}};
    TRY(write_metrics(&writing));
    TRY(ids_reset(&writing.location_of_site, writing.sites->list.count));
    TRY(ids_reset(&writing.mapping_of_segment, writing.sites->segments.count));
    TRY(write_images(&writing));
    TRY(write_changes(&writing, tallies));
    TRY(write_heap(&writing));
    return write_facts(&writing);
}

sp_error *trace_writer_rewind(struct trace_writer *writer)
{
    writer->truncated = writer->unnamed = writer->followed = writer->tail_calls = 0;
    interner_free(&writer->noted_sources);
    return tallies_rewind(&writer->ledger->tallies);
}
