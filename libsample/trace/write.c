/* From the trace's tallies to a profile. */
#include "state.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"
#include "libsample/trace/locations.h"

struct writing {
    struct trace *trace;
    const char *run;
    struct location_writer locations;
    id_vec location_of_site;
    struct interner segment_keys, label_keys;
    id_vec mapping_of_segment, labels_of_key;
    bool is_whole;
};

static void writing_free(struct writing *writing)
{
    writing->trace->noted_sources = writing->locations.known_sources;
    writing->locations.known_sources = (struct interner){0};
    location_writer_free(&writing->locations);
    interner_free(&writing->segment_keys);
    interner_free(&writing->label_keys);
    vec_free(&writing->location_of_site);
    vec_free(&writing->mapping_of_segment);
    vec_free(&writing->labels_of_key);
}

static sp_error *write_mapping(struct writing *writing, const struct image *image, uint32_t index,
                               sp_mapping_id *id)
{
    const struct segment *segment = &image->segments.items[index];
    uint32_t known;
    TRY(intern(&writing->segment_keys, &segment, sizeof segment, &known));
    if (known == writing->mapping_of_segment.count) {
        const struct module *module = image->module, *names = module->kind == MODULE_KERNEL
                                                                  ? writing->trace->kernel.module
                                                                  : module;
        sp_mapping mapping = {
            segment->start, segment->end,     module->kind == MODULE_FILE ? segment->offset : 0,
            module->path,   module->build_id, names ? module_mapping_flags(names) : 0};
        TRY(sp_profile_add_mapping(writing->locations.profile, &mapping, id));
        TRY(vec_push(&writing->mapping_of_segment, *id));
    }
    *id = writing->mapping_of_segment.items[known];
    return NULL;
}

static sp_error *write_site(struct writing *writing, uint32_t id, sp_location_id *location)
{
    static const char *const bracketed[] = {FRAME_TRUNCATED, FRAME_UNSAMPLED, FRAME_UNKNOWN};
    if (id < BRACKETED_SITES)
        return profile_add_named_location(writing->locations.profile, bracketed[id], location);
    const struct site *site = writing->trace->sites.items[id];
    const struct segment *segment = &site->image->segments.items[site->segment];
    sp_mapping_id mapping;
    TRY(write_mapping(writing, site->image, site->segment, &mapping));
    return location_write(&writing->locations, site->image->module, mapping,
                          site->offset - segment->offset + segment->start, site->frames,
                          site->frame_count, location);
}

static sp_error *write_labels(struct writing *writing, const struct tally_key *key,
                              sp_labels_id *id)
{
    static const char *const states[STATE_COUNT] = {"running", "runnable", "sleeping", "disk"};
    const struct trace *trace = writing->trace;
    uint32_t known;
    TRY(intern(&writing->label_keys, (uint32_t[]){key->thread, key->name, key->state, key->metric},
               4 * sizeof known, &known));
    if (known == writing->labels_of_key.count) {
        const struct thread *thread = &trace->threads.items[key->thread];
        sp_label labels[5] = {{.key = LABEL_RUN, .text = writing->run}};
        size_t count = 1;
        if (!trace->options.omit_thread_labels) {
            /* pprof drops a number of 0 that has no unit. */
            labels[count++] = (sp_label){
                .key = "pid", .number = (int32_t)thread->pid, .unit = thread->pid ? "" : "id"};
            labels[count++] = (sp_label){
                .key = "tid", .number = (int32_t)thread->tid, .unit = thread->tid ? "" : "id"};
        }
        if (key->name)
            labels[count++] =
                (sp_label){.key = "comm", .text = interned(&trace->thread_names, key->name)};
        /* Keeping events apart keeps each one's count of samples its own. */
        if (trace->options.wall_metric)
            labels[count++] = (sp_label){.key = "state", .text = states[key->state]};
        else if (sp_profile_metric_count(writing->locations.profile) > 2)
            labels[count++] =
                (sp_label){.key = "event",
                           .text = sp_profile_metric(writing->locations.profile, key->metric).name};
        TRY(sp_profile_add_labels(writing->locations.profile, labels, count, id));
        TRY(vec_push(&writing->labels_of_key, *id));
    }
    *id = writing->labels_of_key.items[known];
    return NULL;
}

static int64_t calibrated_weight(const struct trace *trace, const struct tally_key *key,
                                 int64_t weight)
{
    const struct thread *thread = &trace->threads.items[key->thread];
    if (key->account == ACCOUNT_NONE || !thread->exact[key->account] ||
        !thread->sampled[key->account])
        return weight;
    return (int64_t)((double)weight * (double)thread->exact[key->account] /
                     (double)thread->sampled[key->account]);
}

