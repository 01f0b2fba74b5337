/*
 * Randomly composed programs, not designed around any analysis. Each phase runs a few concurrent
 * teams of workers, each with its own pattern and speed, and joins them in random order. Unrelated
 * threads run in the background: bystanders, a progress thread and a logger. Bystanders may share
 * the log's mutex with the workers.
 */
#pragma once

#include "program.h"

#include "libsample/base/random.h"

/* `program` must contain only its main thread, with no steps. */
void compose(struct program *program, struct random *random, const struct recipe *recipe);
