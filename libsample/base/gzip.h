#pragma once

#include "input.h"

bool is_gzip(struct bytes bytes);
/* The largest size that legitimate gzip data of this size decompresses to. */
uint64_t gzip_plausible_size(size_t packed_size);
/* Decompresses all members into an empty vector, and NUL-terminates the result. */
MUST_USE sp_error *gunzip(struct bytes packed, uint64_t limit, byte_vec *unpacked);
/* Compresses into an empty vector. The output is deterministic. */
MUST_USE sp_error *gzip(struct bytes plain, byte_vec *packed);
