#include "input_limits.h"

#include "libsample/base/gzip.h"

#define DEFAULT_MAX_BYTES (UINT64_C(2) << 30)
enum { DEFAULT_MAX_DEPTH = 65536 };

#define LIMIT_IS_SET(limits, field)                                                        \
    ((limits) && (limits)->size >= offsetof(sp_limits, field) + sizeof((limits)->field) && \
     (limits)->field)

uint64_t limit_bytes(const sp_limits *limits)
{
    return LIMIT_IS_SET(limits, max_bytes) ? limits->max_bytes : DEFAULT_MAX_BYTES;
}

uint64_t limit_unpacked(const sp_limits *limits, size_t packed_size)
{
    uint64_t limit = limit_bytes(limits);
    return limit == DEFAULT_MAX_BYTES ? MIN(limit, gzip_plausible_size(packed_size)) : limit;
}

uint64_t limit_depth(const sp_limits *limits)
{
    return LIMIT_IS_SET(limits, max_depth) ? limits->max_depth : DEFAULT_MAX_DEPTH;
}

sp_error *check_depth(const sp_limits *limits, size_t depth)
{
    if (depth <= limit_depth(limits))
        return NULL;
    return error_coded(
        "too-deep",
        error_limit("a stack is deeper than the limit of %" PRIu64 " frames", limit_depth(limits)));
}
