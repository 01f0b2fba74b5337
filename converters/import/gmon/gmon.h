/* The records of a gmon.out, whatever its layout, and the program that they belong to. */
#pragma once

#include "converters/import/converter.h"
#include "libsample/binary/module.h"

struct gmon_histogram {
    uint64_t low, high;
    uint32_t rate;      /* samples a second; not 0 */
    struct cursor bins; /* 16 bits each */
};

struct gmon_arc {
    uint64_t site;  /* near the call's return address: C libraries round it down */
    uint64_t entry; /* where the callee's call of mcount returns to */
    uint64_t count;
};

struct gmon {
    VEC(struct gmon_histogram) histograms;
    VEC(struct gmon_arc) arcs;
    uint8_t word_size;
    bool big_endian;
    uint64_t low, high;   /* around all histograms */
    size_t block_records; /* skipped */
    size_t untimed;       /* histograms whose dimension is not seconds */
    size_t unread;        /* bytes after the last whole record */
};

bool gmon_recognizes(struct bytes start);
/* The histograms borrow from `file`. */
MUST_USE sp_error *gmon_parse(struct bytes file, struct gmon *gmon);
void gmon_free(struct gmon *gmon);

struct gmon_program {
    struct module *module; /* NULL if none was found that fits */
    uint64_t bias;         /* a recorded address less the program's own */
};

/* If there is none, and the user named none, adds a warning to the profile. */
MUST_USE sp_error *gmon_find_program(const struct conversion *conversion, const struct gmon *gmon,
                                     sp_profile *profile, struct gmon_program *program);
