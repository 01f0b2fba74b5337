#include "short_waits.h"

#include "libsample/record/clock.h"
#include "libsample/record/synthesize.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum reader_mode { READER_PAUSED, READER_ACTIVE, READER_ENDED };

/* A reader runs while ticks miss this share of the time on its CPU, and for a while after. */
enum { NOTABLE_PERCENT = 2 };
#define NOTABLE_MISS_NS (200 * NS_PER_US)
#define MAX_MISS_NS NS_PER_MS
/* A reader needs about this long, so it would only delay a shorter wait. */
#define MIN_READABLE_NS (40 * NS_PER_US)
/* A shorter gap is taken to be this long, or a wait that closely follows another would be so rare a
 * sample that it stood for hundreds. */
#define MIN_GAP_NS (60 * NS_PER_US)

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

struct switch_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time;
};

/* Peeks at the record that ends at `end`, whether or not the sampling thread has consumed it. */
static bool peek(const struct ring *ring, uint64_t end, struct switch_record *record)
{
    const uint8_t *data = (const uint8_t *)ring->header + ring->header->data_offset;
    for (size_t i = 0; i < sizeof *record; i += sizeof(uint64_t))
        memcpy((uint8_t *)record + i,
               data + ((end - sizeof *record + i) & (ring->header->data_size - 1)),
               sizeof(uint64_t));
    return record->header.type == PERF_RECORD_SWITCH && record->header.size == sizeof *record;
}

/* The first wait on this CPU since `armed_at`, as an event; its time is 0 if there is none. */
static struct event first_wait(const struct cpu_reader *self, int64_t armed_at)
{
    const struct ring *ring = &self->switches;
    struct event first = {0};
    struct switch_record record;
    uint64_t head = ring_head(ring);
    for (uint64_t end = head; head - end < ring->header->data_size / 2 && peek(ring, end, &record);
         end -= sizeof record) {
        int64_t time = (int64_t)record.time + self->all->switches->clock_offset;
        if (time < armed_at)
            break;
        if (record.header.misc == PERF_RECORD_MISC_SWITCH_OUT)
            first = event_about(EVENT_OFFCPU_SAMPLE, record.pid, record.tid, time);
    }
    return first;
}

/* Each ring of the bell costs the program an interrupt, so it is silent between uses. */
static void set_armed(struct cpu_reader *self, bool is_armed)
{
    if (self->is_armed == is_armed)
        return;
    self->is_armed = is_armed;
    ioctl(self->bell.fd, PERF_EVENT_IOC_PAUSE_OUTPUT, !is_armed);
    preempt_on_waking(!is_armed);
}

static struct event await_wait(struct cpu_reader *self, int64_t from)
{
    struct timespec due = timespec_of(from);
    struct event wait;
    if (monotonic_ns() < from) {
        set_armed(self, false);
        syscall(SYS_futex, &self->mode, FUTEX_WAIT_BITSET_PRIVATE, READER_ACTIVE, &due, NULL,
                FUTEX_BITSET_MATCH_ANY);
    }
    while (!(wait = first_wait(self, from)).time && LOAD(self->mode) == READER_ACTIVE) {
        set_armed(self, true);
        STORE(self->bell.header->data_tail, ring_head(&self->bell));
        poll((struct pollfd[]){{self->bell.fd, POLLIN, 0}, {self->all->end_signal, POLLIN, 0}}, 2,
             -1);
    }
    return wait;
}

/* Reading the status takes as long as all the rest, and could delay the thread's wake-up. So it is
 * reused for a few waits in the same call. NULL if the wait was over too soon. */
static const struct task_status *status_in_wait(struct cpu_reader *self, const struct event *event,
                                                uint64_t ring_head_before)
{
    enum { USES = 16 };
    const struct operands *operands = &self->reader.operands;
    uint64_t pc = event->capture.registers.pc,
             descriptor = operands->descriptor_count ? (uint64_t)*operands->descriptors : 0;
    struct seen_status *seen =
        &self->statuses[hash_int(pc + descriptor) % COUNT_OF(self->statuses)];
    if (!seen->uses_left || seen->pc != pc || seen->descriptor != descriptor) {
        *seen = (struct seen_status){pc, descriptor, .uses_left = 0};
        if (!task_status_read(event->pid, event->tid, &seen->status) || seen->status.state == 'R' ||
            ring_head(&self->switches) != ring_head_before)
            return NULL;
        seen->uses_left = USES;
    }
    seen->uses_left--;
    return &seen->status;
}

