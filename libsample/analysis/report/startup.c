#include "startup.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/select/warnings.h"

/* Glue counts as startup code only at the root, or where startup code calls it. */
enum role { ROLE_OTHER, ROLE_GLUE, ROLE_LAUNCHER };

static enum role role_of(const struct ownership *ownership, const struct row *row)
{
    static const char *const launchers[] = {"_start", "start_thread", "runtime.main",
                                            "runtime.goexit", "execute_native_thread_routine"};
    const char *name = row_plain_name(row);
    if (starts_with(name, "__libc_start_") || strstr(name, "::__rust_begin_short_backtrace"))
        return ROLE_LAUNCHER;
    if (!is_system_row(ownership, row))
        return ROLE_OTHER;
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (equal(name, launchers[i]))
            return ROLE_LAUNCHER;
    /* Without debug symbols, a system library's launchers have no names. */
    bool is_glue = starts_with(name, "libc.so.6+") || starts_with(name, "libstdc++.so.6") ||
                   starts_with(name, "core::ops::function::") ||
                   starts_with(name, "std::thread::_") || strstr(name, "std::__invoke");
    return is_glue ? ROLE_GLUE : ROLE_OTHER;
}

sp_error *startup_rows_find(const struct stacks *stacks, row_flags *is_startup)
{
    SCOPED(ownership_free) struct ownership ownership = {0};
    SCOPED_VEC(enum role) roles = {0};
    SCOPED_VEC(double) other_percent = {0}; /* by row: its cost as self, or outside startup code */
    SCOPED_MEMORY id_vec rows = {0};
    TRY(ownership_of(stacks->profile, &ownership));
    TRY(vec_extend_to(&other_percent, stacks->rows.count));
    TRY(vec_extend_to(is_startup, stacks->rows.count));
    TRY(vec_extend_to(&roles, stacks->rows.count));
    for (size_t row = 0; row < stacks->rows.count; row++)
        roles.items[row] = role_of(&ownership, &stacks->rows.items[row]);
    for (size_t i = 0; i < stacks->sample_count; i++) {
        TRY(stacks_expand_rows(stacks, i, &rows));
        size_t first = 1; /* the innermost frame of startup code */
        while (first < rows.count && roles.items[rows.items[first]] != ROLE_LAUNCHER)
            first++;
        while (first > 1 && roles.items[rows.items[first - 1]] == ROLE_GLUE)
            first--;
        for (size_t j = 0; j < first; j++)
            other_percent.items[rows.items[j]] +=
                fabs(stacks_percent(stacks, stacks_value(stacks, i)));
        for (size_t j = first; j < rows.count; j++)
            is_startup->items[rows.items[j]] = true;
    }
    for (size_t row = 0; row < is_startup->count; row++)
        is_startup->items[row] &= other_percent.items[row] < MINOR_PERCENT;
    return NULL;
}
