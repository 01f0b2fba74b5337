/* A function's name and declaration, via DW_AT_abstract_origin and DW_AT_specification. */
#pragma once

#include "state.h"

MUST_USE sp_error *function_name_of(struct debug_info *info, struct die_ref function,
                                    const struct function_name **name);
