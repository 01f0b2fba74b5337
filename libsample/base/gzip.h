#pragma once

#include "input.h"

bool is_gzip(struct bytes bytes);
/* The most that honest data of this size unpacks to. */
uint64_t gzip_plausible_size(size_t packed_size);
/* Unpacks every member into an empty vector, and puts a NUL behind the result. */
MUST_USE sp_error *gunzip(struct bytes packed, uint64_t limit, byte_vec *unpacked);
/* Fills an empty vector. The result depends on the input alone. */
MUST_USE sp_error *gzip(struct bytes plain, byte_vec *packed);
