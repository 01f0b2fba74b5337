#include "masking.h"

#include "harmless.h"

#include <ctype.h>

#define BLANKS " \t\r"
#define OPERATORS ";&|<>()\n"

enum {
    /* Room for a count of 10^11, or an address and a port. A card's number has at least 13. */
    MOST_DIGITS = 12,
    PORT_DIGITS = 5,
    /* "-", "ab" or "$1" cannot hold a secret. */
    LONGEST_SHORT_WORD = 2,
    /* Of letters after one dash, as in "tar -xzvf". More may be a letter and its value. */
    LONGEST_BUNDLE = 4,
    /* Each level can quadruple the quotes, and real scripts nest once or twice. */
    DEEPEST_SCRIPT = 4,
};

/* What the next word is, unless it is an option or an assignment. */
enum role { ROLE_PROGRAM, ROLE_SUBCOMMAND, ROLE_TITLE, ROLE_SCRIPT, ROLE_OPERAND };

/* How much of the allow-list holds for a value, by the name before it. */
enum trust {
    TRUST_ALL,
    TRUST_PORT_OR_FILE, /* after the letters p and a, which are a password as often as not */
    TRUST_NOTHING,
};

/* The state between the words of one command. */
struct walk {
    enum role role;
    enum trust trust;
    unsigned traits;     /* of the program */
    bool follows_option; /* so the next word may be its value */
    bool expects_file;   /* by that option's name */
    int depth;           /* of scripts within scripts */
};

static void add_line(struct text *out, const char *line, enum command_syntax syntax, int depth);

/* Appends the word at `at` without its quotes, and gives its end. An open quote takes the rest. */
static const char *read_word(const char *at, enum command_syntax syntax, struct text *word)
{
    const char *ends = syntax == SYNTAX_SHELL ? BLANKS OPERATORS : BLANKS "\n";
    for (char quote = 0; *at && (quote || !strchr(ends, *at)); at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        if (*at == '\\' && at[1] && (quote ? quote == '"' && strchr("\"\\$`", at[1]) : true))
            at++;
        text_add_bytes(word, at, 1);
    }
    return at;
}

static void add_if(struct text *out, bool is_kept, const char *text)
{
    text_add(out, is_kept ? text : MASK);
}

static bool is_harmless(const char *value, enum trust trust)
{
    size_t size = strlen(value);
    if (trust != TRUST_ALL)
        return trust == TRUST_PORT_OR_FILE && (is_number(value, PORT_DIGITS) || is_file(value));
    return is_number(value, MOST_DIGITS) || is_file(value) || is_common_word(value, size) ||
           (!strchr(value, '/') && program_traits(value) & PROGRAM_KNOWN) ||
           (size <= LONGEST_SHORT_WORD && !strpbrk(value, BLANKS OPERATORS "'\"\\"));
}

/* A webhook has its key in the path, so that is kept only as far as it is plain. */
static void add_url_path(struct text *out, const char *path)
{
    while (*path == '/') {
        size_t size = strcspn(++path, "/?#");
        SCOPED_TEXT step = {0};
        text_add_bytes(&step, path, size);
        text_add(out, "/");
        if (step.failed ||
            !(is_plain_word(path, size) || is_harmless(text_string(&step), TRUST_ALL)))
            return text_add(out, MASK);
        text_add_bytes(out, path, size);
        path += size;
    }
    text_add(out, *path ? "?" MASK : "");
}

/* False if it is no URL. */
static bool add_url(struct text *out, const char *url)
{
    size_t scheme_size = strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789+:");
    if (!scheme_size || !starts_with(url + scheme_size - 1, "://"))
        return false;
    const char *host = url + scheme_size + strlen("//"), *at_sign = strrchr(host, '@');
    text_add_bytes(out, url, (size_t)(host - url));
    /* A password may hold a "?" and a query an "@", so with both the host is not known. */
    bool is_ambiguous = at_sign && host + strcspn(host, "?#") < at_sign;
    if (at_sign && !is_ambiguous) {
        text_add(out, MASK "@");
        host = at_sign + 1;
    }
    size_t host_size = strcspn(host, "/?#");
    if (is_ambiguous || (host_size && !is_host(host, host_size))) {
        text_add(out, MASK);
        return true;
    }
    text_add_bytes(out, host, host_size);
    add_url_path(out, host + host_size);
    return true;
}

static void add_value(struct text *out, const char *value, enum trust trust)
{
    if (trust == TRUST_NOTHING || !add_url(out, value))
        add_if(out, is_harmless(value, trust), value);
}

/* NAME=VALUE, where the name has `size` bytes. */
static void add_assignment(struct text *out, const char *word, size_t size)
{
    text_add_bytes(out, word, size + 1);
    const char *value = word + size + 1;
    if (names_a_file(word, size) && is_plain_word(value, strlen(value)))
        text_add(out, value);
    else
        add_value(out, value, names_a_secret(word, size) ? TRUST_NOTHING : TRUST_ALL);
}

