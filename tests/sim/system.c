#include "system.h"

#include "must.h"

#include "libsample/base/text.h"

#include <elf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_START UINT64_C(0xffffffff81000000)

enum {
    CALL_SITE = 0x30,
    OBJECT_SIZE = 0x40,
    MAIN_FUNCTION = FUNCTION_COUNT,
    THREAD_FUNCTION = STEP_KIND_COUNT,
};

static const struct {
    const char *path;
    uint64_t start;
} images[IMAGE_COUNT] = {{"/sim/program", 0x55000000}, {"/lib/libc.so.6", 0x7f000000}};

/* The libc function for each step kind, then the thread entry. "abort" marks kinds without one. */
static const char *const library_functions[] = {"abort",
                                                "getrandom",
                                                "nanosleep",
                                                "clock_nanosleep",
                                                "pthread_mutex_lock",
                                                "pthread_mutex_unlock",
                                                "pthread_cond_signal",
                                                "pthread_cond_wait",
                                                "write",
                                                "read",
                                                "clone",
                                                "pthread_join",
                                                "malloc",
                                                "free",
                                                "sem_wait",
                                                "abort",
                                                "abort",
                                                "abort",
                                                "start_thread"};

struct symbol_table {
    VEC(Elf64_Sym) entries;
    byte_vec names;
};

static void add_symbol(struct symbol_table *table, const char *name, int type, uint64_t address,
                       uint64_t size)
{
    must(vec_push(&table->entries,
                  (Elf64_Sym){(uint32_t)table->names.count, ELF64_ST_INFO(STB_GLOBAL, type), 0, 1,
                              address, size}));
    must(vec_append(&table->names, name, strlen(name) + 1));
}

/* The headers, a page of code that is all zeros, and symbols for the functions and a variable. */
static byte_vec elf_with(const char *const *functions, size_t count, const char *variable,
                         uint64_t variable_size)
{
    struct symbol_table table = {0};
    add_symbol(&table, "", STT_NOTYPE, 0, 0);
    for (size_t i = 0; i < count; i++)
        add_symbol(&table, functions[i], STT_FUNC, CODE_START + i * FUNCTION_SIZE, FUNCTION_SIZE);
    add_symbol(&table, variable, STT_OBJECT, DATA_START, variable_size);
    size_t symbols_size = table.entries.count * sizeof(Elf64_Sym);
    struct headers {
        Elf64_Ehdr file;
        Elf64_Phdr code;
        Elf64_Shdr sections[4];
    } headers = {{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                  ET_DYN,
                  EM_X86_64,
                  EV_CURRENT,
                  0,
                  offsetof(struct headers, code),
                  offsetof(struct headers, sections),
                  0,
                  sizeof(Elf64_Ehdr),
                  sizeof(Elf64_Phdr),
                  1,
                  sizeof(Elf64_Shdr),
                  4,
                  3},
                 {PT_LOAD, PF_R | PF_X, 0, 0, 0, DATA_START, DATA_START + MAX_OBJECTS * OBJECT_SIZE,
                  CODE_START},
                 {{0},
                  {0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, CODE_START, CODE_START,
                   DATA_START - CODE_START},
                  {0, SHT_SYMTAB, 0, 0, DATA_START, symbols_size, 3, 1, 8, sizeof(Elf64_Sym)},
                  {0, SHT_STRTAB, 0, 0, DATA_START + symbols_size, table.names.count}}};
    byte_vec file = {0};
    must(vec_append(&file, &headers, sizeof headers));
    must(vec_extend_to(&file, DATA_START));
    must(vec_append(&file, table.entries.items, symbols_size));
    must(vec_append(&file, table.names.items, table.names.count));
    vec_free(&table.entries);
    vec_free(&table.names);
    return file;
}

byte_vec simulated_binary(const char *const *functions, size_t count)
{
    return elf_with(functions, count, "mutex", OBJECT_SIZE);
}

/* Borrows the path. */
static void add_file(struct system *system, const char *path, struct bytes contents)
{
    int fd = memfd_create("simulated", MFD_CLOEXEC);
    struct stat status;
    if (write(fd, contents.data, contents.size) != (ssize_t)contents.size ||
        fstat(fd, &status) != 0)
        must(error_system("cannot make %s", path));
    must(vec_push(&system->files, (struct simulated_file){path, fd, status.st_ino}));
}

void system_start(struct system *system)
{
    char names[FUNCTION_COUNT][16];
    const char *functions[] = {[MAIN_FUNCTION] = "main"};
    for (int function = 0; function < FUNCTION_COUNT; function++) {
        snprintf(names[function], sizeof names[function], "f%d", function);
        functions[function] = names[function];
    }
    SCOPED_MEMORY byte_vec program =
        elf_with(functions, COUNT_OF(functions), "objects", (uint64_t)MAX_OBJECTS * OBJECT_SIZE);
    SCOPED_MEMORY byte_vec library =
        simulated_binary(library_functions, COUNT_OF(library_functions));
    SCOPED_TEXT kernel_names = {0};
    for (size_t i = 0; i < COUNT_OF(library_functions); i++)
        text_printf(&kernel_names, "%" PRIx64 " T sys_%s\n", KERNEL_START + i * FUNCTION_SIZE,
                    library_functions[i]);
    *system = (struct system){.now = RUN_START_NS};
    add_file(system, images[PROGRAM_IMAGE].path, bytes_of(&program));
    add_file(system, images[LIBRARY_IMAGE].path, bytes_of(&library));
    add_file(system, "/proc/kallsyms",
             (struct bytes){(const uint8_t *)text_string(&kernel_names), kernel_names.chars.count});
}

