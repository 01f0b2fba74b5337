/* How a workload asks self_sampling.c for samples: so many right here, or one at each instruction.
 */
#pragma once

enum { START_STEPPING = -1, STOP_STEPPING = -2 };

/* The sample's address is that of the nop, which is still on the line that asked. */
#ifdef __x86_64__
#define ASK_FOR_SAMPLES(request) __asm__ volatile("int3; nop" : : "a"((long)(request)) : "memory")
#else
#define ASK_FOR_SAMPLES(request) \
    __asm__ volatile("mov x0, %0; brk #0; nop" : : "r"((long)(request)) : "x0", "memory")
#endif
