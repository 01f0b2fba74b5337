/* LeakSanitizer traces its own process as that ends, and fails it if it is being traced already. */
#pragma once

#include "libsample/record/recorder.h"

/* Turns the leak check off for the command and all that it starts. */
MUST_USE sp_error *sanitizers_prepare(struct recorder *recorder);
/* Notes it if this process would have made that check. */
MUST_USE sp_error *sanitizers_check(struct recorder *recorder, uint32_t pid);
