/*
 * gperftools' CPU profile: machine words "0 3 0 PERIOD 0", then records "COUNT DEPTH PC...",
 * then "0 1 0", then a copy of /proc/self/maps. A JVM's has 1 for its third word, and ends in a
 * table of names instead.
 */
#include "converters/import/legacy/java.h"
#include "converters/import/legacy/memory_map.h"
#include "libsample/base/text.h"
#include "libsample/trace/trace.h"

/* A typical kernel ticks at 250 Hz, and gperftools records at most 254 frames. */
enum { HEADER_WORDS = 3, TYPICAL_TICK_US = 4000, MAX_DEPTH = 254, PROCESS = 1 };

struct words {
    struct cursor in;
    size_t size;
    bool is_java;
};

static bool open_words(struct bytes bytes, struct words *words)
{
    for (int layout = 0; layout < 4; layout++) {
        *words = (struct words){cursor_over(bytes, layout & 1), .size = layout & 2 ? 4 : 8};
        uint64_t count = cursor_uint(&words->in, words->size);
        uint64_t length = cursor_uint(&words->in, words->size);
        uint64_t version = cursor_uint(&words->in, words->size);
        words->is_java = version == 1;
        if (!count && length == HEADER_WORDS && version <= 1 && !words->in.failed)
            return true;
    }
    return false;
}

/* Returns false at the end marker or at the end of the file. */
static bool next_record(struct words *words, uint64_t *count, struct cursor *stack)
{
    *count = cursor_uint(&words->in, words->size);
    *stack = cursor_over(
        cursor_take_array(&words->in, cursor_uint(&words->in, words->size), words->size),
        words->in.big_endian);
    struct cursor peek = *stack;
    return !words->in.failed &&
           (*count || stack->left != words->size || cursor_uint(&peek, words->size));
}

static sp_error *read_mappings(const struct search_paths *paths, char *text, struct trace *trace)
{
    SCOPED(memory_map_free) struct memory_map map = {0};
    for (const char *line; (line = next_line(&text));)
        TRY(memory_map_add_line(&map, line));
    TRY(memory_map_finish(&map, paths));
    vec_each (code, &map.list)
        TRY(trace_apply(trace, &(struct event){.kind = EVENT_MAP,
                                               .pid = PROCESS,
                                               .text = event_text(code->path),
                                               .map = code->map}));
    return NULL;
}

static sp_error *read_java(const struct conversion *conversion, struct words words, char *names,
                           int64_t period_ns, sp_profile *profile)
{
    SCOPED(int_map_free) struct int_map locations = {0};
    SCOPED_MEMORY id_vec frames = {0};
    sp_location_id unknown;
    sp_labels_id labels;
    struct cursor stack;
    TRY(sp_profile_add_metric(profile, METRIC_CPU, "nanoseconds"));
    TRY(profile_add_run_label(profile, conversion->run.text, &labels));
    TRY(profile_add_named_location(profile, FRAME_UNKNOWN, &unknown));
    for (char *line; (line = next_line(&names));)
        TRY(add_java_name(profile, line, &locations));
    for (uint64_t count; next_record(&words, &count, &stack);) {
        int64_t values[2] = {(int64_t)count};
        TRY(check_depth(&conversion->options->limits, stack.left / words.size));
        if (__builtin_mul_overflow(count, period_ns, &values[1]))
            return error_limit("a sample's time overflows 64 bits");
        for (frames.count = 0; stack.left;) {
            sp_location_id id = int_map_get(&locations, cursor_uint(&stack, words.size));
            TRY(vec_push(&frames, id == NO_ID ? unknown : id));
        }
        TRY(sp_profile_add_sample(profile,
                                  &(sp_sample){frames.items, frames.count, values, labels}));
    }
    return NULL;
}

