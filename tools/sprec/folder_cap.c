#include "folder_cap.h"

#include "libsample/base/path.h"
#include "libsample/profile/scoped.h"
#include "tools/common/inputs.h"
#include "tools/common/interval_files.h"
#include "tools/common/messages.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

/* Listing a large folder is costly, so others' changes are noticed after this part of it is new. */
enum { LISTINGS_PER_TURNOVER = 32 };

void folder_cap_free(struct folder_cap *cap)
{
    vec_free(&cap->files);
    arena_free(&cap->arena);
    cap->first = cap->added = cap->bytes = 0;
}

/* Recorders that share a folder may have numbered their files. */
static bool has_own_suffix(const char *path)
{
    const char *rest = strstr(base_name(path), "Z.pb.gz") + strlen("Z.pb.gz");
    if (rest[0] == '.' && isdigit((unsigned char)rest[1]))
        rest += 1 + strspn(rest + 1, "0123456789");
    return !*rest || equal(rest, ".partial");
}

static sp_error *add_file(struct folder_cap *cap, const char *path)
{
    struct stat status;
    struct kept_file file = {.start_ns = interval_name_start(path)};
    if (!file.start_ns || !has_own_suffix(path) || lstat(path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return NULL;
    TRY(allocated(file.path = arena_string(&cap->arena, path)));
    cap->bytes += file.bytes = (uint64_t)status.st_size;
    return vec_push(&cap->files, file);
}

static sp_error *list_files(struct folder_cap *cap)
{
    SCOPED(arena_free) struct arena names = {0};
    SCOPED_MEMORY string_vec paths = {0};
    folder_cap_free(cap);
    TRY(list_folder(cap->folder, &names, &paths));
    vec_each (path, &paths)
        TRY(add_file(cap, *path));
    return NULL;
}

/* A name is no proof: the user may have put a sum, or anything else, under it. */
static bool is_own(const char *path)
{
    SCOPED_PROFILE *profile = NULL;
    return succeeded(sp_profile_read(path, NULL, &profile)) && is_one_interval(profile);
}

static sp_error *apply(struct folder_cap *cap, const char *written, int64_t now_ns)
{
    TRY(++cap->added * LISTINGS_PER_TURNOVER > cap->files.count ? list_files(cap)
                                                                : add_file(cap, written));
    for (; cap->first < cap->files.count; cap->first++) {
        const struct kept_file *file = &cap->files.items[cap->first];
        bool is_too_much = cap->max_bytes && cap->bytes > cap->max_bytes,
             is_too_old = cap->max_age_ns && file->start_ns < now_ns - cap->max_age_ns;
        if (file->start_ns >= interval_name_start(written) || !(is_too_much || is_too_old))
            break;
        if (is_own(file->path) && unlink(file->path) != 0 && errno != ENOENT)
            return error_system("cannot remove %s", file->path);
        cap->bytes -= file->bytes;
    }
    return NULL;
}

void folder_cap_apply(struct folder_cap *cap, const char *written, int64_t now_ns)
{
    sp_error *error = cap->max_bytes || cap->max_age_ns ? apply(cap, written, now_ns) : NULL;
    if (error)
        say_always("warning: the folder may exceed its cap: %s", sp_error_message(error));
    sp_error_free(error);
}
