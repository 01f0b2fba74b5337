/* Which code is the user's own. */
#pragma once

#include "stacks.h"

/* What one profile shows of its languages' runtimes. All zeros knows of none. */
struct ownership {
    struct interner go_roots; /* the folders of Go's own source, with their last slash */
    bool has_scripts;         /* some JIT code is the user's, so its runtime is not */
    bool has_jit, has_java;
};

#define SCOPED_OWNERSHIP SCOPED(ownership_free) struct ownership

MUST_USE sp_error *ownership_of(const sp_profile *profile, struct ownership *ownership);
void ownership_free(struct ownership *ownership);

bool is_jit_library(const char *path);
bool is_system_library(const struct ownership *ownership, const char *path);
/* Of a system header, a standard library or a dependency, wherever it was compiled into. */
bool is_system_function(const struct ownership *ownership, const sp_function *function);
bool is_system_row(const struct ownership *ownership, const struct row *row);
enum owner {
    OWNER_NONE,
    OWNER_USER,
    OWNER_SYSTEM,
    OWNER_KERNEL
}; /* none owns what is in brackets */
enum owner owner_of_row(const struct ownership *ownership, const struct row *row);
/* JIT code that is a runtime's stub, or from its library or an installed package. */
bool is_runtimes_jit_code(const struct ownership *ownership, const sp_function *function,
                          const char *library);
/* Of a sample's frames, the user's innermost; failing that, the innermost outside the C library. */
uint32_t telling_frame(const struct ownership *ownership, const struct stacks *stacks,
                       const id_vec *frames);