/* If this fails, the wait counts as unsampled. */
static sp_error *deliver(struct cpu_reader *self, struct event *event)
{
    struct short_waits *all = self->all;
    uint64_t began_at = event->time, head = ring_head(&self->switches);
    if (!wait_read(&self->reader, event))
        return NULL;
    wait_set_state(event, &self->reader.operands, status_in_wait(self, event, head));
    /* The ledger drops the sample if the thread has since begun another wait. */
    event->wait.read_at = began_at;
    event->wait.tick = event->time;
    event->wait.chance = CHANCE_BY_READER;
    SCOPED_MEMORY struct read_wait *read = malloc(sizeof *read);
    TRY(allocated(read));
    TRY(allocated(read->event = event_copy(event)));
    read->operands = self->reader.operands;
    read->next = LOAD(all->ready);
    while (!__atomic_compare_exchange_n(&all->ready, &read->next, read, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
        ;
    read = NULL;
    return NULL;
}

static bool is_selected(const struct schedule *arming, int64_t previous, int64_t start)
{
    return schedule_time(arming, schedule_count(arming, start)) > MIN(previous, start - MIN_GAP_NS);
}

static void sample_waits(struct cpu_reader *self)
{
    const struct schedule *arming = &self->all->arming;
    for (int64_t previous = monotonic_ns(); LOAD(self->mode) == READER_ACTIVE;) {
        int64_t next = schedule_time(arming, schedule_count(arming, previous) + 1);
        bool stays_armed = is_selected(arming, previous, monotonic_ns());
        struct event wait = await_wait(self, stays_armed ? previous + 1 : next);
        int64_t start = (int64_t)wait.time ?: monotonic_ns();
        STORE(self->reading_since, monotonic_ns());
        if (wait.time &&
            is_selected(arming, MAX(previous, LOAD(self->all->read_at[wait.tid % READ_THREADS])),
                        start)) {
            STORE(self->all->read_at[wait.tid % READ_THREADS], start);
            succeeded(deliver(self, &wait));
        }
        STORE(self->reading_since, INT64_MAX);
        previous = start;
    }
}

static void *run(void *context)
{
    struct cpu_reader *self = context;
    pthread_setname_np(pthread_self(), "wait reader");
    if (!pin_to_cpu((int)self->switches.cpu) || !preempt_on_waking(true))
        STORE(self->mode, READER_ENDED);
    while (LOAD(self->mode) != READER_ENDED) {
        sample_waits(self);
        set_armed(self, false);
        syscall(SYS_futex, &self->mode, FUTEX_WAIT_PRIVATE, READER_PAUSED, NULL);
    }
    return NULL;
}

sp_error *short_waits_open(struct short_waits *waits, const struct stream *switches,
                           const id_vec *threads)
{
    struct stream *bells = &waits->bells;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    bool denied;
    *bells = (struct stream){.recorder = switches->recorder, .attributes = dummy_event()};
    bells->attributes.context_switch = true;
    bells->attributes.sample_id_all = false;
    if (!succeeded(stream_map(bells, page, page, &denied)) ||
        !succeeded(stream_open(bells, threads, &denied)) ||
        (waits->end_signal = eventfd(0, EFD_CLOEXEC)) < 0) {
        stream_free(bells);
        return NULL;
    }
    stream_watch(bells, false);
    waits->switches = switches;
    TRY(allocate(waits->by_cpu, bells->rings.count));
    for (size_t cpu = 0; cpu < bells->rings.count; cpu++) {
        struct cpu_reader *reader = &waits->by_cpu[cpu];
        *reader = (struct cpu_reader){.all = waits,
                                      .switches = switches->rings.items[cpu].ring,
                                      .bell = bells->rings.items[cpu].ring,
                                      .reading_since = INT64_MAX};
        reader->mode =
            reader->switches.header && reader->bell.header ? READER_PAUSED : READER_ENDED;
        ioctl(reader->bell.fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
    }
    return stream_enable(bells);
}

struct wait_draw short_waits_note_start(struct short_waits *waits, uint32_t cpu, int64_t previous,
                                        int64_t time)
{
    if (!waits->by_cpu)
        return (struct wait_draw){0};
    struct cpu_reader *reader = &waits->by_cpu[cpu];
    previous = MAX(previous, reader->blocked_at);
    reader->blocked_at = time;
    if (LOAD(reader->mode) != READER_ACTIVE)
        return (struct wait_draw){0};
    const struct schedule *arming = &waits->arming;
    return (struct wait_draw){(float)schedule_chance(arming, MAX(time - previous, MIN_GAP_NS)),
                              is_selected(arming, previous, time)};
}

void short_waits_note_miss(struct short_waits *waits, uint32_t cpu, int64_t length)
{
    if (waits->by_cpu && length >= MIN_READABLE_NS)
        waits->by_cpu[cpu].missed_ns += MIN(length, NOTABLE_MISS_NS / 2);
}

static void change_mode(struct cpu_reader *reader, uint32_t from, uint32_t to)
{
    if (__atomic_compare_exchange_n(&reader->mode, &from, to, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &reader->mode, FUTEX_WAKE_PRIVATE, 1);
}

static void activate(struct cpu_reader *reader)
{
    if (!reader->is_started && LOAD(reader->mode) == READER_PAUSED)
        reader->is_started =
            succeeded(wait_reader_start(&reader->reader, reader->all->bells.recorder)) &&
            pthread_create(&reader->thread, NULL, run, reader) == 0;
    change_mode(reader, READER_PAUSED, reader->is_started ? READER_ACTIVE : READER_ENDED);
}

void short_waits_adjust(struct short_waits *waits, int64_t now)
{
    for (size_t cpu = 0; waits->by_cpu && cpu < waits->bells.rings.count; cpu++) {
        struct cpu_reader *reader = &waits->by_cpu[cpu];
        int64_t leaked = reader->aged_at ? (now - reader->aged_at) * NOTABLE_PERCENT / 100 : 0;
        reader->missed_ns = MIN(MAX(reader->missed_ns - leaked, 0), MAX_MISS_NS);
        reader->aged_at = now;
        if (reader->missed_ns >= NOTABLE_MISS_NS)
            activate(reader);
        else if (!reader->missed_ns)
            change_mode(reader, READER_ACTIVE, READER_PAUSED);
    }
}

static void read_waits_free(struct read_wait **list)
{
    while (*list) {
        struct read_wait *first = *list;
        *list = first->next;
        free(first->event);
        free(first);
    }
}

sp_error *short_waits_collect(struct short_waits *waits, struct offcpu_sampler *sampler)
{
    struct recorder *recorder = sampler->recorder;
    SCOPED_TEXT labels = {0};
    for (size_t cpu = 0; waits->by_cpu && cpu < waits->bells.rings.count; cpu++) {
        int64_t held = LOAD(waits->by_cpu[cpu].reading_since);
        recorder->complete_until = MIN(recorder->complete_until, held - 1);
    }
    SCOPED(read_waits_free)
    struct read_wait *list = __atomic_exchange_n(&waits->ready, NULL, __ATOMIC_SEQ_CST);
    for (struct read_wait *read = list; read; read = read->next) {
        TRY(offcpu_describe(sampler, &read->operands, read->event, &labels));
        TRY(recorder_post(recorder, read->event));
    }
    return NULL;
}

void short_waits_stop(struct short_waits *waits)
{
    if (!waits->by_cpu || waits->has_ended)
        return;
    for (size_t cpu = 0; cpu < waits->bells.rings.count; cpu++)
        change_mode(&waits->by_cpu[cpu], LOAD(waits->by_cpu[cpu].mode), READER_ENDED);
    eventfd_write(waits->end_signal, 1);
    for (size_t cpu = 0; cpu < waits->bells.rings.count; cpu++) {
        struct cpu_reader *reader = &waits->by_cpu[cpu];
        if (reader->is_started)
            pthread_join(reader->thread, NULL);
        wait_reader_free(&reader->reader);
    }
    close(waits->end_signal);
    waits->has_ended = true;
}

void short_waits_free(struct short_waits *waits)
{
    short_waits_stop(waits);
    free(TAKE(waits->by_cpu));
    read_waits_free(&waits->ready);
    stream_free(&waits->bells);
}
