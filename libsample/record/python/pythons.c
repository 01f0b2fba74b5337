#include "pythons.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <unistd.h>

void pythons_free(struct pythons *pythons)
{
    keyed_free(&pythons->by_pid);
    interner_free(&pythons->files);
    vec_free(&pythons->binaries);
    text_free(&pythons->problem);
}

bool pythons_find(struct pythons *pythons, uint32_t pid, struct python *python)
{
    if (!__atomic_load_n(&pythons->count, __ATOMIC_RELAXED))
        return false;
    pthread_mutex_lock(&pythons->lock);
    const struct python *found = keyed_find(&pythons->by_pid, pid);
    if (found)
        *python = *found;
    pthread_mutex_unlock(&pythons->lock);
    return found;
}

static sp_error *add(struct pythons *pythons, uint32_t pid, struct python python)
{
    pythons_remove(pythons, pid);
    pthread_mutex_lock(&pythons->lock);
    sp_error *error = keyed_add(&pythons->by_pid, pid, python);
    __atomic_store_n(&pythons->count, pythons->by_pid.count, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pythons->lock);
    return error;
}

void pythons_remove(struct pythons *pythons, uint32_t pid)
{
    struct python *python = keyed_find(&pythons->by_pid, pid);
    if (!python)
        return;
    pthread_mutex_lock(&pythons->lock);
    keyed_remove(&pythons->by_pid, python);
    __atomic_store_n(&pythons->count, pythons->by_pid.count, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pythons->lock);
}

/* A deleted program, as after an upgrade, is still reachable as `exe`; a library only for root. */
static int open_mapped(const struct event *event)
{
    const char *mapped = (const char *)event->text.data;
    char path[PATH_MAX], program[PATH_MAX] = "";
    path_format(path, "/proc/%u/exe", event->pid);
    if (readlink(path, program, sizeof program - 1) > 0 && equal(program, mapped))
        return open_regular(path, 0);
    int fd = path_format(path, "/proc/%u/root%s", event->pid, mapped) ? open_regular(path, 0) : -1;
    path_format(path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, event->pid, event->map.start,
                event->map.start + event->map.size);
    return fd >= 0 ? fd : open_regular(path, 0);
}

/* *binary is NULL if the file cannot be opened through this process, which may have exited. */
static sp_error *find_binary(struct pythons *pythons, const struct event *event,
                             const struct python_binary **binary)
{
    SCOPED_TEXT key = {0};
    text_printf(&key, "%" PRIu64 " %s %s", event->map.inode, event->map.build_id,
                (const char *)event->text.data);
    TRY(text_check(&key));
    uint32_t id = interner_find(&pythons->files, key.chars.items, key.chars.count);
    SCOPED_FD fd = id == NO_ID ? open_mapped(event) : -1;
    if (fd >= 0) {
        TRY(vec_push(&pythons->binaries, python_binary_in(fd)));
        TRY(intern(&pythons->files, key.chars.items, key.chars.count, &id));
    }
    *binary = id == NO_ID ? NULL : &pythons->binaries.items[id];
    return NULL;
}

/* A process keeps its first interpreter, as an extension may link to a second that never runs. But
 * a library can be unloaded, and then it or another be loaded. */
static bool is_replaced(const struct python *known, const struct python *added, uint32_t tid)
{
    char byte;
    bool is_same_file = known->runtime - known->evaluator == added->runtime - added->evaluator;
    return is_same_file
               ? known->runtime != added->runtime
               : !memory_read(tid, known->evaluator, &byte, sizeof byte) ||
                     (known->code_start < added->code_end && added->code_start < known->code_end);
}

static sp_error *observe_map(struct pythons *pythons, const struct event *event,
                             bool is_new_program)
{
    const struct map_event *map = &event->map;
    const struct python_binary *binary = NULL;
    if (event->pid != KERNEL_PID && *event->text.data == '/' && event->text.data[1] != '/')
        TRY(find_binary(pythons, event, &binary));
    if (binary && *binary->problem && !pythons->problem.chars.count)
        text_printf(&pythons->problem, "%s is %s", (const char *)event->text.data, binary->problem);
    /* A loader may first map the whole file, at another distance from the code. */
    if (!binary || !binary->layout.minor || map->offset + map->size <= binary->code_offset ||
        map->offset >= binary->code_offset + binary->code_end - binary->code_start)
        return text_check(&pythons->problem);
    uint64_t bias = map->start - map->offset + binary->code_offset - binary->code_start;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age = is_new_program ? 0 : process_age(event->pid);
    struct python added = {binary->layout,           binary->runtime + bias,
                           binary->evaluator + bias, binary->code_start + bias,
                           binary->code_end + bias,  ns_of(now) - age};
    const struct python *known = keyed_find(&pythons->by_pid, event->pid);
    return !known || is_replaced(known, &added, event->tid) ? add(pythons, event->pid, added)
                                                            : NULL;
}

sp_error *pythons_observe(struct pythons *pythons, const struct event *event, bool is_new_program)
{
    struct python parents;
    if (event->kind == EVENT_MAP)
        return observe_map(pythons, event, is_new_program);
    if (event->kind == EVENT_NAME && event->name.is_exec)
        pythons_remove(pythons, event->pid);
    return event->kind == EVENT_FORK && event->pid != event->fork.parent_pid &&
                   pythons_find(pythons, event->fork.parent_pid, &parents)
               ? add(pythons, event->pid, parents)
               : NULL;
}

bool python_may_be_running(const struct python *python, const struct event *sample)
{
    uint64_t size = python->code_end - python->code_start, word = sample->capture.registers.pc;
    for (size_t at = 0; word - python->code_start >= size; at += sizeof word) {
        if (at + sizeof word > sample->stack.size)
            return false;
        memcpy(&word, sample->stack.data + at, sizeof word);
    }
    return true;
}
