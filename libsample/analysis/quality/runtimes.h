/* Languages whose own functions show only if their runtime is asked to name them. */
#pragma once

#include "libsample/analysis/select/warnings.h"

enum runtime { RUNTIME_NONE, RUNTIME_PYTHON, RUNTIME_NODE, RUNTIME_JAVA };

enum runtime runtime_of(const sp_profile *profile);
/* The cause whose remedy lists that runtime's flags. */
const char *runtime_cause(const sp_profile *profile);
/* Warns if much of the total is in a script whose functions have no names. */
MUST_USE sp_error *warn_of_runtime(struct warnings *warnings, const struct stacks *stacks);
