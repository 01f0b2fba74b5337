/* The state that the files behind trace.h share. */
#pragma once

#include "trace.h"

#include "libsample/binary/module.h"
#include "libsample/unwind/plain_rule.h"

#include <limits.h>

/* A distinct code address, the same in every process that maps its module. */
struct site {
    struct image *image; /* NULL for a bracketed frame */
    uint64_t offset;     /* in the file; the address itself in the kernel and in JIT code */
    uint32_t id;
    uint32_t segment;
    const struct unwind_rule *rule; /* found on first use */
    bool has_fp_distance;
    int32_t fp_distance;
    /* Written by the symbolizer: */
    uint32_t frame_count;
    const struct source_frame *frames;
};

enum { SITE_TRUNCATED, SITE_UNSAMPLED, SITE_UNKNOWN, BRACKETED_SITES };

typedef VEC(struct site *) site_vec;

/* Where part of an image was first seen in memory; it becomes a mapping of the profile. */
struct segment {
    uint64_t start, end, offset;
};

struct image {
    struct module *module;
    uint64_t inode;
    int64_t samples_as_program; /* of the processes that mapped it first */
    bool is_sought;             /* its file has been looked for */
    bool is_overwritten;
    int64_t checked_at_ns;
    struct int_map sites;
    VEC(struct segment) segments;

    uint32_t jit_pid; /* as the process sees itself */
    uid_t jit_owner;
    int jit_folder; /* the process's /tmp, or -1 */

    /* Under the symbolizer's lock: */
    site_vec unnamed_sites;
    bool busy;
    struct arena frames; /* belongs to whoever set `busy` */
};

struct region {
    uint64_t start, end, offset;
    struct image *image;
};

struct process {
    VEC(struct region) regions; /* sorted, and never overlapping */
    struct image *program, *jit;
    uint32_t layout;  /* changes with `regions`; processes that share it have equal ones */
    bool is_starting; /* since exec, no sample has shown it in user space */
};

struct thread {
    uint32_t pid, tid;
    uint32_t name;
    uint32_t last_stack[2]; /* running, waiting */
    int64_t sampled[ACCOUNT_NONE], exact[ACCOUNT_NONE];
};

/* What was last learnt about an address in one layout of mappings. */
struct cached_step {
    uint64_t pc;
    uint32_t layout; /* doubled, plus one for a leaf */
    uint32_t site;
    struct plain_rule rule;
};

enum { CACHED_STEPS = 8192 };

/* What samples are summed by. */
struct tally_key {
    uint32_t stack, thread, name, metric;
    uint16_t state, account;
};

struct tally_sum {
    int64_t count, weight;
};

struct tally {
    struct tally_sum all, written;
    bool is_changed;
};

struct kernel {
    struct module *module; /* it holds the names for all the kernel's images */
    bool is_loaded;
    char build_id[BUILD_ID_TEXT_SIZE];
    char anchor[64]; /* a symbol, and where it was during the recording */
    uint64_t anchor_address;
    uint64_t shift;
};

struct symbolizer {
    pthread_t thread;
    bool is_started, is_stopping;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct image *) waiting; /* those with unnamed sites */
    size_t busy_count;
    bool kernel_busy;
    sp_error *error;
};

struct trace {
    struct trace_options options;
    struct trace_totals totals;
    struct arena arena;

    VEC(struct image *) images;
    struct interner image_keys;
    id_vec image_of_key;
    struct interner build_id_paths;
    string_vec build_ids;
    struct elf_file *offered;
    const struct image *first_program;
    struct kernel kernel;

    struct int_map process_of_pid, thread_of_tid;
    VEC(struct process *) processes;
    VEC(struct thread) threads;
    struct interner thread_names;

    site_vec sites;
    id_vec stack; /* the one being unwound */
    struct interner stacks;
    struct interner tally_keys;
    VEC(struct tally) tallies;

    /* Since the last write: */
    id_vec changed_tallies;
    /* Up to it: */
    int64_t unnamed;
    struct interner noted_sources;

    int64_t last_touch_ns;

    struct symbolizer symbolizer;

    uint32_t last_layout;
    struct cached_step steps[CACHED_STEPS];
};

/* One pass up a stack. */
struct walk {
    struct trace *trace;
    struct process *process;
    const struct region *region; /* of the latest frame; the next is often in the same one */
    bool assumed;
};

/* processes.c */
MUST_USE sp_error *process_of(struct trace *trace, uint32_t pid, struct process **process);
MUST_USE sp_error *thread_of(struct trace *trace, uint32_t pid, uint32_t tid, uint32_t *thread);
MUST_USE sp_error *apply_map(struct trace *trace, const struct event *event);
MUST_USE sp_error *apply_name(struct trace *trace, const struct event *event);
MUST_USE sp_error *apply_fork(struct trace *trace, const struct event *event);

/* images.c */
MUST_USE sp_error *image_for_map(struct trace *trace, struct process *process,
                                 const struct event *event, struct image **image);
/* Looks for the file of an image from a recording, once. */
void image_seek_file(struct trace *trace, struct image *image);
void image_free(struct image *image);

/* kernel.c */
MUST_USE sp_error *kernel_symbolize(struct trace *trace, const struct image *image,
                                    uint64_t address, source_frame_vec *frames);

/* jit.c */
void jit_identify(const struct trace *trace, struct image *image, uint32_t pid);
MUST_USE sp_error *jit_load_names(const struct trace *trace, struct image *image);

/* sites.c */
/* *site is NULL if nothing is mapped there. */
MUST_USE sp_error *site_at(struct walk *walk, uint64_t pc, bool is_leaf, struct site **site);
/* The address in the file's own terms; false if it lies in no segment. */
bool site_address(const struct site *site, uint64_t *address);
MUST_USE sp_error *site_find_rule(struct trace *trace, struct site *site, bool is_leaf);

/* stacks.c: fills trace->stack, innermost first. */
MUST_USE sp_error *unwind_sample(struct trace *trace, const struct event *event);

/* symbolizer.c */
void symbolizer_init(struct symbolizer *symbolizer);
MUST_USE sp_error *symbolizer_request(struct trace *trace, struct site *site);
/* Returns once every site has its frames, taking a share of the work. */
MUST_USE sp_error *symbolizer_catch_up(struct trace *trace);
void symbolizer_stop(struct symbolizer *symbolizer);
