#include "pipes.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <sys/stat.h>
#include <unistd.h>

/* These bound the search, which runs on the sampling thread, and its cache. */
enum { MAX_PIPES = 4096, MAX_PROCESSES = 64, MAX_DESCRIPTORS = 128 };

/* The permissions of a descriptor's link reflect its open mode. */
static bool is_open_for(uint32_t pid, int descriptor, mode_t access)
{
    char path[PATH_MAX];
    struct stat link;
    return path_format(path, "/proc/%u/fd/%d", pid, descriptor) && lstat(path, &link) == 0 &&
           link.st_mode & access;
}

bool is_open_for_reading(uint32_t pid, int descriptor)
{
    return is_open_for(pid, descriptor, S_IRUSR);
}

static sp_error *add_if_peer(uint32_t pid, const char *pipe, bool reads, struct pipe_peers *peers)
{
    char path[PATH_MAX], link[PATH_MAX];
    SCOPED_MEMORY id_vec descriptors = {0};
    path_format(path, "/proc/%u/fd", pid);
    TRY(list_numbered_up_to(path, MAX_DESCRIPTORS + 1, &descriptors));
    vec_each (descriptor, &descriptors) {
        descriptor_link(pid, (int)*descriptor, link, sizeof link);
        if (!equal(link, pipe) || !is_open_for(pid, (int)*descriptor, reads ? S_IWUSR : S_IRUSR))
            continue;
        if (peers->count < MAX_LISTED)
            peers->pids[peers->count] = pid;
        peers->count++;
        return NULL;
    }
    peers->is_unsure |= descriptors.count > MAX_DESCRIPTORS;
    return NULL;
}

/* As in `zcat log.gz | sprec grep ...`, or in a pipeline that -p has attached to one stage of. */
static sp_error *search_pipeline(const struct task_table *table, uint32_t pid, const char *pipe,
                                 bool reads, struct pipe_peers *peers)
{
    SCOPED_MEMORY id_vec siblings = {0};
    struct task_status status = {.parent = pid};
    /* Climbs to the first process that is not recorded; for a command, that is the recorder. */
    while (keyed_find(&table->processes, status.parent) &&
           task_status_read(status.parent, status.parent, &status))
        continue;
    if (status.parent == table->recorder->pid)
        task_status_read(status.parent, status.parent, &status);
    TRY(list_children(status.parent, status.parent, &siblings));
    TRY(vec_push(&siblings, status.parent));
    for (size_t i = 0; i < MIN(siblings.count, (size_t)MAX_PROCESSES) && !peers->count; i++)
        if (siblings.items[i] != pid)
            TRY(add_if_peer(siblings.items[i], pipe, reads, peers));
    return NULL;
}

static sp_error *search(const struct task_table *table, uint32_t pid, const char *pipe, bool reads,
                        struct pipe_peers *peers)
{
    *peers = (struct pipe_peers){.is_unsure = table->processes.count > MAX_PROCESSES,
                                 .process_count = table->processes.count,
                                 .read_at = monotonic_ns()};
    for (size_t i = 0; !peers->is_unsure && i < table->processes.count; i++) {
        const struct followed_process *process = &table->processes.items[i];
        if (process->pid != pid || process->thread_count > 1)
            TRY(add_if_peer(process->pid, pipe, reads, peers));
    }
    peers->is_outside = !peers->count && !peers->is_unsure;
    return peers->is_outside ? search_pipeline(table, pid, pipe, reads, peers) : NULL;
}

sp_error *pipes_find_peers(struct pipes *pipes, uint32_t pid, const char *link, bool reads,
                           struct pipe_peers *peers)
{
    if (pipes->peers.count == MAX_PIPES)
        keyed_free(&pipes->peers);
    uint32_t key = 2 * (uint32_t)hash_bytes(link, strlen(link), 0) + reads;
    struct pipe_peers *known;
    TRY(keyed_find_or_add(&pipes->peers, key, known, (struct pipe_peers){0}));
    /* A wait may be sampled before the fork of the peer has been seen. */
    bool may_have_appeared =
        !known->count && known->process_count != pipes->task_table->processes.count;
    if (may_have_appeared || monotonic_ns() - known->read_at > PIPE_PEER_TTL_NS)
        TRY(search(pipes->task_table, pid, link, reads, known));
    *peers = *known;
    return NULL;
}

void pipes_free(struct pipes *pipes)
{
    keyed_free(&pipes->peers);
}
