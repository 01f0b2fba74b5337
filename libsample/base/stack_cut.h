/* Why a stack ends in [truncated]. It is the sample's label `cut`. */
#pragma once

#define LABEL_CUT "cut"

enum stack_cut {
    CUT_NOT,
    CUT_PAST_COPY,
    CUT_RED_ZONE,       /* the frame is found through a word below the stack pointer */
    CUT_NO_TABLES,      /* and the code could not be followed */
    CUT_BAD_TABLES,     /* they lead to no caller */
    CUT_NO_FILE,        /* the binary is missing, or was overwritten */
    CUT_GENERATED,      /* JIT code that keeps no frame pointer */
    CUT_REGISTER,       /* the frame is found through a register that the sample lacks */
    CUT_GO_SWITCH,      /* no frame pointers lead from Go's system stack to the goroutine's */
    CUT_FRAME_POINTERS, /* a chain that the kernel collected leads to no code */
    CUT_TOO_DEEP,
    CUT_NO_STACK,      /* the sample has no registers that can be used */
    CUT_LINK_REGISTER, /* that of a waiting thread was not to be had */
    CUT_FOREIGN_STACK, /* an allocation on a coroutine's or signal stack that could not be read */
    CUT_COUNT,
};

static inline const char *stack_cut_name(enum stack_cut cut)
{
    static const char *const names[CUT_COUNT] = {
        "",         "past-copy", "red-zone",      "no-tables",    "bad-tables",
        "no-file",  "generated", "register",      "go-switch",    "frame-pointers",
        "too-deep", "no-stack",  "link-register", "foreign-stack"};
    return names[cut];
}
