/* When a recording ends, and how signals are handled. A pipe replaces the signalfd. */
#include "recorder_rig.h"

#include "libsample/record/os/job_control.h"
#include "libsample/record/session/ending.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOUR_NS (3600 * NS_PER_S)

struct scene {
    struct rig rig;
    struct ending ending;
    struct session *session;
    struct command *command;
    int sender;
};

#define SCOPED_SCENE SCOPED(scene_free) struct scene

static void scene_init(struct scene *scene)
{
    static const int used[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    int ends[2];
    for (size_t i = 0; i < COUNT_OF(used); i++)
        signal(used[i], SIG_DFL);
    cr_assert(pipe2(ends, O_NONBLOCK) == 0);
    rig_init(&scene->rig);
    scene->ending = (struct ending){.signals = ends[0]};
    scene->sender = ends[1];
    scene->session = &scene->rig.session;
    scene->command = &scene->session->command;
    scene->command->pid = (pid_t)start_idler();
    scene->command->children_remain = true;
}

static void scene_free(struct scene *scene)
{
    close(scene->sender);
    close(scene->ending.signals);
    rig_free(&scene->rig);
}

static bool is_over(struct scene *scene)
{
    bool result;
    scene->ending.next_reading_ns = 0;
    assert_ok(ending_check(&scene->ending, scene->session, &result));
    return result;
}

static bool is_over_after(struct scene *scene, int number, int code)
{
    struct signalfd_siginfo signal = {.ssi_signo = (uint32_t)number, .ssi_code = code};
    cr_assert(write(scene->sender, &signal, sizeof signal) == sizeof signal);
    return is_over(scene);
}

/* The first fatal signal that a process is sent is the one that it dies of. */
static int forwarded_signal(struct scene *scene)
{
    int status;
    kill(scene->command->pid, SIGKILL);
    cr_assert(waitpid(scene->command->pid, &status, 0) == scene->command->pid);
    return WTERMSIG(status) == SIGKILL ? 0 : WTERMSIG(status);
}

Test(ending, the_first_signal_is_forwarded_unless_it_came_from_the_terminal)
{
    const struct {
        int number, code, passed_on;
        bool interrupts, is_ctrl_c;
    } cases[] = {
        {SIGINT, SI_KERNEL, 0, true, true},        {SIGQUIT, SI_KERNEL, 0, true, false},
        {SIGINT, SI_USER, SIGINT, true, false},    {SIGTERM, SI_USER, SIGTERM, true, false},
        {SIGHUP, SI_KERNEL, SIGHUP, true, false},  {SIGUSR1, SI_USER, SIGUSR1, false, false},
        {SIGUSR2, SI_USER, SIGUSR2, false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SCENE scene;
        scene_init(&scene);
        cr_assert_not(is_over_after(&scene, cases[i].number, cases[i].code), "case %zu", i);
        cr_assert_eq(forwarded_signal(&scene), cases[i].passed_on, "case %zu", i);
        cr_assert(scene.session->stop.interrupted == cases[i].interrupts &&
                      scene.session->stop.saw_ctrl_c == cases[i].is_ctrl_c &&
                      session_has(scene.session, SESSION_WANTS_CHECKPOINT) == cases[i].interrupts &&
                      (scene.ending.first_request_ns != 0) ==
                          (cases[i].interrupts && cases[i].passed_on) &&
                      scene.command->exit_status == 0,
                  "case %zu", i);
    }
}

Test(ending, a_second_signal_ends_the_recording_unless_immediate_or_from_the_terminal)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    int64_t not_long_ago = scene.ending.first_request_ns = monotonic_ns() + HOUR_NS;
    cr_assert_not(is_over_after(&scene, SIGTERM, SI_USER));
    cr_assert_eq(scene.ending.first_request_ns, not_long_ago);
    scene.ending.first_request_ns = monotonic_ns() - NS_PER_S / 2;
    cr_assert_not(is_over_after(&scene, SIGINT, SI_KERNEL));
    cr_assert(is_over_after(&scene, SIGHUP, SI_USER) && scene.command->exit_status == 128 + SIGHUP);
    cr_assert(scene.session->stop.saw_ctrl_c);
}

Test(ending, a_signal_after_the_exit_ends_the_recording_and_keeps_the_status)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    scene.command->has_exited = true;
    scene.command->exit_status = 3;
    cr_assert_not(is_over_after(&scene, SIGUSR1, SI_USER));
    cr_assert(is_over_after(&scene, SIGTERM, SI_USER) && is_over_after(&scene, SIGINT, SI_KERNEL));
    cr_assert(scene.command->exit_status == 3 && forwarded_signal(&scene) == 0);
}

Test(ending, the_duration_counts_from_the_delay_and_yields_to_any_other_ending)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    scene.session->start_ns = monotonic_ns() - 3 * HOUR_NS;
    scene.rig.options.delay_ns = 2 * HOUR_NS;
    cr_assert_not(is_over(&scene));
    scene.rig.options.duration_ns = 2 * HOUR_NS;
    cr_assert_not(is_over(&scene));
    scene.rig.options.duration_ns = HOUR_NS;
    cr_assert(is_over(&scene) && scene.session->stop.timed_out);
    session_set(scene.session, SESSION_ABANDONED);
    cr_assert(is_over(&scene) && !scene.session->stop.timed_out);
}

