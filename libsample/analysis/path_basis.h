/* In the metric `elapsed`: by which rule the time was charged, and how much of it is a guess. */
#pragma once

#include "stacks.h"

struct path_basis {
    int64_t known, guessed, shared; /* all 0 in any other metric */
};

struct path_basis path_basis_of(const struct stacks *stacks);
