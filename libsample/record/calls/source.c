#include "source.h"

#include "calibration.h"
#include "locator.h"
#include "perf_breakpoints.h"
#include "throttle.h"

#include "libsample/record/ptrace/connection.h"
#include "libsample/record/synthesize.h"
#include "libsample/record/task_table.h"
#include "libsample/trace/calls/frames.h"

/* A script or a plugin host has probably got to the function by then. */
#define ABSENCE_ALERT_NS (3 * NS_PER_S)
/* glibc's loader passes its hook twice at the start, and never unloads what it has by then. */
enum { LOADER_STOPS_AT_START = 2 };

struct timed_process {
    uint32_t pid, parent_pid;
    struct location location;
    int loader_stops;
    bool is_for_life; /* the function cannot be unloaded */
    bool is_armed, has_new_code;
    bool was_attached;
    bool is_untraced; /* the tracer has left it or an ancestor */
    struct perf_breakpoints perf;
};

struct watched_calls {
    VEC(struct call_frame) frames;
    uint64_t returned_to; /* by the latest call */
};

struct calls {
    struct locator locator;
    struct call_costs costs;
    bool uses_perf;
    struct stream stream;
    KEYED(struct timed_process) processes;
    KEYED(struct watched_calls) threads; /* under perf */
    const char *function;                /* NULL until it is found */
    int64_t alert_at;                    /* if it is not found by then */
    int64_t lost;                        /* as counted by the events that were closed */
    struct throttle throttle;
    int64_t paused_at; /* 0 while counting */
    bool has_paused;
};

static bool accept_record(void *context, struct event *event)
{
    (void)context;
    if (event->kind == EVENT_SAMPLE)
        breakpoint_from_sample(event);
    event->kind = event->kind == EVENT_LOST ? EVENT_LOST_HITS : event->kind;
    return event->kind == EVENT_BREAKPOINT || event->kind == EVENT_LOST_HITS;
}

static sp_error *prepare_perf(struct source *source, bool *denied)
{
    struct calls *self = source->state;
    self->stream = (struct stream){.recorder = source->recorder,
                                   .attributes = breakpoint_attributes(0),
                                   .wake_divisor = 4,
                                   .accept = accept_record};
    TRY(calibrate_perf(&self->costs));
    self->throttle.cost_ns = self->costs.hit_ns;
    self->stream.attributes.read_format = FORMAT_LOST;
    SCOPED_FD trial = event_open(&self->stream.attributes, 0, UINT32_MAX, true);
    return stream_map(&self->stream, source->recorder->sampling.call_ring_size, MIN_RING, denied);
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct calls *self = source->state;
    const struct record_options *options = source->recorder->options;
    if (!arch_host()->read_effect)
        return error_argument("calls can be timed only on x86-64");
    self->uses_perf = !source->recorder->sampling.stops_threads;
    locator_init(&self->locator, options);
    if (recorder_follows_command(source->recorder))
        TRY(locator_check_command(&self->locator, options->command[0]));
    return self->uses_perf ? prepare_perf(source, denied)
                           : calibrate_ptrace(&self->costs, &self->throttle.cost_ns);
}

static sp_error *post_counting(struct source *source)
{
    const struct calls *self = source->state;
    return recorder_post(source->recorder,
                         &(struct event){EVENT_COUNTING, .text = event_text(self->function),
                                         .counting = {self->costs, self->paused_at != 0}});
}

static void disarm(struct calls *self, struct timed_process *process)
{
    self->lost += perf_breakpoints_close(&process->perf);
    process->is_armed = false;
}

static void remove_process(struct calls *self, struct timed_process *process)
{
    disarm(self, process);
    exit_choice_free(&process->perf.choice);
    keyed_remove(&self->processes, process);
}

