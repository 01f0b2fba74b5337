#include "rings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* The seals prevent truncation of the file, which would make both sides fault. */
static sp_error *share(const char *name, size_t size, int *fd, void **memory)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *mapped = *fd < 0 || ftruncate(*fd, (off_t)size) != 0 ||
                           fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (mapped == MAP_FAILED)
        return error_system("cannot share memory with the command");
    *memory = mapped;
    return NULL;
}

sp_error *ring_reader_open(struct ring_reader *reader)
{
    *reader = (struct ring_reader){.control_fd = -1, .rings_fd = -1, .started_at = monotonic_ns()};
    TRY(share("libsample-heap", sizeof *reader->rings, &reader->rings_fd, (void **)&reader->rings));
    TRY(share("libsample-control", sizeof *reader->control, &reader->control_fd,
              (void **)&reader->control));
    struct heap_control *control = reader->control;
    snprintf(control->rings_path, sizeof control->rings_path, "/proc/%d/fd/%d", getpid(),
             reader->rings_fd);
    for (size_t ring = 0; ring < RING_COUNT; ring++)
        reader->tails[ring] = reader->rings->ends[ring].head = FIRST_POSITION;
    ring_reader_publish(reader);
    control->read_at = (uint64_t)reader->started_at;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if ((errno = pthread_mutex_init(&control->recorder, &attributes)) ||
        (errno = pthread_mutex_lock(&control->recorder)))
        return error_system("cannot share a lock with the command");
    return NULL;
}

void ring_reader_close(struct ring_reader *reader)
{
    if (reader->control) {
        pthread_mutex_unlock(&reader->control->recorder);
        munmap(reader->control, sizeof *reader->control);
    }
    if (reader->rings)
        munmap(reader->rings, sizeof *reader->rings);
    release_fd(&reader->control_fd);
    release_fd(&reader->rings_fd);
}

/* Leaves *event NULL if there is no valid message at `position`. */
static sp_error *copy_message(const uint8_t *ring, uint64_t position, uint64_t head,
                              struct event **event)
{
    const struct message *shared = (const struct message *)(ring + position % RING_SIZE);
    uint32_t size = __atomic_load_n(&shared->size, __ATOMIC_RELAXED);
    if (head - position > RING_SIZE || size > MIN(head - position, (uint64_t)MAX_MESSAGE_SIZE) ||
        size < sizeof *shared || size % 8)
        return NULL;
    SCOPED_MEMORY struct event *copy = event_copy(
        &(struct event){.kind = EVENT_HEAP_MESSAGE, .stack = {(const uint8_t *)shared, size}});
    TRY(allocated(copy));
    const struct message *message = (const struct message *)copy->stack.data;
    if (message->size == size && message->checksum == message_checksum(message, size, position))
        *event = TAKE(copy);
    return NULL;
}

static sp_error *read_ring(struct ring_reader *reader, struct recorder *recorder, size_t ring,
                           int64_t now, uint64_t *bytes)
{
    uint64_t head = __atomic_load_n(&reader->rings->ends[ring].head, __ATOMIC_ACQUIRE) / 8 * 8,
             *tail = &reader->tails[ring];
    while (*tail != head) {
        SCOPED_MEMORY struct event *event = NULL;
        uint64_t position = next_position(*tail);
        TRY(copy_message(reader->rings->data[ring], position, head, &event));
        if (!event) {
            reader->damaged++;
            *tail = head;
            break;
        }
        const struct message *message = (const struct message *)event->stack.data;
        int64_t time = (int64_t)message->time;
        /* Leave a newer message for the next read. Impossible times are from a time namespace. */
        if (time > now && time <= monotonic_ns())
            break;
        event->time = (uint64_t)(time < reader->started_at || time > now ? now : time);
        reader->requests += message->flags != 0;
        *bytes += message->size;
        *tail = position + message->size;
        TRY(event_queue_push_owned(&recorder->queue, TAKE(event)));
    }
    return NULL;
}

sp_error *ring_reader_read(struct ring_reader *reader, struct recorder *recorder, int64_t now,
                           uint64_t *bytes)
{
    __atomic_store_n(&reader->control->read_at, (uint64_t)now, __ATOMIC_SEQ_CST);
    for (size_t ring = 0; ring < RING_COUNT; ring++)
        TRY(read_ring(reader, recorder, ring, now, bytes));
    return NULL;
}

void ring_reader_publish(struct ring_reader *reader)
{
    for (size_t ring = 0; ring < RING_COUNT; ring++)
        if (reader->control->tails[ring] != reader->tails[ring])
            __atomic_store_n(&reader->control->tails[ring], reader->tails[ring], __ATOMIC_RELEASE);
}

void ring_reader_unlock(struct ring_reader *reader, uint64_t token)
{
    for (size_t ring = 0; ring < RING_COUNT; ring++)
        __atomic_compare_exchange_n(&reader->rings->ends[ring].writer, &(uint64_t){token}, 0, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

uint64_t ring_reader_dropped(struct ring_reader *reader)
{
    uint64_t count = __atomic_load_n(&reader->rings->dropped, __ATOMIC_RELAXED),
             check = __atomic_load_n(&reader->rings->dropped_check, __ATOMIC_RELAXED);
    bool is_valid = check == count * DROPPED_CHECK_STEP;
    reader->damaged += !is_valid;
    return is_valid ? count : 0;
}
