/*
 * Chooses where a process's spare breakpoints go, under perf, which cannot stop a call to read its
 * return address in time.
 *
 * Return instructions see every caller, but a function may have too many, or leave by a tail call.
 * Return addresses see every way out, but only for their own callers. Whichever has ended more of
 * the calls so far comes first. An address that is mostly passed outside the calls is given up.
 */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/binary/exits.h"

enum { MAX_EXIT_SLOTS = 3 };

struct exit_address {
    uint64_t address;
    int64_t calls;  /* that return there */
    int64_t strays; /* hits that ended no call */
    bool is_banned;
};

struct exit_choice {
    const struct function_exits *exits;
    uint64_t bias;
    size_t slot_count;
    uint64_t slots[MAX_EXIT_SLOTS]; /* 0 if unused */

    KEYED(struct exit_address) addresses;
    int64_t calls;
    bool prefers_callers, is_outdated;
    int64_t ended, missed; /* while return instructions came first */
};

/* `parent` is that of the process that this one was forked from, or NULL. */
MUST_USE sp_error *exit_choice_start(struct exit_choice *choice, const struct function_exits *exits,
                                     uint64_t bias, const struct exit_choice *parent);
void exit_choice_free(struct exit_choice *choice);

MUST_USE sp_error *exit_choice_note_call(struct exit_choice *choice, uint64_t return_address);
void exit_choice_note_end(struct exit_choice *choice, bool was_seen);
MUST_USE sp_error *exit_choice_note_stray(struct exit_choice *choice, uint64_t address);
/* Updates the first `slot_count` slots. An address that stays chosen keeps its slot. */
void exit_choice_review(struct exit_choice *choice);
