/* While the path waits for a CPU, it is in whichever thread of the program has that CPU. */
#pragma once

#include "path.h"

MUST_USE sp_error *run_queues_follow(struct path *path, const struct history *history);
