#pragma once

#include "libsample/base/input.h"
#include "libsample/base/random.h"
#include "libsample/base/text.h"
#include "libsample/profile/scoped.h"

#include <criterion/criterion.h>

void assert_ok(sp_error *error);
/* Frees the error. */
void assert_fails(sp_error *error, const char *part_of_message);

/* A profile that uses every field. Those from different seeds share many of their stacks. */
sp_error *random_profile(uint64_t seed, sp_profile **profile);
/* Everything that the public API exposes of a profile, as text. The caller frees it. */
char *dump_profile(const sp_profile *profile);
void assert_same_profile(const sp_profile *a, const sp_profile *b);
/* What sp_profile_write() writes. */
sp_error *profile_bytes(const sp_profile *profile, byte_vec *bytes);

/* Runs `action` with its first allocation failing, then its second, and so on until none fails. */
void fail_each_allocation(sp_error *(*action)(void *context), void *context);
