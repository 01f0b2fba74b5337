/* --run: records the sides in random order within each round, so that drift affects both
 * equally. */
#pragma once

#include "libsample/base/random.h"
#include "tools/common/load.h"
#include "tools/common/process.h"
#include "tools/common/repeated_input.h"

#include <limits.h>

struct run_request {
    uint64_t repeat, rate, heap_rate;
    bool wall, heap, whole_commands;
    enum engine_choice engine;
    const char *keep;
    const char *calls;
    double until_sure; /* seconds; 0 to stop after `repeat` rounds */
};

/* Runs are always written to files: memory that this process holds when it forks would count
 * towards the command's peak RSS. */
struct runner {
    const struct run_request *request;
    const char *const *commands;
    const char *const *names; /* the commands with secrets masked, for messages */
    char temporary[PATH_MAX]; /* the directory to remove at exit, or "" */
    char folders[2][PATH_MAX];
    uint64_t rounds;
    int64_t start_ns;

    struct record_options options;
    struct inheritance inheritance;
    struct repeated_input input;
    struct random random;
    bool has_shown_notice;
};

/* Runs the warm-up round and the requested rounds. */
MUST_USE sp_error *runner_start(struct runner *runner, const struct run_request *request,
                                const char *const commands[2], const char *const names[2],
                                const struct load_options *load);
/* Whether another round is likely to finish within `until_sure`. */
bool runner_has_time(const struct runner *runner);
/* Records at least one more round, up to a total of `rounds` while time remains. */
MUST_USE sp_error *runner_continue(struct runner *runner, uint64_t rounds);
void runner_close(struct runner *runner);
