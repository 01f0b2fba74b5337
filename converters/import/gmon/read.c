/* Converts the bins and arcs of a gmon.out to a call graph. */
#include "gmon.h"

#include "converters/import/call_graph/call_graph.h"
#include "libsample/trace/locations.h"

enum { COLUMN_SAMPLES, COLUMN_CPU, COLUMN_CALLS };

/* gprof measures code in units of two bytes. A very wide bin is probed at fewer points. */
enum { UNIT = 2, MAX_PROBES = 128, MAX_PADDING = 64, PROGRESS_STEP = 1 << 18 };

struct reader {
    const struct conversion *conversion;
    struct gmon gmon;
    struct gmon_program program;
    struct call_graph graph;
    struct location_writer locations;
    source_frame_vec frames;
    sp_mapping mapping;
    sp_mapping_id mapping_id;
    struct interner function_starts; /* numbers the graph's nodes */
    struct int_map location_of_address;
    uint64_t steps_done, step_count;
    size_t saturated_bins;
};

/* An address and its enclosing function, whose range is empty if there is none. */
struct code_place {
    uint64_t address, start, end;
};

static void reader_free(struct reader *reader)
{
    gmon_free(&reader->gmon);
    call_graph_free(&reader->graph);
    location_writer_free(&reader->locations);
    vec_free(&reader->frames);
    interner_free(&reader->function_starts);
    int_map_free(&reader->location_of_address);
    module_release(&reader->program.module);
}

static void note_step(struct reader *reader)
{
    uint64_t size = reader->conversion->bytes.count;
    if (++reader->steps_done % PROGRESS_STEP == 0)
        conversion_progress(reader->conversion,
                            (uint64_t)((__int128)size * reader->steps_done / reader->step_count),
                            size);
}

/* As in gprof, the padding after a function counts as its last byte. */
static sp_error *find_place(struct reader *reader, uint64_t address, struct code_place *place)
{
    struct module *module = reader->program.module;
    *place = (struct code_place){address, address, address};
    for (uint64_t back = 0; module && back < MAX_PADDING; back++) {
        if (!elf_is_code(module->elf, address - back))
            break;
        struct symbol function;
        TRY(module_function(module, address - back, &function));
        if (function.end) {
            *place = (struct code_place){address - back, function.start, function.end};
            break;
        }
    }
    return NULL;
}

static sp_error *add_place(struct reader *reader, struct code_place place, uint32_t *node,
                           sp_location_id *location)
{
    TRY(intern(&reader->function_starts, &place.start, sizeof place.start, node));
    *location = int_map_get(&reader->location_of_address, place.address);
    if (*location != SP_NONE)
        return NULL;
    struct module *module = reader->program.module;
    bool is_mapped =
        place.address >= reader->mapping.start && place.address < reader->mapping.limit;
    reader->frames.count = 0;
    if (module && is_mapped)
        TRY(module_symbolize(module, place.address, &reader->frames));
    /* Inlined code has no call counts, so its time goes to the enclosing function, as in gprof. */
    const struct source_frame *outer = reader->frames.count ? vec_last(&reader->frames) : NULL;
    TRY(location_write(&reader->locations, module, is_mapped ? reader->mapping_id : SP_NONE,
                       place.address, outer, outer ? 1 : 0, location));
    return int_map_put(&reader->location_of_address, place.address, *location);
}

/* A unit in which a function starts belongs to that function. */
static sp_error *find_unit(struct reader *reader, uint64_t unit, struct code_place *place)
{
    uint64_t address = unit * UNIT - reader->program.bias;
    TRY(find_place(reader, address + UNIT - 1, place));
    if (place->start == place->end)
        *place = (struct code_place){address, address, address};
    else if (place->start <= address)
        place->address = MIN(place->address, address);
    return NULL;
}

static uint64_t rounded_share(uint64_t amount, uint64_t part, uint64_t whole)
{
    return (amount * part + whole / 2) / whole;
}

/* Shares a bin's samples among the functions that overlap it. */
static sp_error *add_bin(struct reader *reader, uint64_t first_unit, uint64_t width,
                         uint64_t samples, uint32_t rate)
{
    const uint64_t amounts[] = {
        [COLUMN_SAMPLES] = samples, [COLUMN_CPU] = samples * (uint64_t)NS_PER_S / rate};
    uint64_t probes = reader->program.module ? MIN(MAX(width, 1), MAX_PROBES) : 1;
    struct code_place place, next;
    TRY(find_unit(reader, first_unit, &next));
    for (uint64_t begin = 0, end; begin < probes; begin = end) {
        place = next;
        for (end = begin + 1; end < probes; end++) {
            TRY(find_unit(reader, first_unit + (uint64_t)((__int128)width * end / probes), &next));
            if (next.start != place.start && (next.start != next.end || place.start != place.end))
                break;
        }
        uint32_t node;
        sp_location_id location;
        TRY(add_place(reader, place, &node, &location));
        for (uint32_t metric = 0; metric < COUNT_OF(amounts); metric++)
            TRY(call_graph_add_cost(&reader->graph, metric, node, location,
                                    rounded_share(amounts[metric], end, probes) -
                                        rounded_share(amounts[metric], begin, probes)));
    }
    return NULL;
}