/* Brings the process's breakpoints in line with its location, and lets it go on. */
static sp_error *arm(struct source *source, struct timed_process *process)
{
    struct calls *self = source->state;
    struct recorder *recorder = source->recorder;
    const struct searched_image *image = process->location.image;
    bool is_wanted = image && !self->paused_at,
         watches_loader = !process->is_for_life && !process->is_untraced &&
                          !(image && image->exits.entries.count == MAX_ENTRIES);
    struct placement placement = {process->pid, .hit_ns = self->costs.hit_ns,
                                  .loader = watches_loader ? process->location.loader_hook : 0};
    for (size_t i = 0; is_wanted && !self->uses_perf && i < image->exits.entries.count; i++)
        placement.entries[i] = image->exits.entries.items[i] + process->location.bias;
    placement.loops_to_entry = image && image->exits.loops_to_entry;
    sp_error *error = NULL;
    if (!is_wanted)
        disarm(self, process);
    else if (self->uses_perf && !process->is_armed)
        error = perf_breakpoints_open(&process->perf, &self->stream, process->pid,
                                      recorder->tracer && placement.loader);
    process->is_armed = is_wanted;
    return error_first(error,
                       recorder->tracer ? connection_place(recorder->tracer, &placement) : NULL);
}

static sp_error *relocate(struct source *source, struct timed_process *process)
{
    struct calls *self = source->state;
    struct location before = process->location, *now = &process->location;
    process->has_new_code = false;
    sp_error *error = locator_find(&self->locator, process->pid, now);
    if (now->image == before.image && now->bias == before.bias)
        return error;
    disarm(self, process);
    exit_choice_free(&process->perf.choice);
    if (!now->image)
        return error;
    const struct timed_process *parent = keyed_find(&self->processes, process->parent_pid);
    process->is_for_life |=
        now->image->is_program || process->loader_stops <= LOADER_STOPS_AT_START;
    TRY(exit_choice_start(&process->perf.choice, &now->image->exits, now->bias,
                          parent ? &parent->perf.choice : NULL));
    if (self->function)
        return NULL;
    self->function = now->image->found.items->name;
    return post_counting(source);
}

/* The program runs on without breakpoints, and a bad name fails the recording at its end. */
static sp_error *place(struct source *source, struct timed_process *process)
{
    struct recorder *recorder = source->recorder;
    sp_error *error = relocate(source, process);
    if (error && !recorder->failure)
        TRY(recorder_post_note(recorder, "calls-name", sp_error_message(error), true));
    recorder->failure = error_first(recorder->failure, error);
    sp_error *refusal = arm(source, process);
    if (!refusal && process->location.is_denied)
        refusal = error_argument("it is not dumpable, so its code cannot be read");
    error = refusal ? recorder_note(recorder, "calls-missed",
                                    "the calls of process %u were not counted: %s", process->pid,
                                    sp_error_message(refusal))
                    : NULL;
    sp_error_free(refusal);
    return error;
}

static sp_error *find_process(struct calls *self, uint32_t pid, struct timed_process **process)
{
    return keyed_find_or_add(&self->processes, pid, *process, (struct timed_process){.pid = pid});
}

static sp_error *start(struct source *source)
{
    struct calls *self = source->state;
    struct recorder *recorder = source->recorder;
    struct timed_process *process;
    self->alert_at = monotonic_ns() + ABSENCE_ALERT_NS;
    vec_each (pid, &recorder->processes) {
        TRY(find_process(self, *pid, &process));
        TRY(relocate(source, process));
    }
    if (recorder->processes.count && !self->function)
        return locator_explain_absence(&self->locator);
    vec_each (attached, &self->processes) {
        /* Watching the loader would interrupt every thread, and the function is already there. */
        attached->is_for_life = attached->was_attached = true;
        TRY(error_context(arm(source, attached), "cannot count the calls of process %u",
                          attached->pid));
    }
    return trace_enable_calls(recorder->trace, recorder->sampling.period_ns);
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct calls *self = source->state;
    return self->uses_perf ? stream_collect(&self->stream, now) : NULL;
}

