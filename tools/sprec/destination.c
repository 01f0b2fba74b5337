#include "destination.h"

#include "libsample/base/path.h"
#include "tools/common/messages.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

sp_error *destination_prepare(struct destination *destination, const char *path)
{
    *destination = (struct destination){.path = path};
    if (equal(path, "-"))
        return error_argument("standard output belongs to the command, so -o needs a file");
    TRY(output_check(path));
    TRY(output_target(path, destination->target));
    if (!path_format(destination->old, "%s.old", destination->target) ||
        !path_format(destination->partial, "%s.partial", destination->target))
        return error_argument("cannot write %s: the name is too long", path);
    struct stat status;
    if (destination->target[0] && access(destination->target, F_OK) == 0 &&
        lstat(destination->old, &status) == 0 && S_ISDIR(status.st_mode))
        return error_argument("cannot keep the earlier %s as %s, which is a folder", path,
                              destination->old);
    return NULL;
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

bool destination_checkpoint(struct destination *destination, const sp_profile *profile,
                            bool is_whole)
{
    if (!destination->target[0])
        return true;
    /* The user never named this file, so a link or a FIFO there is not one to write through. */
    struct stat status;
    if (lstat(destination->partial, &status) == 0 && !S_ISREG(status.st_mode))
        unlink(destination->partial);
    if (is_whole)
        journal_clear(&destination->journal);
    sp_error *error = journal_add(&destination->journal, profile);
    bool takes_changes = !error && !journal_is_bloated(&destination->journal);
    error = error ? error : journal_write(&destination->journal, destination->partial);
    if (error && !destination->checkpoint_failed)
        say("warning: no checkpoint: %s", sp_error_message(error));
    destination->checkpoint_failed |= error != NULL;
    destination->has_checkpoint |= succeeded(error);
    return takes_changes;
}

sp_error *destination_write(struct destination *destination, const sp_profile *profile)
{
    sp_error *error = sp_profile_write(profile, destination->path);
    if (!destination->has_checkpoint)
        return error;
    if (error)
        return error_context(error, "the last checkpoint is kept as %s", destination->partial);
    unlink(destination->partial);
    return NULL;
}
