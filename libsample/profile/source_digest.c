#include "source_digest.h"

#include "libsample/base/hash.h"
#include "libsample/base/text.h"

uint64_t source_normalize(char *text, size_t *size)
{
    size_t from = starts_with(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0, to = 0;
    if (from || memchr(text, '\r', *size)) {
        for (; from < *size; from++)
            if (text[from] != '\r' || text[from + 1] != '\n')
                text[to++] = text[from];
        text[to] = '\0';
        *size = to;
    }
    return hash_bytes(text, *size, 0);
}