static sp_error *add_histogram(struct reader *reader, struct gmon_histogram histogram)
{
    uint64_t bin_count = histogram.bins.left / sizeof(uint16_t);
    __int128 units = (histogram.high - histogram.low) / UNIT;
    for (uint64_t bin = 0; bin < bin_count; bin++) {
        note_step(reader);
        uint16_t samples = cursor_u16(&histogram.bins);
        reader->saturated_bins += samples == UINT16_MAX;
        if (!samples)
            continue;
        uint64_t begin = (uint64_t)(units * bin / bin_count);
        uint64_t end = (uint64_t)(units * (bin + 1) / bin_count);
        TRY(add_bin(reader, histogram.low / UNIT + begin, end - begin, samples, histogram.rate));
    }
    return NULL;
}

static sp_error *add_arc(struct reader *reader, const struct gmon_arc *arc)
{
    struct code_place site, entry;
    struct call call;
    note_step(reader);
    TRY(find_place(reader, arc->site - reader->program.bias, &site));
    TRY(find_place(reader, arc->entry - reader->program.bias, &entry));
    TRY(add_place(reader, site, &call.caller, &call.site));
    TRY(add_place(reader, entry, &call.callee, &call.entry));
    TRY(call_graph_add_weight(&reader->graph, COLUMN_SAMPLES, call, arc->count));
    TRY(call_graph_add_weight(&reader->graph, COLUMN_CPU, call, arc->count));
    return call_graph_add_calls(&reader->graph, call, arc->count);
}

static sp_error *add_mapping(struct reader *reader, sp_profile *profile)
{
    struct module *module = reader->program.module;
    reader->mapping = (sp_mapping){.start = reader->gmon.low, .limit = reader->gmon.high};
    if (module) {
        const struct elf_file *elf = module->elf;
        const GElf_Phdr *segment = elf_segment_at(elf, elf->code_start);
        /* The mapping's flags are valid only after the debug data has been loaded. */
        TRY(module_symbolize(module, elf->code_start, &reader->frames));
        reader->mapping = (sp_mapping){.start = segment ? segment->p_vaddr : elf->code_start,
                                       .limit = elf->code_end,
                                       .offset = segment ? segment->p_offset : 0,
                                       .file = module->path,
                                       .build_id = module->build_id,
                                       .flags = module_mapping_flags(module)};
    }
    return sp_profile_add_mapping(profile, &reader->mapping, &reader->mapping_id);
}

static sp_error *begin_profile(const struct gmon *gmon, sp_profile **profile)
{
    TRY(profile_begin(profile));
    TRY(sp_profile_add_metric(*profile, METRIC_CPU, "nanoseconds"));
    TRY(sp_profile_add_metric(*profile, "calls", "count"));
    sp_header header = {
        .period_type = METRIC_CPU, .period_unit = "nanoseconds", .default_metric = METRIC_CPU};
    if (gmon->histograms.count)
        header.period = NS_PER_S / gmon->histograms.items[0].rate;
    return sp_profile_set_header(*profile, &header);
}

static sp_error *warn_of_losses(const struct reader *reader, sp_profile *profile)
{
    const struct gmon *gmon = &reader->gmon;
    const char *run = reader->conversion->run.text;
    if (gmon->unread)
        TRY(warning_add(
            profile, run, "damaged",
            "gmon.out is truncated or damaged at byte %zu; the last %zu bytes were skipped",
            reader->conversion->bytes.count - gmon->unread, gmon->unread));
    if (gmon->block_records)
        TRY(warning_add(profile, run, "skipped", "basic-block records were skipped: %zu",
                        gmon->block_records));
    if (gmon->untimed)
        TRY(warning_add(profile, run, "dimension",
                        "histograms not in seconds: %zu; use the metric samples, not cpu",
                        gmon->untimed));
    const struct module *program = reader->program.module;
    if (!program || elf_section_named(program->elf, ".interp"))
        TRY(warning_add(
            profile, run, "executable-only",
            "gmon.out covers only the executable, not shared libraries; sprec records all of it"));
    size_t full = reader->saturated_bins;
    return full ? warning_add(profile, run, "saturated",
                              "saturated histogram bins, which may have lost samples: %zu", full)
                : NULL;
}

static sp_error *read_gmon(struct conversion *conversion, sp_profile **profile)
{
    SCOPED(reader_free)
    struct reader reader = {.conversion = conversion, .graph.calls_metric = COLUMN_CALLS};
    TRY(gmon_parse(bytes_of(&conversion->bytes), &reader.gmon));
    TRY(begin_profile(&reader.gmon, profile));
    const struct host host = system_host();
    reader.locations = (struct location_writer){.profile = *profile, .host = &host};
    TRY(gmon_find_program(conversion, &reader.gmon, *profile, &reader.program));
    TRY(add_mapping(&reader, *profile));
    reader.step_count = reader.gmon.arcs.count;
    vec_each (histogram, &reader.gmon.histograms)
        reader.step_count += histogram->bins.left / sizeof(uint16_t);
    vec_each (histogram, &reader.gmon.histograms)
        TRY(add_histogram(&reader, *histogram));
    vec_each (arc, &reader.gmon.arcs)
        TRY(add_arc(&reader, arc));
    if (reader.program.module)
        location_writer_check_module(&reader.locations, reader.program.module);
    TRY(location_writer_finish(&reader.locations, conversion->run.text));
    TRY(warn_of_losses(&reader, *profile));
    return call_graph_write_stacks(&reader.graph, &conversion->options->limits,
                                   conversion->run.text, *profile);
}

const struct converter gmon_converter = {
    .name = "gmon", .recognizes = gmon_recognizes, .read = read_gmon};
