/* A program in a pid namespace of its own knows its threads by other ids than we do. */
#pragma once

#include "libsample/base/hash.h"

/* All zeros is an empty cache. */
struct thread_ids {
    struct int_map inner; /* by our id of a thread */
    struct int_map outer; /* by our id of a process, and its own of a thread */
    id_vec tasks;
};

/* Our id of the thread that process `pid` calls `id`; 0 if, in a namespace, it has no such thread.
 */
uint32_t thread_id_outside(struct thread_ids *ids, uint32_t pid, uint32_t id);
void thread_ids_free(struct thread_ids *ids);
