/*
 * Linked into a workload that was compiled with -DSELF_SAMPLED (see burn.h). The workload then
 * takes its own samples at exact places, and appends them to the file that SELF_SAMPLES names, as
 * `perf record --call-graph dwarf -o -` would. Each weighs a millisecond of a clock that only they
 * move, so the profile has real code and real stacks, and no chance in it.
 */
#include "self_sampling.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

enum { PERIOD_NS = 1000000, STACK_COPY = 64000, RECORD_ATTRIBUTES = 64, PATH_SIZE = 512 };
enum { BUILD_ID_SIZE = 20, MISC_BUILD_ID = 1 << 14 };

#ifdef __x86_64__
enum { REGISTER_MASK = 0xff01ff, REGISTER_COUNT = 17, PC = 8, SP = 7, TRAP_FLAG = 0x100 };

/* In perf's order. Gives the request, which is in the first of them. */
static long take_registers(mcontext_t *context, uint64_t *registers)
{
    static const int order[REGISTER_COUNT] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                              REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = (uint64_t)context->gregs[order[i]];
    return (long)registers[0];
}

static void set_stepping(mcontext_t *context, int steps)
{
    context->gregs[REG_EFL] = (context->gregs[REG_EFL] & ~TRAP_FLAG) | (steps ? TRAP_FLAG : 0);
}
#else
#define REGISTER_MASK ((UINT64_C(1) << 33) - 1)
enum { REGISTER_COUNT = 33, PC = 32, SP = 31 };

static long take_registers(mcontext_t *context, uint64_t *registers)
{
    memcpy(registers, context->regs, sizeof context->regs);
    registers[SP] = context->sp;
    registers[PC] = context->pc += 4; /* past the breakpoint */
    return (long)registers[0];
}

/* Only a tracer can make an AArch64 thread step. */
static void set_stepping(mcontext_t *context, int steps)
{
}
#endif

struct identity {
    uint32_t pid, tid;
    uint64_t time;
};

static int output;
static __thread uint64_t now = 1000 * (uint64_t)PERIOD_NS;

static struct identity identity_now(void)
{
    return (struct identity){(uint32_t)getpid(), (uint32_t)gettid(), now};
}

/* One call, as several threads or processes may append at once. */
static void append(const void *record, size_t size)
{
    if (write(output, record, size) != (ssize_t)size)
        abort();
}

static void write_name(void)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[16];
        struct identity identity;
    } record = {
        {PERF_RECORD_COMM, 0, sizeof record}, getpid(), gettid(), "workload", identity_now()};
    append(&record, sizeof record);
}

/* The vdso has no file to be known by. The id goes after its size and three bytes of padding. */
static bool find_build_id(uint64_t start, uint64_t size, uint8_t *identity)
{
    const uint32_t head[] = {sizeof "GNU", BUILD_ID_SIZE, NT_GNU_BUILD_ID,
                             'G' | 'N' << 8 | 'U' << 16};
    const uint8_t *note = memmem((void *)start, size, head, sizeof head);
    identity[0] = BUILD_ID_SIZE;
    return note && memcpy(identity + 4, note + sizeof head, BUILD_ID_SIZE);
}

static void write_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[2 * PATH_SIZE]; maps && fgets(line, sizeof line, maps);) {
        struct {
            struct perf_event_header header;
            uint32_t pid, tid;
            uint64_t start, size, offset, device, inode, generation;
            uint32_t protection, flags;
            char path[PATH_SIZE];
            struct identity identity;
        } record = {{PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, sizeof record},
                    getpid(),
                    gettid(),
                    .protection = PROT_READ | PROT_EXEC,
                    .identity = identity_now()};
        char access[5];
        struct stat status;
        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %511[^\n]", &record.start,
                   &record.size, access, &record.offset, record.path) != 5 ||
            access[2] != 'x')
            continue;
        record.size -= record.start;
        record.inode = stat(record.path, &status) == 0 ? status.st_ino : 0;
        if (!strcmp(record.path, "[vdso]") &&
            find_build_id(record.start, record.size, (uint8_t *)&record.device))
            record.header.misc |= MISC_BUILD_ID;
        append(&record, sizeof record);
    }
    if (maps)
        fclose(maps);
}

static void write_samples(const uint64_t *registers, long count)
{
    static __thread struct {
        struct perf_event_header header;
        uint64_t pc;
        struct identity identity;
        uint64_t period, abi, registers[REGISTER_COUNT], stack_size;
        uint64_t stack[STACK_COPY / 8 + 1]; /* and then how much of it was copied */
    } record;
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    ssize_t copied = pread(memory, record.stack, STACK_COPY, (off_t)registers[SP]) / 8 * 8;
    if (copied <= 0 || close(memory) != 0)
        abort();
    record.header = (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                               sizeof record - STACK_COPY + copied};
    record.pc = registers[PC];
    record.period = PERIOD_NS;
    record.abi = PERF_SAMPLE_REGS_ABI_64;
    memcpy(record.registers, registers, sizeof record.registers);
    record.stack_size = record.stack[copied / 8] = (uint64_t)copied;
    for (; count > 0; count--) {
        now += PERIOD_NS;
        record.identity = identity_now();
        append(&record, record.header.size);
    }
}

static void on_trap(int number, siginfo_t *info, void *interrupted)
{
    (void)number;
    mcontext_t *context = &((ucontext_t *)interrupted)->uc_mcontext;
    uint64_t registers[REGISTER_COUNT];
    long request = take_registers(context, registers);
    if (info->si_code == TRAP_TRACE) {
        write_samples(registers, 1);
        return;
    }
    write_name();
    write_mappings();
    if (request < 0)
        set_stepping(context, request == START_STEPPING);
    else
        write_samples(registers, request);
}

__attribute__((constructor)) static void start(void)
{
    struct {
        char magic[8];
        uint64_t size;
        struct perf_event_header header;
        struct perf_event_attr attributes;
    } head = {"PERFILE2",
              16,
              {RECORD_ATTRIBUTES, 0, sizeof head.header + sizeof head.attributes},
              {.type = PERF_TYPE_SOFTWARE,
               .size = sizeof head.attributes,
               .config = PERF_COUNT_SW_CPU_CLOCK,
               .sample_period = PERIOD_NS,
               .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                              PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
               .sample_id_all = 1,
               .sample_regs_user = REGISTER_MASK,
               .sample_stack_user = STACK_COPY}};
    const char *path = getenv("SELF_SAMPLES");
    output = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644) : -1;
    append(&head, sizeof head);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
}
