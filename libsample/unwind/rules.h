/* Chooses an address's unwind rule: from the module's tables, or else by analysing its code. */
#pragma once

#include "follow.h"

#include "libsample/binary/module.h"

struct rule_request {
    struct module *module; /* its `elf` may be NULL */
    uint64_t address;
    bool is_leaf; /* the address is the sampled pc, not a call site */
    struct follower *follower;
    struct code_source code;
};

struct code_source module_code_source(struct module *module, struct decoded_code *decoded);

/* The instruction set of a module's rules: `native`, unless the file is for its 32-bit set. */
const struct arch *module_arch(const struct module *module, const struct arch *native);

void by_frame_pointer(const struct arch *arch, enum rule_kind kind, struct unwind_rule *rule);
MUST_USE sp_error *rule_for_address(const struct rule_request *request, struct unwind_rule *rule);
/* An alternative for when the `first` rule has failed. RULE_NONE if there is none. */
MUST_USE sp_error *fallback_rule_for_address(const struct rule_request *request,
                                             const struct unwind_rule *first,
                                             struct unwind_rule *rule);
/* fp minus sp at an address, or -1 if that is not constant. */
MUST_USE sp_error *frame_pointer_distance(struct module *module, const struct arch *arch,
                                          uint64_t address, int32_t *distance);
/* Whether the code shows that fp points to the caller's fp and the return address. */
MUST_USE sp_error *has_frame_record(struct module *module, const struct arch *arch,
                                    uint64_t address, bool *has_record);
/* False only if the module has a file, and no call is found just before `address`. */
bool may_be_return_address(struct module *module, const struct arch *arch, uint64_t address);
