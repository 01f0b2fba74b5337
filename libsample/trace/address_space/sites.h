/* Maps an address in a process to its site, and a site to its unwind rule. */
#pragma once

#include "processes.h"
#include "symbolizer.h"

#include "libsample/unwind/follow.h"

struct image_sites {
    struct int_map by_offset;
    id_vec segments;
    struct decoded_code decoded;
};

struct sites {
    struct images *images;
    struct symbolizer *symbolizer;
    site_vec list;
    VEC(struct region) segments;      /* where each part of an image was first mapped */
    VEC(struct image_sites) of_image; /* may be shorter than the list of images */
    size_t generated_count;           /* of those in JIT or interpreted code */
    bool follows_perf_map;
    struct follower follower;
    struct arena arena;
};

MUST_USE sp_error *sites_init(struct sites *sites, struct images *images,
                              struct symbolizer *symbolizer);
void sites_free(struct sites *sites);

/* Gives a site an id and a segment, but leaves it out of the index and the symbolizer's work. */
MUST_USE sp_error *sites_append(struct sites *sites, const struct region *region, struct site added,
                                struct site **site);

/* Finds the sites of one stack. */
struct site_finder {
    struct sites *sites;
    const struct process *process;
    const struct region *region; /* the previous frame's, which often contains the next frame too */
    uint64_t time;
};

enum site_kind { SITE_IN_CALL, SITE_RUNNING, SITE_WHOLE_FUNCTION };

/* *site is NULL if nothing is mapped there. */
MUST_USE sp_error *site_of_kind(struct site_finder *finder, uint64_t pc, enum site_kind kind,
                                struct site **site);
MUST_USE sp_error *site_at(struct site_finder *finder, uint64_t pc, bool is_leaf,
                           struct site **site);
/* Adds a site that is only a source line. It borrows the frame's strings. */
MUST_USE sp_error *site_for_source(struct sites *sites, const struct source_frame *frame,
                                   struct site **site);
/* Finds a site by its ELF address in `neighbour`'s file. NULL unless it is in the same segment. */
MUST_USE sp_error *site_in_same_segment(struct sites *sites, const struct site *neighbour,
                                        uint64_t address, enum site_kind kind, struct site **site);
struct code_map site_finder_map(struct site_finder *finder);
/* Fills in `function_start` and `call_target`, once. */
MUST_USE sp_error *site_read_code(const struct sites *sites, struct site *site);
/* *share is also false if the function is unknown. */
MUST_USE sp_error *sites_share_function(const struct sites *sites, uint32_t a, uint32_t b,
                                        bool *share);
