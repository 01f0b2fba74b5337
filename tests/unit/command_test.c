/* Starting a command, and separating it from the leftovers of earlier runs. */
#include "recorder_rig.h"

#include "libsample/binary/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static void fork_script(struct command *command, struct invocation invocation, const char *script,
                        const string_vec *environment)
{
    struct inheritance inheritance = {0};
    getrlimit(RLIMIT_NOFILE, &inheritance.open_files);
    invocation.argv = (char *[]){"sh", "-c", (char *)script, NULL};
    invocation.inheritance = &inheritance;
    *command = NO_COMMAND;
    assert_ok(command_fork(command, &invocation, environment ? environment : &(string_vec){0}));
}

static int run_to_end(struct command *command)
{
    command_release(command);
    cr_assert(waitid(P_PID, (id_t)command->pid, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    command_check_start(command);
    command_reap(command);
    cr_assert(command->has_started && command->has_exited);
    return command->exit_status;
}

Test(command, an_override_replaces_only_the_variable_with_the_same_name)
{
    SCOPED(command_close) struct command command;
    const char *replacements[] = {"RIG_A=new", "RIG_B=added"};
    setenv("RIG_A", "old", 1);
    setenv("RIG_AB", "longer", 1);
    setenv("RIG_", "shorter", 1);
    fork_script(&command, (struct invocation){0},
                "[ \"$RIG_A $RIG_B $RIG_AB $RIG_\" = 'new added longer shorter' ] && exit 7",
                &(string_vec){replacements, 2, 2});
    cr_assert(run_to_end(&command) == 7 && !command.children_remain && !command.signal);
}

Test(command, silencing_redirects_only_standard_output)
{
    SCOPED(command_close) struct command command;
    int ends[2], saved[3];
    cr_assert(pipe(ends) == 0);
    for (int fd = 0; fd < 3; fd++) {
        saved[fd] = dup(fd);
        dup2(ends[fd > 0], fd);
    }
    fork_script(&command, (struct invocation){.discards_output = true},
                "[ -p /proc/$$/fd/0 ] && [ /proc/$$/fd/1 -ef /dev/zero ] && [ -p /proc/$$/fd/2 ]",
                NULL);
    for (int fd = 0; fd < 3; fd++)
        dup2(saved[fd], fd);
    cr_assert_eq(run_to_end(&command), 0);
}

Test(command, an_unreleased_command_is_reaped_without_running)
{
    struct command command;
    SCOPED_TEXT script = {0};
    int ends[2];
    cr_assert(pipe2(ends, O_NONBLOCK) == 0);
    text_printf(&script, "echo >/proc/self/fd/%d", ends[1]);
    fork_script(&command, (struct invocation){0}, text_string(&script), NULL);
    command_check_start(&command);
    cr_assert_not(command.has_started);
    command_close(&command);
    cr_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    cr_assert_lt(read(ends[0], &(char){0}, 1), 0);
}

static int64_t faults_of_children(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_minflt;
}

Test(command, the_children_of_earlier_runs_are_neither_listed_nor_counted)
{
    SCOPED(command_close) struct command command;
    SCOPED_MEMORY id_vec pids = {0};
    end_child(start_idler());
    uint32_t leftover = start_idler();
    fork_script(&command, (struct invocation){0}, "exit 3", NULL);
    uint32_t born = start_idler();
    assert_ok(command_add_task(&command, born));
    assert_ok(command_list_processes(&command, &pids));
    cr_assert(pids.count == 2 && ids_contain(&pids, born) && !ids_contain(&pids, leftover));
    kill_child(leftover);
    command_reap(&command);
    cr_assert(!command.has_exited && command_reaped_usage(&command).minor_faults == 0);
    int64_t before = faults_of_children();
    kill_child(born);
    cr_assert(run_to_end(&command) == 3 && !command.children_remain);
    cr_assert_eq(command_reaped_usage(&command).minor_faults, faults_of_children() - before);
}

Test(command, a_peak_that_may_be_inherited_is_unknown)
{
    const struct {
        long inherited_mib, peak_mib;
        bool has_exited;
        uint64_t known_mib;
    } cases[] = {{2, 3, true, 3},    {50, 50, true, 0}, {50, 53, true, 0},
                 {50, 55, true, 55}, {2, 55, false, 0}, {2, 5000, true, 5000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct command command = {.children.inherited_peak_kib = cases[i].inherited_mib << 10,
                                  .children.peak_kib = cases[i].peak_mib << 10,
                                  .has_exited = cases[i].has_exited};
        cr_assert_eq(command_max_rss(&command), cases[i].known_mib << 20, "case %zu", i);
    }
}

static bool finds(const char *search, const char *name)
{
    setenv("PATH", search, 1);
    SCOPED_ELF *file = command_open_binary(name);
    return file != NULL;
}

Test(command, the_binary_is_found_as_execvp_would)
{
    cr_assert(finds("/none:/proc/self:/none", "exe") && finds("/none", "/proc/self/exe"));
    cr_assert(chdir("/proc/self") == 0);
    cr_assert(finds("/none::/none", "exe") && finds("/none", "./exe"));
    cr_assert_not(finds("/none", "exe") || finds("/proc", "self/exe"));
}
