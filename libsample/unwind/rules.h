/* Choosing how to unwind from an address: by its module's tables, or else by its code. */
#pragma once

#include "libsample/binary/module.h"

/* `module` may lack its file. `is_leaf` is set where the thread was running, and not in a call. */
MUST_USE sp_error *rule_for_address(struct module *module, const struct arch *arch,
                                    uint64_t address, bool is_leaf, struct unwind_rule *rule);
/* How far the frame pointer is above the stack pointer at an address; -1 if that is not fixed. */
MUST_USE sp_error *frame_pointer_distance(struct module *module, const struct arch *arch,
                                          uint64_t address, int32_t *distance);
/* False only if the code is at hand, and no call ends just before this return address. */
bool may_be_return_address(struct module *module, const struct arch *arch, uint64_t address);
