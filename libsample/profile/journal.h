/*
 * A profile file that grows in batches, each encoded and compressed only once. Gzip members and
 * protobuf fields can both be concatenated, so the result is an ordinary profile:
 *
 *     [entries and strings]...  [header, metrics and comments]
 *
 * Only the last member is encoded again for each write.
 */
#pragma once

#include "encoder.h"

/* All zeros is an empty one. */
struct journal {
    sp_profile *profile; /* everything but the samples, which are only in `members` */
    struct encoded encoded;
    byte_vec members;
    size_t first_size; /* of the first member */
};

/* All batches must have the same metrics. The facts of a batch replace earlier ones about the same
 * runs. Embedded source is dropped. After a failure, the journal can only be cleared. */
MUST_USE sp_error *journal_add(struct journal *journal, const sp_profile *batch);
/* Copies the permissions of `reference` unless that is NULL. */
MUST_USE sp_error *journal_write(const struct journal *journal, const char *path,
                                 const struct stat *reference);
void journal_clear(struct journal *journal);

/* Batches repeat stacks. At this size, encoding the sum again costs less than the batches did. */
static inline bool journal_needs_compaction(const struct journal *journal)
{
    enum { MAX_GROWTH = 4 };
    return journal->members.count > MAX_GROWTH * journal->first_size;
}
