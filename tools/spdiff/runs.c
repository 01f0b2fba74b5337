/* --run: both sides are recorded here, in turns, so that a drifting machine slows both alike. */
#include "diff.h"

#include "libsample/base/output.h"
#include "libsample/base/path.h"
#include "libsample/base/random.h"
#include "libsample/record/record.h"
#include "tools/common/messages.h"

#include <errno.h>
#include <unistd.h>

/* Runs of an earlier comparison would pass for this one's. */
static sp_error *prepare_folders(const char *keep)
{
    char path[PATH_MAX];
    mkdir(keep, 0777);
    for (int side = BASE; side <= NEW; side++)
        if (path_format(path, "%s/%s", keep, side_name(side)) && rmdir(path) != 0 &&
            errno != ENOENT)
            return error_system("cannot keep runs in %s", path);
    for (int side = BASE; side <= NEW; side++)
        if (!path_format(path, "%s/%s", keep, side_name(side)) || mkdir(path, 0777) != 0)
            return error_system("cannot keep runs in %s", path);
    return NULL;
}

static void on_notice(void *said, const char *message)
{
    if (!*(bool *)said)
        say("%s", message);
    *(bool *)said = true;
}

static sp_error *record_once(struct record_options options, const char *command,
                             sp_profile **profile)
{
    struct recording recording;
    options.command = (char *[]){"sh", "-c", (char *)command, NULL};
    TRY(record(&options, &recording));
    *profile = recording.profile;
    if (recording.interrupted)
        return error_argument("interrupted");
    return recording.exit_status
               ? error_argument("'%s' failed with status %d", command, recording.exit_status)
               : NULL;
}

sp_error *record_sides(struct diff *diff, const struct run_request *request,
                       const struct load_options *load)
{
    if (request->keep)
        TRY(prepare_folders(request->keep));
    struct inheritance inheritance;
    bool said = false;
    record_prepare_process(&inheritance);
    struct record_options options = {
        .silence_command = true,
        .rate = (uint32_t)request->rate,
        .wall = request->wall,
        .paths = &load->read.paths,
        .inheritance = &inheritance,
        .hooks = {.context = &said, .notice = on_notice},
    };
    struct random random = random_from_system();
    /* Round 0 warms the caches, and is not counted. */
    for (uint64_t round = 0; round <= request->repeat; round++) {
        int first = (int)(random_next(&random) & 1);
        for (int turn = 0; turn < 2; turn++) {
            int side = first ^ turn;
            if (round)
                show_progress("run %" PRIu64 " of %" PRIu64 ": %s", round, request->repeat,
                              diff->names[side]);
            else
                show_progress("warming up: %s", diff->names[side]);
            SCOPED_PROFILE *profile = NULL;
            char path[PATH_MAX];
            TRY(record_once(options, diff->names[side], &profile));
            if (round && request->keep &&
                path_format(path, "%s/%s/%04" PRIu64 ".pb.gz", request->keep, side_name(side),
                            round))
                TRY(sp_profile_write(profile, path));
            if (round) {
                TRY(vec_push(&diff->profiles[side], profile));
                profile = NULL;
            }
        }
    }
    clear_progress();
    sigprocmask(SIG_SETMASK, &inheritance.blocked, NULL);
    return NULL;
}
