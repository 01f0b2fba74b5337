#include "cut_causes.h"

#include "runtimes.h"

#include "libsample/base/stack_cut.h"
#include "libsample/profile/conventions.h"

enum { MOST_NAMED = 3, LONGEST_NAME = 60 };

static const struct {
    const char *words, *remedy;
} explanations[CUT_COUNT] = {
    [CUT_NOT] = {"", NULL},
    [CUT_PAST_COPY] = {", where the copy of the stack ends", "stack-copy"},
    [CUT_RED_ZONE] = {", which keeps its way back below the stack pointer", "red-zone"},
    [CUT_NO_TABLES] = {", which has no unwind table, and code that could not be followed", NULL},
    [CUT_BAD_TABLES] = {", whose unwind table leads to no caller", NULL},
    [CUT_NO_FILE] = {", whose file is missing or has changed", NULL},
    [CUT_GENERATED] = {", which keeps no frame pointer", NULL},
    [CUT_REGISTER] = {", whose frame is found through a register that the sample lacks", NULL},
    [CUT_GO_SWITCH] = {", where no frame pointer leads back to the goroutine", NULL},
    [CUT_FRAME_POINTERS] = {", whose frame pointer leads to no code", "perf-dwarf"},
    [CUT_TOO_DEEP] = {", where the limit on depth was met", NULL},
    [CUT_NO_STACK] = {", for which no registers were recorded", NULL},
    [CUT_LINK_REGISTER] = {", which waits with its way back in a register", "link-register"},
    [CUT_FOREIGN_STACK] = {", on a coroutine's or signal stack that sprec may not read", NULL},
};

struct cut {
    const char *name;
    enum stack_cut reason;
    int64_t value;
};

static enum stack_cut reason_of(const sp_profile *profile, sp_labels_id labels)
{
    const char *name = label_find(profile, labels, LABEL_CUT).text;
    for (enum stack_cut cut = 0; name && cut < CUT_COUNT; cut++)
        if (equal(name, stack_cut_name(cut)))
            return cut;
    return CUT_NOT;
}

/* The function that holds the address, or else its library. */
static const char *name_of(const sp_profile *profile, sp_location location)
{
    if (location.line_count)
        return sp_profile_function(profile, location.lines[location.line_count - 1].function).name;
    return location.mapping == SP_NONE
               ? FRAME_UNKNOWN
               : base_name(sp_profile_mapping(profile, location.mapping).file);
}

static int compare_cuts(const void *left, const void *right)
{
    const struct cut *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : strcmp(a->name, b->name);
}

sp_error *cut_causes_explain(const struct stacks *stacks, struct unseen_causes *causes)
{
    const sp_profile *profile = stacks->profile;
    SCOPED_VEC(struct cut) cuts = {0};
    SCOPED(int_map_free) struct int_map place_of = {0};
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        const sp_location_id *root = &sample.stack[MAX(sample.depth, (size_t)1) - 1];
        if (sample.depth < 2 || sample.values[stacks->metric] <= 0 ||
            !equal(name_of(profile, selected_location(&stacks->selection, *root)), FRAME_TRUNCATED))
            continue;
        struct cut cut = {name_of(profile, selected_location(&stacks->selection, root[-1])),
                          reason_of(profile, sample.labels), 0};
        /* One piece of generated code is as much to blame as the next. */
        cut.name = cut.reason == CUT_GENERATED ? "generated code" : cut.name;
        uint64_t key = hash_bytes(cut.name, strlen(cut.name), cut.reason);
        if (int_map_get(&place_of, key) == NO_ID) {
            TRY(int_map_put(&place_of, key, cuts.count));
            TRY(vec_push(&cuts, cut));
        }
        cuts.items[int_map_get(&place_of, key)].value += sample.values[stacks->metric];
    }
    vec_sort(&cuts, compare_cuts);
    for (size_t i = 0; i < MIN(cuts.count, (size_t)MOST_NAMED); i++) {
        const struct cut *cut = &cuts.items[i];
        double percent = stacks_percent(stacks, cut->value);
        if (i && percent < SLIGHT_PERCENT)
            break;
        struct clause clause = {.cause = cut->reason == CUT_GENERATED &&
                                                 runtime_of(profile) == RUNTIME_JAVA
                                             ? "java-frames"
                                             : explanations[cut->reason].remedy};
        TRY(allocated(clause.text = arena_printf(&causes->arena, "%s %.1f%% at %.*s%s%s",
                                                 i ? ";" : ":", percent, LONGEST_NAME, cut->name,
                                                 strlen(cut->name) > LONGEST_NAME ? "..." : "",
                                                 explanations[cut->reason].words)));
        TRY(vec_push(&causes->list, clause));
    }
    return NULL;
}
