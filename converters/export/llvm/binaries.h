/* The user's binaries in a profile, with the samples at each of their addresses. */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/binary/module.h"

struct hit {
    uint64_t address; /* the sort key, so it must come first */
    uint64_t caller;  /* an address in the call instruction, if that is in this binary; or 0 */
    double samples;
};

typedef VEC(struct hit) hit_vec;

struct sampled_binary {
    struct module *module;
    hit_vec hits; /* in order of address, and only in code that was built for profiling */
    double by_build[BUILD_KINDS];
    double total;
    bool differs; /* from the profile, in the line of some address */
};

typedef VEC(struct sampled_binary) sampled_binary_vec;

/* Fails if a notable binary is unavailable, or if no code was built for profiling. */
MUST_USE sp_error *sampled_binaries_find(const struct stacks *stacks,
                                         const struct search_paths *paths,
                                         struct warnings *warnings, sampled_binary_vec *binaries);
void sampled_binaries_free(sampled_binary_vec *binaries);
