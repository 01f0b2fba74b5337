/* Putting symbolized addresses into a profile, with notes on their sources and binaries. */
#pragma once

#include "libsample/trace/events/host.h"

#include "libsample/base/text.h"
#include "libsample/binary/module.h"

/* All zeros, with `profile` and `host` set, is a fresh one. */
struct location_writer {
    sp_profile *profile;
    const struct host *host;
    bool is_live; /* the binaries are running here, and were not named by an input file */
    struct interner known_functions; /* frames, compared by their string pointers */
    id_vec function_ids;
    struct interner known_sources;
    struct interner *noted_earlier; /* if given, it takes the place of `known_sources` */
    VEC(sp_line) lines;
    struct text problems;
    size_t problem_count;
};

void location_writer_free(struct location_writer *writer);
/* The frames came from `module`, which must outlive the writer. */
MUST_USE sp_error *location_write(struct location_writer *writer, const struct module *module,
                                  sp_mapping_id mapping, uint64_t address,
                                  const struct source_frame *frames, size_t count,
                                  sp_location_id *id);
/* The SP_HAS_ flags that a mapping of this module deserves. */
uint32_t module_mapping_flags(const struct module *module);
/* Collects a module's problem, if it has one; the busiest modules should come first. */
void location_writer_note(struct location_writer *writer, struct module *module);
/* Adds one warning for the collected problems. */
MUST_USE sp_error *location_writer_finish(struct location_writer *writer, const char *run);
