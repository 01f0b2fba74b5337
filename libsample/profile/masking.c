#include "masking.h"

#include "allow_list.h"

#include <ctype.h>

#define BLANKS " \t\r"
#define OPERATORS ";&|<>()\n"

enum {
    /* Fits a count of 10^11, or an address and a port. A payment card has at least 13 digits. */
    MAX_DIGITS = 12,
    MAX_PORT_DIGITS = 5,
    /* "-", "ab" or "$1" cannot hold a secret. */
    MAX_SHORT_WORD_LENGTH = 2,
    /* Letters after one dash, as in "tar -xzvf". More may be an option with an attached value. */
    MAX_BUNDLED_OPTIONS = 4,
    /* Each level can quadruple the quotes, and real scripts nest once or twice. */
    MAX_SCRIPT_DEPTH = 4,
};

/* What the next word is, unless it is an option or an assignment. */
enum role { ROLE_PROGRAM, ROLE_SUBCOMMAND, ROLE_TITLE, ROLE_SCRIPT, ROLE_OPERAND };

/* How much of the allow-list applies to a value, depending on the name before it. */
enum trust {
    TRUST_ALL,
    TRUST_PORT_OR_FILE, /* after options p and a, which often take a password */
    TRUST_NOTHING,
};

/* The state between the words of one command. */
struct command_state {
    enum role role;
    enum trust trust;
    unsigned traits;     /* of the program */
    bool follows_option; /* so the next word may be its value */
    bool expects_file;   /* judging by that option's name */
    int depth;           /* of scripts within scripts */
};

static void add_line(struct text *out, const char *line, enum command_syntax syntax, int depth);

/* Appends the unquoted word at `at`, and returns its end. An unclosed quote takes the rest. */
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

static bool is_harmless(const char *value, enum trust trust)
{
    size_t size = strlen(value);
    if (trust != TRUST_ALL)
        return trust == TRUST_PORT_OR_FILE && (is_number(value, MAX_PORT_DIGITS) || is_file(value));
    return is_number(value, MAX_DIGITS) || is_file(value) || is_common_word(value, size) ||
           (!strchr(value, '/') && program_traits(value) & PROGRAM_KNOWN) ||
           (size <= MAX_SHORT_WORD_LENGTH && !strpbrk(value, BLANKS OPERATORS "'\"\\"));
}

/* A webhook URL has its key in the path, so the path is masked from the first doubtful segment. */
static void add_url_path(struct text *out, const char *path)
{
    while (*path == '/') {
        size_t size = strcspn(++path, "/?#");
        SCOPED_TEXT segment = {0};
        text_add_bytes(&segment, path, size);
        text_add(out, "/");
        if (segment.failed ||
            !(is_plain_word(path, size) || is_harmless(text_string(&segment), TRUST_ALL)))
            return text_add(out, MASK);
        text_add_bytes(out, path, size);
        path += size;
    }
    text_add(out, *path ? "?" MASK : "");
}

/* Returns false, and adds nothing, if the text is not a URL. */
static bool add_url(struct text *out, const char *url)
{
    size_t scheme_size = strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789+:");
    if (!scheme_size || !starts_with(url + scheme_size - 1, "://"))
        return false;
    const char *host = url + scheme_size + strlen("//"), *at_sign = strrchr(host, '@');
    text_add_bytes(out, url, (size_t)(host - url));
    /* A password may contain "?" and a query "@", so with both the host is ambiguous. */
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
        text_add(out, is_harmless(value, trust) ? value : MASK);
}

/* NAME=VALUE, where the name has `size` bytes. */
static void add_assignment(struct text *out, const char *word, size_t size)
{
    text_add_bytes(out, word, size + 1);
    const char *value = word + size + 1;
    if (is_file_option(word, size) && is_plain_word(value, strlen(value)))
        text_add(out, value);
    else
        add_value(out, value, is_secret_name(word, size) ? TRUST_NOTHING : TRUST_ALL);
}

/* A base64 key can end in one or two "=", which does not make it an assignment. */
static bool is_assignment(const char *word)
{
    size_t size = strcspn(word, "=");
    return word[size] && word[size + 1] && word[size + 1] != '=' && is_name(word, size);
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !is_number(word, MAX_DIGITS);
}

static enum trust trust_after_letter(char letter)
{
    return letter == 'p' || letter == 'a' ? TRUST_PORT_OR_FILE : TRUST_ALL;
}