/* A base64 key ends in one or two "=", and is no assignment. */
static bool is_assignment(const char *word)
{
    size_t size = strcspn(word, "=");
    return word[size] && word[size + 1] && word[size + 1] != '=' && is_name(word, size);
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !is_number(word, MOST_DIGITS);
}

static enum trust trust_after_letter(char letter)
{
    return letter == 'p' || letter == 'a' ? TRUST_PORT_OR_FILE : TRUST_ALL;
}

/* Whether the `size` bytes after one dash are a name, and not a letter with its value. */
static bool is_one_dash_name(const struct walk *walk, const char *name, size_t size)
{
    if (size == 1 || is_common_word(name, size))
        return isalnum((unsigned char)*name);
    if (walk->traits & PROGRAM_LONG_OPTIONS)
        return is_name(name, size);
    if (*name == 'p')
        return false;
    if (name[size] == '=')
        return *name == 'D' ? is_name(name, size) : is_plain_word(name, size);
    for (size_t i = 0; i < size; i++)
        if (!isalpha((unsigned char)name[i]))
            return false;
    return size <= LONGEST_BUNDLE;
}

static void add_option(struct text *out, const struct walk *walk, const char *word)
{
    bool is_long = word[1] == '-';
    const char *name = word + 1 + is_long;
    size_t size = strcspn(name, "=");
    if (is_long ? !*name || is_name(name, size) || is_number(name, LONGEST_SHORT_WORD)
                : is_one_dash_name(walk, name, size)) {
        if (name[size])
            add_assignment(out, word, (size_t)(name - word) + size);
        else
            text_add(out, word);
    } else if (!is_long && isalpha((unsigned char)*name)) {
        text_add_bytes(out, word, 2);
        add_value(out, word + 2,
                  *name == 'p' && size > LONGEST_SHORT_WORD ? TRUST_NOTHING
                                                            : trust_after_letter(*name));
    } else {
        text_add(out, MASK);
    }
}

static void add_script(struct text *out, const struct walk *walk, const char *script)
{
    SCOPED_TEXT masked = {0};
    if (walk->depth < DEEPEST_SCRIPT)
        add_line(&masked, script, SYNTAX_SHELL, walk->depth + 1);
    else
        text_add(&masked, MASK);
    out->failed |= masked.failed;
    (equal(text_string(&masked), MASK) ? text_add : text_add_shell_word)(out, text_string(&masked));
}

/* A path with blanks in it cannot be told from a program with its arguments. */
static bool starts_with_path(const char *word)
{
    size_t size = strcspn(word, " ");
    SCOPED_MEMORY char *first = word[size] && strchr("/.~", *word) ? strndup(word, size) : NULL;
    return first && is_file(first);
}

static bool fits_role(const struct walk *walk, const char *word)
{
    if (walk->expects_file)
        return is_plain_word(word, strlen(word));
    if (walk->role == ROLE_PROGRAM)
        return !walk->follows_option && is_name(word, strlen(word));
    return (walk->role == ROLE_SUBCOMMAND || walk->role == ROLE_TITLE) &&
           is_plain_word(word, strlen(word));
}

/* A key may start with a dash too, so only what is plainly an option ends the wait for one. */
static bool is_plain_option(const char *word)
{
    return is_option(word) &&
           (!word[2] || (word[1] == '-' && is_plain_word(word + 2, strcspn(word + 2, "="))));
}

/* The result equals the word if all of it is kept, and is otherwise ready for a command line. */
static void mask_word(struct text *out, const struct walk *walk, const char *word)
{
    if (walk->trust == TRUST_NOTHING ? is_plain_option(word) : is_option(word))
        add_option(out, walk, word);
    else if (walk->trust != TRUST_ALL)
        add_value(out, word, walk->trust);
    else if (walk->role == ROLE_SCRIPT || starts_with_path(word))
        add_script(out, walk, word);
    else if (is_assignment(word))
        add_assignment(out, word, strcspn(word, "="));
    else if (fits_role(walk, word))
        text_add(out, word);
    else
        add_value(out, word, TRUST_ALL);
}

static void enter_program(struct walk *walk, const char *program)
{
    size_t size = strlen(program);
    walk->traits = program_traits(program);
    if (ends_with(program, ":"))
        walk->role = ROLE_TITLE; /* as in "nginx: worker process" */
    else if (walk->traits & PROGRAM_RUNS_ANOTHER)
        walk->role = ROLE_PROGRAM;
    else if (walk->traits & PROGRAM_TAKES_TEXT || !size ||
             !isalnum((unsigned char)program[size - 1]))
        walk->role = ROLE_OPERAND;
    else
        walk->role = ROLE_SUBCOMMAND;
}

