/*
 * gperftools and Go:  heap profile: TOTALS @ KIND/RATE     jemalloc:  heap_v2/RATE
 *                     NUMBERS @ ADDRESSES                             @ ADDRESSES
 *                                                                       t*: NUMBERS
 */
#include "heap.h"

#include <math.h>

#define NUMBERS "#: # [#: #]"

static const sp_metric heap_metrics[] = {{METRIC_INUSE_OBJECTS, "count"},
                                         {METRIC_INUSE_SPACE, "bytes"},
                                         {METRIC_ALLOC_OBJECTS, "count"},
                                         {METRIC_ALLOC_SPACE, "bytes"}};

sp_error *begin_heap(struct legacy_reader *reader, const struct heap_form *form)
{
    TRY(sp_profile_add_metric(reader->profile, "samples", "count"));
    for (size_t i = 0; i < (form->has_allocations ? 4 : 2); i++)
        TRY(sp_profile_add_metric(reader->profile, heap_metrics[i].name, heap_metrics[i].unit));
    reader->header = (sp_header){.period = form->rate,
                                 .period_type = "space",
                                 .period_unit = "bytes",
                                 .default_metric = METRIC_INUSE_SPACE};
    return fact_set_number(reader->profile, reader->conversion->run.text, FACT_HEAP_RATE,
                           (uint64_t)form->rate);
}

