/* Writes symbolized addresses to a profile, with source digests and warnings about binaries. */
#pragma once

#include "libsample/base/text.h"
#include "libsample/binary/module.h"
#include "libsample/trace/events/host.h"

/* Zero-initialize, and set `profile` and `host`. */
struct location_writer {
    sp_profile *profile;
    const struct host *host;
    bool is_live; /* the binaries are running here, as opposed to being named by an input file */
    struct interner known_functions; /* frames, compared by their string pointers */
    id_vec function_ids;
    struct interner known_sources;
    struct interner *shared_sources; /* if set, replaces `known_sources`, to span several writers */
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
/* The SP_HAS_ flags for a mapping of this module. */
uint32_t module_mapping_flags(const struct module *module);
/* Collects a module's problem, if any. Call for the most sampled modules first. */
void location_writer_check_module(struct location_writer *writer, struct module *module);
/* Adds one warning for the collected problems. */
MUST_USE sp_error *location_writer_finish(struct location_writer *writer, const char *run);
