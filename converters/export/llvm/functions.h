/* Adds every sampled function of a binary to the tree. */
#pragma once

#include "binaries.h"
#include "tree.h"

MUST_USE sp_error *add_sampled_functions(struct sample_tree *tree,
                                         const struct sampled_binary *binary);
