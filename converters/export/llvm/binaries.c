#include "binaries.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/base/keyed.h"
#include "libsample/profile/conventions.h"

/* The samples with the same two innermost frames. */
struct leaf {
    sp_location_id location, caller;
    double samples;
};

struct leaves {
    KEYED(struct leaf) set;
};

static void leaves_free(struct leaves *leaves)
{
    keyed_free(&leaves->set);
}

void sampled_binaries_free(sampled_binary_vec *binaries)
{
    vec_each (binary, binaries) {
        module_release(&binary->module);
        vec_free(&binary->hits);
    }
    vec_free(binaries);
}

static double sample_weight(const struct stacks *stacks)
{
    return stacks->mean_weight > 0 ? stacks->mean_weight : 1;
}

/* Filters choose samples here, but never move one to its caller. Time in the kernel or asleep says
 * nothing about how often an instruction ran. */
static sp_error *sum_leaves(const struct stacks *stacks, struct leaves *leaves)
{
    for (size_t i = 0; i < sp_profile_sample_count(stacks->profile); i++) {
        sp_sample sample = original_sample(&stacks->selection, i);
        if (!sample.depth || selected_index(&stacks->selection, i) == NO_ID ||
            sample.values[stacks->metric] <= 0 ||
            label_find(stacks->profile, sample.labels, LABEL_SYSCALL).key)
            continue;
        struct leaf key = {sample.stack[0], .caller = sample.depth > 1 ? sample.stack[1] : SP_NONE},
                    *leaf;
        TRY(keyed_find_or_add(&leaves->set, id_pair(key.location, key.caller), leaf, key));
        leaf->samples += (double)sample.values[stacks->metric] / sample_weight(stacks);
    }
    return NULL;
}

static sp_error *binary_of(sampled_binary_vec *binaries, sp_mapping mapping, bool is_program,
                           const struct search_paths *paths, struct sampled_binary **found)
{
    vec_each (binary, binaries) {
        *found = binary;
        if (equal(binary->module->path, mapping.file) &&
            (!*mapping.build_id || build_ids_match(binary->module->build_id, mapping.build_id)))
            return NULL;
    }
    TRY(vec_push(binaries, (struct sampled_binary){0}));
    *found = vec_last(binaries);
    TRY(module_new(MODULE_FILE, mapping.file, mapping.build_id, paths, &(*found)->module));
    module_find_file((*found)->module, (struct binary_identity){.is_program = is_program});
    return NULL;
}

/* 0 if the location is not in the module's file. */
static uint64_t address_in(const struct module *module, sp_mapping mapping, sp_location location)
{
    uint64_t address;
    return module_address_of(module, mapping, location.address, &address) ? address : 0;
}

static sp_error *add_hit(struct sampled_binary *binary, const sp_profile *profile, struct leaf leaf)
{
    struct module *module = binary->module;
    sp_location location = sp_profile_location(profile, leaf.location);
    sp_mapping mapping = sp_profile_mapping(profile, location.mapping);
    SCOPED_MEMORY source_frame_vec frames = {0};
    enum build_kind kind;
    struct hit hit = {address_in(module, mapping, location), .samples = leaf.samples};
    binary->total += hit.samples;
    if (!hit.address)
        return NULL;
    if (leaf.caller != SP_NONE &&
        sp_profile_location(profile, leaf.caller).mapping == location.mapping)
        hit.caller = address_in(module, mapping, sp_profile_location(profile, leaf.caller));
    /* Without a build id, the lines are all that can tell another build from the recorded one. */
    TRY(module_debug_frames(module, hit.address, &frames));
    if (!*mapping.build_id && frames.count && location.line_count && location.lines[0].line)
        binary->differs |= frames.items[0].line != location.lines[0].line;
    TRY(module_build_kind(module, hit.address, &kind));
    binary->by_build[kind] += hit.samples;
    return kind == BUILD_FOR_PROFILING ? vec_push(&binary->hits, hit) : NULL;
}

