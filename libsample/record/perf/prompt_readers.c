#include "prompt_readers.h"

#include "libsample/record/channel.h"
#include "libsample/record/clock.h"
#include "libsample/record/os/procfs.h"
#include "libsample/unwind/stack_copy.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>

/* The kernel's copy, the signal and the switch take a few microseconds, or 40 in a nested virtual
 * machine. A reader that does not preempt waits for the end of a slice, which takes far longer. */
#define FIRST_QUICK_DELAY_NS (40 * NS_PER_US)
#define MAX_QUICK_DELAY_NS (100 * NS_PER_US)
/* Samples wait this long for a reader, which is ample for the deepest stack. */
#define MAX_READ_NS (4 * NS_PER_MS)
enum { COMPARED_BYTES = 512 };

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

/* How often the thread has been given a CPU; 0 if unknown. */
static uint64_t count_slices(struct prompt_reader *self, const struct event *sample)
{
    char text[80];
    struct open_schedstat *cached = &self->schedstats[sample->tid % OPEN_SCHEDSTATS];
    if (cached->tid != sample->tid || !read_again(cached->fd, text, sizeof text)) {
        if (cached->tid)
            release_fd(&cached->fd);
        *cached =
            (struct open_schedstat){sample->tid, task_open(sample->pid, sample->tid, "schedstat")};
        if (!read_again(cached->fd, text, sizeof text))
            return 0;
    }
    return strtoull(strrchr(text, ' ') ?: "", NULL, 10);
}

/* Also moves `quick_delay_ns` towards the first quartile of the delays. */
static bool is_prompt(struct prompt_reader *self, const struct event *sample)
{
    enum { STEPS = 64, TOLERANCE = 3 };
    int64_t delay = monotonic_ns() - (int64_t)sample->time, quick = self->quick_delay_ns;
    self->quick_delay_ns =
        MIN(quick + (delay > quick ? 1 : -3) * quick / STEPS, MAX_QUICK_DELAY_NS);
    return delay <= TOLERANCE * quick;
}

static sp_error *deliver(struct prompt_readers *all, const struct event *read)
{
    SCOPED_MEMORY struct saved_event *saved = NULL;
    TRY(allocate(saved, 1));
    TRY(allocated(saved->event = event_copy(read)));
    saved_events_push(&all->ready, TAKE(saved));
    return NULL;
}

/* The delivered event has the red zone as its `stack`. */
static sp_error *read_for(struct prompt_reader *self, struct event *sample)
{
    struct python python;
    bool reads_red_zone = LOAD(self->all->read_red_zone);
    if (!reads_red_zone && !pythons_find(self->python.pythons, sample->pid, &python))
        return NULL;
    uint64_t slices = count_slices(self, sample);
    if (!is_prompt(self, sample))
        return NULL;
    TRY(python_read(&self->python, sample));
    uint8_t top[RED_ZONE + COMPARED_BYTES];
    size_t below = reads_red_zone ? RED_ZONE : 0,
           compared = MIN(sample->stack.size, (size_t)COMPARED_BYTES);
    uint64_t sp = sample->capture.registers.values[arch_host()->sp];
    bool stood_still = memory_read(sample->tid, sp - below, top, below + compared) &&
                       memcmp(top + below, sample->stack.data, compared) == 0 &&
                       count_slices(self, sample) == slices;
    if (!stood_still && sample->capture.interpreter != INTERPRETER_DENIED)
        return NULL;
    struct event read = *sample;
    read.chain = (struct bytes){0};
    read.stack = (struct bytes){top, stood_still ? below : 0};
    return deliver(self->all, &read);
}

static sp_error *read_latest(struct prompt_reader *self, uint64_t head)
{
    const struct stream *samples = self->all->samples;
    struct perf_layout layout = stream_layout(samples);
    struct event sample;
    if (!ring_peek_last_sample(&self->ring, &layout, LOAD(self->done_until), head, self->joined,
                               &sample) ||
        !sample.capture.has_registers || !sample.stack.size ||
        LOAD(self->redundant[sample.sample.counter % REDUNDANT_COUNTERS]) == sample.sample.counter)
        return NULL;
    sample.time += (uint64_t)samples->clock_offset;
    return read_for(self, &sample);
}

