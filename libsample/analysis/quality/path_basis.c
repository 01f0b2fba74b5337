#include "path_basis.h"

#include "libsample/analysis/select/units.h"
#include "libsample/profile/conventions.h"

/* Far more than recordings have; it bounds the linear search in add_limit(). */
enum { MAX_LIMITS = 256 };

struct path_basis path_basis_of(const struct stacks *stacks)
{
    struct path_basis basis = {0};
    if (stacks->kind != METRIC_KIND_ELAPSED || stacks->is_difference)
        return basis;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        int64_t value = stacks_value(stacks, i);
        const char *rule = value ? stacks_label(stacks, i, LABEL_PATH).text : "";
        basis.known += equal(rule, PATH_KNOWN) ? value : 0;
        basis.guessed += equal(rule, PATH_GUESSED) ? value : 0;
        basis.shared += equal(rule, PATH_SHARED) ? value : 0;
    }
    return basis;
}

static sp_error *add_limit(path_limit_vec *limits, struct path_limit part)
{
    vec_each (limit, limits)
        if (limit->name == part.name && limit->is_certain == part.is_certain) {
            limit->successor = part.value > limit->largest_part ? part.successor : limit->successor;
            limit->largest_part = MAX(limit->largest_part, part.value);
            limit->value += part.value;
            limit->gain += part.gain;
            return NULL;
        }
    return limits->count < MAX_LIMITS ? vec_push(limits, part) : NULL;
}

static int compare_limits(const void *left, const void *right)
{
    const struct path_limit *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : strcmp(a->name, b->name);
}

sp_error *path_limits_find(const struct stacks *stacks, path_limit_vec *limits)
{
    if (stacks->kind != METRIC_KIND_ELAPSED || stacks->is_difference)
        return NULL;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        int64_t value = stacks_value(stacks, i);
        sp_label name = value > 0 ? stacks_label(stacks, i, LABEL_LIMITED) : (sp_label){0};
        if (!name.key)
            continue;
        sp_label certain = stacks_label(stacks, i, LABEL_LIMITED_BY),
                 successor = certain.key ? certain : stacks_label(stacks, i, LABEL_TIED_WITH);
        int64_t percent = MIN(MAX(stacks_label(stacks, i, LABEL_GAIN).number, 0), 100);
        TRY(add_limit(limits,
                      (struct path_limit){name.text, successor.text, value, value / 100 * percent,
                                          value, certain.key != NULL}));
    }
    vec_sort(limits, compare_limits);
    return NULL;
}

sp_error *warn_of_limits(struct warnings *warnings, const struct stacks *stacks,
                         const path_limit_vec *limits)
{
    vec_each (limit, limits) {
        double percent = stacks_percent(stacks, limit->value);
        struct warning warning = {
            "near-critical", .cause = limit->is_certain ? NULL : "uncertain-limit",
            .percent = percent, .is_minor = percent < MINOR_PERCENT, .is_in_info = true};
        TRY(warn_as(warnings, warning,
                    "another path is nearly as long: halving %s (%s) gains at most %s before %s %s",
                    limit->name, format_value((double)limit->value, "nanoseconds").text,
                    format_value((double)limit->gain, "nanoseconds").text, limit->successor,
                    limit->is_certain ? "takes over" : "may take over"));
    }
    return NULL;
}
