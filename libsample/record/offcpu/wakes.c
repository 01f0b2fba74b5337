#include "wakes.h"

#include "libsample/record/os/procfs.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORMAT_FILE "events/sched/sched_waking/format"
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCu /* PROC_PID_INIT_INO */
enum { IN_HARD_INTERRUPT = 0x08, IN_SOFT_INTERRUPT = 0x10 };

/* If tracefs is not mounted, use a detached mount, which leaves nothing behind. */
static int open_format(void)
{
    int fd = open("/sys/kernel/tracing/" FORMAT_FILE, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    SCOPED_FD context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    SCOPED_FD root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    return root < 0 ? -1 : openat(root, FORMAT_FILE, O_RDONLY | O_CLOEXEC);
}

static bool decode_wake(void *context, struct event *event)
{
    const struct wakes *wakes = context;
    uint32_t woken;
    if (event->kind != EVENT_SAMPLE)
        return false;
    struct bytes record = event->text;
    if (record.size < MAX(wakes->pid_offset + sizeof woken, wakes->flags_offset + 1))
        return false;
    memcpy(&woken, record.data + wakes->pid_offset, sizeof woken);
    unsigned flags = record.data[wakes->flags_offset];
    event->kind = EVENT_WAKE;
    event->text.size = 0;
    event->wake = (struct wake_event){woken, .from_interrupt = flags & IN_SOFT_INTERRUPT};
    return !(flags & IN_HARD_INTERRUPT);
}

sp_error *wakes_open(struct wakes *wakes, struct recorder *recorder, const id_vec *threads)
{
    char format[4096];
    struct stat pids;
    struct stream *stream = &wakes->stream;
    *stream = (struct stream){.recorder = recorder,
                              .attributes = dummy_event(),
                              .gap = GAP_IN_SWITCHES,
                              .wake_divisor = 4,
                              .context = wakes,
                              .accept = decode_wake};
    /* Records carry the woken thread's id in the initial pid namespace. */
    if (!recorder->sampling.sees_kernel || stat("/proc/self/ns/pid", &pids) != 0 ||
        pids.st_ino != INITIAL_PID_NAMESPACE)
        return NULL;
    SCOPED_FD fd = open_format();
    if (!read_again(fd, format, sizeof format))
        return NULL;
    wakes->flags_offset = number_after(format, " common_flags;\toffset:", 10);
    wakes->pid_offset = number_after(format, " pid;\toffset:", 10);
    stream->attributes.type = PERF_TYPE_TRACEPOINT;
    stream->attributes.config = number_after(format, "ID: ", 10);
    stream->attributes.sample_period = 1;
    stream->attributes.sample_type |= PERF_SAMPLE_RAW;
    stream->attributes.exclude_kernel = false;
    bool denied;
    if (wakes->pid_offset &&
        succeeded(stream_map(stream, recorder->sampling.switch_ring_size, MIN_RING, &denied)) &&
        succeeded(stream_open(stream, threads, &denied)))
        return stream_enable(stream);
    stream_free(stream);
    return NULL;
}
