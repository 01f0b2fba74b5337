/* Classifies code as the user's or the system's, by path and name. */
#pragma once

#include "stacks.h"

/* The language runtimes found in one profile. A zeroed struct means none. */
struct ownership {
    struct interner go_roots; /* directories of Go's standard library, with a trailing slash */
    struct interner python_libraries; /* the lib/ beside each interpreter, as conda has it */
    bool has_scripts; /* some JIT code is the user's, so its runtime is system code */
    bool has_jit, has_java;
};

MUST_USE sp_error *ownership_of(const sp_profile *profile, struct ownership *ownership);
void ownership_free(struct ownership *ownership);

/* Whether it holds a runtime's generated or interpreted code. */
bool is_jit_library(const char *path);
/* From a runtime's library or a package. `text` is a path, or a name that contains one. */
bool is_installed_script(const char *text);
bool is_system_library(const struct ownership *ownership, const char *path);
/* From a system header, a standard library or a dependency, whichever binary contains it. */
bool is_system_function(const struct ownership *ownership, const sp_function *function);
bool is_system_row(const struct ownership *ownership, const struct row *row);
/* Bracketed pseudo-frames have no owner. */
enum owner { OWNER_NONE, OWNER_USER, OWNER_SYSTEM, OWNER_KERNEL };
enum owner owner_of_row(const struct ownership *ownership, const struct row *row);
/* JIT code for a runtime's stubs, its standard library or an installed package. */
bool is_runtime_jit_code(const struct ownership *ownership, const sp_function *function,
                         const char *library);
/* The innermost user frame; failing that, a system frame: preferably Python, and last of all libc.
 */
uint32_t representative_frame(const struct ownership *ownership, const struct stacks *stacks,
                              const id_vec *frames);
