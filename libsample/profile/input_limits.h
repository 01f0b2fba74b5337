/* An sp_limits with its defaults filled in. It may be NULL. */
#pragma once

#include "libsample/base/common.h"

uint64_t limit_bytes(const sp_limits *limits);
/* What gzip data of this size may unpack to. */
uint64_t limit_unpacked(const sp_limits *limits, size_t packed_size);
uint64_t limit_depth(const sp_limits *limits);
MUST_USE sp_error *check_depth(const sp_limits *limits, size_t depth);
