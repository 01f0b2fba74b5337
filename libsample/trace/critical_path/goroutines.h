/*
 * Go moves a goroutine from thread to thread unseen by the kernel, and the path has to move with
 * it. The samples show it, since each goroutine's stack starts with its own function.
 */
#pragma once

#include "work.h"

/* A goroutine goes on in `life`, soon after it was last seen in `from`, which may be the same. */
struct migration {
    uint64_t time;
    int64_t left_at;
    uint32_t from;
};

/* All zeros is an empty set. */
struct migrations {
    VEC(VEC(struct migration)) by_life; /* each by time */
};

MUST_USE sp_error *migrations_find(struct migrations *migrations, const struct history *history,
                                   struct work *work);
void migrations_free(struct migrations *migrations);
/* The last one into a life between two times, or NULL. */
const struct migration *migration_into(const struct migrations *migrations, uint32_t life,
                                       int64_t from, int64_t to);
