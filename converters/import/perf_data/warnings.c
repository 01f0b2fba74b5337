/* What a recording lacks, or holds unread, that bears on a report. */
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
        {"strays", counts->strays, "samples name no known event, and count for the first"},
        {"unweighted", counts->unweighted,
         "samples do not say how many events they stand for, and count as 1 each"},
        {"aux", counts->aux_bytes,
         "bytes of hardware trace were skipped; perf inject --itrace turns them into samples"},
        {"aux-errors", counts->aux_errors,
         "errors in decoding a hardware trace have left gaps among the samples"},
        {"counters", counts->counter_values,
         "counter values were skipped, as they belong to no code; perf stat report shows them"},
        {"filtered", counts->filtered, "samples were left out by perf record --filter"},
        {"guest", counts->of_guests,
         "samples were taken inside a virtual machine, and stand under " FRAME_GUEST_KERNEL
         " and " FRAME_GUEST_USER "; perf kvm report names their functions"},
        {"latency", counts->with_latency,
         "samples carry a latency, which is not read: a slow access counts like a fast one; perf "
         "mem report weighs them"},
        {"deferred", reader->chains.lost_user_parts,
         "samples lack their user stack, which was to come in a later record"},
        {"lbr", reader->chains.full_branch_records,
         "stacks overflowed the processor's record of calls, and shallower ones after them may "
         "lack their outer callers too; perf record --call-graph dwarf has them all"},
        {"maps-timeout", counts->unfinished_maps,
         "processes have mappings that perf did not wait to list, so names are missing; raise perf "
         "record --proc-map-timeout"},
        {"late-maps", counts->too_late,
         "mappings and names came after the samples that needed them; read the recording from a "
         "file, and not from a pipe"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].count)
            TRY(warning_add(reader->profile, run, rows[i].code, "%" PRIu64 " %s", rows[i].count,
                            rows[i].text));
    return counts->unknown
               ? warning_add(reader->profile, run, "unknown-records",
                             "%" PRIu64 " records of a kind that this release does not know were "
                             "skipped (the first has type %u); the result may differ from perf's",
                             counts->unknown, counts->first_unknown_type)
               : NULL;
}

/* What is amiss with an event's stacks, to follow its name; NULL if nothing is. */
static const char *stack_problem(const struct perf_reader *reader, const struct perf_event *event)
{
    uint64_t fields = event->layout.sample_type;
    if (!event->with_stacks)
        return "has no call stacks, so under its metric no function includes its callees";
    if (event->is_off_cpu)
        return NULL;
    if (event->lacks_user_chain && !(fields & PERF_SAMPLE_STACK_USER))
        return "has only the kernel's callers (perf record --kernel-callchains), so no function of "
               "the program includes its callees or its system calls";
    if (event->not_unwound)
        return "has copies of stacks that cannot be unwound here, as they are from neither x86-64 "
               "nor AArch64; perf script unwinds them, and its output can be read";
    if (event->lacks_kernel_chain && event->in_kernel)
        return "lacks the kernel's callers (perf record --user-callchains), so a kernel function "
               "stands directly under the code that entered the kernel";
    if (reader->has_link_register && !(fields & PERF_SAMPLE_STACK_USER))
        return "has chains by frame pointers, where the caller of a function that makes no calls "
               "may be missing or shown twice; perf script mends that from the link register, and "
               "its output can be read";
    return NULL;
}

static sp_error *warn_of_stacks(const struct perf_reader *reader, const char *run)
{
    bool has_stacks = false;
    vec_each (event, &reader->events)
        has_stacks |= event->with_stacks;
    if (reader->counts.samples && !has_stacks)
        return warning_add(reader->profile, run, "no-stacks",
                           "the recording has no call stacks (perf record --call-graph dwarf), so "
                           "no function includes its callees");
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
                        "the samples have fields that this release does not know (bits 0x%" PRIx64
                        "); the result may differ from perf's",
                        unknown_fields));
    return overwrites ? warning_add(reader->profile, run, "overwritten",
                                    "perf record --overwrite keeps only each CPU's newest samples, "
                                    "so the total may leave out the earlier part of the run")
                      : NULL;
}

sp_error *perf_add_warnings(const struct perf_reader *reader, const char *run)
{
    if (reader->cut.chars.count)
        TRY(warning_add(reader->profile, run, "cut", "%s; using the %" PRIu64 " whole samples",
                        text_string(&reader->cut), reader->counts.samples));
    else if (reader->lacks_features)
        TRY(warning_add(reader->profile, run, "cut",
                        "%s lacks its end (was perf killed?); using the %" PRIu64 " whole samples",
                        reader->conversion->name, reader->counts.samples));
    TRY(warn_of_counts(reader, run));
    TRY(warn_of_attributes(reader, run));
    TRY(warn_of_stacks(reader, run));
    return event_metrics_warn(&reader->metrics, reader->profile, run);
}
