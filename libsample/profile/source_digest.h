/* How a profile tells whether a source file is still the one that was recorded. */
#pragma once

#include "libsample/base/common.h"

/* "#sp.source=DIGEST:PATH": a source file as it was when recorded. pprof hides "#" comments. */
#define SOURCE_COMMENT "#sp.source="
/* In place of the digest: the file had already changed since the build. */
#define SOURCE_STALE "stale"
enum { MAX_SOURCE_SIZE = 64 << 20 };

/* Drops a byte-order mark and the CR of each CRLF, in place, and digests what is left. */
uint64_t source_normalize(char *text, size_t *size);
