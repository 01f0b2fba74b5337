/* From an address in a process to its site, and from a site to its unwind rule. */
#pragma once

#include "processes.h"
#include "symbolizer.h"

#include "libsample/unwind/follow.h"

/* Where part of an image was first seen in memory; it becomes a mapping of the profile. */
struct segment {
    const struct image *image;
    uint64_t start, end, offset;
};

struct image_sites {
    struct int_map by_offset;
    id_vec segments;
    struct decoded_code decoded;
};

struct sites {
    struct images *images;
    struct symbolizer *symbolizer;
    site_vec list;
    VEC(struct segment) segments;
    VEC(struct image_sites) of_image; /* may be shorter than the list of images */
    struct follower follower;
    struct arena arena;
};

MUST_USE sp_error *sites_init(struct sites *sites, struct images *images,
                              struct symbolizer *symbolizer);
void sites_free(struct sites *sites);

/* Finds the sites of one stack. */
struct site_finder {
    struct sites *sites;
    const struct process *process;
    const struct region *region; /* of the latest frame; the next is often in the same one */
    uint64_t time;
};

enum site_kind { SITE_IN_CALL, SITE_RUNNING, SITE_SOMEWHERE };

/* *site is NULL if nothing is mapped there. */
MUST_USE sp_error *site_at(struct site_finder *finder, uint64_t pc, bool is_leaf,
                           struct site **site);
/* By its address in the file of another site. *site is NULL unless they are mapped together. */
MUST_USE sp_error *site_beside(struct sites *sites, const struct site *neighbour, uint64_t address,
                               enum site_kind kind, struct site **site);
struct code_map site_finder_map(struct site_finder *finder);
/* False also where that is not known. */
MUST_USE sp_error *sites_share_function(const struct sites *sites, uint32_t a, uint32_t b,
                                        bool *share);
