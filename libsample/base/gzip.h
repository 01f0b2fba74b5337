#pragma once

#include "input.h"

bool is_gzip(struct bytes bytes);
/* Unpacks every member into an empty vector, and puts a NUL behind the result. */
MUST_USE sp_error *gunzip(struct bytes packed, const sp_limits *limits, byte_vec *unpacked);
/* Fills an empty vector. The result depends on the input alone. */
MUST_USE sp_error *gzip(struct bytes plain, byte_vec *packed);
