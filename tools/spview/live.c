#include "live.h"

#include "libsample/profile/scoped.h"
#include "tools/common/advice.h"
#include "tools/common/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_US = 10000 }; /* while waiting for the first profile */

static sp_error *next_path(const struct live *live, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%u", live->folder, live->next) < PATH_MAX
               ? NULL
               : error_limit("the path %s is too long", live->folder);
}

static sp_error *write_interval(void *context, sp_profile *owned)
{
    struct live *live = context;
    SCOPED_PROFILE *profile = owned;
    char path[PATH_MAX];
    TRY(next_path(live, path));
    live->next++;
    return sp_profile_write(profile, path);
}

/* The pipe is in packet mode (O_DIRECT), so each write is one message. */
static void send_message(void *context, const char *message)
{
    (void)!write(((struct live *)context)->messages, message, strnlen(message, PIPE_BUF - 1));
}

static void send_alert(void *context, const char *code, const char *message)
{
    (void)code;
    send_message(context, message);
}

__attribute__((noreturn)) static void run_recorder(struct live *live, struct record_options options,
                                                   pid_t parent)
{
    struct inheritance inheritance;
    struct recording recording = {0};
    /* Detach from the terminal's signals, and exit whenever the parent dies. */
    setsid();
    signal(SIGTERM, SIG_DFL);
    prepare_process_for_recording(&inheritance);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    options.inheritance = &inheritance;
    options.every_ns = NS_PER_S;
    options.hooks = (struct record_hooks){live, .interval = write_interval, .notice = send_message,
                                          .alert = send_alert};
    sp_error *error = getppid() == parent ? record_with_tuned_heap(options, &recording) : NULL;
    if (!error && recording.profile)
        error = write_interval(live, recording.profile);
    SCOPED_TEXT text = {0};
    if (error)
        send_message(live, advised_error(&text, error));
    if (getppid() != parent)
        scratch_remove(live->folder);
    _exit(error != NULL);
}

/* Collects the recorder's messages as warnings. If it failed, the last message is its error. */
static sp_error *poll_recorder(struct live *live, struct warnings *warnings)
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
        return error_argument("the recorder was killed: %s", strsignal(WTERMSIG(status)));
    return status ? error_argument("%s", *message || !warnings->list.count
                                             ? message
                                             : vec_last(&warnings->list)->message)
                  : NULL;
}

static sp_error *append_interval(sp_profile **whole, const sp_profile *next)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    sp_profile *sum;
    TRY(sp_merger_new(0, &merger));
    TRY(sp_merger_add(merger, *whole));
    TRY(sp_merger_add(merger, next));
    TRY(sp_merger_finish(merger, &sum));
    sp_profile_free(*whole);
    *whole = sum;
    return NULL;
}

sp_error *live_update(struct live *live, struct warnings *warnings, sp_profile **previous,
                      bool *has_grown)
{
    sp_error *failure = poll_recorder(live, warnings);
    for (*has_grown = false;; *has_grown = true, live->next++) {
        char path[PATH_MAX];
        SCOPED_PROFILE *next = NULL;
        sp_error *error = next_path(live, path);
        if (error || access(path, F_OK) != 0)
            return error_first(failure, error);
        error = sp_profile_read(path, NULL, &next);
        unlink(path);
        if (!error && previous && !*previous)
            *previous = TAKE(live->profile);
        else if (!error && previous)
            sp_profile_free(TAKE(live->profile));
        if (!error && live->profile)
            error = append_interval(&live->profile, next);
        else if (!error)
            live->profile = TAKE(next);
        failure = error_first(failure, error);
    }
}

sp_error *live_start(struct live *live, const struct record_options *options,
                     struct warnings *warnings)
{
    int ends[2];
    pid_t parent = getpid();
    if (pipe2(ends, O_CLOEXEC | O_DIRECT | O_NONBLOCK) != 0)
        return error_system("cannot create a pipe");
    SCOPED_FD write_end = ends[1];
    live->messages = ends[0];
    if (!scratch_create(live->folder, "spview"))
        return error_system("cannot create a folder in %s", temporary_folder());
    pid_t child = fork();
    if (child < 0)
        return error_system("cannot start the recorder");
    if (!child) {
        live->messages = write_end;
        run_recorder(live, *options, parent);
    }
    live->recorder = child;
    for (bool has_grown = false; !has_grown && live->recorder; usleep(POLL_US))
        TRY(live_update(live, warnings, NULL, &has_grown));
    return live->profile ? NULL : error_argument("the recording ended before producing a profile");
}

void live_free(struct live *live)
{
    if (live->recorder) {
        kill(live->recorder, SIGTERM);
        while (waitpid(live->recorder, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    scratch_remove(live->folder);
    if (live->messages)
        close(live->messages);
    sp_profile_free(live->profile);
}