static void *run(void *context)
{
    struct prompt_reader *self = context;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_setname_np(pthread_self(), "prompt reader");
    if (sched_getscheduler(0) == SCHED_BATCH)
        preempt_on_waking(true);
    bool has_cpu = pin_to_cpu((int)self->ring.cpu);
    STORE(self->tid, has_cpu ? gettid() : -1);
    while (!LOAD(self->all->must_end)) {
        uint64_t head = ring_head(&self->ring);
        /* After a failure, the sample counts as unread. */
        succeeded(read_latest(self, head));
        STORE(self->done_until, head);
        if (head - LOAD(self->ring.header->data_tail) >= self->ring.header->data_size / 2)
            eventfd_write(self->all->full_signal, 1);
        sigwaitinfo(&signals, NULL);
    }
    return NULL;
}

/* They inherit the sampling thread's short slice and priority. */
static sp_error *start_readers(struct prompt_readers *readers)
{
    const struct stream *samples = readers->samples;
    TRY(allocate(readers->by_cpu, samples->rings.count));
    if ((readers->full_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_system("cannot start the readers of samples");
    TRY(recorder_watch(samples->recorder, readers->full_signal, &readers->full_slot));
    for (size_t cpu = 0; cpu < samples->rings.count; cpu++) {
        struct prompt_reader *reader = &readers->by_cpu[cpu];
        *reader = (struct prompt_reader){
            readers, samples->rings.items[cpu].ring, .quick_delay_ns = FIRST_QUICK_DELAY_NS,
            .python = {&samples->recorder->pythons, .reads_gil = samples->recorder->options->wall}};
        if (!reader->ring.header)
            continue;
        reader->done_until = ring_head(&reader->ring);
        TRY(allocate(reader->joined, MAX_PERF_RECORD));
        reader->is_started = pthread_create(&reader->thread, NULL, run, reader) == 0;
    }
    return NULL;
}

/* An inherited counter signals through its parent's descriptor. */
static void set_signalling(const struct prompt_readers *readers, struct counter *counter)
{
    struct f_owner_ex owner = {F_OWNER_TID, LOAD(readers->by_cpu[counter->cpu].tid)};
    if (owner.pid <= 0 || counter->is_signalling == readers->are_signalled)
        return;
    counter->is_signalling = readers->are_signalled;
    if (fcntl(counter->fd, F_SETOWN_EX, &owner) == 0)
        fcntl(counter->fd, F_SETFL, readers->are_signalled ? O_ASYNC : 0);
}

sp_error *prompt_readers_adjust(struct prompt_readers *readers)
{
    struct recorder *recorder = readers->samples->recorder;
    STORE(readers->read_red_zone, LOAD(recorder->channel->wants_red_zone));
    bool were_signalled = readers->are_signalled;
    readers->are_signalled = recorder->pythons.by_pid.count || readers->read_red_zone;
    if (!were_signalled && !readers->are_signalled)
        return NULL;
    if (!readers->by_cpu)
        TRY(start_readers(readers));
    vec_each (counter, &readers->samples->counters)
        set_signalling(readers, counter);
    /* Each signal also wakes whoever polls the ring, so the reader says when it is filling. */
    for (size_t cpu = 0; cpu < readers->samples->rings.count; cpu++) {
        const struct stream_ring *ring = &readers->samples->rings.items[cpu];
        bool has_reader = readers->are_signalled && LOAD(readers->by_cpu[cpu].tid) > 0;
        recorder->watched.items[ring->slot].fd = has_reader ? -1 : ring->ring.fd;
    }
    return NULL;
}

void prompt_readers_note_dropped(struct prompt_readers *readers, const struct event *sample)
{
    uint64_t id = sample->sample.counter;
    if (readers->by_cpu)
        STORE(readers->by_cpu[sample->sample.cpu].redundant[id % REDUNDANT_COUNTERS], id);
}

sp_error *prompt_readers_collect(struct prompt_readers *readers, int64_t now)
{
    struct recorder *recorder = readers->samples->recorder;
    for (size_t cpu = 0; readers->are_signalled && cpu < readers->samples->rings.count; cpu++) {
        struct prompt_reader *reader = &readers->by_cpu[cpu];
        if (LOAD(reader->tid) > 0 && LOAD(reader->done_until) != ring_head(&reader->ring))
            recorder->complete_until = MIN(recorder->complete_until, now - MAX_READ_NS);
    }
    if (readers->by_cpu && recorder->watched.items[readers->full_slot].revents)
        eventfd_read(readers->full_signal, &(eventfd_t){0});
    SCOPED(saved_events_free)
    struct saved_event *list = __atomic_exchange_n(&readers->ready, NULL, __ATOMIC_SEQ_CST);
    for (struct saved_event *saved = list; saved; saved = saved->next)
        TRY(event_queue_push_owned(&readers->reads, TAKE(saved->event)));
    return NULL;
}

static sp_error *post_with_read(struct recorder *recorder, struct event *sample,
                                const struct event *read)
{
    struct event whole = *sample;
    SCOPED_MEMORY byte_vec stack = {0};
    if (read->stack.size) {
        TRY(vec_append(&stack, read->stack.data, read->stack.size));
        TRY(vec_append(&stack, sample->stack.data, sample->stack.size));
        whole.stack = bytes_of(&stack);
        whole.capture.below_sp = (uint8_t)read->stack.size;
    }
    whole.interpreted = read->interpreted;
    whole.capture.interpreter = read->capture.interpreter;
    whole.capture.was_read_promptly = true;
    whole.sample.held[0] = read->sample.held[0];
    sample->kind = EVENT_NONE;
    return recorder_post(recorder, &whole);
}

sp_error *prompt_readers_complete(struct prompt_readers *readers, struct event *sample)
{
    struct recorder *recorder = readers->samples->recorder;
    if (sample->kind != EVENT_SAMPLE || sample->capture.was_read_promptly)
        return NULL;
    for (;;) {
        SCOPED_MEMORY struct event *read = event_queue_pop(&readers->reads, sample->time);
        if (!read)
            break;
        if (read->time == sample->time && read->tid == sample->tid)
            return post_with_read(recorder, sample, read);
    }
    struct python python;
    if (pythons_find(&recorder->pythons, sample->pid, &python) &&
        python_may_be_running(&python, sample))
        sample->capture.interpreter = INTERPRETER_LATE;
    return NULL;
}

void prompt_readers_stop(struct prompt_readers *readers)
{
    STORE(readers->must_end, true);
    for (size_t cpu = 0; readers->by_cpu && cpu < readers->samples->rings.count; cpu++) {
        struct prompt_reader *reader = &readers->by_cpu[cpu];
        if (!reader->is_started)
            continue;
        while (!LOAD(reader->tid))
            sched_yield();
        pthread_kill(reader->thread, SIGIO);
        pthread_join(reader->thread, NULL);
        reader->is_started = false;
    }
}

void prompt_readers_free(struct prompt_readers *readers)
{
    prompt_readers_stop(readers);
    for (size_t cpu = 0; readers->by_cpu && cpu < readers->samples->rings.count; cpu++) {
        struct prompt_reader *reader = &readers->by_cpu[cpu];
        python_reader_free(&reader->python);
        free(reader->joined);
        for (size_t i = 0; i < OPEN_SCHEDSTATS; i++)
            if (reader->schedstats[i].tid)
                release_fd(&reader->schedstats[i].fd);
    }
    if (readers->by_cpu)
        release_fd(&readers->full_signal);
    free(TAKE(readers->by_cpu));
    saved_events_free(&readers->ready);
    event_queue_free(&readers->reads);
}
