/*
 * Looks up symbols in the loaded objects, in the loader's order. dlsym is unsuitable: it allocates,
 * changes dlerror, and is not in the C library before glibc 2.34. Use these functions only during
 * start-up, when no other thread can unload an object.
 */
#pragma once

#include "preload.h"

#include <link.h>

/* The loader is always present, so the library need not link to it. */
#pragma weak _r_debug

struct definition {
    const struct link_map *object; /* NULL if there is no definition */
    ElfW(Sym) * symbol;
    void *address;
};

const struct link_map *first_object(void);
const struct link_map *own_object(void);
const struct link_map *libc_object(void);

/* An entry of an object's dynamic section, as a number or as an address; 0 if it has none. */
uint64_t dynamic_number(const struct link_map *object, int64_t tag);
void *dynamic_address(const struct link_map *object, int64_t tag);

/* The first definition in this object or a later one. */
struct definition find_from(const struct link_map *object, const char *name);
/* The definition that the program would use without this library. */
struct definition find_next(const char *name);
/* The C library's definition, bypassing any from a sanitizer or another preloaded library. */
void *find_original(const char *name);
