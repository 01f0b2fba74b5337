#include "start.h"

#include "allocators.h"
#include "clock.h"
#include "connection.h"
#include "identity.h"
#include "next.h"
#include "stack.h"

#include <unistd.h>

static THREAD_LOCAL uint64_t fork_began_at;

static void before_fork(void)
{
    ensure_registered();
    fork_began_at = clock_now();
}

static void after_fork(void)
{
    sampler_reseed();
    *process_token = 0; /* Linux before 4.14 lacks MADV_WIPEONFORK */
    send_start(MESSAGE_FORK, (struct start_message){.forked_after = fork_began_at});
}

static bool start_recording(char *const *environment)
{
    uint32_t pid = connection_open(environment);
    if (!pid || !sampler_start() || !identity_start())
        return false;
    send_start(MESSAGE_EXEC, (struct start_message){.pid = pid});
    stack_start();
    allocators_start();
    pthread_atfork(before_fork, NULL, after_fork);
    return true;
}

/* `environment` is NULL if the loader allocates before the C library has set `environ`. */
static void start_with(char *const *environment)
{
    if (sampler_state != PENDING)
        return;
    next_resolve();
    clock_start();
    if (!environment)
        return;
    sampler_state = OFF; /* for allocations made during start-up */
    sampler_state = start_recording(environment) ? ON : OFF;
    sampler_reseed();
}

void start_late(void)
{
    start_with(environ);
}

/* glibc passes main's arguments to constructors. */
__attribute__((constructor)) static void start_first(int argc, char **argv, char **environment)
{
    (void)argc;
    (void)argv;
    start_with(environment);
}
