/*
 * Masks command lines, so that a profile can be shared without the passwords and keys in them.
 *
 * A line is split into words as a shell would split it. A word stays only if it is known to be
 * harmless, by its shape (harmless.h) or by its place in the line:
 *
 *   the program, and a subcommand right after it     git commit
 *   the names of options and variables               --token ***  --token=***  -p***  KEY=***
 *   numbers and files                                -j 4  src/a.c
 *   a URL's scheme, host and plain path (not its credentials or its query)
 *
 * All else becomes MASK. A shell's script is masked by the same rules, and other code or text as a
 * whole. A mask shows neither the length nor a digest of what it hides, as either helps to guess
 * it. Masking a masked line changes nothing, so each tool can mask whatever it is given.
 */
#pragma once

#include "libsample/base/text.h"

#define MASK "***"

enum command_syntax {
    SYNTAX_ARGUMENTS, /* one program's, quoted where need be; or the title that it gave itself */
    SYNTAX_SHELL,     /* a script, with operators such as | and && */
};

/* Appends the masked line. */
void text_add_masked(struct text *text, const char *line, enum command_syntax syntax);

static inline void text_add_command(struct text *text, const char *line, enum command_syntax syntax,
                                    bool is_whole)
{
    if (is_whole)
        text_add(text, line);
    else
        text_add_masked(text, line, syntax);
}

/* Replaces *profile with a masked copy, unless its command lines are masked already. */
MUST_USE sp_error *profile_mask_commands(sp_profile **profile);
