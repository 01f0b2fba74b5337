/* While the path waits in a run queue, moves it to the program's thread that has that CPU. */
#pragma once

#include "path.h"

MUST_USE sp_error *run_queues_follow(struct path *path, const struct history *history);
