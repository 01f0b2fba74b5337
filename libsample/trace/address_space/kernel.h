/* Kernel symbols, taken only from the same kernel build that was recorded. */
#pragma once

#include "libsample/binary/module.h"
#include "libsample/trace/events/origin.h"

struct kernel {
    struct module *module; /* holds the symbols for all kernel images */
    bool is_loaded, has_read_kallsyms;
    byte_vec table;   /* the symbol cache; see kernel_table.h */
    byte_vec boot_id; /* empty if unknown, which disables the cache */
    char build_id[BUILD_ID_TEXT_SIZE];
    char anchor[64]; /* a symbol whose recorded address gives the KASLR shift */
    uint64_t anchor_address;
    uint64_t shift;
};

/* `image` is the path of the kernel's mapping, or a loadable module's. */
MUST_USE sp_error *kernel_symbolize(struct kernel *kernel, const struct origin *origin,
                                    const char *image, uint64_t address, source_frame_vec *frames);
void kernel_free(struct kernel *kernel);
