/* Turns the addresses of a legacy profile into locations, through its memory map. */
#pragma once

#include "memory_map.h"

#include "libsample/trace/locations.h"

struct mapped_module {
    struct module *module; /* NULL until an address is in it */
    sp_mapping_id mapping;
    size_t return_count, stray_count; /* of distinct return addresses; those that follow no call */
};

/* Zero-initialize, fill `map`, and call addresses_begin(). */
struct addresses {
    struct memory_map map;
    const struct conversion *conversion;
    struct host host;
    struct location_writer writer;
    VEC(struct mapped_module) modules; /* by mapping */
    size_t program;                    /* the mapping that belongs to it */
    struct int_map locations;          /* by address */
    struct int_map strays;             /* the same, for return addresses that follow no call */
    bool is_after_stray;               /* the last address was one of those */
    source_frame_vec frames;
};

MUST_USE sp_error *addresses_begin(struct addresses *addresses, const struct conversion *conversion,
                                   sp_profile *profile);
/* A return address stands for its call. */
MUST_USE sp_error *addresses_locate(struct addresses *addresses, uint64_t address, bool is_return,
                                    sp_location_id *id);
/* Warns of the binaries that were needed, and could not be used. Fails if one is the wrong build.
 */
MUST_USE sp_error *addresses_finish(struct addresses *addresses);
void addresses_free(struct addresses *addresses);
