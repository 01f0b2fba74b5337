/*
 * Looks symbols up in the loaded objects, in the loader's order. dlsym cannot serve: it allocates,
 * changes dlerror, and is not in the C library before glibc 2.34. Use this only during start-up,
 * while no other thread can unload an object.
 */
#pragma once

#include "guest.h"

#include <link.h>

struct definition {
    const struct link_map *object; /* NULL if there is no definition */
    ElfW(Sym) * symbol;
    void *address;
};

const struct link_map *first_object(void);
const struct link_map *own_object(void);
const struct link_map *libc_object(void);
uintptr_t loader_address(void);

/* An entry of an object's dynamic section, as a number or as an address; 0 if it has none. */
uint64_t dynamic_number(const struct link_map *object, int64_t tag);
void *dynamic_address(const struct link_map *object, int64_t tag);

/* The first definition in this object or a later one. */
struct definition find_from(const struct link_map *object, const char *name);
/* The one that the program would have had without this library. */
struct definition find_next(const char *name);
/* The C library's own, behind any that a sanitizer or a preloaded library puts in its place. */
void *find_original(const char *name);
