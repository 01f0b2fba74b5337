/*
 * Identifies the calling process and thread without a system call. Each address space has a random
 * token, in a page that the kernel clears on any kind of fork.
 */
#pragma once

#include "preload.h"

/* Points to 0 until identity_create_token() has run in this address space. */
extern HIDDEN uint64_t *process_token;

/* Returns false if out of memory. */
bool identity_start(void);
/* Sets *parent to the inherited token. Returns false if another thread created one first. */
bool identity_create_token(uint32_t pid, uint64_t *parent);
/* The thread id cached by the C library, or 0 if there is none. */
uint32_t identity_tid(void);
