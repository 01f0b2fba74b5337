/*
 * gprof's gmon.out: a histogram of program counters, and a count for each caller and callee.
 *
 * parse.c reads the records of either layout. The file contains no names, so program.c looks for an
 * executable that matches its addresses. read.c then charges the bins to functions, and passes them
 * with the arcs to call_graph/.
 */
#pragma once

#include "converters/import/converter.h"
#include "libsample/binary/module.h"

struct gmon_histogram {
    uint64_t low, high;
    uint32_t rate;      /* samples per second; never 0 */
    struct cursor bins; /* 16 bits each */
};

struct gmon_arc {
    uint64_t site;  /* near the call's return address: C libraries round it down */
    uint64_t entry; /* the return address of the callee's call to mcount */
    uint64_t count;
};

struct gmon {
    VEC(struct gmon_histogram) histograms;
    VEC(struct gmon_arc) arcs;
    uint8_t word_size;
    bool big_endian;
    uint64_t low, high;   /* the range that covers all histograms */
    size_t block_records; /* skipped */
    size_t untimed;       /* histograms whose dimension is not seconds */
    size_t unread;        /* bytes after the last complete record */
};

bool gmon_recognizes(struct bytes start);
/* The histograms borrow from `file`. */
MUST_USE sp_error *gmon_parse(struct bytes file, struct gmon *gmon);
void gmon_free(struct gmon *gmon);

struct gmon_program {
    struct module *module; /* NULL if no matching executable was found */
    uint64_t bias;         /* recorded address minus ELF address */
};

/* If no executable matches, that is an error if the user named one, and otherwise a warning. */
MUST_USE sp_error *gmon_find_program(const struct conversion *conversion, const struct gmon *gmon,
                                     sp_profile *profile, struct gmon_program *program);