/* An entry point, or a function that one reaches by a tail call. */
static bool is_allocator_function(const char *name)
{
    static const char *const prefixes[] = {"_rjem_", "je_", "tc_", "__libc_"};
    static const char *const names[] = {
        "malloc",         "calloc",  "realloc",    "mallocx",        "rallocx",
        "xallocx",        "valloc",  "memalign",   "aligned_alloc",  "posix_memalign",
        "malloc_default", "pvalloc", "do_rallocx", "prof_backtrace", "prof_tctx_create"};
    static const char *const starts[] = {"operator new(", "operator new[](", "tc_new",
                                         "tcmalloc::",    "fallback_impl<",  "fallbackNewImpl<",
                                         "newImpl<"};
    name += starts_with(name, "void* ") ? strlen("void* ") : 0;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(name, starts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        name += starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (equal(name, names[i]))
            return true;
    return false;
}

static bool is_allocator_library(const sp_profile *profile, sp_mapping_id id)
{
    const char *name = id == SP_NONE ? "" : base_name(sp_profile_mapping(profile, id).file);
    return starts_with(name, "libjemalloc") || starts_with(name, "libtcmalloc");
}

/* So that the innermost frame is the allocator's caller, as in a recording. */
static void drop_allocator_frames(struct legacy_reader *reader)
{
    const sp_profile *profile = reader->profile;
    id_vec *stack = &reader->stack;
    size_t dropped = 0;
    for (size_t i = 0; i + 1 < stack->count; i++) {
        sp_location location = sp_profile_location(profile, stack->items[i]);
        const char *name =
            location.line_count
                ? sp_profile_function(profile, location.lines[location.line_count - 1].function)
                      .name
                : "";
        if (is_allocator_function(name) ||
            (i == dropped && is_allocator_library(profile, location.mapping)))
            dropped = i + 1;
    }
    if (dropped)
        memmove(stack->items, stack->items + dropped,
                (stack->count -= dropped) * sizeof *stack->items);
}

/* A block of Z bytes is sampled with the probability 1 - exp(-Z / rate). All three producers sum
 * blocks before they write them, and mean Z to be the average. */
static sp_error *scale_up(struct heap_form *form, size_t first, const int64_t *numbers,
                          int64_t *values)
{
    double mean_size = (double)numbers[first + 1] / (double)numbers[first];
    double scale = mean_size > 0 ? 1 / (1 - exp(-mean_size / (double)form->rate)) : 0;
    for (size_t i = first; i < first + 2; i++) {
        double value = (double)numbers[i] * scale + form->fractions[i];
        if (!(fabs(value) < (double)INT64_MAX))
            return error_limit("a size overflows 64 bits");
        values[i] = form->rate > 1 ? (int64_t)value : numbers[i];
        form->fractions[i] = form->sums_fractions ? value - trunc(value) : 0;
    }
    return NULL;
}

/* Blocks in use and allocations are separate samples, as each has its own sampling error. */
sp_error *add_heap_record(struct legacy_reader *reader, struct heap_form *form,
                          const int64_t numbers[4], const char *addresses)
{
    TRY(begin_record(reader, addresses));
    drop_allocator_frames(reader);
    for (size_t first = 0; first < (form->has_allocations ? 4 : 2); first += 2) {
        int64_t objects = numbers[first], bytes = numbers[first + 1], values[5] = {objects};
        if (!objects && bytes)
            reject_line(&reader->lines, "has bytes but no objects");
        if (!objects)
            continue;
        TRY(scale_up(form, first, numbers, values + 1));
        sp_label labels[] = {{LABEL_EVENT, .text = heap_metrics[first + 1].name},
                             {LABEL_BYTES, .number = bytes / objects, .unit = "bytes"},
                             {LABEL_RATE, .number = form->rate, .unit = "bytes"}};
        TRY(add_record(reader, values, labels, COUNT_OF(labels)));
    }
    return NULL;
}

/* A dump of an empty heap is valid, and has no record. */
static sp_error *finish_heap(struct legacy_reader *reader, int64_t stated_objects)
{
    if (!stated_objects && !sp_profile_sample_count(reader->profile) && !reader->lines.bad.count)
        reader->may_be_empty = true;
    return reader->has_map || reader->is_from_go || reader->may_be_empty
               ? NULL
               : warning_add(reader->profile, reader->conversion->run.text, "cut",
                             "the memory map at the end is missing; the file may be truncated");
}

static sp_error *read_heap_kind(const char *kind, const int64_t totals[4], struct heap_form *form)
{
    bool repeats_use = totals[2] == totals[0] && totals[3] == totals[1];
    *form = (struct heap_form){.rate = 1, .has_allocations = totals[3] && !repeats_use};
    if (equal(kind, "heapprofile"))
        form->has_allocations = true;
    else if (match_form(kind, "heap/#", &form->rate))
        form->rate /= 2; /* Go writes twice its rate */
    else if (!match_form(kind, "heap_v2/#", &form->rate) &&
             !match_form(kind, "heapz_v2/#", &form->rate))
        return error_format("'%.40s' is not a known kind of heap profile", kind);
    form->rate = MAX(form->rate, 1);
    return NULL;
}

/* The memory that tcmalloc took from the system, or lost to fragmentation. It is not sampled. */
static sp_error *begin_growth(struct legacy_reader *reader)
{
    TRY(sp_profile_add_metric(reader->profile, "objects", "count"));
    TRY(sp_profile_add_metric(reader->profile, "space", "bytes"));
    return fact_set_number(reader->profile, reader->conversion->run.text, FACT_EXACT, 1);
}

static sp_error *add_growth_record(struct legacy_reader *reader, const int64_t numbers[4],
                                   const char *addresses)
{
    TRY(begin_record(reader, addresses));
    drop_allocator_frames(reader);
    return add_record(reader, numbers, NULL, 0);
}

sp_error *read_heap(struct legacy_reader *reader)
{
    int64_t totals[4], numbers[4], in_use = 0;
    struct heap_form form;
    const char *kind = match_form(take_record(reader), "heap profile: " NUMBERS " @", totals);
    if (!kind)
        return error_format("the heading is damaged");
    bool is_growth = starts_with(kind, "growth") || starts_with(kind, "fragmentation");
    TRY(is_growth ? NULL : read_heap_kind(kind, totals, &form));
    TRY(is_growth ? begin_growth(reader) : begin_heap(reader, &form));
    for (const char *addresses;
         (addresses = take_addresses_after(reader, NUMBERS " @", numbers));) {
        TRY(add_checked(&in_use, numbers[1]));
        TRY(is_growth ? add_growth_record(reader, numbers, addresses)
                      : add_heap_record(reader, &form, numbers, addresses));
    }
    TRY(check_stated_total(reader, in_use, totals[1]));
    return finish_heap(reader, totals[0]);
}

/* jemalloc adjusts each line so that scaling it gives its own estimate. So the lines of single
 * threads, and the totals, do not add up to the others, and are not used. */
sp_error *read_jemalloc(struct legacy_reader *reader)
{
    struct heap_form form = {.sums_fractions = true};
    int64_t totals[4], numbers[5];
    if (!match_form(take_record(reader), "heap_v2/#", &form.rate) || form.rate < 1 ||
        !match_form(take_record(reader) ?: "", "t*: " NUMBERS, totals))
        return error_format("the heading is damaged");
    form.has_allocations = totals[2] > 0;
    TRY(begin_heap(reader, &form));
    for (const char *line; (line = take_record(reader));) {
        const char *addresses = match_form(line, "@", NULL);
        if (addresses && is_address_list(addresses) &&
            match_form(peek_line(&reader->lines), "t*: " NUMBERS, numbers)) {
            take_line(&reader->lines);
            TRY(add_heap_record(reader, &form, numbers, addresses));
        } else if (!match_form(line, "t#: " NUMBERS, numbers)) {
            reject_line(&reader->lines, "is not part of a record");
        }
    }
    return finish_heap(reader, totals[0]);
}
