#include "write.h"

#include "call_labels.h"
#include "locations.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

/* The state of one write. */
struct write_pass {
    struct trace_writer *writer;
    const struct account_context *context;
    const struct sites *sites;
    sp_profile *profile;
    const char *run;
    struct location_writer locations;
    id_vec column_of_metric, location_of_site, mapping_of_segment;
    struct call_resources resources;
    struct interner label_keys;
    id_vec labels_of_key, stack, sample_of_aggregate;
    label_vec labels;
    VEC(int64_t) values;
};

static void write_pass_free(struct write_pass *pass)
{
    location_writer_free(&pass->locations);
    call_resources_free(&pass->resources);
    interner_free(&pass->label_keys);
    vec_free(&pass->column_of_metric);
    vec_free(&pass->location_of_site);
    vec_free(&pass->mapping_of_segment);
    vec_free(&pass->labels_of_key);
    vec_free(&pass->stack);
    vec_free(&pass->sample_of_aggregate);
    vec_free(&pass->labels);
    vec_free(&pass->values);
}

void trace_writer_free(struct trace_writer *writer)
{
    interner_free(&writer->metric_names);
    interner_free(&writer->known_sources);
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

static sp_error *write_metrics(struct write_pass *pass)
{
    vec_each (metric, &pass->writer->metrics) {
        size_t column;
        if (!succeeded(sp_profile_find_metric(pass->profile, metric->name, &column))) {
            column = sp_profile_metric_count(pass->profile);
            TRY(sp_profile_add_metric(pass->profile, metric->name, metric->unit));
        }
        TRY(vec_push(&pass->column_of_metric, (uint32_t)column));
    }
    return vec_extend_to(&pass->values, sp_profile_metric_count(pass->profile));
}

static sp_error *write_mapping(struct write_pass *pass, uint32_t index)
{
    sp_mapping_id *id = &pass->mapping_of_segment.items[index];
    if (*id != SP_NONE)
        return NULL;
    const struct region *segment = &pass->sites->segments.items[index];
    const struct module *module = segment->image->module,
                        *names = module->kind == MODULE_KERNEL ? pass->sites->images->kernel.module
                                                               : module;
    sp_mapping mapping = {
        segment->start, segment->end,     module->kind == MODULE_FILE ? segment->offset : 0,
        module->path,   module->build_id, names ? module_mapping_flags(names) : 0};
    if (segment->image->jit && jit_function_count(segment->image->jit))
        mapping.flags |= SP_HAS_FUNCTIONS;
    return sp_profile_add_mapping(pass->profile, &mapping, id);
}

static sp_error *write_site(struct write_pass *pass, uint32_t id, sp_location_id *location)
{
    static const char *const bracketed[BRACKETED_SITES] = {FRAME_TRUNCATED,     FRAME_UNSAMPLED,
                                                           FRAME_UNKNOWN,       FRAME_KERNEL,
                                                           FRAME_HEAP_PROFILER, FRAME_UNREAD};
    if (id < BRACKETED_SITES)
        return profile_add_named_location(pass->profile, bracketed[id], location);
    const struct site *site = pass->sites->list.items[id];
    const struct image *interpreted = pass->sites->images->interpreted;
    /* A stub that stands in for an unread frame belongs with the frames that were read. */
    bool is_stub = interpreted && interpreted->id < pass->sites->of_image.count &&
                   pass->sites->of_image.items[interpreted->id].segments.count &&
                   site->image->jit && site->frame_count &&
                   is_python_stub(site->frames->system_name);
    uint32_t index =
        is_stub ? pass->sites->of_image.items[interpreted->id].segments.items[0] : site->segment;
    const struct region *segment = &pass->sites->segments.items[index];
    TRY(write_mapping(pass, index));
    return location_write(&pass->locations, site->image->module,
                          pass->mapping_of_segment.items[index],
                          is_stub ? 0 : site->offset - segment->offset + segment->start,
                          site->frames, site->frame_count, location);
}

static sp_label time_label(const char *key, int64_t time_ns)
{
    return (sp_label){key, .number = time_ns, .unit = "nanoseconds"};
}

static sp_error *list_labels(struct write_pass *pass, const struct aggregate_key *key,
                             uint32_t flags)
{
    static const char *const states[STATE_COUNT] = {"running", "runnable", "sleeping", "disk",
                                                    "unknown"};
    const struct trace_writer *writer = pass->writer;
    label_vec *labels = &pass->labels;
    labels->count = 0;
    TRY(vec_push(labels, (sp_label){.key = LABEL_RUN, .text = pass->run}));
    TRY(label_sets_list(writer->label_sets, key->thread_labels, labels));
    /* The label keeps different events' samples apart, so each has its own count. */
    bool is_call = key->metric && key->metric == writer->calls->metrics.calls;
    if (pass->context->wall_metric != NO_ID && !is_heap_metric(writer->heap, key->metric) &&
        !is_call)
        TRY(vec_push(labels, (sp_label){.key = "state", .text = states[key->state]}));
    else if (writer->metrics.count > 2)
        TRY(vec_push(labels, (sp_label){.key = LABEL_EVENT,
                                        .text = writer->metrics.items[key->metric].name}));
    if (key->cause)
        TRY(vec_push(labels,
                     (sp_label){.key = LABEL_CAUSE, .text = unsampled_cause_name(key->cause)}));
    uint32_t class = call_tags_resolve(&writer->ledger->aggregates.call_tags, key->call_tag);
    if (class != NO_CALL_TAG)
        TRY(vec_push(labels, (sp_label){.key = LABEL_CALL, .text = writer->calls->function}));
    if (call_class_is_timed(class))
        TRY(vec_push(labels, time_label(LABEL_CALL_TIME, call_class_time(class))));
    TRY(stack_flags_to_labels(flags, labels));
    TRY(label_sets_list(writer->label_sets, key->own_labels, labels));
    call_resources_apply(&pass->resources, labels);
    return NULL;
}

static sp_error *write_labels(struct write_pass *pass, struct aggregate_key key, sp_labels_id *id)
{
    uint32_t known;
    uint32_t flags = pass->writer->stacks.list.items[key.stack].flags;
    const char *call =
        pass->sites->images->origin->live &&
                !label_sets_has(pass->writer->label_sets, key.own_labels, LABEL_SYSCALL)
            ? call_in_kernel_frames(pass->context->stacks, key.stack)
            : NULL;
    if (call)
        TRY(label_sets_add(pass->writer->label_sets, (sp_label){LABEL_SYSCALL, .text = call},
                           &key.own_labels));
    key.stack = flags; /* the labels depend on the stack only through its flags */
    TRY(intern(&pass->label_keys, &key, sizeof key, &known));
    if (known == pass->labels_of_key.count) {
        TRY(list_labels(pass, &key, flags));
        TRY(sp_profile_add_labels(pass->profile, pass->labels.items, pass->labels.count, id));
        TRY(vec_push(&pass->labels_of_key, *id));
    }
    *id = pass->labels_of_key.items[known];
    return NULL;
}

static bool is_unnamed(const struct sites *sites, uint32_t id)
{
    const struct site *site = sites->list.items[id];
    return id == SITE_UNKNOWN || (site && (!site->frame_count || !*site->frames[0].system_name));
}

static bool has_guessed_name(const struct sites *sites, struct shown_stack stack)
{
    for (size_t i = 0; sites->generated_count && i < stack.depth; i++)
        if (stack.ids[i] >= BRACKETED_SITES && sites->list.items[stack.ids[i]]->is_name_guessed)
            return true;
    return false;
}

static void fill_values(struct write_pass *pass, const struct entry *entry)
{
    const struct account_context *context = pass->context;
    const uint32_t *column = pass->column_of_metric.items;
    int64_t *values = pass->values.items;
    memset(values, 0, pass->values.count * sizeof *values);
    values[column[0]] = entry->count;
    if (entry->key.metric)
        values[column[entry->key.metric]] = entry->weight;
    if (entry->key.metric == context->sampled_metric && context->wall_metric != NO_ID)
        values[column[context->wall_metric]] = entry->weight;
    if (pass->writer->waits_metric)
        values[column[pass->writer->waits_metric]] = (int64_t)entry->waits;
    if (is_heap_metric(pass->writer->heap, entry->key.metric)) {
        uint32_t metric;
        int64_t objects = heap_count_objects(pass->writer->heap, entry, &metric);
        values[column[metric]] += objects;
    }
}

/* With the values in `pass`. */
static sp_error *write_sample(struct write_pass *pass, const struct entry *entry, uint32_t *id)
{
    struct shown_stack sites = pass->writer->stacks.list.items[entry->key.stack];
    TRY(vec_reserve(&pass->stack, sites.depth));
    for (size_t i = 0; i < sites.depth; i++) {
        sp_location_id *location = &pass->location_of_site.items[sites.ids[i]];
        if (*location == SP_NONE)
            TRY(write_site(pass, sites.ids[i], location));
        pass->stack.items[i] = *location;
    }
    sp_sample sample = {pass->stack.items, sites.depth, pass->values.items, SP_NO_LABELS};
    TRY(write_labels(pass, entry->key, &sample.labels));
    pass->writer->unnamed += is_unnamed(pass->sites, sites.ids[0]) ? entry->count : 0;
    pass->writer->guessed += has_guessed_name(pass->sites, sites) ? entry->count : 0;
    pass->writer->truncated += sites.ids[sites.depth - 1] == SITE_TRUNCATED ? entry->count : 0;
    pass->writer->followed += sites.flags & BY_CODE ? entry->count : 0;
    pass->writer->tail_calls += sites.flags & BY_TAIL_CALL ? entry->count : 0;
    return profile_add_numbered_sample(pass->profile, &sample, id);
}

static sp_error *write_changes(struct write_pass *pass, struct aggregates *aggregates)
{
    id_vec *samples = &pass->sample_of_aggregate;
    TRY(vec_extend_to(samples, aggregates->sums.count));
    vec_each (id, &aggregates->changed) {
        struct entry change = aggregates_take(aggregates, *id);
        fill_values(pass, &change);
        TRY(write_sample(pass, &change, &samples->items[*id]));
        int64_t untimed = aggregates_untimed(aggregates, *id);
        if (untimed > 0 && pass->writer->start_us)
            TRY(profile_add_moment(pass->profile,
                                   (sp_moment){samples->items[*id], SP_NO_TIME, 0, untimed}));
    }
    aggregates->changed.count = 0;
    struct moment_log *log = &aggregates->log;
    for (; log->consumed < log->moments.count; log->consumed++) {
        sp_moment moment = log->moments.items[log->consumed];
        int64_t end = moment.start_us + moment.duration_us - pass->writer->start_us;
        moment.sample = samples->items[moment.sample];
        moment.start_us = MAX(end - moment.duration_us, 0);
        moment.duration_us = MAX(end - moment.start_us, 0);
        TRY(profile_add_moment(pass->profile, moment));
    }
    return moment_log_record_grain(log, pass->profile, pass->run);
}

static sp_error *write_heap(struct write_pass *pass)
{
    SCOPED(aggregates_free) struct aggregates sums = {0};
    TRY(heap_aggregate(pass->writer->heap, &sums));
    return write_changes(pass, &sums);
}

static sp_error *write_call_sum(struct write_pass *pass, const struct call_sum *sum,
                                uint32_t labels, uint32_t *id)
{
    struct label_sets *sets = pass->writer->label_sets;
    const __typeof__(pass->writer->calls->metrics) *metrics = &pass->writer->calls->metrics;
    if (sum->key.elapsed_class != sum->key.own_class)
        TRY(label_sets_add(sets,
                           time_label(LABEL_CALL_ELAPSED, call_class_time(sum->key.elapsed_class)),
                           &labels));
    if (sum->key.is_estimated)
        TRY(label_sets_add(sets, (sp_label){LABEL_CALL_ESTIMATED, .text = "true"}, &labels));
    if (sum->key.is_recursive)
        TRY(label_sets_add(sets, (sp_label){LABEL_CALL_RECURSIVE, .text = "true"}, &labels));
    struct entry entry = {{sum->key.stack, metrics->calls, sum->key.thread_labels, labels,
                           .call_tag = sum->key.own_class},
                          .weight = sum->calls};
    fill_values(pass, &entry);
    const uint32_t *column = pass->column_of_metric.items;
    pass->values.items[column[metrics->running]] = sum->times.running_ns;
    pass->values.items[column[metrics->runnable]] = sum->times.runnable_ns;
    pass->values.items[column[metrics->waiting]] = sum->times.waiting_ns;
    return write_sample(pass, &entry, id);
}

static sp_error *write_calls(struct write_pass *pass)
{
    const struct call_timer *timer = pass->writer->calls;
    int64_t start_us = pass->writer->start_us;
    SCOPED_MEMORY id_vec samples = {0};
    if (!timer->function)
        return NULL;
    TRY(vec_extend_to(&samples, timer->sums.classes.count));
    for (size_t i = 0; i < samples.count; i++)
        TRY(write_call_sum(pass, &timer->sums.classes.items[i], NO_LABELS, &samples.items[i]));
    vec_each (moment, &timer->sums.log.moments)
        TRY(profile_add_moment(pass->profile, (sp_moment){samples.items[moment->sample],
                                                          MAX(moment->start_us - start_us, 0), 0,
                                                          moment->weight}));
    vec_each (call, &timer->sums.singles) {
        uint32_t labels = NO_LABELS, id;
        int64_t start = MAX(call->started_at - start_us * NS_PER_US, 0),
                end = MAX(call->ended_at - start_us * NS_PER_US, 0);
        TRY(label_sets_add(pass->writer->label_sets, time_label(LABEL_CALL_START, start), &labels));
        TRY(label_sets_add(pass->writer->label_sets, time_label(LABEL_CALL_END, end), &labels));
        TRY(write_call_sum(pass, call, labels, &id));
        TRY(profile_add_moment(pass->profile, (sp_moment){id, start / NS_PER_US, 0, 1}));
    }
    TRY(fact_set_text(pass->profile, pass->run, FACT_CALLS_FUNCTION, timer->function));
    TRY(fact_set_number(pass->profile, pass->run, FACT_CALLS_COST,
                        2 * (uint64_t)timer->costs.hit_ns));
    if (timer->paused_ns)
        TRY(fact_set_number(pass->profile, pass->run, FACT_CALLS_PAUSED,
                            (uint64_t)timer->paused_ns));
    return timer->lost
               ? fact_set_number(pass->profile, pass->run, FACT_CALLS_LOST, (uint64_t)timer->lost)
               : NULL;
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

/* pprof treats the first mapping as the main binary, so write the most sampled program first. */
static sp_error *write_images(struct write_pass *pass)
{
    const struct sites *sites = pass->sites;
    SCOPED_VEC(struct image *) used = {0};
    for (size_t id = 0; id < sites->of_image.count; id++)
        if (sites->of_image.items[id].segments.count)
            TRY(vec_push(&used, sites->images->list.items[id]));
    vec_sort_with(&used, compare_by_use, sites);
    if (used.count)
        TRY(write_mapping(pass, sites->of_image.items[used.items[0]->id].segments.items[0]));
    vec_each (image, &used) {
        const struct jit *jit = (*image)->jit;
        location_writer_check_module(&pass->locations, (*image)->module);
        const char *problem = jit ? jit_dump_problem(jit) : NULL;
        if (problem)
            TRY(warning_add(pass->profile, pass->run, "jitdump",
                            "names of generated code are missing: %s %s", jit->dump_path, problem));
    }
    return location_writer_finish(&pass->locations, pass->run);
}

static sp_error *write_facts(const struct write_pass *pass)
{
    const struct trace_writer *writer = pass->writer;
    const struct account_context *context = pass->context;
    sp_profile *profile = pass->profile;
    TRY(fact_set_number(profile, pass->run, FACT_TRUNCATED, (uint64_t)writer->truncated));
    TRY(fact_set_number(profile, pass->run, FACT_UNNAMED, (uint64_t)writer->unnamed));
    if (context->stacks->assumed)
        TRY(fact_set_number(profile, pass->run, FACT_ASSUMED, (uint64_t)context->stacks->assumed));
    if (writer->followed)
        TRY(fact_set_number(profile, pass->run, FACT_FOLLOWED, (uint64_t)writer->followed));
    if (writer->tail_calls)
        TRY(fact_set_number(profile, pass->run, FACT_TAIL_CALLS, (uint64_t)writer->tail_calls));
    if (writer->guessed && 100 * writer->guessed >= writer->ledger->aggregates.samples)
        TRY(warning_add(profile, pass->run, "jit-reused",
                        "up to %" PRId64 " samples have the wrong function: the runtime reused "
                        "their address, and reported that too late",
                        writer->guessed));
    if (context->in_kernel.charged)
        TRY(fact_set_number(profile, pass->run, FACT_KERNEL_TRACED,
                            (uint64_t)context->in_kernel.charged));
    if (context->inferred_ns)
        TRY(fact_set_number(profile, pass->run, FACT_INFERRED, (uint64_t)context->inferred_ns));
    return NULL;
}

sp_error *trace_writer_write(struct trace_writer *writer, sp_profile *profile, const char *run)
{
    const struct account_context *context = &writer->ledger->context;
    const struct origin *origin = context->stacks->sites->images->origin;
    struct aggregates *aggregates = &writer->ledger->aggregates;
    SCOPED(write_pass_free)
    struct write_pass pass = {.writer = writer,
                              .context = context,
                              .sites = context->stacks->sites,
                              .profile = profile,
                              .run = run,
                              .locations = {.profile = profile,
                                            .host = &origin->host,
                                            .is_live = origin->live,
                                            .shared_sources = &writer->known_sources}};
    TRY(write_metrics(&pass));
    TRY(ids_reset(&pass.location_of_site, pass.sites->list.count));
    TRY(ids_reset(&pass.mapping_of_segment, pass.sites->segments.count));
    TRY(write_images(&pass));
    TRY(call_resources_fold(&pass.resources, aggregates, writer->label_sets));
    TRY(write_changes(&pass, aggregates));
    TRY(write_heap(&pass));
    TRY(write_calls(&pass));
    return write_facts(&pass);
}

sp_error *trace_writer_rewind(struct trace_writer *writer)
{
    writer->truncated = writer->unnamed = writer->guessed = writer->followed = writer->tail_calls =
        0;
    interner_free(&writer->known_sources);
    return aggregates_rewind(&writer->ledger->aggregates);
}
