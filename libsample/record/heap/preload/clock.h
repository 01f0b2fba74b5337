/* CLOCK_MONOTONIC, straight from the vDSO. */
#pragma once

#include <stdint.h>

void clock_start(void);
uint64_t clock_now(void);
/*
 * Strict seccomp and PR_SET_TSC make the processor's counter fault. From now on the time is that of
 * the kernel's last tick, but after `last_reading`, and it still grows with each call.
 */
void clock_avoid_counter(uint64_t last_reading);
