/* Turns a call's operands into the labels of its sample. This can take long, the first time. */
#pragma once

#include "pipes.h"
#include "sockets.h"

#include "libsample/base/text.h"

/* Zero-initialize, and set `pipes.task_table`. */
struct resource_namer {
    struct pipes pipes;
    struct sockets sockets;
    bool names_process; /* the latest resource does, so an exec may soon change its name */
};

/* Replaces `labels` with `syscall` and any `resource`, in the form of an event's text. A thread
 * that is in the kernel outside a call is taken to be in a page fault. */
MUST_USE sp_error *label_call(struct resource_namer *namer, const struct operands *operands,
                              struct text *labels);
/* Likewise, with `syscall` alone. */
MUST_USE sp_error *label_call_only(const struct system_call *call, struct text *labels);
void resource_namer_free(struct resource_namer *namer);

static inline struct bytes label_bytes(const struct text *labels)
{
    return (struct bytes){(const uint8_t *)labels->chars.items, labels->chars.count};
}
