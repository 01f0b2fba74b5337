/* Finds the thread that ended each process, and so killed its other threads. */
#pragma once

#include "history.h"

/* By thread: the exit initiator if it is the main thread of an exited process; else NO_ID. */
MUST_USE sp_error *exit_initiators_find(const struct history *history, id_vec *initiators);
