#include "slowest.h"

#include "units.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

/* A smaller gap between the calls' time and their samples is mostly sampling error. */
enum { NOTABLE_GAP_PERCENT = 25, NOTABLE_GAP_SAMPLES = 10 };

static sp_error *add_name(string_vec *names, const char *name)
{
    vec_each (known, names)
        if (equal(*known, name))
            return NULL;
    return vec_push(names, name);
}

/* A function that was never called has only its fact, and a merge may have made that "various". */
sp_error *list_timed_functions(const sp_profile *profile, string_vec *names)
{
    if (metric_named(profile, METRIC_CALL_RUNNING) == SIZE_MAX)
        return NULL;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        struct fact fact;
        if (fact_parse(sp_profile_comment(profile, i), &fact) && fact.id == FACT_CALLS_FUNCTION &&
            !equal(fact.value, FACT_VARIOUS))
            TRY(add_name(names, fact.value));
    }
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++) {
        const char *name = label_find(profile, id, LABEL_CALL).text;
        if (*name)
            TRY(add_name(names, name));
    }
    return NULL;
}

sp_error *check_has_timed_calls(const sp_profile *profile)
{
    SCOPED_MEMORY string_vec names = {0};
    TRY(list_timed_functions(profile, &names));
    if (names.count)
        return NULL;
    return error_coded("no-calls",
                       error_argument("the profile has no timed calls%s",
                                      facts_of_profile(profile).of[FACT_CALLS_FUNCTION].text
                                          ? ", as it sums runs with and without them"
                                          : ""));
}

static int slowest_first(const void *left, const void *right)
{
    const struct call_class *a = left, *b = right;
    return COMPARE(b->time_ns, a->time_ns);
}

void call_classes_sort(call_class_vec *classes)
{
    size_t count = 0;
    vec_sort(classes, slowest_first);
    vec_each (class, classes)
        if (count && classes->items[count - 1].time_ns == class->time_ns)
            classes->items[count - 1].calls += class->calls;
        else
            classes->items[count++] = *class;
    classes->count = count;
}

static double calls_from(const call_class_vec *classes, int64_t threshold)
{
    double calls = 0;
    vec_each (class, classes)
        calls += class->time_ns >= threshold ? (double)class->calls : 0;
    return calls;
}

int64_t slowest_threshold(const call_class_vec *classes, double percent)
{
    double left = calls_from(classes, INT64_MIN) * percent / 100;
    const struct call_class *last = classes->items;
    for (; last < vec_last(classes); last++) {
        left -= (double)last->calls;
        if (left < (double)last[1].calls / 2)
            break;
    }
    return last->time_ns;
}

static sp_error *list_classes(const struct selection *selection, const char *function,
                              call_class_vec *classes)
{
    const sp_profile *profile = selection->profile;
    size_t metric = metric_named(profile, METRIC_CALLS);
    for (size_t i = 0; metric != SIZE_MAX && i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = original_sample(selection, i);
        if (sample.values[metric] <= 0 || !selection->passes_labels.items[sample.labels])
            continue;
        sp_label time = label_find(profile, sample.labels, LABEL_CALL_TIME);
        if (time.key && equal(label_find(profile, sample.labels, LABEL_CALL).text, function) &&
            !label_find(profile, sample.labels, LABEL_CALL_RECURSIVE).key)
            TRY(vec_push(classes, (struct call_class){time.number, sample.values[metric]}));
    }
    call_classes_sort(classes);
    return NULL;
}

static sp_error *mark_slowest(const struct selection *selection, const char *function,
                              double percent, struct warnings *warnings, bool *is_slow)
{
    const sp_profile *profile = selection->profile;
    SCOPED_MEMORY call_class_vec classes = {0};
    TRY(list_classes(selection, function, &classes));
    if (!classes.count)
        return warn(warnings, "no-match", "no call of %s was timed", function);
    int64_t threshold = slowest_threshold(&classes, percent);
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++) {
        sp_label time = label_find(profile, id, LABEL_CALL_TIME);
        is_slow[id] |= time.key && time.number >= threshold &&
                       equal(label_find(profile, id, LABEL_CALL).text, function);
    }
    double calls = calls_from(&classes, threshold),
           actual = 100 * calls / calls_from(&classes, INT64_MIN);
    return calls > 1 && actual > 2 * percent
               ? warn(warnings, "slowest-tied",
                      "these are the slowest %.3g%% of the calls of %s, as those take about "
                      "equally long",
                      actual, function)
               : NULL;
}

/* The time that no sample covers has no call's labels, so the filter drops it. */
static sp_error *warn_of_gap(const struct selection *selection, struct warnings *warnings)
{
    const sp_profile *profile = selection->profile;
    size_t running = metric_named(profile, METRIC_CALL_RUNNING),
           waiting = metric_named(profile, METRIC_CALL_WAITING),
           wall = metric_named(profile, METRIC_WALL);
    double measured = 0, gap = 0;
    if (running == SIZE_MAX || waiting == SIZE_MAX || wall == SIZE_MAX)
        return NULL;
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = original_sample(selection, i);
        if (!selection->passes_labels.items[sample.labels] ||
            label_find(profile, sample.labels, LABEL_CALL_RECURSIVE).key ||
            equal(label_find(profile, sample.labels, "state").text, "runnable"))
            continue;
        double own = (double)sample.values[running] + (double)sample.values[waiting];
        measured += own;
        gap += own - (double)sample.values[wall];
    }
    if (100 * gap <= NOTABLE_GAP_PERCENT * measured ||
        gap <= NOTABLE_GAP_SAMPLES * (double)sp_profile_header(profile).period)
        return NULL;
    return warn(
        warnings, "slowest-unsampled",
        "%.0f%% of these calls' own time (%s) has no samples, and is left out: kernel time, "
        "or short waits",
        100 * gap / measured, format_value(measured, "nanoseconds").text);
}

sp_error *slowest_apply(double percent, struct warnings *warnings, struct selection *selection)
{
    SCOPED_MEMORY string_vec functions = {0};
    SCOPED_MEMORY bool *is_slow = NULL;
    TRY(check_has_timed_calls(selection->profile));
    TRY(list_timed_functions(selection->profile, &functions));
    TRY(allocate(is_slow, selection->passes_labels.count));
    vec_each (function, &functions)
        TRY(mark_slowest(selection, *function, percent, warnings, is_slow));
    for (size_t id = 0; id < selection->passes_labels.count; id++)
        selection->passes_labels.items[id] &= is_slow[id];
    return warn_of_gap(selection, warnings);
}
