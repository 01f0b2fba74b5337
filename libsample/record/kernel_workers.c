#include "kernel_workers.h"

#include "synthesize.h"
#include "task_table.h"

#include "libsample/record/os/procfs.h"

/* A running thread's time advances at the kernel's tick, usually this often. */
#define POLL_NS (4 * NS_PER_MS)
/* A read takes about 10 us, so this keeps polling under 2% of a CPU however many there are. */
#define POLL_NS_PER_WORKER (500 * NS_PER_US)
/* Workers live for seconds, and a late start loses none of their time. */
#define SEARCH_NS (20 * NS_PER_MS)
enum { PROCESSES_PER_SEARCH = 16 };

struct worker {
    uint32_t pid, tid;
    int64_t cpu_ns;
    bool is_announced; /* by this source, which must then report its exit too */
};

struct kernel_workers {
    KEYED(struct worker) list;
    int64_t polled_at, searched_at;
    size_t next_to_search;
    bool are_busy;
};

bool kernel_workers_are_unsampled(const struct recorder *recorder)
{
    const struct sampling *sampling = &recorder->sampling;
    return sampling->period_ns && !recorder->options->whole_machine &&
           (!sampling->sees_kernel || sampling->stops_threads);
}

static bool read_cpu_time(const struct worker *worker, int64_t *ns)
{
    char text[80];
    if (!task_read(worker->pid, worker->tid, "schedstat", text, sizeof text))
        return false;
    *ns = strtoll(text, NULL, 10);
    return true;
}

static sp_error *add_if_worker(struct kernel_workers *self, uint32_t pid, uint32_t tid,
                               bool predates_recording)
{
    struct worker worker = {.pid = pid, .tid = tid};
    if (tid == pid || keyed_find(&self->list, tid) || !task_is_kernel_worker(pid, tid))
        return NULL;
    if (predates_recording)
        read_cpu_time(&worker, &worker.cpu_ns);
    self->are_busy = true;
    return keyed_add(&self->list, tid, worker);
}

static sp_error *search_process(struct source *source, uint32_t pid, bool predates_recording)
{
    SCOPED_MEMORY id_vec threads = {0};
    TRY(list_tasks(pid, &threads));
    vec_each (tid, &threads)
        if (!keyed_find(&source->recorder->task_table->threads, *tid))
            TRY(add_if_worker(source->state, pid, *tid, predates_recording));
    return NULL;
}

static sp_error *start(struct source *source)
{
    vec_each (pid, &source->recorder->processes)
        TRY(search_process(source, *pid, true));
    return NULL;
}

/* A worker names itself as it starts, which perf reports. */
static sp_error *observe(struct source *source, const struct event *event)
{
    return event->kind == EVENT_NAME && !source->recorder->sampling.stops_threads
               ? add_if_worker(source->state, event->pid, event->tid, false)
               : NULL;
}

/* Under ptrace, the only sign is that a process has more threads than are known. */
static sp_error *search(struct source *source)
{
    struct kernel_workers *self = source->state;
    const struct task_table *table = source->recorder->task_table;
    for (size_t i = 0; i < MIN(table->processes.count, (size_t)PROCESSES_PER_SEARCH); i++) {
        const struct followed_process *process =
            &table->processes.items[self->next_to_search++ % table->processes.count];
        uint32_t known = process->thread_count;
        vec_each (worker, &self->list)
            known += worker->pid == process->pid && !keyed_find(&table->threads, worker->tid);
        if (process_thread_count(process->pid) > known)
            TRY(search_process(source, process->pid, false));
    }
    return NULL;
}

static sp_error *post_time(struct recorder *recorder, struct worker *worker, int64_t cpu_ns)
{
    struct task_status status;
    if (recorder->sampling.stops_threads && !worker->is_announced &&
        task_status_read(worker->pid, worker->tid, &status)) {
        TRY(synthesize_name(recorder, worker->pid, worker->tid, 0, status.name, false));
        worker->is_announced = true;
    }
    struct event event = event_about(EVENT_UNSAMPLED, worker->pid, worker->tid, 0);
    event.unsampled.cause = UNSAMPLED_KERNEL_WORKER;
    event.unsampled.amount = cpu_ns - worker->cpu_ns;
    worker->cpu_ns = cpu_ns;
    /* The ptrace engine's total is the sum of its threads' times. */
    recorder->counted += recorder->sampling.stops_threads ? event.unsampled.amount : 0;
    return recorder_post(recorder, &event);
}

static sp_error *poll_workers(struct source *source)
{
    struct kernel_workers *self = source->state;
    self->are_busy = false;
    for (size_t i = self->list.count; i-- > 0;) {
        struct worker *worker = &self->list.items[i];
        struct event exit = event_about(EVENT_EXIT, worker->pid, worker->tid, 0);
        int64_t cpu_ns;
        if (!read_cpu_time(worker, &cpu_ns)) {
            if (worker->is_announced)
                TRY(recorder_post(source->recorder, &exit));
            keyed_remove(&self->list, worker);
        } else if (cpu_ns > worker->cpu_ns) {
            self->are_busy = true;
            TRY(post_time(source->recorder, worker, cpu_ns));
        }
    }
    return NULL;
}

static int64_t next_poll(const struct kernel_workers *self)
{
    return self->polled_at + MAX(POLL_NS, (int64_t)self->list.count * POLL_NS_PER_WORKER);
}

/* Idle workers are polled only in rounds that run anyway. */
static int64_t deadline(struct source *source, int64_t now)
{
    const struct kernel_workers *self = source->state;
    (void)now;
    return self->are_busy ? next_poll(self) : INT64_MAX;
}

static sp_error *act(struct source *source, int64_t now)
{
    struct kernel_workers *self = source->state;
    if (source->recorder->sampling.stops_threads && now >= self->searched_at + SEARCH_NS) {
        self->searched_at = now;
        TRY(search(source));
    }
    if (now < next_poll(self))
        return NULL;
    self->polled_at = now;
    return poll_workers(source);
}

static void release(struct source *source)
{
    struct kernel_workers *self = source->state;
    keyed_free(&self->list);
}

const struct source_kind kernel_workers_source = {.name = "kernel workers",
                                                  .state_size = sizeof(struct kernel_workers),
                                                  .start = start,
                                                  .deadline = deadline,
                                                  .observe = observe,
                                                  .act = act,
                                                  .count = poll_workers,
                                                  .stop = poll_workers,
                                                  .free = release};
