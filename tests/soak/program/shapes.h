/* The ways in which tasks are spread over threads and processes. */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct thread {
    pthread_t id;
    int64_t created;
    void (*body)(void);
};

/* These add the thread's lifetime to the truth. */
void thread_start(struct thread *thread, void (*body)(void));
void thread_join(struct thread *thread);

/* Each runs `tasks` tasks, at most `width` at a time. */
void run_in_threads(int tasks, int width);
void run_in_pool(int tasks, int width);
/* With `exec_arguments`, each child re-executes this program. */
void run_in_processes(int tasks, int width, char **exec_arguments);

void pool_start(int threads);

/* The body of a child process, which began no later than `start`. */
_Noreturn void run_task_process(int64_t start);
