#include "synthesize.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"
#include "libsample/record/os/procfs.h"

sp_error *synthesize_mappings(struct recorder *recorder, uint32_t pid, uint32_t tid, int64_t time,
                              byte_vec *lines)
{
    struct event event = event_about(EVENT_MAP, pid, tid, time);
    for (char *rest = (char *)lines->items, *line; lines->count && (line = next_line(&rest));)
        if (event_from_maps_line(line, &event))
            TRY(recorder_post(recorder, &event));
    return NULL;
}

sp_error *synthesize_name(struct recorder *recorder, uint32_t pid, uint32_t tid, int64_t time,
                          const char *name, bool drops_mappings)
{
    struct event event = event_about(EVENT_NAME, pid, tid, time);
    event.text = event_text(name);
    event.name.drops_mappings = drops_mappings;
    return recorder_post(recorder, &event);
}

sp_error *synthesize_process(struct recorder *recorder, uint32_t pid, int64_t time)
{
    SCOPED_MEMORY id_vec threads = {0};
    SCOPED_MEMORY byte_vec lines = {0};
    /* Drop the known mappings even if the process has exited: they may be stale. */
    TRY(synthesize_name(recorder, pid, pid, time, "", true));
    TRY(list_tasks(pid, &threads));
    vec_each (tid, &threads) {
        struct task_status status;
        struct event found = event_about(EVENT_EXISTING_THREAD, pid, *tid, time);
        if (!task_status_read(pid, *tid, &status) || status.state == 'Z')
            continue;
        TRY(recorder_post(recorder, &found));
        TRY(synthesize_name(recorder, pid, *tid, time, status.name, false));
        if (lines.count <= 1)
            TRY(read_code_mappings(pid, *tid, &lines));
    }
    return synthesize_mappings(recorder, pid, pid, time, &lines);
}

static sp_error *synthesize_kernel_mapping(struct recorder *recorder, int64_t time,
                                           const char *name, uint64_t start, uint64_t size)
{
    return recorder_post(recorder, &(struct event){.kind = EVENT_MAP,
                                                   .pid = KERNEL_PID,
                                                   .time = (uint64_t)time,
                                                   .text = event_text(name),
                                                   .map = {.start = start, .size = size}});
}

sp_error *synthesize_kernel(struct recorder *recorder, int64_t time)
{
    TRY(synthesize_kernel_mapping(recorder, time, "[kernel.kallsyms]", UINT64_C(1) << 63,
                                  UINT64_MAX));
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
            TRY(synthesize_kernel_mapping(recorder, time, name, start, strtoull(size, NULL, 10)));
    }
    return NULL;
}
