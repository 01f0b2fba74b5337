/*
 * program SHAPE TASKS WIDTH POOL STATUS TRAITS STEP=MICROSECONDS...
 *
 * Runs the tasks that a case describes, prints what they took, and exits with STATUS.
 */
#include "shapes.h"
#include "steps.h"
#include "truth.h"

#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum argument { SHAPE = 1, TASKS, WIDTH, POOL, STATUS, TRAITS, FIRST_STEP };

static char **arguments;
static pthread_t main_thread;
static int64_t leader_started;

static int number(enum argument which)
{
    return (int)strtol(arguments[which], NULL, 10);
}

static bool has_shape(const char *shape)
{
    return strcmp(arguments[SHAPE], shape) == 0;
}

static bool has_trait(const char *trait)
{
    return strstr(arguments[TRAITS], trait);
}

/* Waits for a line on stdin, which contains the time at which the recorder was launched. */
static void wait_at_gate(void)
{
    puts("ready");
    fflush(stdout);
    truth_close_gate();
    char line[32];
    require(fgets(line, sizeof line, stdin), "gate");
    truth_open_gate(strtoll(line, NULL, 10));
}

static void run_tasks(void)
{
    if (has_shape("single")) {
        for (int i = number(TASKS); i > 0; i--)
            steps_run();
    } else if (has_shape("threads")) {
        run_in_threads(number(TASKS), number(WIDTH));
    } else if (has_shape("processes")) {
        arguments[SHAPE] = "child";
        run_in_processes(number(TASKS), number(WIDTH), has_trait("exec") ? arguments : NULL);
    } else {
        run_in_pool(number(TASKS), number(WIDTH));
    }
}

/* Nothing joins the leader, so the script that runs this program times it from outside. */
static _Noreturn void lead(void)
{
    struct thread answerer = {0};
    if (has_trait("answerer")) {
        open_pipes();
        thread_start(&answerer, answer_requests);
    }
    pool_start(number(POOL));
    if (has_trait("gate"))
        wait_at_gate();
    run_tasks();
    if (answerer.body) {
        stop_answering();
        thread_join(&answerer);
    }
    add_lifetime_from_inside(leader_started);
    add_process_cpu();
    truth_print();
    exit(number(STATUS));
}

static void *lead_after_main(void *created)
{
    require(!pthread_join(main_thread, NULL), "pthread_join");
    add_lifetime_from_outside(*(int64_t *)created);
    lead();
}

int main(int count, char **words)
{
    leader_started = read_clock(CLOCK_MONOTONIC);
    require(count > FIRST_STEP, "arguments");
    arguments = words;
    steps_prepare(words + FIRST_STEP);
    if (has_shape("child")) {
        truth_inherit();
        run_task_process(leader_started);
    }

    /* Plugins are found here, since $ORIGIN cannot be resolved after the main thread exits. */
    require(!chdir(dirname(strdupa(words[0]))), "chdir");
    truth_create();
    if (has_trait("ignore-sigchld"))
        signal(SIGCHLD, SIG_IGN);
    if (!has_trait("main-exits"))
        lead();

    main_thread = pthread_self();
    pthread_t leader;
    require(!pthread_create(&leader, NULL, lead_after_main, &leader_started), "pthread_create");
    pthread_exit(NULL);
}
