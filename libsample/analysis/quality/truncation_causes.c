#include "causes.h"
#include "runtimes.h"

#include "libsample/base/truncation_reason.h"
#include "libsample/profile/conventions.h"

/* Both keep the warning short. */
enum { MAX_CAUSES = 3, MAX_NAME_SIZE = 40 };

static const struct {
    const char *words, *remedy;
} explanations[TRUNCATION_REASON_COUNT] = {
    [TRUNCATION_NONE] = {"", NULL},
    [TRUNCATION_PAST_COPY] = {", where the stack copy ends", "stack-copy"},
    [TRUNCATION_RED_ZONE] = {", which saves registers below the stack pointer", "red-zone"},
    [TRUNCATION_NO_TABLES] = {", which has no unwind table and could not be analyzed", NULL},
    [TRUNCATION_BAD_TABLES] = {", whose unwind table leads to no caller", NULL},
    [TRUNCATION_NO_FILE] = {", whose file is missing or has changed", NULL},
    [TRUNCATION_GENERATED] = {", which keeps no frame pointer", NULL},
    [TRUNCATION_REGISTER] = {", whose frame needs a register that was not sampled", NULL},
    [TRUNCATION_GO_SWITCH] = {", where no frame pointer leads back to the goroutine", NULL},
    [TRUNCATION_FRAME_POINTERS] = {", whose frame pointer leads to no code", "perf-dwarf"},
    [TRUNCATION_TOO_DEEP] = {", at the depth limit", NULL},
    [TRUNCATION_NO_STACK] = {", for which no registers were recorded", NULL},
    [TRUNCATION_LINK_REGISTER] = {", which waits with its return address in a register",
                                  "link-register"},
    [TRUNCATION_FOREIGN_STACK] = {", on an unreadable coroutine or signal stack", NULL},
    [TRUNCATION_OTHER_STACK] = {", whose callers are on another stack", NULL},
};

struct truncation {
    const char *name;
    enum truncation_reason reason;
    int64_t value;
};

static enum truncation_reason reason_of(const sp_profile *profile, sp_labels_id labels)
{
    const char *name = label_find(profile, labels, LABEL_CUT).text;
    for (enum truncation_reason cut = 0; cut < TRUNCATION_REASON_COUNT; cut++)
        if (equal(name, truncation_reason_name(cut)))
            return cut;
    return TRUNCATION_NONE;
}

/* The function that contains the address, or else its library. */
static const char *name_of(const sp_profile *profile, sp_location location)
{
    if (location.line_count)
        return sp_profile_function(profile, location.lines[location.line_count - 1].function).name;
    return location.mapping == SP_NONE
               ? FRAME_UNKNOWN
               : base_name(sp_profile_mapping(profile, location.mapping).file);
}

static int compare_truncations(const void *left, const void *right)
{
    const struct truncation *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : strcmp(a->name, b->name);
}

sp_error *explain_truncation(const struct stacks *stacks, struct arena *arena, clause_vec *causes)
{
    const sp_profile *profile = stacks->profile;
    SCOPED_VEC(struct truncation) cuts = {0};
    SCOPED(int_map_free) struct int_map index_of = {0};
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        const sp_location_id *root = &sample.stack[MAX(sample.depth, (size_t)1) - 1];
        if (sample.depth < 2 || sample.values[stacks->metric] <= 0 ||
            !equal(name_of(profile, selected_location(&stacks->selection, *root)), FRAME_TRUNCATED))
            continue;
        /* An interpreter's frames may go on beyond the cut. */
        const sp_location_id *last = sample.stack;
        while (last[1] != *root)
            last++;
        struct truncation cut = {name_of(profile, selected_location(&stacks->selection, *last)),
                                 reason_of(profile, sample.labels), 0};
        /* The cause is the runtime, so all generated functions count as one. */
        cut.name = cut.reason == TRUNCATION_GENERATED ? "generated code" : cut.name;
        uint64_t key = hash_bytes(cut.name, strlen(cut.name), cut.reason);
        if (int_map_get(&index_of, key) == NO_ID) {
            TRY(int_map_put(&index_of, key, cuts.count));
            TRY(vec_push(&cuts, cut));
        }
        cuts.items[int_map_get(&index_of, key)].value += sample.values[stacks->metric];
    }
    vec_sort(&cuts, compare_truncations);
    for (size_t i = 0; i < MIN(cuts.count, (size_t)MAX_CAUSES); i++) {
        const struct truncation *cut = &cuts.items[i];
        double percent = stacks_percent(stacks, cut->value);
        if (i && percent < MINOR_PERCENT)
            break;
        bool is_java = cut->reason == TRUNCATION_GENERATED && runtime_of(profile) == RUNTIME_JAVA;
        struct clause clause = {.cause =
                                    is_java ? "java-frames" : explanations[cut->reason].remedy};
        clause.text = arena_printf(arena, "%.1f%% at %.*s%s%s", percent, MAX_NAME_SIZE, cut->name,
                                   strlen(cut->name) > MAX_NAME_SIZE ? "..." : "",
                                   explanations[cut->reason].words);
        TRY(allocated(clause.text));
        TRY(vec_push(causes, clause));
    }
    return NULL;
}