/* Whether the `size` bytes after one dash are a name, and not a letter with its value. */
static bool is_one_dash_name(const struct command_state *state, const char *name, size_t size)
{
    if (size == 1 || is_common_word(name, size))
        return isalnum((unsigned char)*name);
    if (state->traits & PROGRAM_LONG_OPTIONS)
        return is_name(name, size);
    if (*name == 'p')
        return false;
    if (name[size] == '=')
        return *name == 'D' ? is_name(name, size) : is_plain_word(name, size);
    for (size_t i = 0; i < size; i++)
        if (!isalpha((unsigned char)name[i]))
            return false;
    return size <= MAX_BUNDLED_OPTIONS;
}

static void add_option(struct text *out, const struct command_state *state, const char *word)
{
    bool is_long = word[1] == '-';
    const char *name = word + 1 + is_long;
    size_t size = strcspn(name, "=");
    if (is_long ? !*name || is_name(name, size) || is_number(name, MAX_SHORT_WORD_LENGTH)
                : is_one_dash_name(state, name, size)) {
        if (name[size])
            add_assignment(out, word, (size_t)(name - word) + size);
        else
            text_add(out, word);
    } else if (!is_long && isalpha((unsigned char)*name)) {
        text_add_bytes(out, word, 2);
        add_value(out, word + 2,
                  *name == 'p' && size > MAX_SHORT_WORD_LENGTH ? TRUST_NOTHING
                                                               : trust_after_letter(*name));
    } else {
        text_add(out, MASK);
    }
}

static void add_script(struct text *out, const struct command_state *state, const char *script)
{
    SCOPED_TEXT masked = {0};
    if (state->depth < MAX_SCRIPT_DEPTH)
        add_line(&masked, script, SYNTAX_SHELL, state->depth + 1);
    else
        text_add(&masked, MASK);
    out->failed |= masked.failed;
    (equal(text_string(&masked), MASK) ? text_add : text_add_shell_word)(out, text_string(&masked));
}

/* A path that contains blanks is indistinguishable from a program with its arguments. */
static bool starts_with_path(const char *word)
{
    size_t size = strcspn(word, " ");
    SCOPED_MEMORY char *first = word[size] && strchr("/.~", *word) ? strndup(word, size) : NULL;
    return first && is_file(first);
}

static bool fits_role(const struct command_state *state, const char *word)
{
    if (state->expects_file)
        return is_plain_word(word, strlen(word));
    if (state->role == ROLE_PROGRAM)
        return !state->follows_option && is_name(word, strlen(word));
    return (state->role == ROLE_SUBCOMMAND || state->role == ROLE_TITLE) &&
           is_plain_word(word, strlen(word));
}

/* A key may start with a dash too, so where a secret is expected only a clear option counts. */
static bool is_plain_option(const char *word)
{
    return is_option(word) &&
           (!word[2] || (word[1] == '-' && is_plain_word(word + 2, strcspn(word + 2, "="))));
}

/* Appends the word unchanged if it is harmless, or else its masked and shell-ready form. */
static void mask_word(struct text *out, const struct command_state *state, const char *word)
{
    if (state->trust == TRUST_NOTHING ? is_plain_option(word) : is_option(word))
        add_option(out, state, word);
    else if (state->trust != TRUST_ALL)
        add_value(out, word, state->trust);
    else if (state->role == ROLE_SCRIPT || starts_with_path(word))
        add_script(out, state, word);
    else if (is_assignment(word))
        add_assignment(out, word, strcspn(word, "="));
    else if (fits_role(state, word))
        text_add(out, word);
    else
        add_value(out, word, TRUST_ALL);
}

static void enter_program(struct command_state *state, const char *program)
{
    size_t size = strlen(program);
    state->traits = program_traits(program);
    if (ends_with(program, ":"))
        state->role = ROLE_TITLE; /* as in "nginx: worker process" */
    else if (state->traits & PROGRAM_RUNS_ANOTHER)
        state->role = ROLE_PROGRAM;
    else if (state->traits & PROGRAM_TAKES_TEXT || !size ||
             !isalnum((unsigned char)program[size - 1]))
        state->role = ROLE_OPERAND;
    else
        state->role = ROLE_SUBCOMMAND;
}

static void advance_past_option(struct command_state *state, const char *option)
{
    size_t size = strlen(option);
    if (equal(option, "--"))
        return;
    bool is_bare = !strchr(option, '=') && isalpha((unsigned char)option[size - 1]);
    if (state->traits & PROGRAM_SHELL && is_bare && option[1] != '-' && option[size - 1] == 'c')
        state->role = ROLE_SCRIPT;
    else if (state->role == ROLE_SUBCOMMAND || state->role == ROLE_TITLE)
        state->role = ROLE_OPERAND;
    /* An interpreter's `m` option names a module, which is then the program. */
    state->follows_option = is_bare && !(size == 2 && option[1] == 'm');
    if (size == 2 && state->role != ROLE_PROGRAM)
        state->trust = trust_after_letter(option[1]);
}