static sp_error *classify_hit(struct calls *self, struct event *event)
{
    struct timed_process *process = keyed_find(&self->processes, event->pid);
    struct breakpoint_event *hit = &event->breakpoint;
    struct watched_calls *thread;
    if (!process || !process->location.image) {
        event->kind = EVENT_NONE;
        return NULL;
    }
    struct exit_choice *choice = &process->perf.choice;
    hit->is_entry = addresses_contain(&choice->exits->entries, hit->pc - choice->bias);
    hit->is_return_instruction = addresses_contain(&choice->exits->returns, hit->pc - choice->bias);
    hit->may_be_loop = choice->exits->loops_to_entry;
    TRY(keyed_find_or_add(&self->threads, event->tid, thread, (struct watched_calls){0}));
    enum call_fate fate = FATE_IS_GONE;
    bool is_useful = hit->pc == thread->returned_to;
    thread->returned_to = 0;
    for (; thread->frames.count &&
           (fate = call_fate(*vec_last(&thread->frames), hit)) >= FATE_RETURNS;
         thread->frames.count--) {
        exit_choice_note_end(choice, fate == FATE_RETURNS);
        is_useful |= fate == FATE_RETURNS;
        thread->returned_to = hit->is_return_instruction ? hit->top : 0;
    }
    if (!hit->is_entry || fate == FATE_LOOPS)
        return is_useful || hit->is_entry ? NULL : exit_choice_note_stray(choice, hit->pc);
    TRY(vec_push(&thread->frames, call_frame_at_entry(hit)));
    return exit_choice_note_call(choice, hit->top);
}

/* A timer that expires during a hit interrupts the thread at the breakpoint's address. */
static void disown_sample(const struct calls *self, struct event *sample)
{
    const struct timed_process *process = keyed_find(&self->processes, sample->pid);
    for (size_t i = 0; process && sample->capture.has_registers && i < BREAKPOINT_SLOTS; i++)
        if (process->perf.slots[i].address &&
            process->perf.slots[i].address == sample->capture.registers.pc) {
            sample->capture.source = STACK_MISSING;
            sample->capture.cause = UNSAMPLED_BREAKPOINTS;
        }
}

static sp_error *resolve(struct source *source, struct event *event)
{
    struct calls *self = source->state;
    int64_t time = (int64_t)event->time;
    if (event->kind == EVENT_HELD) {
        struct timed_process *process;
        TRY(find_process(self, event->pid, &process));
        process->loader_stops += event->held.is_at_loader;
        process->is_untraced = event->held.is_last;
        event->kind = EVENT_NONE;
        return place(source, process);
    }
    if (event->kind == EVENT_SAMPLE)
        disown_sample(self, event);
    if (event->kind != EVENT_BREAKPOINT)
        return NULL;
    if (self->paused_at && time > self->paused_at) {
        event->kind = EVENT_NONE;
        return NULL;
    }
    return self->uses_perf ? classify_hit(self, event) : NULL;
}

static sp_error *observe_fork(struct source *source, const struct event *event)
{
    struct calls *self = source->state;
    struct timed_process *child;
    TRY(find_process(self, event->pid, &child));
    const struct timed_process *parent = keyed_find(&self->processes, event->fork.parent_pid);
    child->parent_pid = event->fork.parent_pid;
    child->loader_stops = parent ? parent->loader_stops : 0;
    child->is_untraced = parent && parent->is_untraced;
    child->has_new_code = child->is_untraced || !source->recorder->tracer;
    return NULL;
}

/* No tracer watches the loader of a process that was attached to. */
static sp_error *observe_map(struct source *source, const struct event *event)
{
    struct timed_process *process;
    TRY(find_process(source->state, event->pid, &process));
    const struct location *location = &process->location;
    bool is_held = source->recorder->tracer && !process->is_untraced;
    if (!location->image)
        process->has_new_code |= !is_held;
    else if (!is_held || process->was_attached)
        process->has_new_code |=
            location->image->exits.entries.items[0] + location->bias - event->map.start <
            event->map.size;
    return NULL;
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct calls *self = source->state;
    bool is_exec = event->kind == EVENT_NAME && event->name.is_exec,
         is_exit = event->kind == EVENT_EXIT;
    TRY(throttle_observe(&self->throttle, event));
    if (event->kind == EVENT_FORK && event->pid == event->tid)
        return observe_fork(source, event);
    if (event->kind == EVENT_MAP && event->pid != KERNEL_PID)
        return observe_map(source, event);
    if (!is_exec && !is_exit)
        return NULL;
    struct watched_calls *thread = keyed_find(&self->threads, event->tid);
    if (thread) {
        vec_free(&thread->frames);
        keyed_remove(&self->threads, thread);
    }
    struct timed_process *process = keyed_find(&self->processes, event->pid);
    if (process && is_exec) {
        disarm(self, process);
        exit_choice_free(&process->perf.choice);
        *process = (struct timed_process){event->pid, .is_untraced = process->is_untraced};
    } else if (process && !keyed_find(&source->recorder->task_table->processes, event->pid)) {
        remove_process(self, process);
    }
    return NULL;
}