static bool is_unnamed(const struct trace *trace, uint32_t id)
{
    const struct site *site = trace->sites.items[id];
    return id == SITE_UNKNOWN || (site && (!site->frame_count || !*site->frames[0].system_name));
}

static sp_error *write_tally(struct writing *writing, size_t index, int64_t *values)
{
    struct trace *trace = writing->trace;
    sp_profile *profile = writing->locations.profile;
    const struct tally_key *key = interned(&trace->tally_keys, index);
    struct tally *tally = &trace->tallies.items[index];
    struct tally_sum left_out = writing->is_whole ? (struct tally_sum){0} : tally->written;
    *tally = (struct tally){.all = tally->all, .written = tally->all};
    const uint32_t *sites = interned(&trace->stacks, key->stack);
    sp_sample sample = {.depth = trace->stacks.keys.items[key->stack].size / sizeof *sites,
                        .values = values};
    TRY(vec_reserve(&trace->stack, sample.depth));
    for (size_t i = 0; i < sample.depth; i++) {
        sp_location_id *location = &writing->location_of_site.items[sites[i]];
        if (*location == SP_NONE)
            TRY(write_site(writing, sites[i], location));
        trace->stack.items[i] = *location;
    }
    sample.stack = trace->stack.items;
    TRY(write_labels(writing, key, &sample.labels));
    memset(values, 0, sp_profile_metric_count(profile) * sizeof *values);
    values[key->metric] = values[trace->options.wall_metric] =
        calibrated_weight(trace, key, tally->all.weight - left_out.weight);
    values[0] = tally->all.count - left_out.count;
    trace->unnamed += is_unnamed(trace, sites[0]) ? values[0] : 0;
    return sp_profile_add_sample(profile, &sample);
}

static int compare_by_use(const void *a, const void *b)
{
    const struct image *first = *(struct image *const *)a, *second = *(struct image *const *)b;
    int order = 2 * COMPARE(second->samples_as_program, first->samples_as_program) +
                COMPARE(second->sites.entries.count, first->sites.entries.count);
    return order ? order : strcmp(first->module->path, second->module->path);
}

/* pprof takes the first mapping for the program: here, the one with the most samples. */
static sp_error *write_images(struct writing *writing)
{
    SCOPED_VEC(struct image *) images = {0};
    TRY(vec_append(&images, writing->trace->images.items, writing->trace->images.count));
    vec_sort(&images, compare_by_use);
    vec_each (image, &images) {
        sp_mapping_id mapping;
        if (!(*image)->segments.count)
            continue;
        if (!writing->mapping_of_segment.count)
            TRY(write_mapping(writing, *image, 0, &mapping));
        location_writer_note(&writing->locations, (*image)->module);
    }
    return location_writer_finish(&writing->locations, writing->run);
}

static sp_error *write_trace(struct trace *trace, sp_profile *profile, const char *run,
                             bool is_whole)
{
    SCOPED(writing_free)
    struct writing writing = {
        .trace = trace,
        .run = run,
        .is_whole = is_whole,
        .locations = {.profile = profile, .known_sources = trace->noted_sources}};
    SCOPED_MEMORY int64_t *values = NULL;
    TRY(allocate(values, sp_profile_metric_count(profile)));
    TRY(ids_reset(&writing.location_of_site, trace->sites.count));
    TRY(symbolizer_catch_up(trace));
    TRY(write_images(&writing));
    for (size_t i = 0; i < (is_whole ? trace->tallies.count : trace->changed_tallies.count); i++)
        TRY(write_tally(&writing, is_whole ? i : trace->changed_tallies.items[i], values));
    trace->changed_tallies.count = 0;
    TRY(fact_add(profile, run, "truncated", "%" PRId64, trace->totals.truncated));
    TRY(fact_add(profile, run, "unnamed", "%" PRId64, trace->unnamed));
    return trace->totals.assumed
               ? fact_add(profile, run, "assumed", "%" PRId64, trace->totals.assumed)
               : NULL;
}

sp_error *trace_write(struct trace *trace, sp_profile *profile, const char *run)
{
    trace->unnamed = 0;
    interner_free(&trace->noted_sources);
    return write_trace(trace, profile, run, true);
}

sp_error *trace_write_changes(struct trace *trace, sp_profile *profile, const char *run)
{
    return write_trace(trace, profile, run, false);
}
