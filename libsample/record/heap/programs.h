/* The programs whose allocations a preloaded library cannot see. */
#pragma once

#include "libsample/binary/elf_file.h"

/* What follows the program's name in a message, or NULL if nothing in the file is in the way. */
const char *heap_obstacle_in(struct elf_file *program);
bool is_linked_to_musl(const struct elf_file *program);