static sp_error *set_paused(struct source *source, bool is_paused)
{
    struct calls *self = source->state;
    self->paused_at = is_paused ? monotonic_ns() : 0;
    TRY(post_counting(source));
    vec_each (process, &self->processes)
        if (process->location.image)
            TRY(place(source, process));
    if (!is_paused || self->has_paused)
        return NULL;
    SCOPED_TEXT message = {0};
    self->has_paused = true;
    text_printf(&message, "counting pauses for %d s, as the calls exceed %" PRId64 " a second",
                (int)(PAUSE_NS / NS_PER_S), throttle_rate(&self->throttle));
    return recorder_post_note(source->recorder, "calls-paused", text_string(&message), true);
}

static sp_error *place_late(struct source *source, struct timed_process *process)
{
    struct location before = process->location;
    TRY(place(source, process));
    return process->is_armed && (process->location.image != before.image ||
                                 process->location.bias != before.bias)
               ? recorder_note(source->recorder, "calls-late",
                               "the first calls may be missing in a new process or library that "
                               "could not be held until its breakpoints were set")
               : NULL;
}

static sp_error *act(struct source *source, int64_t now)
{
    struct calls *self = source->state;
    if (self->paused_at ? now >= self->paused_at + PAUSE_NS : throttle_is_due(&self->throttle))
        TRY(set_paused(source, !self->paused_at));
    vec_each (process, &self->processes) {
        if (process->has_new_code)
            TRY(place_late(source, process));
        perf_breakpoints_review(&process->perf);
    }
    if (self->function || source->recorder->failure || now < self->alert_at)
        return NULL;
    SCOPED_TEXT message = {0};
    self->alert_at = INT64_MAX;
    text_printf(&message, "no function '%s' has been loaded so far, so no calls are being counted",
                source->recorder->options->calls);
    return recorder_post_note(source->recorder, "calls-name", text_string(&message), true);
}

static sp_error *stop(struct source *source)
{
    struct calls *self = source->state;
    vec_each (process, &self->processes)
        disarm(self, process);
    TRY(collect(source, 0));
    int64_t unreported = self->lost - (int64_t)self->stream.lost;
    return unreported > 0
               ? recorder_post(source->recorder,
                               &(struct event){EVENT_LOST_HITS, .lost.count = (uint64_t)unreported})
               : NULL;
}

static sp_error *conclude(struct source *source)
{
    struct calls *self = source->state;
    struct recorder *recorder = source->recorder;
    if (!self->function && !recorder->failure && !recorder->command->start_error)
        recorder->failure = locator_explain_absence(&self->locator);
    TRY(locator_note_namesakes(&self->locator, recorder));
    return locator_note_inlining(&self->locator, recorder);
}

static void release(struct source *source)
{
    struct calls *self = source->state;
    while (self->processes.count)
        remove_process(self, vec_last(&self->processes));
    vec_each (thread, &self->threads)
        vec_free(&thread->frames);
    keyed_free(&self->processes);
    keyed_free(&self->threads);
    keyed_free(&self->throttle.threads);
    stream_free(&self->stream);
    locator_free(&self->locator);
}

const struct source_kind calls_source = {.name = "calls",
                                         .state_size = sizeof(struct calls),
                                         .prepare = prepare,
                                         .start = start,
                                         .collect = collect,
                                         .observe = observe,
                                         .act = act,
                                         .stop = stop,
                                         .conclude = conclude,
                                         .free = release,
                                         .resolve = resolve};
