/* Where stacks were cut, and why. */
#pragma once

#include "unseen_causes.h"

/* Adds a clause for each of the few functions at which most was cut. */
MUST_USE sp_error *cut_causes_explain(const struct stacks *stacks, struct unseen_causes *causes);
