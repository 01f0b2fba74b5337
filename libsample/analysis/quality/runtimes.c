#include "runtimes.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

/* Below this share, the script is not what the report is mainly about. */
enum { NOTABLE_PERCENT = 20 };
enum { MIN_PYTHON_PERCENT = 5 }; /* of time that lacks its frames or its line */

static enum runtime runtime_of_library(const char *path)
{
    const char *name = base_name(path);
    if (equal(name, "libjvm.so"))
        return RUNTIME_JAVA;
    if (equal(name, "node") || equal(name, "nodejs") || starts_with(name, "libnode.so"))
        return RUNTIME_NODE;
    return starts_with(name, "python3") || starts_with(name, "libpython3") ? RUNTIME_PYTHON
                                                                           : RUNTIME_NONE;
}

/* Prefers a JIT runtime, since a Python script may only be its launcher. */
enum runtime runtime_of(const sp_profile *profile)
{
    enum runtime runtime = RUNTIME_NONE;
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(profile); id++)
        runtime = MAX(runtime, runtime_of_library(sp_profile_mapping(profile, id).file));
    return runtime;
}

const char *runtime_cause(const sp_profile *profile)
{
    enum runtime runtime = runtime_of(profile);
    const char *command = facts_of_profile(profile).of[FACT_COMMAND].text ?: "";
    if (runtime == RUNTIME_JAVA &&
        (starts_with(command, "process ") || starts_with(command, "processes ")))
        return "running-java-names";
    static const char *const causes[] = {"jit-names", "python-names", "node-names", "java-names"};
    return causes[runtime];
}

static sp_error *total_under(const struct stacks *stacks, enum runtime runtime, int64_t *total)
{
    SCOPED_VEC(bool) runs_script = {0};
    TRY(vec_extend_to(&runs_script, sp_profile_mapping_count(stacks->profile)));
    for (sp_mapping_id id = 0; id < runs_script.count; id++) {
        const char *file = sp_profile_mapping(stacks->profile, id).file;
        runs_script.items[id] = runtime_of_library(file) == runtime || is_jit_library(file);
    }
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        bool is_under = false;
        for (size_t at = 0; at < sample.depth && !is_under; at++) {
            sp_mapping_id id = selected_location(&stacks->selection, sample.stack[at]).mapping;
            is_under = id != SP_NONE && runs_script.items[id];
        }
        *total += is_under ? MAX(sample.values[stacks->metric], 0) : 0;
    }
    return NULL;
}

static bool has_named_scripts(const sp_profile *profile)
{
    bool has_jit = false;
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(profile); id++)
        has_jit |= is_jit_library(sp_profile_mapping(profile, id).file);
    for (sp_location_id id = 0; has_jit && id < sp_profile_location_count(profile); id++) {
        sp_location location = sp_profile_location(profile, id);
        if (location.line_count && is_jit_library(mapping_path(profile, location.mapping)))
            return true;
    }
    return false;
}

static sp_error *warn_of_unread(struct warnings *warnings, const struct stacks *stacks)
{
    static const struct {
        const char *label, *cause, *text;
    } reasons[] = {
        {UNREAD_LATE, "python-late", "its threads moved on before they could be read"},
        {UNREAD_DENIED, "ptrace-right", "its memory could not be read"},
        {UNREAD_INCONSISTENT, "python-inconsistent", "they did not fit the native stack"}};
    int64_t values[COUNT_OF(reasons)] = {0}, sum = 0;
    size_t largest = 0;
    if (!has_label(stacks->profile, LABEL_UNREAD))
        return NULL;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        const char *label = label_find(stacks->profile, sample.labels, LABEL_UNREAD).text;
        for (size_t reason = 0; reason < COUNT_OF(reasons); reason++)
            values[reason] +=
                equal(label, reasons[reason].label) ? MAX(sample.values[stacks->metric], 0) : 0;
    }
    for (size_t reason = 0; reason < COUNT_OF(reasons); reason++) {
        sum += values[reason];
        largest = values[reason] > values[largest] ? reason : largest;
    }
    double percent = stacks_percent(stacks, sum);
    struct warning warning = {"python-unread", .cause = reasons[largest].cause, .percent = percent};
    return percent < MIN_PYTHON_PERCENT
               ? NULL
               : warn_as(warnings, warning, "%.0f%% of the total lacks its Python frames: %s",
                         percent, reasons[largest].text);
}

static sp_error *warn_of_python_jit(struct warnings *warnings, const struct stacks *stacks)
{
    bool has_python = false;
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(stacks->profile); id++)
        has_python |= equal(mapping_path(stacks->profile, id), LIBRARY_PYTHON);
    int64_t sum = 0;
    for (size_t i = 0; has_python && i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        for (size_t at = 0; at < sample.depth; at++) {
            sp_location location = selected_location(&stacks->selection, sample.stack[at]);
            if (!location.line_count ||
                !equal(mapping_path(stacks->profile, location.mapping), LIBRARY_PYTHON))
                continue;
            sum += location.lines[0].line ? 0 : MAX(sample.values[stacks->metric], 0);
            break;
        }
    }
    double percent = stacks_percent(stacks, sum);
    return percent < MIN_PYTHON_PERCENT
               ? NULL
               : warn_of_share(warnings, "python-jit", percent,
                               "%.0f%% of the total has its Python function but no line, as in "
                               "code that Python's JIT compiled",
                               percent);
}

sp_error *warn_of_runtime(struct warnings *warnings, const struct stacks *stacks)
{
    static const char *const languages[] = {"", "Python", "JavaScript", "Java"};
    const sp_profile *profile = stacks->profile;
    enum runtime runtime = runtime_of(profile);
    TRY(warn_of_unread(warnings, stacks));
    TRY(warn_of_python_jit(warnings, stacks));
    vec_each (given, &warnings->list)
        if (given->cause == runtime_cause(profile) || equal(given->code, "python-unread"))
            return NULL;
    int64_t value = 0;
    if (runtime && !has_named_scripts(profile))
        TRY(total_under(stacks, runtime, &value));
    double percent = stacks_percent(stacks, value);
    if (percent < NOTABLE_PERCENT)
        return NULL;
    struct warning warning = {"runtime", .cause = runtime_cause(profile), .percent = percent};
    return warn_as(warnings, warning,
                   "%.0f%% of the total is under a runtime that has not named its %s functions",
                   percent, languages[runtime]);
}
