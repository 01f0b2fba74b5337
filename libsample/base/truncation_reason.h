/* Why a stack ends in [truncated]. The reason is stored in the sample's label `cut`. */
#pragma once

#define LABEL_CUT "cut"

enum truncation_reason {
    TRUNCATION_NONE,
    TRUNCATION_PAST_COPY,
    TRUNCATION_RED_ZONE,       /* unwinding needs a word below the stack pointer */
    TRUNCATION_NO_TABLES,      /* no unwind tables, and following the code failed */
    TRUNCATION_BAD_TABLES,     /* the unwind tables yield no caller */
    TRUNCATION_NO_FILE,        /* the binary is missing, or was overwritten */
    TRUNCATION_GENERATED,      /* JIT code without a frame pointer */
    TRUNCATION_REGISTER,       /* unwinding needs a register that the sample lacks */
    TRUNCATION_GO_SWITCH,      /* no frame pointers link Go's system stack to the goroutine's */
    TRUNCATION_FRAME_POINTERS, /* the kernel's call chain has an address outside any code */
    TRUNCATION_TOO_DEEP,
    TRUNCATION_NO_STACK,      /* the sample has no usable registers */
    TRUNCATION_LINK_REGISTER, /* a blocked thread's link register was unavailable */
    TRUNCATION_FOREIGN_STACK, /* an allocation on an unreadable coroutine or signal stack */
    TRUNCATION_OTHER_STACK,   /* the callers are on a stack that the sample has no copy of */
    TRUNCATION_REASON_COUNT,
};

static inline const char *truncation_reason_name(enum truncation_reason reason)
{
    static const char *const names[TRUNCATION_REASON_COUNT] = {
        "",         "past-copy", "red-zone",      "no-tables",     "bad-tables",
        "no-file",  "generated", "register",      "go-switch",     "frame-pointers",
        "too-deep", "no-stack",  "link-register", "foreign-stack", "other-stack"};
    return names[reason];
}
