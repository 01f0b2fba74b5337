/* Where the calls of a function begin and end, as far as its machine code shows. */
#pragma once

#include "module.h"

struct function_exits {
    address_vec entries;
    address_vec returns;    /* its own return instructions, then those of what it tail-calls */
    address_vec call_sites; /* the return addresses of the direct calls in its module */
    bool has_other_exits;   /* it may jump to code whose returns are not listed */
    bool loops_to_entry;    /* so reaching an entry may continue a call */
};

/* `starts` are those of the function and its clones. The architecture must have `read_effect`. */
MUST_USE sp_error *function_exits_find(struct module *module, const address_vec *starts,
                                       struct function_exits *exits);
void function_exits_free(struct function_exits *exits);
