/*
 * A profile file that grows by instalments, each packed and compressed only once. Gzip members
 * and protobuf fields may both be joined end to end, so the result is an ordinary profile:
 *
 *     [entries and strings]...  [header, metrics and comments]
 *
 * Only the last member is made anew for each write.
 */
#pragma once

#include "encoder.h"

/* All zeros is an empty one. */
struct journal {
    sp_profile *known; /* all but the samples, which are only in `members` */
    struct encoded encoded;
    byte_vec members;
    size_t first_size;
};

/*
 * Every instalment has the same metrics. Its facts replace the earlier ones about the same runs.
 * Embedded source is left out. After a failure, the journal can only be cleared.
 */
MUST_USE sp_error *journal_add(struct journal *journal, const sp_profile *instalment);
/* The file gets the permissions of `model`, unless that is NULL. */
MUST_USE sp_error *journal_write(const struct journal *journal, const char *path,
                                 const struct stat *model);
void journal_clear(struct journal *journal);

/* Stacks repeat between instalments. Starting over at this size costs less than was added. */
static inline bool journal_is_bloated(const struct journal *journal)
{
    return journal->members.count > 4 * journal->first_size;
}
