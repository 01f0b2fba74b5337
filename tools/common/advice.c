#include "advice.h"

struct advice {
    const char *cause; /* an error's code, or a warning's cause or code */
    const char *before, *after;
};

/* A stored warning may end in its advice already, and is known by that: reword none of those. */
static const struct advice table[] = {
    {"too-large", "", "; --max-size raises it"},
    {"too-deep", "", "; --max-depth raises it"},
    {"two-columns", "", ", or convert with --from folded if the first is part of a name"},
    {"elf-input", "", " (record a program with sprec; name a binary with --binary)"},

    {"no-build-id", "", ", so it takes --binary or --sysroot"},
    {"gmon-program", "", "pass --binary with the executable that wrote this gmon.out"},
    {"binary-unused", "--binary ", ""},
    {"stripped", "", ", or pass the unstripped file as --binary"},
    {"unnamed-kernel", "", ", or its vmlinux as --binary"},
    {"source-missing", "", "; --source-path says where to look"},

    {"focus", "--focus: ", ""},
    {"ignore", "--ignore: ", ""},
    {"hide", "--hide: ", ""},
    {"show", "--show: ", ""},
    {"tagfocus", "--tagfocus: ", "; sprep --info lists the labels"},
    {"tagignore", "--tagignore: ", "; sprep --info lists the labels"},

    {"kernel", "", "; sprec --engine ptrace shows its callers, and root its functions"},
    {"single-run", "", "; record more runs with sprec --repeat 10, or use spdiff --run"},
    {"lines-inferred", "", "; sprec --embed-source keeps the text"},
};

static struct advice find(const char *cause)
{
    for (size_t i = 0; cause && i < COUNT_OF(table); i++)
        if (equal(table[i].cause, cause))
            return table[i];
    return (struct advice){cause, "", ""};
}

static const char *advised(struct text *text, const char *cause, const char *message)
{
    struct advice advice = find(cause);
    text_cut(text, 0);
    text_printf(text, "%s%s%s", advice.before, message,
                ends_with(message, advice.after) ? "" : advice.after);
    return text->failed ? message : text_string(text);
}

const char *advised_error(struct text *text, const sp_error *error)
{
    return advised(text, error_code(error), sp_error_message(error));
}

const char *advised_warning(struct text *text, const struct warning *warning)
{
    return advised(text, warning->cause ? warning->cause : warning->code, warning->message);
}

const char *advice_for(const char *cause)
{
    return find(cause).after;
}
