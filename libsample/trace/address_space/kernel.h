/* Kernel names, taken only from the kernel that was recorded. */
#pragma once

#include "libsample/trace/events/origin.h"

#include "libsample/binary/module.h"

struct kernel {
    struct module *module; /* it holds the names for all the kernel's images */
    bool is_loaded, has_listed_all;
    byte_vec table;   /* see kernel_table.h */
    byte_vec boot_id; /* empty if it is not known, and then nothing is cached */
    char build_id[BUILD_ID_TEXT_SIZE];
    char anchor[64]; /* a symbol, and where it was during the recording */
    uint64_t anchor_address;
    uint64_t shift;
};

/* `image` is the path of the kernel's mapping, or a loadable module's. */
MUST_USE sp_error *kernel_symbolize(struct kernel *kernel, const struct origin *origin,
                                    const char *image, uint64_t address, source_frame_vec *frames);
void kernel_free(struct kernel *kernel);
