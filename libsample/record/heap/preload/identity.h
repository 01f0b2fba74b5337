/* The calling thread's ids as the recorder knows them, which differ in a pid namespace. */
#pragma once

#include <stdint.h>

struct identity {
    uint32_t pid, tid; /* 0 if they cannot be found */
};

/* While /proc is known to be the recorder's. */
void identity_start(void);
struct identity identity_of_thread(void);
