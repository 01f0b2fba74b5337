/* Digests that detect whether a source file has changed since it was recorded. */
#pragma once

#include "libsample/base/common.h"

/* "#sp.source=DIGEST:PATH": a source file as it was when recorded. pprof hides "#" comments. */
#define SOURCE_COMMENT "#sp.source="
/* In place of the digest: the file had already changed since the build. */
#define SOURCE_STALE "stale"
enum { MAX_SOURCE_SIZE = 64 << 20 };

/* Removes a byte-order mark and converts CRLF to LF, in place. Returns the digest. */
uint64_t source_normalize(char *text, size_t *size);
