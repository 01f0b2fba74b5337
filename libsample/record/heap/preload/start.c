#include "start.h"

#include "clock.h"
#include "connection.h"
#include "identity.h"
#include "sampler.h"
#include "stack.h"

#include <unistd.h>

enum stage stage;

static void after_fork(void)
{
    sampler_reseed();
    identity_after_fork();
}

static bool start_recording(char *const *environment)
{
    uint32_t pid = connection_open(environment);
    if (!pid || !sampler_start() || !identity_start(pid))
        return false;
    stack_start();
    allocators_start();
    pthread_atfork(identity_before_fork, NULL, after_fork);
    return true;
}

/* `environment` is NULL if the loader allocates before the C library has one. */
static void start_with(char *const *environment)
{
    if (stage == UNREADY) {
        malloc_start();
        wrappers_start();
        operators_start();
        clock_start();
        stage = HAS_FUNCTIONS;
    }
    if (stage != HAS_FUNCTIONS || !environment)
        return;
    stage = OFF; /* for whatever is allocated meanwhile */
    stage = start_recording(environment) ? ON : OFF;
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
