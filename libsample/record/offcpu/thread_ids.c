#include "thread_ids.h"

#include "libsample/record/os/procfs.h"

enum { MAX_CACHED_THREADS = 1 << 14 }; /* bounds the cache, which never sees exits */

void thread_ids_free(struct thread_ids *ids)
{
    int_map_free(&ids->inner);
    int_map_free(&ids->outer);
    vec_free(&ids->tasks);
}

static uint32_t inner_id(struct thread_ids *ids, uint32_t pid, uint32_t tid)
{
    uint32_t id = int_map_get(&ids->inner, tid);
    if (id != NO_ID)
        return id;
    id = task_inner_id(pid, tid, tid);
    succeeded(int_map_put(&ids->inner, tid, id));
    succeeded(int_map_put(&ids->outer, id_pair(pid, id), tid));
    return id;
}

uint32_t thread_id_translate(struct thread_ids *ids, uint32_t pid, uint32_t id)
{
    if (ids->inner.entries.count > MAX_CACHED_THREADS)
        thread_ids_free(ids);
    if (!id || inner_id(ids, pid, pid) == pid)
        return id;
    if (int_map_get(&ids->outer, id_pair(pid, id)) == NO_ID &&
        succeeded(list_tasks(pid, &ids->tasks)))
        vec_each (tid, &ids->tasks)
            inner_id(ids, pid, *tid);
    uint32_t tid = int_map_get(&ids->outer, id_pair(pid, id));
    return tid == NO_ID ? 0 : tid;
}
