/*
 * The simulated host: a clock, ELF files with symbols for the program and the C library, and
 * /proc/kallsyms. It also maps each step of a program to addresses in those files.
 */
#pragma once

#include "snapshot.h"

#include "libsample/trace/events/event.h"
#include "libsample/trace/events/host.h"

#define UNIX_TIME_AT_BOOT_NS (1700000000 * NS_PER_S)

enum { MAX_SIMULATED_CHAIN = 6 };
/* The layout of a simulated binary, in its file and in memory. */
enum { CODE_START = 0x1000, FUNCTION_SIZE = 0x40, DATA_START = 0x2000 };

/* An ELF file with these functions, whose code is all zeros, and the variable `mutex`. */
byte_vec simulated_binary(const char *const *functions, size_t count);

struct simulated_file {
    const char *path;
    int fd;
    uint64_t inode;
};

struct system {
    int64_t now;
    VEC(struct simulated_file) files;
};

void system_start(struct system *system);
void system_free(struct system *system);
struct host system_as_host(struct system *system, uint64_t seed);

enum { PROGRAM_IMAGE, LIBRARY_IMAGE, IMAGE_COUNT };
/* Fills in the kind, the text and the mapping. */
void system_describe_image(const struct system *system, size_t image, struct event *event);
void system_describe_kernel(struct event *event);

/* Sets the sample's call chain, which is stored in `buffer`. */
void set_stack(struct event *sample, const struct thread_snapshot *thread, bool with_kernel,
               uint64_t buffer[MAX_SIMULATED_CHAIN]);
uint64_t address_of_object(uint32_t object);
/* What the recorder would decode from a blocked thread's system call. */
struct wait_target awaited_by(const struct run_snapshot *snapshot,
                              const struct thread_snapshot *thread);
