/*
 * Masks command lines, so that a profile can be shared without the passwords and keys in them.
 *
 * A line is split into words as a shell would split it. A word is kept only if it is known to be
 * harmless, by its form (allow_list.h) or by its position in the line:
 *
 *   the program, and a subcommand right after it     git commit
 *   the names of options and variables               --token ***  --token=***  -p***  KEY=***
 *   numbers and files                                -j 4  src/a.c
 *   a URL's scheme, host and plain path (not its credentials or its query)
 *
 * Everything else becomes MASK. A shell script is masked by the same rules, and other code or text
 * as a whole. A mask reveals neither the length nor a digest of a secret, as either helps to guess
 * it. Masking is idempotent, so each tool can mask whatever it is given.
 */
#pragma once

#include "libsample/base/text.h"

#define MASK "***"

enum command_syntax {
    SYNTAX_ARGUMENTS, /* one program's, quoted as needed; or the title that a process set */
    SYNTAX_SHELL,     /* a script, with operators such as | and && */
};

/* Appends the masked line. */
void text_add_masked(struct text *text, const char *line, enum command_syntax syntax);

static inline void text_add_command(struct text *text, const char *line, enum command_syntax syntax,
                                    bool unmasked)
{
    if (unmasked)
        text_add(text, line);
    else
        text_add_masked(text, line, syntax);
}

/* Replaces *profile with a masked copy, unless its command lines are masked already. */
MUST_USE sp_error *profile_mask_commands(sp_profile **profile);