static sp_error *add_hits(const struct stacks *stacks, const struct search_paths *paths,
                          sampled_binary_vec *binaries)
{
    SCOPED(leaves_free) struct leaves leaves = {0};
    SCOPED(ownership_free) struct ownership ownership = {0};
    TRY(sum_leaves(stacks, &leaves));
    TRY(ownership_of(stacks->profile, &ownership));
    vec_each (leaf, &leaves.set) {
        sp_location location = sp_profile_location(stacks->profile, leaf->location);
        if (location.mapping == SP_NONE || !location.address)
            continue;
        sp_mapping mapping = sp_profile_mapping(stacks->profile, location.mapping);
        /* A mapping of the whole address space gives no load address. */
        if (mapping.limit == UINT64_MAX || *mapping.file == '[' || is_jit_library(mapping.file) ||
            (location.mapping && is_system_library(&ownership, mapping.file)))
            continue;
        struct sampled_binary *binary;
        TRY(binary_of(binaries, mapping, location.mapping == 0, paths, &binary));
        TRY(add_hit(binary, stacks->profile, *leaf));
    }
    return NULL;
}

static int compare_totals(const void *left, const void *right)
{
    const struct sampled_binary *a = left, *b = right;
    return COMPARE(b->total, a->total);
}

static const char *why_unavailable(const struct sampled_binary *binary)
{
    const struct elf_file *elf = binary->module->elf;
    const char *problem = module_problem(binary->module);
    if (!elf || problem)
        return problem;
    if (binary->differs)
        return "is not the build that was recorded";
    const struct arch *arch = arch_of_machine(elf->header.e_machine);
    return binary->hits.count && !(arch && arch->read_flow) ? "is for neither x86-64 nor AArch64"
                                                            : NULL;
}

/* The main reason that some of the binary's time cannot be used. */
static const char *why_left_out(const struct sampled_binary *binary)
{
    static const char *const reasons[] = {
        [BUILD_UNKNOWN] = "without debug data, or stripped",
        [BUILD_BY_OTHER] = "by another compiler than clang",
        [BUILD_BY_CLANG] = "without -fdebug-info-for-profiling",
    };
    size_t most = 0;
    for (size_t kind = 1; kind < COUNT_OF(reasons); kind++)
        most = binary->by_build[kind] > binary->by_build[most] ? kind : most;
    return reasons[most];
}

static sp_error *check_binary(const struct stacks *stacks, struct sampled_binary *binary,
                              bool is_hottest, struct warnings *warnings)
{
    const char *path = binary->module->path, *problem = why_unavailable(binary);
    double usable = problem ? 0 : binary->by_build[BUILD_FOR_PROFILING];
    double percent = 100 * (binary->total - usable) * sample_weight(stacks) / stacks->denominator;
    vec_sort(&binary->hits, compare_leading_u64);
    if (problem && (is_hottest || percent >= MINOR_PERCENT))
        return error_coded("llvm-binary", error_argument("%s %s", path, problem));
    if (problem)
        binary->hits.count = 0;
    if (percent < MINOR_PERCENT)
        return NULL;
    return warn_of_share(warnings, "llvm-build", percent,
                         "%.0f%% of the time is left out: that code in %s was built %s", percent,
                         path, why_left_out(binary));
}

sp_error *sampled_binaries_find(const struct stacks *stacks, const struct search_paths *paths,
                                struct warnings *warnings, sampled_binary_vec *binaries)
{
    const char *metric = stacks->type.name;
    if (is_heap_metric_name(metric) || is_call_metric_name(metric) ||
        stacks->kind != METRIC_KIND_OTHER)
        return error_argument("'%s' does not show how often code ran, as CPU time does", metric);
    TRY(add_hits(stacks, paths, binaries));
    if (!binaries->count)
        return error_argument("no sample of '%s' has the address of an instruction in your code",
                              metric);
    vec_sort(binaries, compare_totals);
    bool has_hits = false;
    vec_each (binary, binaries) {
        TRY(check_binary(stacks, binary, binary == binaries->items, warnings));
        has_hits |= binary->hits.count > 0;
    }
    return has_hits ? NULL
                    : error_coded("llvm-build",
                                  error_argument("%s was built %s", binaries->items->module->path,
                                                 why_left_out(binaries->items)));
}
