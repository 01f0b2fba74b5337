/* Split DWARF: finding a skeleton's unit in a .dwo file or a .dwp package (DWARF 5, 7.3). */
#pragma once

#include "state.h"

/* If the .dwo is not found, *split stays NULL and info->problem is set. */
MUST_USE sp_error *open_split_unit(struct debug_info *info, struct unit *skeleton,
                                   struct unit **split);