Test(ending, children_are_followed_until_they_have_been_idle_for_a_second)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    scene.command->has_exited = true;
    scene.ending.command_seen_at_ns = monotonic_ns() - 2 * NS_PER_S;
    cr_assert(!is_over(&scene) && !session_has(scene.session, SESSION_LINGERS));
    scene.ending.busy_at_ns -= NS_PER_S + 1;
    scene.ending.busy_usage_ns -= 50 * NS_PER_MS;
    cr_assert(!is_over(&scene) && session_has(scene.session, SESSION_LINGERS));
    scene.ending.busy_at_ns -= NS_PER_S + 1;
    cr_assert(is_over(&scene) && !scene.session->stop.timed_out);
}

Test(ending, two_empty_listings_in_a_row_end_the_recording)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    scene.command->has_exited = true;
    scene.ending.busy_at_ns = monotonic_ns() + HOUR_NS;
    scene.ending.busy_usage_ns = HOUR_NS;
    end_child((uint32_t)scene.command->pid);
    cr_assert_not(is_over(&scene));
    uint32_t daemon = start_idler();
    cr_assert_not(is_over(&scene));
    end_child(daemon);
    cr_assert_not(is_over(&scene));
    cr_assert(is_over(&scene));
}

Test(ending, an_attached_recording_ends_with_its_process_or_with_the_command_that_times_it)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    uint32_t target = start_idler();
    assert_ok(vec_push(&scene.rig.options.pids, target));
    assert_ok(targets_find(&scene.session->targets));
    cr_assert_not(is_over(&scene));
    scene.command->has_exited = true;
    cr_assert(is_over(&scene));
    scene.command->has_exited = false;
    kill_child(target);
    cr_assert(is_over(&scene));
}

Test(ending, a_hangup_stops_a_recording_except_under_nohup)
{
    signal(SIGHUP, SIG_DFL);
    sigset_t normal = stop_signals();
    signal(SIGHUP, SIG_IGN);
    sigset_t under_nohup = stop_signals();
    job_control_add_signals(&under_nohup);
    for (int number = 1; number < 32; number++) {
        bool stops = number == SIGINT || number == SIGTERM || number == SIGQUIT,
             is_commands = number == SIGTSTP || number == SIGUSR1 || number == SIGUSR2;
        cr_assert_eq(sigismember(&normal, number), stops || number == SIGHUP, "%d", number);
        cr_assert_eq(sigismember(&under_nohup, number), stops || is_commands, "%d", number);
    }
}

static void note_download(void *log, const struct download *download, bool is_recording)
{
    text_printf(log, "%s%s ", download->name, is_recording ? "" : "-after");
}

static bool allows(struct scene *scene, struct download download)
{
    return ending_allows_download(scene->session, &download);
}

Test(ending, ctrl_c_skips_a_slow_download_that_it_interrupts_and_all_later_ones)
{
    SCOPED_SCENE scene;
    SCOPED_TEXT log = {0};
    scene_init(&scene);
    scene.rig.options.hooks = (struct record_hooks){.context = &log, .download = note_download};
    int64_t before = monotonic_ns() - 1, after = before + HOUR_NS;
    cr_assert(allows(&scene, (struct download){"undisturbed", before, .is_slow = true}));
    is_over_after(&scene, SIGINT, SI_KERNEL);
    session_set(scene.session, SESSION_SAMPLING_ENDED);
    cr_assert(allows(&scene, (struct download){"quick", before}));
    cr_assert(
        allows(&scene, (struct download){"done", before, .is_slow = true, .is_finished = true}));
    cr_assert(allows(&scene, (struct download){"later", after, .is_slow = true}));
    cr_assert_not(allows(&scene, (struct download){"skipped", before, .is_slow = true}));
    cr_assert_not(allows(&scene, (struct download){"over", after, .is_finished = true}));
    cr_assert_str_eq(text_string(&log),
                     "undisturbed quick-after done-after later-after over-after ");
}

Test(ending, any_other_or_pending_signal_also_skips_future_downloads)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    struct download later = {"later", monotonic_ns() + HOUR_NS, .is_slow = true};
    is_over_after(&scene, SIGTERM, SI_USER);
    cr_assert_not(allows(&scene, later));
    scene.session->flags = 0;
    scene.session->skip_downloads_before_ns = 0;
    sigset_t blocked = stop_signals();
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    cr_assert(raise(SIGUSR1) == 0 && allows(&scene, later));
    cr_assert(raise(SIGINT) == 0 && !allows(&scene, later));
}

static volatile sig_atomic_t suspensions;

static void count_suspension(int number)
{
    suspensions += number == SIGTSTP;
}

Test(job_control, the_recorder_suspends_itself_unless_ctrl_z_is_for_a_running_command)
{
    SCOPED_SCENE scene;
    scene_init(&scene);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTSTP);
    signal(SIGTSTP, count_suspension);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    cr_assert(!is_over_after(&scene, SIGTSTP, SI_USER) && suspensions == 1);
    cr_assert_not(scene.command->has_pending_stop);
    cr_assert(!is_over_after(&scene, SIGTSTP, SI_KERNEL) && suspensions == 1);
    cr_assert(scene.command->has_pending_stop);
    scene.command->has_exited = true;
    cr_assert(!is_over_after(&scene, SIGTSTP, SI_KERNEL) && suspensions == 2);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    cr_assert(sigismember(&blocked, SIGTSTP) && !scene.session->stop.interrupted);
}
