#include "journal.h"

#include "copy.h"
#include "model.h"
#include "runs.h"

#include "libsample/base/output.h"

static sp_error *update_comments(sp_profile *known, const sp_profile *instalment)
{
    SCOPED(runs_free) struct runs runs = {0};
    SCOPED_MEMORY id_vec earlier = known->comments;
    known->comments = (id_vec){0};
    profile_clear_comments(known);
    TRY(runs_find(instalment, &runs));
    for (size_t i = 0; i < sp_profile_comment_count(instalment); i++)
        TRY(sp_profile_add_comment(known, sp_profile_comment(instalment, i)));
    vec_each (id, &earlier) {
        struct fact fact;
        const char *comment = profile_string(known, *id);
        if (!fact_parse(comment, &fact) ||
            interner_find(&runs.names, fact.run, fact.run_size) == SP_NONE)
            TRY(sp_profile_add_comment(known, comment));
    }
    return NULL;
}

/* Only the arena's stacks stay behind, and a bloated journal starts over. */
static void forget_samples(sp_profile *known)
{
    known->samples.count = known->values.count = known->moments.count = 0;
    id_table_free(&known->sample_index);
}

sp_error *journal_add(struct journal *journal, const sp_profile *instalment)
{
    if (!journal->known) {
        TRY(copy_outline(instalment, NULL, &journal->known));
    } else {
        TRY(update_comments(journal->known, instalment));
        TRY(add_checked(&journal->known->header.duration_ns, instalment->header.duration_ns));
    }
    SCOPED_COPIER copier = {0};
    SCOPED_MEMORY byte_vec member = {0};
    TRY(copier_start(&copier, instalment, journal->known));
    TRY(copy_timed_samples(&copier, NULL, NULL));
    TRY(encode_entries(journal->known, &journal->encoded, &member));
    forget_samples(journal->known);
    journal->first_size = journal->first_size ? journal->first_size : member.count;
    return vec_append(&journal->members, member.items, member.count);
}

sp_error *journal_write(const struct journal *journal, const char *path, const struct stat *model)
{
    SCOPED_MEMORY byte_vec outline = {0};
    SCOPED_OUTPUT output = {0};
    TRY(encode_outline(journal->known, &outline));
    TRY(output_open_like(&output, path, model));
    fwrite(journal->members.items, 1, journal->members.count, output.stream);
    fwrite(outline.items, 1, outline.count, output.stream);
    return output_commit(&output);
}

void journal_clear(struct journal *journal)
{
    sp_profile_free(journal->known);
    vec_free(&journal->members);
    *journal = (struct journal){0};
}