static sp_error *read_samples(const struct conversion *conversion, struct words words,
                              int64_t period_ns, struct trace *trace)
{
    SCOPED_MEMORY address_vec chain = {0};
    struct cursor stack;
    uint32_t metric;
    TRY(trace_add_metric(trace, (sp_metric){METRIC_CPU, "nanoseconds"}, ROLE_PLAIN, &metric));
    for (uint64_t count; next_record(&words, &count, &stack);) {
        TRY(check_depth(&conversion->options->limits, stack.left / words.size));
        for (chain.count = 0; stack.left;) {
            uint64_t pc = cursor_uint(&stack, words.size);
            /* Some unwinders repeat the interrupted address. */
            if (chain.count != 1 || pc != chain.items[0])
                TRY(vec_push(&chain, pc));
        }
        struct event event = {.kind = EVENT_SAMPLE,
                              .pid = PROCESS,
                              .tid = PROCESS,
                              .chain = {(uint8_t *)chain.items, chain.count * sizeof *chain.items}};
        event.sample = (struct sample_event){.metric = metric, .count = (int64_t)count};
        event.capture =
            (struct stack_capture){.big_endian = HOST_BIG_ENDIAN, .chain_limit = MAX_DEPTH};
        if (count > INT64_MAX ||
            __builtin_mul_overflow(event.sample.count, period_ns, &event.sample.weight))
            return error_limit("a sample's time overflows 64 bits");
        TRY(trace_apply(trace, &event));
    }
    return NULL;
}

static sp_error *read_native(const struct conversion *conversion, struct words words, char *map,
                             int64_t period_ns, sp_profile *profile)
{
    const struct search_paths *paths = &conversion->options->paths;
    SCOPED(trace_release) struct trace *trace = NULL;
    TRY(trace_new(&(struct origin){.host = system_host(),
                                   .paths = paths,
                                   .recorded_at = conversion->modified,
                                   .lacks_threads = true},
                  &trace));
    TRY(read_mappings(paths, map, trace));
    TRY(read_samples(conversion, words, period_ns, trace));
    return trace_write(trace, profile, conversion->run.text);
}

static sp_error *read_profile(struct conversion *conversion, sp_profile **profile)
{
    struct words words;
    if (!open_words(bytes_of(&conversion->bytes), &words))
        return error_format("not a gperftools CPU profile");
    uint64_t period_us = cursor_uint(&words.in, words.size), count;
    cursor_take(&words.in, words.size);
    if (words.in.failed || !period_us || period_us > UINT32_MAX)
        return error_format("the header is damaged or truncated");
    struct words rest = words;
    for (struct cursor stack; next_record(&rest, &count, &stack);)
        ;
    char *tail = (char *)conversion->bytes.items + conversion->bytes.count - rest.in.left;
    int64_t period_ns = (int64_t)period_us * NS_PER_US, samples;
    const char *run = conversion->run.text;
    TRY(profile_begin(profile));
    TRY(sp_profile_set_header(*profile, &(sp_header){.period = period_ns,
                                                     .period_type = METRIC_CPU,
                                                     .period_unit = "nanoseconds",
                                                     .default_metric = METRIC_CPU}));
    TRY((words.is_java ? read_java : read_native)(conversion, words, tail, period_ns, *profile));
    TRY(sp_profile_total(*profile, 0, &samples));
    TRY(fact_set_number(*profile, run, FACT_RATE_ASKED, 1000000 / period_us));
    if (rest.in.failed)
        TRY(warning_add(*profile, run, "cut",
                        "%s lacks its mappings (no normal exit?); using the %" PRId64
                        " complete samples",
                        conversion->name, samples));
    if (period_us < TYPICAL_TICK_US)
        TRY(warning_add(
            *profile, run, "period",
            "the period (%" PRIu64
            " us) is below a typical kernel tick, so times may be up to %.0f times too small",
            period_us, (double)TYPICAL_TICK_US / (double)period_us));
    return NULL;
}

static bool recognizes(struct bytes start)
{
    struct words words;
    return open_words(start, &words);
}

const struct converter gperftools_converter = {"gperftools", .recognizes = recognizes,
                                               .read = read_profile};
