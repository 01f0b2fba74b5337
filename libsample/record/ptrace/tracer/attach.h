/* Attaching to processes, and detaching from them. */
#pragma once

#include "tracer.h"

/* A process that has already exited is an error only if `is_named`. */
MUST_USE sp_error *tracer_attach(struct tracer *tracer, uint32_t pid, bool is_named);
/* Attaches unless ptrace could change how the process behaves. Posts a refusal with its reason. */
MUST_USE sp_error *tracer_attach_beside_perf(struct tracer *tracer, uint32_t pid);
/* Tells the recorder to end the episode, and not to ask for this process again. */
MUST_USE sp_error *tracer_refuse(struct tracer *tracer, uint32_t pid, const char *reason);
/* Ends sampling. The tracer's exit detaches all threads without waking them, but their stops must
 * still be handled until tracer_may_exit(). */
void tracer_begin_detach(struct tracer *tracer);
/* Whether a requested stop is still outstanding. */
bool tracer_awaits_stop(const struct tracer *tracer);
bool tracer_may_exit(const struct tracer *tracer);
