#include "startup.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/select/warnings.h"

struct role {
    enum owner owner;
    bool calls_own;    /* lies outside the user's outermost frame in some stack */
    double other_cost; /* self, or called by the user's code */
};

/* Where the user's functions have source files, one without is generated, like Rust's C `main`. */
static sp_error *find_owners(const struct stacks *stacks, struct role *roles)
{
    SCOPED(ownership_free) struct ownership ownership = {0};
    SCOPED(interner_free) struct interner with_sources = {0};
    TRY(ownership_of(stacks->profile, &ownership));
    for (size_t i = 0; i < stacks->rows.count; i++) {
        const struct row *row = &stacks->rows.items[i];
        roles[i].owner = owner_of_row(&ownership, row);
        if (roles[i].owner == OWNER_USER && *row->file && *row->library)
            TRY(intern_string(&with_sources, row->library, &(uint32_t){0}));
    }
    for (size_t i = 0; i < stacks->rows.count; i++) {
        const struct row *row = &stacks->rows.items[i];
        if (roles[i].owner == OWNER_USER && !*row->file &&
            interner_find(&with_sources, row->library, strlen(row->library)) != NO_ID)
            roles[i].owner = OWNER_SYSTEM;
    }
    return NULL;
}

/* `rows` is one stack, innermost first. */
static void add_stack(const struct stacks *stacks, const uint32_t *rows, size_t depth, double value,
                      struct role *roles)
{
    const struct row *root = &stacks->rows.items[rows[depth - 1]];
    /* A stripped program's entry point is an unnamed root that calls the C library. */
    bool is_entry =
        depth > 1 && !has_real_name(root) && roles[rows[depth - 2]].owner == OWNER_SYSTEM;
    size_t inner = depth - is_entry; /* frames up to the user's outermost; all, if truncated */
    while (inner && roles[rows[inner - 1]].owner == OWNER_SYSTEM)
        inner--;
    for (size_t i = 0; i < depth; i++)
        if (i < MAX(inner, (size_t)1))
            roles[rows[i]].other_cost += value;
        else
            roles[rows[i]].calls_own |= inner && roles[rows[inner - 1]].owner == OWNER_USER;
}

sp_error *startup_rows_find(const struct stacks *stacks, row_flags *is_startup)
{
    SCOPED_VEC(struct role) roles = {0};
    SCOPED_MEMORY id_vec stack = {0};
    TRY(vec_extend_to(&roles, stacks->rows.count));
    TRY(find_owners(stacks, roles.items));
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        TRY(stacks_expand(stacks, &sample, &stack));
        vec_each (frame, &stack)
            *frame = stacks->frames.items[*frame].row;
        add_stack(stacks, stack.items, stack.count,
                  fabs(stacks_percent(stacks, sample.values[stacks->metric])), roles.items);
    }
    vec_each (role, &roles)
        TRY(vec_push(is_startup, role->calls_own && role->other_cost < MINOR_PERCENT));
    return NULL;
}
