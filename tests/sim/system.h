/*
 * The simulated host: a clock, a program and a C library as ELF files with symbols, and a kernel's
 * list of names. It also says where in them each step of a program is.
 */
#pragma once

#include "scene.h"

#include "libsample/trace/events/event.h"
#include "libsample/trace/events/host.h"

#define UNIX_TIME_AT_BOOT_NS (1700000000 * NS_PER_S)

enum { LONGEST_CHAIN = 6 };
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
/* Borrows the path. */
void system_add_file(struct system *system, const char *path, struct bytes contents);

enum { PROGRAM_IMAGE, LIBRARY_IMAGE, IMAGE_COUNT };
/* Fills in the kind, the text and the mapping. */
void system_describe_image(const struct system *system, size_t image, struct event *event);
void system_describe_kernel(struct event *event);

/* Gives a sample the thread's call chain, which is kept in `room`. */
void set_stack(struct event *sample, const struct live_thread *thread, bool with_kernel,
               uint64_t room[LONGEST_CHAIN]);
uint64_t address_of_object(uint32_t object);
/* What a look at a blocked thread's system call would tell. */
struct awaited awaited_by(const struct scene *scene, const struct live_thread *thread);
