#include "path_basis.h"

#include "libsample/profile/conventions.h"

struct path_basis path_basis_of(const struct stacks *stacks)
{
    struct path_basis basis = {0};
    if (!equal(stacks->type.name, METRIC_ELAPSED) || stacks->is_difference)
        return basis;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        int64_t value = sample.values[stacks->metric];
        const char *rule = value ? label_find(stacks->profile, sample.labels, LABEL_PATH).text : "";
        basis.known += equal(rule, PATH_KNOWN) ? value : 0;
        basis.guessed += equal(rule, PATH_GUESSED) ? value : 0;
        basis.shared += equal(rule, PATH_SHARED) ? value : 0;
    }
    return basis;
}
