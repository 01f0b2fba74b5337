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

struct kernel_samples {
    KEYED(struct call_site) sites; /* by a hash of the pid and the pc */
    struct text labels;
};

#ifdef __x86_64__
/* In DWARF's numbering. `syscall` copies the return address into rcx. */
enum { RETURN_COPY = 2 };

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

static sp_error *read_number(struct kernel_samples *self, const struct event *sample, long *number)
{
    const struct registers *registers = &sample->capture.registers;
    struct call_site *site;
    if (self->sites.count == MAX_CACHED)
        keyed_free(&self->sites);
    TRY(keyed_find_or_add(&self->sites, hash_int(registers->pc) + sample->pid, site,
                          (struct call_site){0}));
    if ((int64_t)sample->time - site->read_at > CODE_TTL_NS)
        *site = (struct call_site){LONG_MIN, (int64_t)sample->time};
    *number = number_at(sample->tid, registers, &site->number);
    return NULL;
}

/* An event cannot grow, so a labelled copy takes its place. */
static sp_error *resolve(struct source *source, struct event *event)
{
    struct kernel_samples *self = source->state;
    struct system_call call = {0};
    if (event->kind != EVENT_SAMPLE || !event->capture.in_kernel || !event->capture.has_registers ||
        event->text.size || !may_be_in_call(&event->capture.registers))
        return NULL;
    TRY(read_number(self, event, &call.number));
    if (call.number < 0)
        return NULL;
    TRY(label_call_only(&call, &self->labels));
    struct event labelled = *event;
    labelled.text = label_bytes(&self->labels);
    event->kind = EVENT_NONE;
    return recorder_post(source->recorder, &labelled);
}

static void release(struct source *source)
{
    struct kernel_samples *self = source->state;
    keyed_free(&self->sites);
    text_free(&self->labels);
}

const struct source_kind kernel_samples_source = {.name = "kernel samples",
                                                  .state_size = sizeof(struct kernel_samples),
                                                  .free = release,
                                                  .resolve = resolve};