void system_free(struct system *system)
{
    vec_each (file, &system->files)
        close(file->fd);
    vec_free(&system->files);
}

static int64_t now(void *context, clockid_t clock)
{
    const struct system *system = context;
    return system->now + (clock == CLOCK_REALTIME ? UNIX_TIME_AT_BOOT_NS : 0);
}

static int open_file(void *context, const char *path, int flags)
{
    const struct system *system = context;
    (void)flags;
    vec_each (file, &system->files)
        if (equal(file->path, path)) {
            char link[32];
            snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
            return open_regular(link, 0);
        }
    errno = ENOENT;
    return -1;
}

static size_t read_memory(void *context, uint32_t tid, uint64_t address, void *into, size_t size)
{
    (void)context, (void)tid, (void)address, (void)into, (void)size;
    return 0;
}

struct host system_as_host(struct system *system, uint64_t seed)
{
    return (struct host){system, seed, geteuid(), now, open_file, read_memory};
}

void system_describe_image(const struct system *system, size_t image, struct event *event)
{
    event->kind = EVENT_MAP;
    event->text = event_text(images[image].path);
    event->map =
        (struct map_event){images[image].start, DATA_START, 0, system->files.items[image].inode};
}

void system_describe_kernel(struct event *event)
{
    event->kind = EVENT_MAP;
    event->pid = KERNEL_PID;
    event->text = event_text("[kernel.kallsyms]");
    event->map = (struct map_event){UINT64_C(1) << 63, UINT64_MAX};
}

static uint64_t address_in(size_t image, uint32_t function, uint64_t offset)
{
    return images[image].start + CODE_START + (uint64_t)function * FUNCTION_SIZE + offset;
}

void set_stack(struct event *sample, const struct thread_snapshot *thread, bool with_kernel,
               uint64_t buffer[MAX_SIMULATED_CHAIN])
{
    const struct step *step = thread->step;
    uint64_t *next = buffer;
    sample->capture.in_kernel = with_kernel && step_is_in_kernel(step);
    if (sample->capture.in_kernel) {
        *next++ = (uint64_t)PERF_CONTEXT_KERNEL;
        *next++ = KERNEL_START + (uint64_t)step->kind * FUNCTION_SIZE;
    }
    *next++ = (uint64_t)PERF_CONTEXT_USER;
    if (step->kind != STEP_COMPUTE && sample->kind != EVENT_ALLOCATION)
        *next++ = address_in(LIBRARY_IMAGE, step->kind, CALL_SITE);
    *next++ = address_in(PROGRAM_IMAGE, step->function,
                         step->kind == STEP_COMPUTE ? 8 * (sample->time % 3) : CALL_SITE);
    *next++ = thread->pid == thread->tid ? address_in(PROGRAM_IMAGE, MAIN_FUNCTION, CALL_SITE)
                                         : address_in(LIBRARY_IMAGE, THREAD_FUNCTION, CALL_SITE);
    sample->capture.ip = buffer[1];
    sample->chain =
        (struct bytes){(const uint8_t *)buffer, (size_t)(next - buffer) * sizeof *buffer};
}

uint64_t address_of_object(uint32_t object)
{
    return images[PROGRAM_IMAGE].start + DATA_START + (uint64_t)object * OBJECT_SIZE;
}

struct wait_target awaited_by(const struct run_snapshot *snapshot,
                              const struct thread_snapshot *thread)
{
    const struct step *step = thread->step;
    const struct program *program = snapshot->program;
    uint64_t address = address_of_object(step->object);
    switch (step->kind) {
    case STEP_SLEEP:
        return (struct wait_target){
            .timeout_ns = step->amount, .kind = WAIT_EXTERNAL, .is_sleep = true};
    case STEP_TICK:
        return (struct wait_target){.deadline =
                                        (thread->blocked_at / step->amount + 1) * step->amount,
                                    .kind = WAIT_EXTERNAL,
                                    .is_sleep = true};
    case STEP_LOCK:
        return (struct wait_target){address, address + 8, .peer = snapshot->holders[step->object],
                                    .kind = WAIT_FUTEX, .lock_shape = LOCK_MUTEX};
    case STEP_TAKE:
    case STEP_ALARM:
        return (struct wait_target){address, .kind = WAIT_FUTEX,
                                    .may_be_signalled =
                                        program->has_alarms && thread->tid == thread->pid};
    case STEP_WRITE:
        return (struct wait_target){.peer = FIRST_TID + program->pipes[step->object].reader,
                                    .kind = WAIT_PIPE};
    case STEP_READ:
        return (struct wait_target){.peer = FIRST_TID + program->pipes[step->object].writer,
                                    .kind = WAIT_PIPE};
    case STEP_JOIN:
        return (struct wait_target){
            .peer = FIRST_TID + step->object,
            .kind = program->tasks.items[step->object].is_process ? WAIT_CHILD : WAIT_JOIN};
    default:
        return (struct wait_target){0};
    }
}
