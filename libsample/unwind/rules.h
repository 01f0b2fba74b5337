/* Choosing how to unwind from an address: by its module's tables, or else by its code. */
#pragma once

#include "follow.h"

#include "libsample/binary/module.h"

struct rule_request {
    struct module *module; /* may lack its file */
    uint64_t address;
    bool is_leaf; /* the thread was running there, and not in a call */
    struct follower *follower;
    struct code_source code;
};

struct code_source code_of_module(struct module *module, struct decoded_code *decoded);

MUST_USE sp_error *rule_for_address(const struct rule_request *request, struct unwind_rule *rule);
/* For where the `first` rule has led nowhere. RULE_NONE if there is no other. */
MUST_USE sp_error *second_rule_for_address(const struct rule_request *request,
                                           const struct unwind_rule *first,
                                           struct unwind_rule *rule);
/* How far the frame pointer is above the stack pointer at an address; -1 if that is not fixed. */
MUST_USE sp_error *frame_pointer_distance(struct module *module, const struct arch *arch,
                                          uint64_t address, int32_t *distance);
/* False only if the code is at hand, and no call ends just before this return address. */
bool may_be_return_address(struct module *module, const struct arch *arch, uint64_t address);
