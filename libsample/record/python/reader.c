#include "reader.h"

#include "libsample/record/os/procfs.h"

#include <errno.h>

enum { MAX_KNOWN_THREADS = 4096, MAX_THREAD_STATES = 1 << 16 };
/* The most native stack between a sample and its innermost Python frame. */
enum { MAX_NATIVE_STACK = 1 << 20, MIN_PAGE_SIZE = 4096 };
enum { GIL_SIZE = GIL_FIRST_CONDITION + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)) };

struct read {
    struct python_reader *reader;
    struct remote_memory *memory;
    struct python python;
    struct event *sample;
    uint64_t first_interpreter;
    bool has_subinterpreters;
};

static void forget_threads(struct python_reader *reader)
{
    vec_each (thread, &reader->threads)
        vec_free(&thread->blocks);
    keyed_free(&reader->threads);
}

void python_reader_free(struct python_reader *reader)
{
    forget_threads(reader);
    remote_free(&reader->memory);
    python_frames_free(&reader->frames);
    vec_free(&reader->seen);
    vec_free(&reader->found);
    vec_free(&reader->interpreted);
}

/* A guard page lies between any two threads' stacks. */
static bool is_on_stack(const struct event *sample, uint64_t address)
{
    uint64_t sp = sample->capture.registers.values[arch_host()->sp];
    if (address - sp > MAX_NATIVE_STACK)
        return false;
    char byte;
    for (uint64_t at = sp - sample->capture.below_sp + sample->stack.size; at <= address;
         at = (at | (MIN_PAGE_SIZE - 1)) + 1)
        if (!memory_read(sample->tid, at, &byte, sizeof byte))
            return false;
    return true;
}

static uint64_t word_at(const struct read *read, uint64_t address)
{
    uint64_t word;
    return memory_read(read->sample->tid, address, &word, sizeof word) ? word : 0;
}

/* Adds the thread state to `found` if it is the sampled thread's. */
static sp_error *try_state(struct read *read, uint64_t state, struct anchored_state *tried)
{
    *tried = (struct anchored_state){
        python_innermost_anchor(read->sample->tid, &read->python.layout, state), state};
    return is_on_stack(read->sample, tried->anchor) ? vec_push(&read->reader->found, *tried) : NULL;
}

/* Other threads may change the lists meanwhile, which can only make the search miss. A thread has
 * one state in each interpreter that it has entered. */
static sp_error *search_states(struct read *read)
{
    struct python_reader *reader = read->reader;
    const struct python_layout *layout = &read->python.layout;
    struct anchored_state tried;
    reader->found.count = 0;
    for (size_t i = 0; i < reader->seen.count && !read->has_subinterpreters; i++)
        if (!reader->found.count && is_on_stack(read->sample, reader->seen.items[i].anchor))
            TRY(try_state(read, reader->seen.items[i].state, &tried));
    if (reader->found.count)
        return NULL;
    reader->seen.count = 0;
    size_t steps = 0;
    for (uint64_t interpreter = read->first_interpreter; interpreter && steps++ < MAX_THREAD_STATES;
         interpreter = word_at(read, interpreter + layout->interpreter.next)) {
        size_t before = reader->found.count;
        for (uint64_t state = word_at(read, interpreter + layout->interpreter.first_thread);
             state && reader->found.count == before && steps++ < MAX_THREAD_STATES;
             state = word_at(read, state + THREAD_NEXT)) {
            TRY(try_state(read, state, &tried));
            TRY(vec_push(&reader->seen, tried));
        }
    }
    vec_sort(&reader->found, compare_leading_u64);
    return NULL;
}

/* Its last state may have been freed since, or given to another thread. */
static sp_error *read_frames(struct read *read, uint64_t *state)
{
    struct python_reader *reader = read->reader;
    struct python_frames *frames = &reader->frames;
    python_frames_clear(frames);
    if (*state && !read->has_subinterpreters) {
        TRY(python_frames_add(frames, read->memory, &read->python.layout, *state));
        if (!read->memory->has_failed && frames->list.count &&
            is_on_stack(read->sample, frames->list.items[0].anchor))
            return NULL;
        python_frames_clear(frames);
        read->memory->has_failed = false;
    }
    if (!*state && !python_may_be_running(&read->python, read->sample))
        return NULL;
    TRY(search_states(read));
    *state = reader->found.count ? reader->found.items[0].state : 0;
    vec_each (found, &reader->found)
        TRY(python_frames_add(frames, read->memory, &read->python.layout, found->state));
    return NULL;
}

