#include "interval_folder.h"

#include "libsample/base/path.h"
#include "libsample/profile/intervals.h"
#include "tools/common/interval_files.h"
#include "tools/common/messages.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

enum { MAX_WAITING = 16 };

void interval_folder_free(struct interval_folder *folder)
{
    vec_each (profile, &folder->waiting)
        sp_profile_free(*profile);
    vec_free(&folder->waiting);
    folder_cap_free(&folder->cap);
}

static sp_error *prepare(struct interval_folder *folder, int64_t start_unix_ns)
{
    const char *name = folder->cap.folder;
    if (mkdir(name, 0777) != 0 && errno != EEXIST)
        return error_system("cannot make the folder %s", name);
    if (!path_format(folder->path, "%s/%s", name, interval_name_for(start_unix_ns).text))
        return error_limit("the path of a profile in %s is too long", name);
    return destination_prepare_unused(folder->destination, folder->path);
}

sp_error *interval_folder_begin(struct interval_folder *folder, int64_t start_unix_ns)
{
    destination_free(folder->destination);
    *folder->destination = (struct destination){0};
    sp_error *error = prepare(folder, start_unix_ns);
    if (error)
        folder->path[0] = '\0';
    return error;
}

/* The name was chosen before the interval began, and must be its true start. */
static sp_error *write_interval(struct interval_folder *folder, const sp_profile *profile)
{
    struct destination *destination = folder->destination;
    sp_header header = sp_profile_header(profile);
    char checkpoint[PATH_MAX] = "";
    if (interval_name_start(folder->path) != origin_for(header.time_ns)) {
        if (destination->has_checkpoint)
            memcpy(checkpoint, destination->partial, sizeof checkpoint);
        TRY(interval_folder_begin(folder, header.time_ns));
    }
    TRY(destination_write(destination, profile));
    if (*checkpoint)
        unlink(checkpoint);
    folder->written++;
    folder_cap_apply(&folder->cap, destination->path, header.time_ns + header.duration_ns);
    return NULL;
}

/* The latest comes first, since the destination is prepared for it. */
static sp_error *write_waiting(struct interval_folder *folder)
{
    for (; folder->waiting.count; folder->waiting.count--) {
        TRY(write_interval(folder, *vec_last(&folder->waiting)));
        sp_profile_free(*vec_last(&folder->waiting));
    }
    return NULL;
}

sp_error *interval_folder_add(struct interval_folder *folder, sp_profile *owned)
{
    SCOPED_PROFILE *profile = owned;
    sp_header header = sp_profile_header(profile);
    bool was_failing = folder->waiting.count;
    TRY(vec_reserve(&folder->waiting, folder->waiting.count + 1));
    TRY(vec_push(&folder->waiting, TAKE(profile)));
    sp_error *error = write_waiting(folder);
    if (error && !was_failing)
        say_always("warning: %s; the recording goes on, and keeps up to %d intervals in memory",
                   sp_error_message(error), MAX_WAITING);
    sp_error_free(error);
    if (folder->waiting.count > MAX_WAITING) {
        sp_profile_free(folder->waiting.items[--folder->waiting.count]);
        if (!folder->lost++)
            say_always("warning: intervals are lost until %s can be written", folder->cap.folder);
    }
    malloc_trim(0); /* loading a binary leaves megabytes free in the middle of the heap */
    /* If this fails, so will the write, which reports it. */
    succeeded(interval_folder_begin(folder, header.time_ns + header.duration_ns));
    return NULL;
}

sp_error *interval_folder_finish(struct interval_folder *folder, const sp_profile *last)
{
    sp_error *error = write_interval(folder, last);
    folder->lost += error != NULL;
    error = error_first(error, write_waiting(folder));
    folder->lost += folder->waiting.count;
    if (!folder->lost)
        return error;
    return error_context(
        error ?: error_limit("%s could not be written for too long", folder->cap.folder),
        "%zu of %zu intervals were lost", folder->lost, folder->lost + folder->written);
}
