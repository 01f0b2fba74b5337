/* --run: both sides are recorded here, in turns, so that a drifting machine slows both alike. */
#pragma once

#include "libsample/base/random.h"
#include "libsample/record/session/record.h"
#include "tools/common/load.h"
#include "tools/common/repeated_input.h"

#include <limits.h>

struct run_request {
    uint64_t repeat, rate, heap_rate;
    bool wall, heap, whole_commands;
    const char *keep;
    double until_sure; /* seconds; 0 for no more than `repeat` rounds */
};

/*
 * The runs go to files, even if they are not to be kept: what this process holds when it starts a
 * command would count as that command's memory.
 */
struct runner {
    const struct run_request *request;
    const char *const *commands;
    const char *const *names; /* the commands, as messages may show them */
    char temporary[PATH_MAX]; /* empty unless it is to be removed */
    char folders[2][PATH_MAX];
    uint64_t rounds;
    int64_t start_ns;

    struct record_options options;
    struct inheritance inheritance;
    struct repeated_input input;
    struct random random;
    bool has_noticed;
};

#define SCOPED_RUNNER SCOPED(runner_close) struct runner

/* Warms up, and records the rounds that were asked for. */
MUST_USE sp_error *runner_start(struct runner *runner, const struct run_request *request,
                                const char *const commands[2], const char *const names[2],
                                const struct load_options *load);
/* Whether another round is likely to end within `until_sure`. */
bool runner_has_time(const struct runner *runner);
/* Records at least one more round, and up to `rounds` in all while there is time. */
MUST_USE sp_error *runner_go_on(struct runner *runner, uint64_t rounds);
void runner_close(struct runner *runner);
