/* Why a stack ends in [truncated]. The reason is stored in the sample's label `cut`. */
#pragma once

#define LABEL_CUT "cut"

enum stack_cut {
    CUT_NOT,
    CUT_PAST_COPY,
    CUT_RED_ZONE,       /* unwinding needs a word below the stack pointer */
    CUT_NO_TABLES,      /* no unwind tables, and following the code failed */
    CUT_BAD_TABLES,     /* the unwind tables yield no caller */
    CUT_NO_FILE,        /* the binary is missing, or was overwritten */
    CUT_GENERATED,      /* JIT code without a frame pointer */
    CUT_REGISTER,       /* unwinding needs a register that the sample lacks */
    CUT_GO_SWITCH,      /* no frame pointers link Go's system stack to the goroutine's */
    CUT_FRAME_POINTERS, /* the kernel's call chain has an address outside any code */
    CUT_TOO_DEEP,
    CUT_NO_STACK,      /* the sample has no usable registers */
    CUT_LINK_REGISTER, /* a blocked thread's link register was unavailable */
    CUT_FOREIGN_STACK, /* an allocation on an unreadable coroutine or signal stack */
    CUT_COUNT,
};

static inline const char *stack_cut_name(enum stack_cut reason)
{
    static const char *const names[CUT_COUNT] = {
        "",         "past-copy", "red-zone",      "no-tables",    "bad-tables",
        "no-file",  "generated", "register",      "go-switch",    "frame-pointers",
        "too-deep", "no-stack",  "link-register", "foreign-stack"};
    return names[reason];
}
