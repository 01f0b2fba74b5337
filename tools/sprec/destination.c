#include "destination.h"

#include "claim.h"

#include "libsample/base/path.h"
#include "tools/common/messages.h"

#include <errno.h>
#include <unistd.h>

enum { MAX_FILE_NUMBER = 100000 };

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static sp_error *name_files(struct destination *destination)
{
    return path_format(destination->old, "%s.old", destination->target) &&
                   path_format(destination->partial, "%s.partial", destination->target)
               ? NULL
               : error_argument("cannot write %s: the name is too long", destination->path);
}

/* A recorder that is running, or was killed, has left only the checkpoint and the old file. */
static void find_earlier(struct destination *destination)
{
    const char *paths[] = {destination->target, destination->partial, destination->old};
    for (size_t i = 0; i < COUNT_OF(paths) && !destination->earlier; i++)
        if (lstat(paths[i], &destination->status) == 0 && S_ISREG(destination->status.st_mode))
            destination->earlier = &destination->status;
}

static void drop_claim(struct destination *destination)
{
    if (destination->has_claim)
        release_fd(&destination->claim);
    destination->has_claim = false;
}

static bool claim_files(struct destination *destination)
{
    const char *paths[] = {destination->target, destination->old, destination->partial};
    drop_claim(destination);
    return destination->has_claim = claim_paths(paths, COUNT_OF(paths), &destination->claim);
}

static bool is_unused(const struct destination *destination)
{
    return !exists(destination->target) && !exists(destination->partial);
}

/* A numbered file is never replaced, so there is no earlier one to keep. */
static sp_error *use_numbered_name(struct destination *destination, const char *reason)
{
    char wanted[PATH_MAX];
    memcpy(wanted, destination->target, sizeof wanted);
    destination->path = destination->target;
    destination->has_rotated = true;
    for (int number = 2; number <= MAX_FILE_NUMBER; number++) {
        if (!path_format(destination->target, "%s.%d", wanted, number))
            break;
        TRY(name_files(destination));
        /* The previous owner may have finished between the first check and the claim. */
        if (is_unused(destination) && claim_files(destination) && is_unused(destination)) {
            say_always("warning: %s %s, so this recording goes to %s", wanted, reason,
                       destination->path);
            return output_check(destination->path);
        }
    }
    return error_argument("%s %s, and no numbered name is free; choose one with -o", wanted,
                          reason);
}

sp_error *destination_prepare(struct destination *destination, const char *path)
{
    *destination = (struct destination){.path = path};
    if (equal(path, "-"))
        return error_argument("standard output belongs to the command, so -o needs a file");
    TRY(output_check(path));
    TRY(output_target(path, destination->target));
    TRY(name_files(destination));
    find_earlier(destination);
    if (destination->target[0] && !claim_files(destination))
        return use_numbered_name(destination, "is in use by another sprec");
    struct stat status;
    if (destination->target[0] && access(destination->target, F_OK) == 0 &&
        lstat(destination->old, &status) == 0 && S_ISDIR(status.st_mode))
        return error_argument("cannot keep the earlier %s as %s, which is a folder", path,
                              destination->old);
    return NULL;
}

sp_error *destination_prepare_unused(struct destination *destination, const char *path)
{
    TRY(destination_prepare(destination, path));
    destination->has_rotated = true;
    return is_unused(destination) ? NULL : use_numbered_name(destination, "exists");
}

sp_error *destination_rotate(struct destination *destination)
{
    bool is_due = destination->target[0] && !destination->has_rotated;
    destination->has_rotated = true;
    if (is_due && rename(destination->target, destination->old) != 0 && errno != ENOENT)
        return error_system("cannot keep the earlier %s as %s", destination->path,
                            destination->old);
    return NULL;
}

/* An existing checkpoint is all that remains of a killed recording. */
static sp_error *keep_stray_checkpoint(const struct destination *destination)
{
    char kept[PATH_MAX];
    if (destination->has_checkpoint || !exists(destination->partial) ||
        !path_format(kept, "%s.old", destination->partial))
        return NULL;
    return rename(destination->partial, kept) == 0
               ? NULL
               : error_system("cannot keep the earlier %s as %s", destination->partial, kept);
}

bool destination_checkpoint(struct destination *destination, const sp_profile *profile,
                            bool is_whole)
{
    if (!destination->target[0])
        return true;
    /* The user never named this file, so do not write through a link or a FIFO there. */
    struct stat status;
    if (lstat(destination->partial, &status) == 0 && !S_ISREG(status.st_mode))
        unlink(destination->partial);
    if (is_whole)
        journal_clear(&destination->journal);
    sp_error *error = journal_add(&destination->journal, profile);
    bool allows_increment = !error && !journal_needs_compaction(&destination->journal);
    error = error ? error : keep_stray_checkpoint(destination);
    error = error
                ? error
                : journal_write(&destination->journal, destination->partial, destination->earlier);
    if (error && !destination->checkpoint_failed)
        say_always("warning: no checkpoint: %s", sp_error_message(error));
    destination->checkpoint_failed |= error != NULL;
    destination->has_checkpoint |= succeeded(error);
    return allows_increment;
}

sp_error *destination_write(struct destination *destination, const sp_profile *profile)
{
    char checkpoint[PATH_MAX];
    memcpy(checkpoint, destination->partial, sizeof checkpoint);
    /* Other tools and other machines do not see claims. */
    struct stat status;
    bool is_taken = destination->has_rotated && lstat(destination->target, &status) == 0 &&
                    S_ISREG(status.st_mode) && status.st_size > 0;
    /* Keep the claim on the checkpoint's name until the file is removed. */
    SCOPED_FD first_claim = is_taken && destination->has_claim ? destination->claim : -1;
    destination->has_claim &= !is_taken;
    sp_error *error = is_taken ? use_numbered_name(destination, "was written meanwhile") : NULL;
    error = error ? error : profile_write_like(profile, destination->path, destination->earlier);
    if (!destination->has_checkpoint)
        return error;
    if (error)
        return error_context(error, "the last checkpoint is kept as %s", checkpoint);
    unlink(checkpoint);
    return NULL;
}

void destination_free(struct destination *destination)
{
    journal_clear(&destination->journal);
    drop_claim(destination);
}
