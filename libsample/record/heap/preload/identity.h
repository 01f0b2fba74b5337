/*
 * Who sends a message, found without a system call. Each address space has a random token, in a
 * page that the kernel clears in a child, however that was forked. The thread's id is the one that
 * the C library keeps.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Announces the process to the recorder. False without memory. */
bool identity_start(uint32_t pid);
void identity_before_fork(void);
void identity_after_fork(void);

/* Announces the process first, if it is a child that has not done so. */
uint64_t identity_token(void);
/* 0 if the C library has none. */
uint32_t identity_tid(void);
