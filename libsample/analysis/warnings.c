#include "warnings.h"

#include "blind_spots.h"

#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

#include <math.h>
#include <stdio.h>

enum { FEW_SAMPLES = 200, NOTABLE_PERCENT = 5, MOST_LIBRARIES_NAMED = 3 };

sp_error *warn_because(struct warnings *warnings, const char *code, const char *cause,
                       const char *format, ...)
{
    SCOPED_TEXT formatted = {0};
    TEXT_ADD_ARGUMENTS(&formatted, format);
    TRY(text_check(&formatted));
    const char *message = text_string(&formatted);
    vec_each (warning, &warnings->list)
        if (equal(warning->message, message) && equal(warning->cause ?: "", cause ?: ""))
            return NULL;
    struct warning added = {arena_string(&warnings->arena, code),
                            arena_string(&warnings->arena, message), cause};
    TRY(allocated(added.code && added.message));
    return vec_push(&warnings->list, added);
}

sp_error *warn_again(struct warnings *warnings, const struct warning *warning, const char *prefix)
{
    return warn_because(warnings, warning->code, warning->cause, "%s%s", prefix, warning->message);
}

void warnings_free(struct warnings *warnings)
{
    vec_free(&warnings->list);
    arena_free(&warnings->arena);
}

/* Of runs that carry the same kind of warning, the first speaks for the rest. */
static sp_error *warn_as_stored(struct warnings *warnings, const sp_profile *profile)
{
    enum { MOST_KINDS = 64 };
    SCOPED(interner_free) struct interner codes = {0};

    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile) && codes.keys.count < MOST_KINDS;
         i++) {
        size_t size;
        const char *code = fact_parse(sp_profile_comment(profile, i), &fact)
                               ? fact_warning_code(&fact, &size)
                               : NULL;
        if (!code)
            continue;
        uint32_t id;
        size_t known = codes.keys.count;
        TRY(intern(&codes, code, size, &id));
        if (id == known)
            TRY(warn(warnings, interned(&codes, id), "%s", fact.value));
    }
    return NULL;
}

sp_error *warn_of_runs(struct warnings *warnings, const sp_profile *profile)
{
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i);
        if (starts_with(comment, "sp.format=") && !equal(comment, FORMAT_COMMENT))
            TRY(warn(warnings, "format",
                     "a later release wrote this profile (%.30s), and may have put more in it than "
                     "this one shows",
                     comment));
    }
    TRY(warn_as_stored(warnings, profile));
    struct facts facts = facts_of_profile(profile);
    double lost = facts.of[FACT_LOST].number, throttled = facts.of[FACT_THROTTLED].number,
           assumed = facts.of[FACT_ASSUMED].number;
    if (lost > 0)
        TRY(warn(warnings, "lost",
                 "%.0f samples or other records were lost while recording; a lower rate or a "
                 "smaller stack size avoids that",
                 lost));
    if (throttled > 0)
        TRY(warn(warnings, "throttled",
                 "the kernel paused sampling %.0f times (see kernel.perf_event_max_sample_rate); a "
                 "lower rate avoids that",
                 throttled));
    if (assumed >= 10)
        TRY(warn(warnings, "assumed",
                 "%.0f samples pass through code without unwind tables, where frame pointers were "
                 "assumed; a caller may be missing there",
                 assumed));
    return NULL;
}

static sp_error *warn_of_names(struct warnings *warnings, const struct stacks *stacks,
                               const struct blind_spots *spots)
{
    for (size_t i = 0, named = 0; i < spots->unnamed.count && named < MOST_LIBRARIES_NAMED; i++) {
        double percent = stacks_percent(stacks, spots->unnamed.items[i]);
        const char *file = i ? sp_profile_mapping(stacks->profile, (sp_mapping_id)i - 1).file : "";
        if (percent < NOTABLE_PERCENT || equal(file, "[vdso]"))
            continue;
        const char *engine = facts_of_profile(stacks->profile).of[FACT_ENGINE].text;
        bool is_text = engine && equal(engine, "perf-script");
        const char *help = "install its debug package, set DEBUGINFOD_URLS", *cause = NULL;
        if (!*file) {
            help = "nothing is known to be mapped there";
        } else if (starts_with(file, "[kernel")) {
            help = "that takes root on the same kernel";
            cause = "unnamed-kernel";
        } else if (equal(file, "[jit]")) {
            help = "have the runtime write /tmp/perf-PID.map, as node --perf-basic-prof does";
        } else if (is_text) {
            help = "perf script could not name it; convert the perf.data instead";
        } else {
            cause = "stripped";
        }
        TRY(warn_because(warnings, "unnamed", cause,
                         "%.0f%% of the total has no function names, in %s: %s", percent,
                         *file ? file : "unknown code", help));
        named++;
    }
    return NULL;
}

sp_error *warn_of_samples(struct warnings *warnings, const struct stacks *stacks)
{
    if (!stacks->sample_count || (!stacks->total && stacks->samples == 0))
        return warn(warnings, "empty", "the profile has no samples of '%s'", stacks->type.name);
    if (stacks->precision == PRECISION_SAMPLED && stacks->samples == 0)
        TRY(warn(warnings, "few-samples",
                 "no sample was taken; record for longer, or at a higher rate"));
    else if (stacks->precision == PRECISION_SAMPLED && stacks->samples < FEW_SAMPLES)
        TRY(warn(warnings, "few-samples",
                 "too few samples (%.0f) to trust the shares, which may be off by %.0f points; "
                 "record for longer, or at a higher rate",
                 stacks->samples, 98 / sqrt(stacks->samples + 4)));
    SCOPED(blind_spots_free) struct blind_spots spots = {0};
    TRY(blind_spots_find(stacks, &spots));
    if (stacks_percent(stacks, spots.truncated) >= 1)
        TRY(warn(warnings, "truncated",
                 "%.1f%% of the total has stacks that were cut short (under " FRAME_TRUNCATED
                 "), so outer callers show too little",
                 stacks_percent(stacks, spots.truncated)));
    if (stacks_percent(stacks, spots.kernel) >= NOTABLE_PERCENT)
        TRY(warn(warnings, "kernel",
                 "%.0f%% of the total was spent in the kernel, which this user may not sample "
                 "(" FRAME_KERNEL ")",
                 stacks_percent(stacks, spots.kernel)));
    if (stacks_percent(stacks, spots.unsampled) >= NOTABLE_PERCENT &&
        (double)spots.unsampled > 5 * stacks->mean_weight)
        TRY(warn(warnings, "unsampled",
                 "%.0f%% of the total was seen by no sample (" FRAME_UNSAMPLED
                 "), as happens with very short threads and processes",
                 stacks_percent(stacks, spots.unsampled)));
    return warn_of_names(warnings, stacks, &spots);
}
