/* Which of its threads ended each process, and took the others with it. */
#pragma once

#include "history.h"

/* By life: for the main thread of a process that has ended, the one that ended it; else NO_ID. */
MUST_USE sp_error *enders_find(const struct history *history, id_vec *enders);
