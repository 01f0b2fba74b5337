/* Detects programs whose allocations a preloaded library cannot intercept. */
#pragma once

#include "libsample/binary/elf/elf_file.h"

/* Returns the reason, worded to follow the program's name, or NULL if the file shows none. */
const char *heap_obstacle_in(struct elf_file *program);
bool is_linked_to_musl(const struct elf_file *program);