/* The GIL is a flag that a mutex and condition variables guard; a wait for any is one for it. */
static void read_gil(struct read *read, uint64_t state)
{
    const struct python_layout *layout = &read->python.layout;
    struct remote_memory *memory = read->memory;
    struct event *sample = read->sample;
    uint64_t interpreter =
                 state ? remote_word(memory, state + THREAD_INTERPRETER) : read->first_interpreter,
             gil = layout->runtime.gil ? read->python.runtime + layout->runtime.gil
                                       : remote_word(memory, interpreter + layout->interpreter.gil);
    struct wait_target *wait_target = &sample->wait.wait_target;
    if (gil && wait_target->kind == WAIT_FUTEX && wait_target->lock - gil < GIL_SIZE)
        *wait_target =
            (struct wait_target){.lock = gil, .kind = WAIT_FUTEX, .lock_shape = LOCK_GIL};
    else if (state && remote_word(memory, gil + GIL_HOLDER) == state &&
             remote_uint(memory, gil + GIL_IS_LOCKED, sizeof(int)) == 1 &&
             (read->has_subinterpreters || remote_word(memory, state + THREAD_NEXT) ||
              remote_word(memory, state + THREAD_PREVIOUS)))
        sample->sample.held[0] = (struct held_lock){gil, sample->pid};
}

static sp_error *pack(struct read *read)
{
    const struct python_frames *frames = &read->reader->frames;
    byte_vec *bytes = &read->reader->interpreted;
    struct interpreted_header header = {0};
    header.evaluator = read->python.evaluator;
    header.loaded_from = read->python.loaded_from;
    header.frame_count = (uint32_t)frames->list.count;
    header.is_truncated = frames->is_truncated;
    bytes->count = 0;
    TRY(vec_append(bytes, &header, sizeof header));
    TRY(vec_append(bytes, frames->list.items, frames->list.count * sizeof *frames->list.items));
    TRY(vec_append(bytes, frames->strings.chars.items, frames->strings.chars.count));
    read->sample->interpreted = bytes_of(bytes);
    read->sample->capture.interpreter = INTERPRETER_READ;
    return NULL;
}

sp_error *python_read(struct python_reader *reader, struct event *sample)
{
    struct read read = {reader, &reader->memory, .sample = sample};
    sample->interpreted = (struct bytes){0};
    if (sample->capture.source != STACK_CAPTURED || !sample->capture.has_registers ||
        !pythons_find(reader->pythons, sample->pid, &read.python))
        return NULL;
    if (reader->threads.count > MAX_KNOWN_THREADS)
        forget_threads(reader);
    struct python_thread *thread;
    TRY(keyed_find_or_add(&reader->threads, sample->tid, thread, (struct python_thread){0}));
    TRY(remote_begin(read.memory, sample->tid, &thread->blocks));
    const struct python_layout *layout = &read.python.layout;
    read.first_interpreter =
        remote_word(read.memory, read.python.runtime + layout->runtime.first_interpreter);
    if (read.memory->has_failed && (errno == EPERM || errno == EACCES || errno == EBADF) &&
        python_may_be_running(&read.python, sample))
        sample->capture.interpreter = INTERPRETER_DENIED;
    if (!read.first_interpreter)
        return NULL;
    read.has_subinterpreters =
        remote_word(read.memory, read.first_interpreter + layout->interpreter.next);
    TRY(read_frames(&read, &thread->state));
    if (read.memory->has_failed)
        sample->capture.interpreter = INTERPRETER_INCONSISTENT;
    else if (reader->frames.list.count)
        TRY(pack(&read));
    if (reader->reads_gil)
        read_gil(&read, thread->state);
    return remote_list_used(read.memory, &thread->blocks);
}