static void advance_past_operand(struct command_state *state, const char *word)
{
    bool is_value = state->follows_option, is_unmasked = !strstr(word, MASK);
    state->follows_option = false;
    if (state->role == ROLE_SCRIPT) {
        /* The word after a script is the name that it runs under. */
        state->role = strchr(word, ' ') && *word == '\'' ? ROLE_SUBCOMMAND : ROLE_OPERAND;
        state->traits = 0;
    } else if (state->role == ROLE_PROGRAM && (is_assignment(word) || is_number(word, MAX_DIGITS) ||
                                               (is_value && is_common_word(word, strlen(word))))) {
        return; /* the program comes later */
    } else if (is_unmasked &&
               (state->role == ROLE_PROGRAM || program_traits(word) & PROGRAM_SHELL)) {
        enter_program(state, word);
    } else if (state->role != ROLE_TITLE || !is_plain_word(word, strlen(word))) {
        state->role = ROLE_OPERAND;
    }
}

/* The state depends on the masked word, so that masking is idempotent. The original word can only
 * lower the trust, and whatever that masks stays masked in a second pass. */
static void advance_past_word(struct command_state *state, const char *word, const char *masked)
{
    bool is_dashed = is_option(masked), was_program = state->role == ROLE_PROGRAM;
    state->trust = TRUST_ALL;
    state->expects_file = is_dashed && is_file_option(masked, strlen(masked));
    (is_dashed ? advance_past_option : advance_past_operand)(state, masked);
    size_t dashes = strspn(word, "-"), size = strlen(word + dashes);
    if (is_name(word + dashes, size) && is_secret_name(word + dashes, size) &&
        (dashes || (!was_program && !is_file(word))))
        state->trust = TRUST_NOTHING;
}

/* An executable may have any name, but a title that a process set may contain any text. */
static bool is_first_argument_harmless(const char *word)
{
    const char *sign = strpbrk(word, "=:@" BLANKS "\n");
    return *word != '-' && (!sign || equal(sign, ":"));
}

/* "$HOME" or "${HOME}": the name of a value, and not the value. */
static bool is_variable(const char *raw, size_t size)
{
    size_t quotes = *raw == '"';
    return raw[quotes] == '$' &&
           quotes + 1 + strspn(raw + quotes + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_{}\"") == size;
}

/* Returns the end of the word. A word that is not masked keeps its quotes. */
static const char *add_word(struct text *out, struct command_state *state, const char *at,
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
        mask_word(&masked, state, word);
    out->failed |= unquoted.failed || masked.failed;
    if (equal(word, text_string(&masked)))
        text_add_bytes(out, at, size);
    else
        text_add(out, text_string(&masked));
    advance_past_word(state, word, text_string(&masked));
    return end;
}

/* Returns the end of the operator, or of the script after a here-document. */
static const char *add_operator(struct text *out, struct command_state *state, const char *at)
{
    size_t size = strspn(at, OPERATORS);
    text_add_bytes(out, at, size);
    if (memmem(at, size, "<<", 2)) {
        /* The lines of a here-document would be mistaken for commands. */
        text_add(out, MASK);
        return at + strlen(at);
    }
    if (memchr(at, '<', size) || memchr(at, '>', size))
        state->role = ROLE_OPERAND;
    else if (strspn(at, "()") < size)
        *state = (struct command_state){.depth = state->depth};
    return at + size;
}

static void add_line(struct text *out, const char *line, enum command_syntax syntax, int depth)
{
    struct command_state state = {.depth = depth};
    for (const char *at = line; *at && !out->failed;) {
        size_t blanks =
            starts_with(at, "\\\n") ? 2 : strspn(at, syntax == SYNTAX_SHELL ? BLANKS : BLANKS "\n");
        text_add_bytes(out, at, blanks);
        if (blanks)
            at += blanks;
        else if (syntax == SYNTAX_SHELL && strchr(OPERATORS, *at))
            at = add_operator(out, &state, at);
        else
            at = add_word(out, &state, at, syntax, at == line);
    }
}

void text_add_masked(struct text *text, const char *line, enum command_syntax syntax)
{
    add_line(text, line, syntax, 0);
}
