/* Reads each process's resident size, more rarely as the recording ages or the processes multiply.
 */
#pragma once

#include "source.h"

extern const struct source_kind resident_sizes_source;
