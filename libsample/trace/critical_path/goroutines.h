/* Go migrates goroutines between threads without the kernel's knowledge, and the path must follow.
 * Samples reveal this, since each goroutine's stack is rooted in its entry function. */
#pragma once

#include "work.h"

/* A goroutine resumes soon after its last sample in the thread `from`, which may be the same. */
struct migration {
    uint64_t time;
    int64_t left_at;
    uint32_t from;
};

struct migrations {
    VEC(VEC(struct migration)) by_thread; /* each sorted by time */
};

MUST_USE sp_error *migrations_find(struct migrations *migrations, const struct history *history,
                                   struct work *work);
void migrations_free(struct migrations *migrations);
/* The last migration into a thread between two times, or NULL. */
const struct migration *migration_into(const struct migrations *migrations, uint32_t thread,
                                       int64_t from, int64_t to);
