#include "kernel_samples.h"

#include "resources.h"

#include "libsample/record/os/procfs.h"

enum { MAX_CACHED = 4096 };
/* Code is rarely replaced, and a stale entry would only misname a call. */
#define CODE_TTL_NS NS_PER_S

struct call_site {
    long number; /* for number_at(); LONG_MIN until the code is read */
    int64_t read_at;
};

/* A descriptor has had one target from `since` on, whenever it was looked at. One that has had
 * another may go back and forth between looks, so its `since` is INT64_MAX. */
struct seen_descriptor {
    uint64_t link_hash;
    int64_t since;
};

struct kernel_samples {
    struct resource_namer namer;
    KEYED(struct call_site) sites;             /* by a hash of the pid and the pc */
    KEYED(struct seen_descriptor) descriptors; /* by pid and number */
    struct operands operands;
    struct text labels;
};

#ifdef __x86_64__
/* In DWARF's numbering. `syscall` copies the return address into rcx. */
enum { RETURN_COPY = 2 };
static const uint8_t argument_registers[] = {5, 4, 1, 10, 8, 9};

static bool may_be_in_call(const struct registers *registers)
{
    return registers->values[RETURN_COPY] == registers->pc;
}

/* `mov $NUMBER, %eax` or `xor %eax, %eax`, and `syscall`. */
static long number_at(uint32_t tid, const struct registers *registers, long *cached)
{
    uint8_t code[7];
    if (*cached == LONG_MIN && memory_read(tid, registers->pc - sizeof code, code, sizeof code))
        *cached = !memcmp(code + 3, "\x31\xc0\x0f\x05", 4)                  ? 0
                  : code[0] == 0xb8 && !memcmp(code + 3, "\0\0\x0f\x05", 4) ? code[1] | code[2] << 8
                                                                            : -1;
    return MAX(*cached, -1L);
}
#else
enum { CALL_NUMBER = 8 };
static const uint8_t argument_registers[] = {0, 1, 2, 3, 4, 5};

static bool may_be_in_call(const struct registers *registers)
{
    return registers->values[CALL_NUMBER] < 1024;
}

/* After `svc #0`, the number is still in its register. */
static long number_at(uint32_t tid, const struct registers *registers, long *cached)
{
    uint32_t code;
    if (*cached == LONG_MIN && memory_read(tid, registers->pc - sizeof code, &code, sizeof code))
        *cached = code == 0xd4000001;
    return *cached == 1 ? (long)registers->values[CALL_NUMBER] : -1;
}
#endif

static sp_error *read_call(struct kernel_samples *self, const struct event *sample,
                           struct system_call *call)
{
    const struct registers *registers = &sample->capture.registers;
    struct call_site *site;
    if (self->sites.count == MAX_CACHED)
        keyed_free(&self->sites);
    TRY(keyed_find_or_add(&self->sites, hash_int(registers->pc) + sample->pid, site,
                          (struct call_site){0}));
    if ((int64_t)sample->time - site->read_at > CODE_TTL_NS)
        *site = (struct call_site){LONG_MIN, (int64_t)sample->time};
    *call = (struct system_call){.number = number_at(sample->tid, registers, &site->number)};
    for (size_t i = 0; i < COUNT_OF(argument_registers); i++)
        call->arguments[i] = registers->values[argument_registers[i]];
    return NULL;
}

/* Anything that was read from memory may have changed since. */
static sp_error *drop_if_unsure(struct kernel_samples *self, const struct event *sample)
{
    struct operands *operands = &self->operands;
    struct seen_descriptor *seen = NULL;
    if (self->descriptors.count == MAX_CACHED)
        keyed_free(&self->descriptors);
    if (operands->descriptor_count == 1 && operands->is_from_registers) {
        uint64_t hash = hash_bytes(operands->text, strlen(operands->text), 0);
        TRY(keyed_find_or_add(&self->descriptors,
                              id_pair(sample->pid, (uint32_t)*operands->descriptors), seen,
                              (struct seen_descriptor){hash, monotonic_ns()}));
        seen->since = seen->link_hash == hash ? seen->since : INT64_MAX;
    }
    if (!seen || seen->since > (int64_t)sample->time)
        operands_clear(operands);
    return NULL;
}

/* An event cannot grow, so a labelled copy takes its place. */
static sp_error *resolve(struct source *source, struct event *event)
{
    struct kernel_samples *self = source->state;
    struct system_call call;
    if (event->kind != EVENT_SAMPLE || !event->capture.in_kernel || !event->capture.has_registers ||
        event->text.size || !may_be_in_call(&event->capture.registers))
        return NULL;
    TRY(read_call(self, event, &call));
    if (call.number < 0)
        return NULL;
    self->namer.pipes.task_table = source->recorder->task_table;
    operands_read(event->pid, event->tid, &call, NULL, &self->operands);
    TRY(drop_if_unsure(self, event));
    TRY(label_call(&self->namer, &self->operands, &self->labels));
    struct event labelled = *event;
    labelled.text = label_bytes(&self->labels);
    event->kind = EVENT_NONE;
    return recorder_post(source->recorder, &labelled);
}

static void release(struct source *source)
{
    struct kernel_samples *self = source->state;
    resource_namer_free(&self->namer);
    keyed_free(&self->sites);
    keyed_free(&self->descriptors);
    text_free(&self->labels);
}

const struct source_kind kernel_samples_source = {.name = "kernel samples",
                                                  .state_size = sizeof(struct kernel_samples),
                                                  .free = release,
                                                  .resolve = resolve};
