/*
 * A sample profile for clang's -fprofile-sample-use, from plain timer samples.
 *
 * The compiler wants to know how often each piece of source ran, but a sample measures time. Tools
 * that use branch records can count; here the counts are estimated from the machine code:
 *
 *   binaries.c   finds the sampled binaries, and checks that they are the right builds
 *   counts.c     estimates how often each basic block of a function ran
 *   functions.c  gives those counts to the instructions, and finds the targets of calls
 *   tree.c       files them under inlined calls and lines, and prints LLVM's text format
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/binary/elf/debug_files.h"

MUST_USE sp_error *write_llvm(const struct stacks *stacks, const struct search_paths *paths,
                              struct warnings *warnings, const char *path);
