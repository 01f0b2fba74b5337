/* Turns the addresses of a legacy profile into locations, through its memory map. */
#pragma once

#include "memory_map.h"

#include "libsample/trace/locations.h"

/* Zero-initialize, fill `map`, and call addresses_begin(). */
struct addresses {
    struct memory_map map;
    const struct conversion *conversion;
    struct host host;
    struct location_writer writer;
    VEC(struct module *) modules; /* by mapping; NULL until an address is in it */
    id_vec mappings;              /* likewise, the profile's id */
    size_t program;               /* the mapping that belongs to it */
    struct int_map locations;     /* by address */
    source_frame_vec frames;
};

MUST_USE sp_error *addresses_begin(struct addresses *addresses, const struct conversion *conversion,
                                   sp_profile *profile);
MUST_USE sp_error *addresses_locate(struct addresses *addresses, uint64_t address,
                                    sp_location_id *id);
/* Warns of the binaries that were needed, and could not be used. */
MUST_USE sp_error *addresses_finish(struct addresses *addresses);
void addresses_free(struct addresses *addresses);
