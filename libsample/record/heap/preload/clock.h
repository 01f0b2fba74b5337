/* CLOCK_MONOTONIC, read directly from the vDSO. */
#pragma once

#include <stdint.h>

void clock_start(void);
uint64_t clock_now(void);
/* Strict seccomp and PR_SET_TSC make the cycle counter fault. After this call, clock_now() uses the
 * kernel's last tick, but is still later than `last_reading` and strictly increasing. */
void clock_avoid_counter(uint64_t last_reading);
