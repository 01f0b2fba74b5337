#include "announce.h"

#include "procfs.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

sp_error *send_mappings(struct channel *channel, uint32_t pid, char *lines)
{
    for (const char *line; (line = next_line(&lines));) {
        struct event event = {.pid = pid, .tid = pid, .time = (uint64_t)monotonic_ns()};
        if (event_from_maps_line(line, &event))
            TRY(channel_send(channel, &event));
    }
    return NULL;
}

sp_error *send_name(struct channel *channel, uint32_t pid, uint32_t tid, const char *name,
                    bool drops_mappings)
{
    return channel_send(channel, &(struct event){.kind = EVENT_NAME,
                                                 .pid = pid,
                                                 .tid = tid,
                                                 .text = event_text(name),
                                                 .name.drops_mappings = drops_mappings});
}

sp_error *send_process(struct channel *channel, uint32_t pid)
{
    SCOPED_MEMORY id_vec threads = {0};
    SCOPED_MEMORY byte_vec lines = {0};
    TRY(list_tasks(pid, &threads));
    vec_each (tid, &threads) {
        struct task_status status;
        if (task_status_read(pid, *tid, &status))
            TRY(send_name(channel, pid, *tid, status.name, false));
        /* A main thread that has exited shows no mappings. */
        if (lines.count <= 1)
            TRY(read_code_mappings(pid, *tid, &lines));
    }
    return lines.count ? send_mappings(channel, pid, (char *)lines.items) : NULL;
}

static sp_error *send_kernel_mapping(struct channel *channel, const char *name, uint64_t start,
                                     uint64_t size)
{
    return channel_send(channel, &(struct event){.kind = EVENT_MAP,
                                                 .pid = KERNEL_PID,
                                                 .text = event_text(name),
                                                 .map = {.start = start, .size = size}});
}

sp_error *send_kernel_mappings(struct channel *channel)
{
    TRY(send_kernel_mapping(channel, "[kernel.kallsyms]", UINT64_C(1) << 63, UINT64_MAX));
    SCOPED_MEMORY byte_vec modules = {0};
    if (!succeeded(read_regular("/proc/modules", MAX_LISTING_SIZE, &modules)))
        return NULL;
    char *rest = (char *)modules.items;
    for (const char *line; (line = next_line(&rest));) {
        /* NAME SIZE USERS DEPENDENCIES STATE 0xADDRESS */
        char name[PATH_MAX];
        const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
        uint64_t start = address ? strtoull(address, NULL, 16) : 0;
        if (size && start && path_format(name, "[%.*s]", (int)(size - line), line))
            TRY(send_kernel_mapping(channel, name, start, strtoull(size, NULL, 10)));
    }
    return NULL;
}
