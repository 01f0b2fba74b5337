#include "live.h"

#include "libsample/base/path.h"
#include "libsample/profile/scoped.h"
#include "libsample/record/session/intervals.h"
#include "tools/common/advice.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_US = 10000 };

static sp_error *name_next(const struct live *live, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%u", live->folder, live->next) < PATH_MAX
               ? NULL
               : error_limit("the path %s is too long", live->folder);
}

static void remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
}

static sp_error *hand_over(void *context, sp_profile *owned)
{
    struct live *live = context;
    SCOPED_PROFILE *profile = owned;
    char path[PATH_MAX];
    TRY(name_next(live, path));
    live->next++;
    return sp_profile_write(profile, path);
}

/* The pipe keeps each write apart. */
static void tell(void *context, const char *message)
{
    (void)!write(((struct live *)context)->messages, message, strnlen(message, PIPE_BUF - 1));
}

static void tell_alert(void *context, const char *code, const char *message)
{
    (void)code;
    tell(context, message);
}

__attribute__((noreturn)) static void run_recorder(struct live *live, struct record_options options,
                                                   pid_t parent)
{
    struct inheritance inheritance;
    struct recording recording = {0};
    /* The terminal's keys are not for us, and we end with the parent however that ends. */
    setsid();
    signal(SIGTERM, SIG_DFL);
    record_prepare_process(&inheritance);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    options.inheritance = &inheritance;
    options.every_ns = NS_PER_S;
    options.hooks =
        (struct record_hooks){live, .interval = hand_over, .notice = tell, .alert = tell_alert};
    sp_error *error = getppid() == parent ? record(&options, &recording) : NULL;
    if (!error && recording.profile)
        error = hand_over(live, recording.profile);
    SCOPED_TEXT text = {0};
    if (error)
        tell(live, advised_error(&text, error));
    if (getppid() != parent)
        remove_folder(live->folder);
    _exit(error != NULL);
}

/* The last message of a recorder that has failed is its error. */
static sp_error *hear_recorder(struct live *live, struct warnings *warnings)
{
    char message[PIPE_BUF] = "";
    int status = 0;
    if (live->recorder && waitpid(live->recorder, &status, WNOHANG) != 0)
        live->recorder = 0;
    for (ssize_t size; (size = read(live->messages, message, sizeof message - 1)) > 0;) {
        message[size] = 0;
        TRY(warn(warnings, "recorder", "%s", message));
    }
    if (WIFSIGNALED(status))
        return error_argument("the recorder was ended: %s", strsignal(WTERMSIG(status)));
    return status ? error_argument("%s", *message || !warnings->list.count
                                             ? message
                                             : vec_last(&warnings->list)->message)
                  : NULL;
}

sp_error *live_catch_up(struct live *live, struct warnings *warnings, sp_profile **former,
                        bool *has_grown)
{
    sp_error *failure = hear_recorder(live, warnings);
    for (*has_grown = false;; *has_grown = true, live->next++) {
        char path[PATH_MAX];
        SCOPED_PROFILE *next = NULL;
        sp_error *error = name_next(live, path);
        if (error || access(path, F_OK) != 0)
            return error_first(failure, error);
        error = sp_profile_read(path, NULL, &next);
        unlink(path);
        if (!error && former && !*former)
            *former = TAKE(live->profile);
        else if (!error && former)
            sp_profile_free(TAKE(live->profile));
        if (!error && live->profile)
            error = interval_append(live->profile, next);
        else if (!error)
            live->profile = TAKE(next);
        failure = error_first(failure, error);
    }
}

sp_error *live_start(struct live *live, const struct record_options *options,
                     struct warnings *warnings)
{
    const char *temporary = temporary_folder();
    int ends[2];
    pid_t parent = getpid();
    if (pipe2(ends, O_CLOEXEC | O_DIRECT | O_NONBLOCK) != 0)
        return error_system("cannot make a pipe");
    SCOPED_FD far_end = ends[1];
    live->messages = ends[0];
    if (!path_format(live->folder, "%s/spview-XXXXXX", temporary) || !mkdtemp(live->folder))
        return live->folder[0] = 0, error_system("cannot make a folder in %s", temporary);
    pid_t child = fork();
    if (child < 0)
        return error_system("cannot start the recorder");
    if (!child) {
        live->messages = far_end;
        run_recorder(live, *options, parent);
    }
    live->recorder = child;
    for (bool has_grown = false; !has_grown && live->recorder; usleep(POLL_US))
        TRY(live_catch_up(live, warnings, NULL, &has_grown));
    return live->profile ? NULL : error_argument("the recording ended before it had begun");
}

void live_free(struct live *live)
{
    if (live->recorder) {
        kill(live->recorder, SIGTERM);
        while (waitpid(live->recorder, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (*live->folder)
        remove_folder(live->folder);
    if (live->messages)
        close(live->messages);
    sp_profile_free(live->profile);
}
