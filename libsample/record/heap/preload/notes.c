#include "notes.h"

#include "identity.h"
#include "stack.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_NS UINT64_C(10000000000)
enum { NAP_NS = 100000, SAMPLES_PER_DOUBLING = 256 };

static struct shared_lanes *shared;
static bool is_impatient; /* the recorder has stood still, and nothing waits for it any more */
static unsigned mapping_changes = 1, told_changes;

uint64_t notes_clock(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The kernel takes the owner's id out of a robust mutex when that thread dies. */
bool notes_are_read(void)
{
    return shared &&
           __atomic_load_n(&shared->recorder.__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

uint64_t notes_rate(void)
{
    uint64_t rate = shared->first_rate;
    for (uint64_t left = __atomic_load_n(&shared->samples, __ATOMIC_RELAXED) / SAMPLES_PER_DOUBLING;
         left && rate < shared->rate; left--)
        rate *= 2;
    return rate;
}

bool notes_are_exact(void)
{
    return shared && shared->rate == 1;
}

void note_dropped(void)
{
    __atomic_add_fetch(&shared->dropped, 1, __ATOMIC_RELAXED);
}

void note_blind_spot(enum blind_spot spot)
{
    if (shared)
        __atomic_or_fetch(&shared->blind_spots, spot, __ATOMIC_RELAXED);
}

struct draft {
    struct lane_ends *lane;
    struct heap_note *note; /* NULL if there is no room */
    uint64_t head;
};

static struct draft try_lane(size_t index, uint32_t tid)
{
    struct lane_ends *lane = &shared->ends[index];
    if (!__atomic_compare_exchange_n(&lane->writer, &(uint32_t){0}, tid, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return (struct draft){0};
    uint64_t head = lane->head, to_end = LANE_SIZE - head % LANE_SIZE,
             skipped = to_end < LARGEST_NOTE + sizeof(struct heap_note) ? to_end : 0;
    if (head + skipped + LARGEST_NOTE - __atomic_load_n(&lane->tail, __ATOMIC_ACQUIRE) >
        LANE_SIZE) {
        __atomic_store_n(&lane->writer, 0, __ATOMIC_RELEASE);
        return (struct draft){0};
    }
    uint8_t *ring = shared->rings[index];
    if (skipped)
        *(struct heap_note *)(ring + head % LANE_SIZE) =
            (struct heap_note){(uint32_t)skipped, .kind = NOTE_WRAP};
    return (struct draft){lane, (struct heap_note *)(ring + (head + skipped) % LANE_SIZE),
                          head + skipped};
}

static uint64_t bytes_read(void)
{
    uint64_t sum = 0;
    for (size_t index = 0; index < LANE_COUNT; index++)
        sum += __atomic_load_n(&shared->ends[index].tail, __ATOMIC_RELAXED);
    return sum;
}

/* False once the recorder has read nothing for too long; other threads may just be quicker. */
static bool wait_for_room(uint64_t *since, uint64_t *read_then)
{
    uint64_t read_now = bytes_read(), now = notes_clock();
    if (!*since || read_now != *read_then)
        *since = now;
    *read_then = read_now;
    if (__atomic_load_n(&is_impatient, __ATOMIC_RELAXED) || now - *since > PATIENCE_NS) {
        __atomic_store_n(&is_impatient, true, __ATOMIC_RELAXED);
        note_dropped();
        return false;
    }
    syscall(SYS_nanosleep, &(struct timespec){0, NAP_NS}, NULL);
    return true;
}

static struct draft begin(enum note_kind kind, const void *address)
{
    struct identity ids = identity_of_thread();
    if (!ids.tid) {
        note_blind_spot(BLIND_IN_NAMESPACE);
        return (struct draft){0};
    }
    for (uint64_t since = 0, read_then = 0; notes_are_read();) {
        for (size_t index = 0; index < LANE_COUNT; index++) {
            struct draft draft = try_lane(index, ids.tid);
            if (!draft.note)
                continue;
            *draft.note = (struct heap_note){
                sizeof *draft.note, kind, ids.pid, ids.tid, notes_clock(), (uintptr_t)address};
            __atomic_store_n(&is_impatient, false, __ATOMIC_RELAXED);
            return draft;
        }
        if (!wait_for_room(&since, &read_then))
            break;
    }
    return (struct draft){0};
}

static void send(struct draft draft)
{
    if (!draft.note)
        return;
    __atomic_store_n(&draft.lane->head, draft.head + note_stride(draft.note->size),
                     __ATOMIC_RELEASE);
    __atomic_store_n(&draft.lane->writer, 0, __ATOMIC_RELEASE);
}

void notes_suspect_mappings(void)
{
    __atomic_add_fetch(&mapping_changes, 1, __ATOMIC_RELAXED);
}

/* The kernel gives whole lines to a buffer as large as this. */
static void note_mappings(void)
{
    unsigned changes = __atomic_load_n(&mapping_changes, __ATOMIC_RELAXED);
    if (!shared->wants_mappings || changes == __atomic_load_n(&told_changes, __ATOMIC_RELAXED))
        return;
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (long size = 1; size > 0;) {
        struct draft draft = begin(NOTE_MAPPINGS, NULL);
        size = draft.note ? syscall(SYS_read, fd, draft.note + 1, LARGEST_PAYLOAD) : 0;
        if (size > 0)
            draft.note->size += (uint32_t)size;
        send(draft);
    }
    syscall(SYS_close, fd);
    __atomic_store_n(&told_changes, changes, __ATOMIC_RELAXED);
}

void note_allocation(const void *address, size_t bytes, uint64_t rate)
{
    note_mappings();
    struct draft draft = begin(NOTE_ALLOCATION, address);
    if (!draft.note)
        return;
    struct noted_stack *stack = (struct noted_stack *)(draft.note + 1);
    stack->bytes = bytes;
    stack->rate = rate;
    draft.note->size += (uint32_t)(sizeof *stack + stack_capture(stack, shared->stack_size));
    if (rate < shared->rate)
        __atomic_add_fetch(&shared->samples, 1, __ATOMIC_RELAXED);
    send(draft);
}

void note_free(const void *address, uint64_t time)
{
    struct draft draft = begin(NOTE_FREE, address);
    if (draft.note && time)
        draft.note->time = time;
    send(draft);
}

/* A shell may have a getenv of its own, which is not ready yet. */
static const char *find_variable(void)
{
    static const char start[] = LANES_VARIABLE "=";
    for (char **entry = environ; *entry; entry++) {
        size_t same = 0;
        while (start[same] && start[same] == (*entry)[same])
            same++;
        if (!start[same])
            return *entry + same;
    }
    return NULL;
}

bool notes_open(void)
{
    const char *path = find_variable();
    uint64_t inode = 0;
    for (; path && *path >= '0' && *path <= '9'; path++)
        inode = 10 * inode + (uint64_t)(*path - '0');
    /* The path has the recorder's id, which may be another process's by now. */
    struct stat file;
    if (!path || *path++ != ':' || syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0) != 0 ||
        file.st_ino != inode || file.st_size != sizeof *shared)
        return false;
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    void *memory =
        (void *)syscall(SYS_mmap, NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);
    syscall(SYS_close, fd);
    shared = memory == MAP_FAILED ? NULL : memory;
    identity_start();
    send(begin(NOTE_START, NULL));
    return notes_are_read();
}
