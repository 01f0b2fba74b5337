/* Warnings about what a recording lacks, or contains but the converter does not read. */
#include "reader.h"

#include <linux/perf_event.h>

#define KNOWN_SAMPLE_FIELDS ((UINT64_C(1) << 25) - 1)
#define KNOWN_READ_FIELDS (2 * (uint64_t)FORMAT_LOST - 1)

static sp_error *warn_of_counts(const struct perf_reader *reader, const char *run)
{
    const struct perf_counts *counts = &reader->counts;
    const struct {
        const char *code;
        uint64_t count;
        const char *text;
    } rows[] = {
        {"damaged", counts->damaged, "damaged records were skipped"},
        {"strays", counts->unknown_event,
         "samples of unknown events were assigned to the first event"},
        {"unweighted", counts->unweighted, "samples have no period, and count as 1 each"},
        {"aux", counts->aux_bytes,
         "bytes of hardware trace were skipped; perf inject --itrace turns them into samples"},
        {"aux-errors", counts->aux_errors, "hardware trace errors left gaps among the samples"},
        {"counters", counts->counter_values,
         "counter values have no code address and were skipped; perf stat report shows them"},
        {"filtered", counts->filtered, "samples were dropped by perf record --filter"},
        {"guest", counts->in_guests,
         "samples are from a virtual machine; perf kvm report names their functions"},
        {"latency", counts->with_latency,
         "samples have an access latency, which is ignored; perf mem report weighs them"},
        {"deferred", reader->chains.lost_deferred, "samples lack their deferred user stack"},
        {"lbr", reader->chains.lbr_overflows,
         "stacks overflowed the LBR, so later ones may lack callers; use perf record --call-graph "
         "dwarf"},
        {"maps-timeout", counts->unfinished_maps,
         "processes have incomplete mappings; raise perf record --proc-map-timeout"},
        {"late-maps", counts->too_late,
         "mappings and names came after the samples that needed them; read a file, not a pipe"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].count)
            TRY(warning_add(reader->profile, run, rows[i].code, "%" PRIu64 " %s", rows[i].count,
                            rows[i].text));
    return counts->unknown
               ? warning_add(reader->profile, run, "unknown-records",
                             "%" PRIu64
                             " records of unknown types were skipped (the first has type %u)",
                             counts->unknown, counts->first_unknown_type)
               : NULL;
}

/* Returns the problem with an event's stacks, worded to follow its name, or NULL. */
static const char *stack_problem(const struct perf_reader *reader, const struct perf_event *event)
{
    uint64_t fields = event->layout.sample_type;
    if (!event->has_stacks)
        return "has no call stacks, so its inclusive values equal its self values";
    if (event->is_off_cpu)
        return NULL;
    if (event->lacks_user_chain && !(fields & PERF_SAMPLE_STACK_USER))
        return "lacks user-space callers (perf record --kernel-callchains)";
    if (event->not_unwound)
        return "has stacks that cannot be unwound here; convert perf script's output";
    if (event->lacks_kernel_chain && event->in_kernel)
        return "lacks kernel callers (perf record --user-callchains)";
    if (reader->has_link_register && !(fields & PERF_SAMPLE_STACK_USER))
        return "may misplace a leaf's caller; perf script uses the link register";
    return NULL;
}

static sp_error *warn_of_stacks(const struct perf_reader *reader, const char *run)
{
    bool has_stacks = false;
    vec_each (event, &reader->events)
        has_stacks |= event->has_stacks;
    if (reader->counts.samples && !has_stacks)
        return warning_add(reader->profile, run, "no-stacks",
                           "the recording has no call stacks; use perf record --call-graph dwarf");
    vec_each (event, &reader->events) {
        const char *problem = event->has_samples ? stack_problem(reader, event) : NULL;
        if (problem)
            return warning_add(reader->profile, run, "partial-stacks", "the event %s %s",
                               perf_metric_of(reader, event)->event, problem);
    }
    return NULL;
}

static sp_error *warn_of_attributes(const struct perf_reader *reader, const char *run)
{
    uint64_t unknown_fields = 0;
    bool overwrites = false;
    vec_each (event, &reader->events) {
        if (!event->has_samples)
            continue;
        unknown_fields |= (event->layout.sample_type & ~KNOWN_SAMPLE_FIELDS) |
                          (event->layout.read_format & ~KNOWN_READ_FIELDS);
        overwrites |= event->overwrites;
    }
    if (unknown_fields)
        TRY(warning_add(reader->profile, run, "unknown-fields",
                        "samples have unknown fields (bits 0x%" PRIx64
                        "), so results may differ from perf's",
                        unknown_fields));
    return overwrites ? warning_add(reader->profile, run, "overwritten",
                                    "the start of the run may be missing (perf record --overwrite)")
                      : NULL;
}

sp_error *perf_add_warnings(const struct perf_reader *reader, const char *run)
{
    if (reader->read_problem.chars.count)
        TRY(warning_add(reader->profile, run, "cut", "%s; using the %" PRIu64 " complete samples",
                        text_string(&reader->read_problem), reader->counts.samples));
    else if (reader->lacks_features)
        TRY(warning_add(reader->profile, run, "cut",
                        "%s is truncated (was perf killed?); using the %" PRIu64
                        " complete samples",
                        reader->conversion->name, reader->counts.samples));
    TRY(warn_of_counts(reader, run));
    TRY(warn_of_attributes(reader, run));
    TRY(warn_of_stacks(reader, run));
    return event_metrics_warn(&reader->metrics, reader->profile, run);
}
