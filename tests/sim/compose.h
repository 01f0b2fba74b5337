/*
 * Programs that are put together at random, with no analysis in mind. In each phase a few teams
 * work side by side, each in a manner and at a pace of its own, and are joined in any order. Around
 * them run threads that do not matter: bystanders, a progress thread and a logger. Any of them may
 * share a mutex with the workers.
 */
#pragma once

#include "program.h"

#include "libsample/base/random.h"

/* The program has its main thread, without steps. */
void compose(struct program *program, struct random *random, const struct recipe *recipe);
