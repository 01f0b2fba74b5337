#include "journal.h"

#include "copy.h"
#include "model.h"
#include "runs.h"

#include "libsample/base/output.h"

static sp_error *update_comments(sp_profile *profile, const sp_profile *batch)
{
    SCOPED(runs_free) struct runs runs = {0};
    SCOPED_MEMORY id_vec earlier = profile->comments;
    profile->comments = (id_vec){0};
    profile_clear_comments(profile);
    TRY(runs_find(batch, &runs));
    for (size_t i = 0; i < sp_profile_comment_count(batch); i++)
        TRY(sp_profile_add_comment(profile, sp_profile_comment(batch, i)));
    vec_each (id, &earlier) {
        struct fact fact;
        const char *comment = profile_string(profile, *id);
        if (!fact_parse(comment, &fact) ||
            interner_find(&runs.names, fact.run, fact.run_size) == SP_NONE)
            TRY(sp_profile_add_comment(profile, comment));
    }
    return NULL;
}

/* The stacks stay in the arena until the journal is cleared for compaction. */
static void drop_samples(sp_profile *profile)
{
    profile->samples.count = profile->values.count = profile->moments.count = 0;
    id_table_free(&profile->sample_index);
}

sp_error *journal_add(struct journal *journal, const sp_profile *batch)
{
    if (!journal->profile) {
        TRY(copy_metadata(batch, NULL, &journal->profile));
    } else {
        TRY(update_comments(journal->profile, batch));
        TRY(add_checked(&journal->profile->header.duration_ns, batch->header.duration_ns));
    }
    SCOPED(copier_free) struct copier copier = {0};
    SCOPED_MEMORY byte_vec member = {0};
    TRY(copier_start(&copier, batch, journal->profile));
    TRY(copy_timed_samples(&copier, NULL, NULL));
    TRY(encode_entries(journal->profile, &journal->encoded, &member));
    drop_samples(journal->profile);
    journal->first_size = journal->first_size ? journal->first_size : member.count;
    return vec_append(&journal->members, member.items, member.count);
}

sp_error *journal_write(const struct journal *journal, const char *path,
                        const struct stat *reference)
{
    SCOPED_MEMORY byte_vec metadata = {0};
    SCOPED(output_discard) struct output output = {0};
    TRY(encode_metadata(journal->profile, &metadata));
    TRY(output_open_like(&output, path, reference));
    fwrite(journal->members.items, 1, journal->members.count, output.stream);
    fwrite(metadata.items, 1, metadata.count, output.stream);
    return output_commit(&output);
}

void journal_clear(struct journal *journal)
{
    sp_profile_free(journal->profile);
    vec_free(&journal->members);
    *journal = (struct journal){0};
}
