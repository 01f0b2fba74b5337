#include "mappings.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/synthesize.h"

#include <errno.h>
#include <unistd.h>

/* If a reread takes longer, the pause factors limit rereads to 1/10 of the time (1/2 if forced). */
#define CHEAP_REREAD_NS (300 * NS_PER_US)
enum { PAUSE_FACTOR = 10, FORCED_PAUSE_FACTOR = 2, LARGE_MAPS_BYTES = 128 << 10 };
/* Writable code counts as data in `loading_signs`, so they are trusted only this long. */
#define MAX_TRUST_NS (20 * NS_PER_MS)
enum { MAX_CHECKED = 16 }; /* mappings per sample, as each costs a readlink() */

void traced_process_free(struct traced_process *process)
{
    vec_free(&process->lines);
    vec_free(&process->mappings);
    arena_free(&process->paths);
}

static const struct file_mapping *mapping_at(const struct traced_process *process, uint64_t address)
{
    const struct file_mapping *mapping = vec_floor(&process->mappings, start, address);
    return mapping && address < mapping->end ? mapping : NULL;
}

bool mappings_cover(const struct traced_process *process, uint64_t address)
{
    return mapping_at(process, address);
}

static bool is_still_mapped(uint32_t tid, const struct file_mapping *mapping)
{
    char link[PATH_MAX], target[PATH_MAX];
    path_format(link, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    ssize_t size = readlink(link, target, sizeof target - 1);
    target[MAX(size, 0)] = '\0';
    return size < 0 ? errno != ENOENT : equal(target, mapping->path);
}

bool mappings_are_valid(const struct traced_process *process, uint32_t tid,
                        const struct event *sample)
{
    const struct file_mapping *checked[MAX_CHECKED],
        *mapping = mapping_at(process, sample->capture.registers.pc);
    size_t count = 0;
    if (!mapping)
        return false;
    uint64_t lowest = process->mappings.items[0].start;
    for (struct cursor words = cursor_over(sample->stack, HOST_BIG_ENDIAN);
         !words.failed && count < MAX_CHECKED;) {
        bool is_new = mapping && mapping->path;
        for (size_t i = 0; is_new && i < count; i++)
            is_new = checked[i] != mapping;
        if (is_new && !is_still_mapped(tid, checked[count++] = mapping))
            return false;
        uint64_t word = cursor_u64(&words);
        mapping = word >= lowest ? mapping_at(process, word) : NULL;
    }
    return true;
}

/* The executable, the C library and the loader are never unloaded. */
static bool may_be_unloaded(const char *path, bool is_first)
{
    return !is_first && path[0] == '/' && !starts_with(base_name(path), "libc.so") &&
           !starts_with(base_name(path), "ld-");
}

static sp_error *list_mappings(struct task_table *task_table, struct traced_process *process,
                               char *lines)
{
    struct event event = {.pid = process->pid};
    process->mappings.count = 0;
    arena_reset(&process->paths);
    for (const char *line; (line = next_line(&lines));) {
        if (!event_from_maps_line(line, &event))
            continue;
        TRY(task_table_find_python(task_table, &event));
        struct file_mapping mapping = {event.map.start, event.map.start + event.map.size, NULL};
        if (may_be_unloaded((const char *)event.text.data, !process->mappings.count))
            TRY(allocated(mapping.path =
                              arena_string(&process->paths, (const char *)event.text.data)));
        TRY(vec_push(&process->mappings, mapping));
    }
    return NULL;
}

static uint64_t non_data_pages(uint32_t pid, uint32_t tid)
{
    enum { ALL, DATA = 5 };
    char text[160] = "", *at = text;
    uint64_t pages[DATA + 1];
    task_read(pid, tid, "statm", text, sizeof text);
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        pages[i] = strtoull(at, &at, 10);
    return pages[ALL] - pages[DATA];
}

/* The read calls of all threads, or 0 if the kernel does not count them. */
static uint64_t read_calls(uint32_t pid)
{
    char text[320];
    return task_read(pid, 0, "io", text, sizeof text) ? number_after(text, "syscr:", 10) : 0;
}

bool mappings_are_due(const struct traced_process *process, uint32_t tid, int64_t now)
{
    return !process->mappings.count || process->was_loading ||
           now - process->read_at > MAX_TRUST_NS ||
           read_calls(process->pid) != process->signs.reads ||
           non_data_pages(process->pid, tid) != process->signs.non_data_pages;
}

sp_error *mappings_find_python(struct task_table *task_table, uint32_t pid)
{
    SCOPED_MEMORY byte_vec lines = {0};
    SCOPED(traced_process_free) struct traced_process process = {.pid = pid};
    TRY(read_code_mappings(pid, pid, &lines));
    return lines.count ? list_mappings(task_table, &process, (char *)lines.items) : NULL;
}

sp_error *mappings_reread(struct task_table *task_table, struct traced_process *process,
                          uint32_t tid, const char *name)
{
    struct recorder *recorder = task_table->recorder;
    SCOPED_MEMORY byte_vec lines = {0};
    struct loading_signs signs = {non_data_pages(process->pid, tid), read_calls(process->pid)};
    process->was_loading = !signs.reads || signs.reads != process->signs.reads;
    process->signs = signs;
    int64_t start = process->read_at = monotonic_ns();
    TRY(read_code_mappings(process->pid, tid, &lines));
    int64_t cost = monotonic_ns() - start;
    /* The buffer's size distinguishes many mappings from a read that was merely preempted. */
    bool is_costly = cost > CHEAP_REREAD_NS && lines.capacity > LARGE_MAPS_BYTES;
    process->reread_after = is_costly ? start + PAUSE_FACTOR * cost : 0;
    process->forced_after = is_costly ? start + FORCED_PAUSE_FACTOR * cost : 0;
    process->is_unreadable = lines.count <= 1 && !process->mappings.count;
    if (lines.count <= 1 || (lines.count == process->lines.count &&
                             memcmp(lines.items, process->lines.items, lines.count) == 0))
        return NULL;
    process->has_unloaded |= lines.count <= process->lines.count;
    process->lines.count = 0;
    TRY(vec_append(&process->lines, lines.items, lines.count));
    TRY(list_mappings(task_table, process, (char *)lines.items));
    memcpy(lines.items, process->lines.items, lines.count);
    int64_t now = monotonic_ns();
    TRY(synthesize_name(recorder, process->pid, tid, now, name, true));
    return synthesize_mappings(recorder, process->pid, tid, now, &lines);
}
