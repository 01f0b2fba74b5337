/* The heaviest complete stacks, or a weighted random sample of them. */
#pragma once

#include "libsample/analysis/select/stacks.h"
#include "libsample/base/random.h"

struct whole_stack {
    int64_t value;
    const uint32_t *rows; /* innermost first */
    size_t depth;
};

struct traces {
    VEC(struct whole_stack) stacks;
    size_t unlisted; /* past the limit */
    struct arena arena;
};

/* Without `random`, the heaviest come first. */
MUST_USE sp_error *traces_query(const struct stacks *stacks, struct random *random, size_t limit,
                                struct traces *traces);
void traces_free(struct traces *traces);
