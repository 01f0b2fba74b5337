/* The values of an sp_limits, which may be NULL, with defaults applied. */
#pragma once

#include "libsample/base/common.h"

uint64_t limit_bytes(const sp_limits *limits);
/* The maximum decompressed size for gzip data of this size. */
uint64_t limit_unpacked(const sp_limits *limits, size_t packed_size);
uint64_t limit_depth(const sp_limits *limits);
MUST_USE sp_error *check_depth(const sp_limits *limits, size_t depth);