static void pass_option(struct walk *walk, const char *option)
{
    size_t size = strlen(option);
    if (equal(option, "--"))
        return;
    bool is_bare = !strchr(option, '=') && isalpha((unsigned char)option[size - 1]);
    if (walk->traits & PROGRAM_SHELL && is_bare && option[1] != '-' && option[size - 1] == 'c')
        walk->role = ROLE_SCRIPT;
    else if (walk->role == ROLE_SUBCOMMAND || walk->role == ROLE_TITLE)
        walk->role = ROLE_OPERAND;
    /* An interpreter's option m names a module, which is then the program. */
    walk->follows_option = is_bare && !(size == 2 && option[1] == 'm');
    if (size == 2 && walk->role != ROLE_PROGRAM)
        walk->trust = trust_after_letter(option[1]);
}

static void pass_operand(struct walk *walk, const char *word)
{
    bool is_value = walk->follows_option, is_whole = !strstr(word, MASK);
    walk->follows_option = false;
    if (walk->role == ROLE_SCRIPT) {
        /* The word after a script is the name that it runs under. */
        walk->role = strchr(word, ' ') && *word == '\'' ? ROLE_SUBCOMMAND : ROLE_OPERAND;
        walk->traits = 0;
    } else if (walk->role == ROLE_PROGRAM && (is_assignment(word) || is_number(word, MOST_DIGITS) ||
                                              (is_value && is_common_word(word, strlen(word))))) {
        return; /* the program is yet to come */
    } else if (is_whole && (walk->role == ROLE_PROGRAM || program_traits(word) & PROGRAM_SHELL)) {
        enter_program(walk, word);
    } else if (walk->role != ROLE_TITLE || !is_plain_word(word, strlen(word))) {
        walk->role = ROLE_OPERAND;
    }
}

/*
 * The state follows the masked word, so that a second pass takes the same steps. The original can
 * only lower the trust, and what that masks stays masked.
 */
static void pass_word(struct walk *walk, const char *word, const char *masked)
{
    bool is_dashed = is_option(masked), was_program = walk->role == ROLE_PROGRAM;
    walk->trust = TRUST_ALL;
    walk->expects_file = is_dashed && names_a_file(masked, strlen(masked));
    (is_dashed ? pass_option : pass_operand)(walk, masked);
    size_t dashes = strspn(word, "-"), size = strlen(word + dashes);
    if (is_name(word + dashes, size) && names_a_secret(word + dashes, size) &&
        (dashes || (!was_program && !is_file(word))))
        walk->trust = TRUST_NOTHING;
}

/* What the kernel ran is a program whatever its name, but a title may be any text. */
static bool is_first_argument_harmless(const char *word)
{
    const char *sign = strpbrk(word, "=:@" BLANKS "\n");
    return *word != '-' && (!sign || equal(sign, ":"));
}

/* "$HOME" or "${HOME}": the name of a value, and not the value. */
static bool is_variable(const char *spelling, size_t size)
{
    size_t quotes = *spelling == '"';
    return spelling[quotes] == '$' &&
           quotes + 1 + strspn(spelling + quotes + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_{}\"") == size;
}

/* Gives the word's end. A word that is kept keeps its quotes too. */
static const char *add_word(struct text *out, struct walk *walk, const char *at,
                            enum command_syntax syntax, bool is_first)
{
    SCOPED_TEXT unquoted = {0};
    SCOPED_TEXT masked = {0};
    const char *end = read_word(at, syntax, &unquoted), *word = text_string(&unquoted);
    size_t size = (size_t)(end - at);
    if (syntax == SYNTAX_SHELL ? is_variable(at, size)
                               : is_first && is_first_argument_harmless(word))
        text_add(&masked, word);
    else
        mask_word(&masked, walk, word);
    out->failed |= unquoted.failed || masked.failed;
    if (equal(word, text_string(&masked)))
        text_add_bytes(out, at, size);
    else
        text_add(out, text_string(&masked));
    pass_word(walk, word, text_string(&masked));
    return end;
}

/* Gives the end of what the operator governs. */
static const char *add_operator(struct text *out, struct walk *walk, const char *at)
{
    size_t size = strspn(at, OPERATORS);
    text_add_bytes(out, at, size);
    if (memmem(at, size, "<<", 2)) {
        /* The lines of a here-document would pass for commands. */
        text_add(out, MASK);
        return at + strlen(at);
    }
    if (memchr(at, '<', size) || memchr(at, '>', size))
        walk->role = ROLE_OPERAND;
    else if (strspn(at, "()") < size)
        *walk = (struct walk){.depth = walk->depth};
    return at + size;
}

static void add_line(struct text *out, const char *line, enum command_syntax syntax, int depth)
{
    struct walk walk = {.depth = depth};
    for (const char *at = line; *at && !out->failed;) {
        size_t blanks =
            starts_with(at, "\\\n") ? 2 : strspn(at, syntax == SYNTAX_SHELL ? BLANKS : BLANKS "\n");
        text_add_bytes(out, at, blanks);
        if (blanks)
            at += blanks;
        else if (syntax == SYNTAX_SHELL && strchr(OPERATORS, *at))
            at = add_operator(out, &walk, at);
        else
            at = add_word(out, &walk, at, syntax, at == line);
    }
}

void text_add_masked(struct text *text, const char *line, enum command_syntax syntax)
{
    add_line(text, line, syntax, 0);
}
