#pragma once

/* Installs wrappers for the allocator-specific functions that the loaded libraries define. */
void allocators_start(void);
