/* Each instruction's cost, in the functions that match. This needs their binaries. */
#pragma once

#include "libsample/analysis/report/totals.h"
#include "libsample/analysis/select/warnings.h"
#include "libsample/binary/module.h"

/* One contiguous range of machine code. An inlined match selects the function that contains it. */
struct code_range {
    struct module *module;
    struct symbol extent;
    uint32_t row;
    struct total total; /* the row's */
};

struct machine_code {
    const struct stacks *stacks;
    const struct search_paths *paths;
    VEC(struct module *) modules;  /* by mapping */
    VEC(struct code_range) ranges; /* the costliest match first */
};

/* Fails if no match can be disassembled. */
MUST_USE sp_error *machine_code_query(const struct stacks *stacks, const struct search_paths *paths,
                                      const char *regex, struct warnings *warnings,
                                      struct machine_code *code);
void machine_code_free(struct machine_code *code);

struct instruction_row {
    uint64_t address;
    const char *text; /* with the name of any branch target outside the range */
    const char *file;
    uint32_t line;
    int64_t self, inclusive;
};

struct instructions {
    VEC(struct instruction_row) rows;
    struct arena arena;
};

/* The rows borrow from `code`. */
MUST_USE sp_error *instructions_query(const struct machine_code *code,
                                      const struct code_range *range,
                                      struct instructions *instructions);
void instructions_free(struct instructions *instructions);
