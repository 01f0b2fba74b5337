/* What the files behind module.h share. */
#pragma once

#include "guard.h"
#include "module.h"

static inline int part_crash(const struct module *module, enum module_part part)
{
    return __atomic_load_n(&module->crashes[part], __ATOMIC_RELAXED);
}

/* Does the work, unless the part has crashed before. part_crash() tells if it came to its end. */
MUST_USE static inline sp_error *part_read(struct module *module, enum module_part part,
                                           guarded_work *work, void *context)
{
    int crash = 0;
    sp_error *error = part_crash(module, part) ? NULL : guard_run(work, context, &crash);
    if (crash)
        __atomic_store_n(&module->crashes[part], crash, __ATOMIC_RELAXED);
    return error;
}

/* Completes or corrects the last of the frames that debug data gave; adds one if there are none. */
MUST_USE sp_error *name_outer_frame(struct module *module, uint64_t address,
                                    source_frame_vec *frames);
