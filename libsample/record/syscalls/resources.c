#include "resources.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#define ANONYMOUS "anon_inode:"

void resource_namer_free(struct resource_namer *namer)
{
    pipes_free(&namer->pipes);
    keyed_free(&namer->sockets.by_inode);
}

/* Appends the processes' distinct names. */
static void add_process_names(struct resource_namer *namer, const uint32_t *pids, size_t count,
                              struct text *name)
{
    struct task_status seen[MAX_LISTED];
    size_t distinct = 0;
    namer->names_process = true;
    for (size_t i = 0; i < MIN(count, (size_t)MAX_LISTED); i++) {
        bool is_new = task_status_read(pids[i], pids[i], &seen[distinct]);
        for (size_t j = 0; is_new && j < distinct; j++)
            is_new = !equal(seen[j].name, seen[distinct].name);
        if (!is_new)
            continue;
        text_printf(name, "%s%s", distinct ? ", " : " ", seen[distinct].name);
        distinct++;
    }
    text_add(name, distinct && count > MAX_LISTED ? ", ..." : "");
}

static sp_error *name_pipe(struct resource_namer *namer, uint32_t pid, int descriptor,
                           const char *link, struct text *name)
{
    struct pipe_peers peers;
    SCOPED_TEXT names = {0};
    bool reads = is_open_for_reading(pid, descriptor);
    TRY(pipes_find_peers(&namer->pipes, pid, link, reads, &peers));
    add_process_names(namer, peers.pids, peers.count, &names);
    text_printf(name, "pipe%s%s",
                !names.chars.count ? ""
                : reads            ? " from"
                                   : " to",
                text_string(&names));
    return text_check(&names);
}

static sp_error *name_descriptor(struct resource_namer *namer, uint32_t pid, int descriptor,
                                 const char *link, struct text *name)
{
    if (starts_with(link, "pipe:"))
        return name_pipe(namer, pid, descriptor, link, name);
    if (starts_with(link, "socket:"))
        TRY(sockets_name(&namer->sockets, pid, descriptor, link, &link));
    if (starts_with(link, ANONYMOUS)) {
        link += strlen(ANONYMOUS) + (link[strlen(ANONYMOUS)] == '[');
        text_add_bytes(name, link, strcspn(link, "]"));
    } else {
        text_add(name, link);
    }
    return NULL;
}

/* Which of several descriptors will end a wait is not known while it lasts. */
static sp_error *name_descriptors(struct resource_namer *namer, const struct operands *operands,
                                  struct text *name)
{
    const char *link = operands->text;
    size_t count = operands->descriptor_count;
    text_add(name, count > 1 ? "any of " : "");
    if (count > MAX_LISTED)
        text_printf(name, "%s%zu descriptors", count > MAX_COUNTED ? "over " : "",
                    MIN(count, (size_t)MAX_COUNTED));
    for (size_t i = 0; count <= MAX_LISTED && i < count; i++, link += strlen(link) + 1) {
        text_add(name, i ? ", " : "");
        TRY(name_descriptor(namer, operands->pid, operands->descriptors[i], link, name));
    }
    return NULL;
}

static sp_error *name_children(struct resource_namer *namer, const struct operands *operands,
                               struct text *name)
{
    SCOPED_MEMORY id_vec children = {0};
    uint32_t awaited = awaited_child_of(&operands->call);
    TRY(list_children(operands->pid, operands->tid, &children));
    /* The argument may be an id in another pid namespace, and another thread may have forked. */
    struct task_status status;
    if (awaited && task_status_read(awaited, awaited, &status) && status.parent == operands->pid) {
        children.count = 0;
        TRY(vec_push(&children, awaited));
    }
    text_add(name, "child");
    add_process_names(namer, children.items, children.count, name);
    return NULL;
}

static sp_error *name_resource(struct resource_namer *namer, const struct operands *operands,
                               struct text *name)
{
    if (operands->kind == OPERAND_CHILD)
        return name_children(namer, operands, name);
    if (operands->kind == OPERAND_DESCRIPTORS)
        return name_descriptors(namer, operands, name);
    text_add(name, operands->kind ? operands->text : "");
    return NULL;
}

static void add_label(struct text *labels, const char *key, const char *value)
{
    text_add_bytes(labels, key, strlen(key) + 1);
    text_add_bytes(labels, value, strlen(value) + 1);
}

sp_error *label_call_only(const struct system_call *call, struct text *labels)
{
    const char *known = call->number < 0  ? CALL_PAGE_FAULT
                        : call->is_32_bit ? "[32-bit call]"
                                          : system_call_name(system_call_origin(call));
    char number[PATH_MAX];
    path_format(number, "syscall_%ld", call->number);
    text_truncate(labels, 0);
    add_label(labels, LABEL_SYSCALL, known ?: number);
    return text_check(labels);
}

sp_error *label_call(struct resource_namer *namer, const struct operands *operands,
                     struct text *labels)
{
    SCOPED_TEXT resource = {0};
    namer->names_process = false;
    TRY(name_resource(namer, operands, &resource));
    TRY(text_check(&resource));
    TRY(label_call_only(&operands->call, labels));
    if (resource.chars.count)
        add_label(labels, LABEL_RESOURCE, text_string(&resource));
    return text_check(labels);
}
