#include "clients.h"

#include "libsample/record/os/procfs.h"

void clients_free(struct clients *clients)
{
    vec_each (client, &clients->by_pid)
        int_map_free(&client->outer_ids);
    keyed_free(&clients->by_pid);
    int_map_free(&clients->pid_of_token);
}

static uint64_t forget(struct clients *clients, uint32_t pid)
{
    struct client *client = keyed_find(&clients->by_pid, pid);
    if (!client)
        return 0;
    uint64_t token = client->token;
    if (token)
        int_map_remove(&clients->pid_of_token, token);
    int_map_free(&client->outer_ids);
    keyed_remove(&clients->by_pid, client);
    return token;
}

sp_error *clients_observe(struct clients *clients, const struct event *event, uint64_t *ended)
{
    bool is_fork = event->kind == EVENT_FORK && event->pid == event->tid,
         is_exec = event->kind == EVENT_NAME && event->name.is_exec,
         is_exit =
             event->kind == EVENT_EXIT && !keyed_find(&clients->task_table->processes, event->pid);
    *ended = is_fork || is_exec || is_exit ? forget(clients, event->pid) : 0;
    if (!is_fork)
        return NULL;
    struct client child = {event->pid, .forked_at = event->time};
    const struct client *parent = keyed_find(&clients->by_pid, event->fork.parent_pid);
    if (parent) {
        child.parent_token = parent->token ?: parent->parent_token;
        child.is_nested = parent->is_nested;
    }
    return keyed_add(&clients->by_pid, event->pid, child);
}

static struct client *client_of(struct clients *clients, uint64_t token)
{
    return keyed_find(&clients->by_pid, int_map_get(&clients->pid_of_token, token));
}

static bool has_token(uint32_t pid, const struct message *message)
{
    uint64_t token = 0;
    read_stack(pid, message->address, (uint8_t *)&token, sizeof token);
    return token == message->token;
}

/* Returns the pid of the forked child that sent the message, or 0 if that is ambiguous. */
static uint32_t find_child(struct clients *clients, const struct message *message,
                           const struct start_message *start)
{
    const struct client *first = NULL;
    size_t count = 0;
    vec_each (child, &clients->by_pid) {
        if (child->token || child->forked_at < start->forked_after)
            continue;
        if (has_token(child->pid, message))
            return child->pid;
        if (child->parent_token != start->parent_token)
            continue;
        count++;
        first = !first || child->forked_at < first->forked_at ? child : first;
    }
    return count == 1 || (count && start->forked_after) ? first->pid : 0;
}

static bool is_unclaimed(struct clients *clients, uint64_t pid)
{
    const struct client *client = keyed_find(&clients->by_pid, pid);
    return keyed_find(&clients->task_table->processes, pid) && !(client && client->token);
}

sp_error *clients_add(struct clients *clients, const struct message *message,
                      const struct start_message *start)
{
    const struct task_table *task_table = clients->task_table;
    uint64_t pid = 0;
    bool is_nested = false;
    if (message->kind == MESSAGE_EXEC) {
        /* The task table lacks processes that the kernel hides, or whose records were lost. */
        bool may_be_ours = keyed_find(&task_table->processes, start->pid) ||
                           task_table->has_hidden || task_table->open_gaps;
        pid = may_be_ours && start->pid < PID_MAX_LIMIT ? start->pid : 0;
        is_nested = message->tid != pid;
    } else {
        const struct client *child = keyed_find(&clients->by_pid, message->tid);
        bool is_plain = start->forked_after && !(child && child->is_nested) &&
                        is_unclaimed(clients, message->tid);
        pid = is_plain ? message->tid : find_child(clients, message, start);
        is_nested = !is_plain;
    }
    if (!pid || !message->token || client_of(clients, message->token))
        return NULL;
    forget(clients, (uint32_t)pid);
    TRY(keyed_add(&clients->by_pid, pid,
                  (struct client){(uint32_t)pid, .token = message->token, .is_nested = is_nested}));
    return int_map_put(&clients->pid_of_token, message->token, pid);
}

static sp_error *find_outer_id(struct clients *clients, struct client *client, uint64_t inner,
                               uint64_t *outer)
{
    *outer = int_map_get(&client->outer_ids, inner);
    if (*outer != NO_ID)
        return NULL;
    *outer = client->pid;
    vec_each (thread, &clients->task_table->threads)
        if (thread->pid == client->pid && task_inner_id(thread->pid, thread->tid, 0) == inner)
            *outer = thread->tid;
    return int_map_put(&client->outer_ids, inner, *outer);
}

sp_error *clients_identify(struct clients *clients, const struct message *message,
                           struct event *event)
{
    struct client *client = client_of(clients, message->token);
    uint64_t tid = message->tid;
    if (!client)
        return NULL;
    if (client->is_nested)
        TRY(find_outer_id(clients, client, message->tid, &tid));
    const struct followed_thread *thread = keyed_find(&clients->task_table->threads, tid);
    event->pid = client->pid;
    event->tid = thread && thread->pid == client->pid ? thread->tid : client->pid;
    return NULL;
}
