/* Translates thread ids from a program's own pid namespace to ours. */
#pragma once

#include "libsample/base/hash.h"

struct thread_ids {
    struct int_map inner; /* our tid -> its tid */
    struct int_map outer; /* (our pid, its tid) -> our tid */
    id_vec tasks;
};

/* Our id for the thread that process `pid` calls `id`; 0 if its namespace has no such thread. */
uint32_t thread_id_translate(struct thread_ids *ids, uint32_t pid, uint32_t id);
void thread_ids_free(struct thread_ids *ids);
