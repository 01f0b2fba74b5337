/*
 * PCRE2 reads some RE2 patterns differently ([\w-.], \v, x{,2}) and accepts much that RE2 rejects
 * (back references, lookaround, x++), so a pattern is checked and translated token by token.
 */
#include "re2_pattern.h"

#include "libsample/base/escape.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* The DFA matcher is never exponential, but each character costs the square of the active states.
 * A pattern with more, typically a long alternation, is left to the backtracking matcher. */
enum { MAX_DFA_STATES = 128, WORKSPACE_INTS_PER_STATE = 6 };
/* For each name. It allows a thousand alternatives at each of a thousand characters. */
#define BACKTRACKING_LIMIT "(*LIMIT_MATCH=1000000)"

struct re2_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
};

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

static void copy(struct text *out, const char **at, size_t size)
{
    text_add_bytes(out, *at, size);
    *at += size;
}

static void add_literal(struct text *out, const char **at)
{
    const char *start = *at;
    text_add(out, ispunct((unsigned char)*start) ? "\\" : "");
    if (utf8_next(at) == UTF8_INVALID) /* as re2_search() sees it in a name */
        return text_printf(out, "\\\\x%02x", (unsigned char)*start);
    text_add_bytes(out, start, (size_t)(*at - start));
}

/* Translates a character or an escape sequence. */
static sp_error *add_character(struct text *out, const char **at, bool in_class)
{
    if (**at != '\\')
        return add_literal(out, at), NULL;
    const char *name = *at + 1;
    size_t octal_digits = MIN(strspn(name, "01234567"), (size_t)3);
    if (*name == '0' || octal_digits > 1) {
        text_printf(out, "\\o{%.*s}", (int)octal_digits, name);
        *at = name + octal_digits;
    } else if (is_one_of(*name, "sSv")) { /* RE2's \s lacks the vertical tab */
        const char *set = *name == 's' ? "\\t\\n\\f\\r " : *name == 'S' ? "\\S\\x0b" : "\\x0b";
        text_printf(out, in_class ? "%s" : "[%s]", set);
        *at += 2;
    } else if (is_one_of(*name, "pPx") && name[1] == '{' && strchr(name, '}')) {
        copy(out, at, strcspn(*at, "}") + 1);
    } else if (*name == 'x' && strspn(name + 1, "0123456789abcdefABCDEF") >= 2) {
        copy(out, at, 4);
    } else if (is_one_of(*name, "pP") && name[1]) {
        copy(out, at, 3);
    } else if (is_one_of(*name, in_class ? "afnrtdDwW" : "afnrtdDwWAbBz") ||
               (*name && isascii(*name) && !isalnum(*name))) {
        copy(out, at, 2);
    } else {
        return error_argument("unsupported %s \\%.*s",
                              isdigit((unsigned char)*name) ? "back reference" : "escape",
                              isascii(*name), name);
    }
    return NULL;
}

static sp_error *add_class(struct text *out, const char **at)
{
    copy(out, at, starts_with(*at, "[^") ? 2 : 1);
    do {
        if (!**at)
            return error_argument("missing closing ]");
        if (starts_with(*at, "[:") && strstr(*at + 2, ":]")) {
            if (is_one_of((*at)[2], "<>"))
                return error_argument("%.5s is not supported; \\b matches a word boundary", *at);
            copy(out, at, (size_t)(strstr(*at + 2, ":]") + 2 - *at));
            continue;
        }
        bool is_set = **at == '\\' && is_one_of((*at)[1], "dDsSwWpP");
        TRY(add_character(out, at, true));
        if (!is_set && **at == '-' && (*at)[1] && (*at)[1] != ']') {
            copy(out, at, 1);
            TRY(add_character(out, at, true));
        }
    } while (**at != ']');
    copy(out, at, 1);
    return NULL;
}

/* Translates a "(" and its flags or name. Nothing is captured. */
static sp_error *open_group(struct text *out, const char **at, int *depth)
{
    const char *rest = *at + 1;
    size_t flags = *rest == '?' ? 1 + strspn(rest + 1, "imsU-") : 0;
    if (flags && is_one_of(rest[flags], ":)")) {
        *depth += rest[flags] == ':';
        return copy(out, at, flags + 2), NULL;
    }
    if (starts_with(rest, "?P<") || starts_with(rest, "?<"))
        for (rest = strchr(rest, '<') + 1; isalnum((unsigned char)*rest) || *rest == '_';)
            rest++;
    if (flags && *rest++ != '>')
        return error_argument("%.3s starts an unsupported kind of group", *at);
    text_add(out, "(?:");
    ++*depth;
    *at = rest;
    return NULL;
}

static size_t count_length(const char *text)
{
    return *text == '0' ? 1 : strspn(text, "0123456789");
}

/* The length of the repetition operator at `text`, or 0. Any other "{" is a literal. */
static size_t repetition_length(const char *text)
{
    size_t last = 0;
    if (*text == '{' && count_length(text + 1)) {
        last = 1 + count_length(text + 1);
        last += text[last] == ',' ? 1 + count_length(text + last + 1) : 0;
    }
    return is_one_of(text[last], last ? "}" : "*+?") ? last + 1 + (text[last + 1] == '?') : 0;
}

static sp_error *translate(const char *at, struct text *out)
{
    SCOPED_TEXT atom = {0};
    bool is_quoted = false;
    int depth = 0;
    while (*at && depth >= 0) {
        text_truncate(&atom, 0);
        if (is_quoted) {
            if (!starts_with(at, "\\E"))
                add_literal(&atom, &at);
            is_quoted = !starts_with(at, "\\E");
            at += is_quoted ? 0 : 2;
        } else if (starts_with(at, "\\Q")) {
            is_quoted = true;
            at += 2;
        } else if (repetition_length(at)) {
            copy(out, &at, repetition_length(at));
            if (repetition_length(at))
                return error_argument("'%c' follows another repetition operator", *at);
        } else if (*at == '(') {
            TRY(open_group(out, &at, &depth));
        } else if (is_one_of(*at, ".^$|)")) {
            depth -= *at == ')';
            copy(is_one_of(*at, "|)") ? out : &atom, &at, 1);
        } else {
            TRY(*at == '[' ? add_class(&atom, &at) : add_character(&atom, &at, false));
        }
        /* The DFA matcher needs a state for each count of a repeated atom, but not of a group. */
        bool is_repeated = atom.chars.count && !is_quoted && repetition_length(at);
        text_printf(out, is_repeated ? "(?:%s)" : "%s", text_string(&atom));
    }
    return depth ? error_argument("unbalanced parentheses") : text_check(&atom);
}

sp_error *re2_compile(const char *text, struct re2_pattern **result)
{
    SCOPED(re2_release) struct re2_pattern *pattern = NULL;
    SCOPED_TEXT translated = {0};
    /* One anchored pass keeps repetitions from being retried at every start position. */
    text_printf(&translated, BACKTRACKING_LIMIT "%s(?:", strpbrk(text, "*+{") ? "^(?s:.*?)" : "");
    TRY(translate(text, &translated));
    text_add(&translated, ")");
    TRY(text_check(&translated));
    TRY(allocate(pattern, 1));
    int status;
    pattern->code = pcre2_compile((PCRE2_SPTR)text_string(&translated), PCRE2_ZERO_TERMINATED,
                                  PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX, &status,
                                  &(PCRE2_SIZE){0}, NULL);
    if (!pattern->code) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(status, cause, sizeof cause);
        return error_argument("%s", (const char *)cause);
    }
    TRY(allocated(pattern->match = pcre2_match_data_create(1, NULL)));
    *result = TAKE(pattern);
    return NULL;
}

static int match(struct re2_pattern *pattern, const char *name)
{
    int workspace[MAX_DFA_STATES * WORKSPACE_INTS_PER_STATE];
    int status =
        pcre2_dfa_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0,
                        PCRE2_DFA_SHORTEST, pattern->match, NULL, workspace, COUNT_OF(workspace));
    return status == PCRE2_ERROR_DFA_WSSIZE
               ? pcre2_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0,
                             pattern->match, NULL)
               : status;
}

enum re2_result re2_search(struct re2_pattern *pattern, const char *name)
{
    int status = match(pattern, name);
    if (status <= PCRE2_ERROR_UTF8_ERR1 && status >= PCRE2_ERROR_UTF8_ERR21) {
        /* A name that is not valid UTF-8 is matched as it is displayed. */
        SCOPED_TEXT shown = {0};
        text_add_escaped(&shown, name, ESCAPE_PLAIN);
        status = match(pattern, text_string(&shown));
    }
    return status >= 0 ? RE2_MATCH : status == PCRE2_ERROR_NOMATCH ? RE2_NO_MATCH : RE2_TOO_COMPLEX;
}

void re2_release(struct re2_pattern **variable)
{
    struct re2_pattern *pattern = TAKE(*variable);
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_data_free(pattern->match);
    free(pattern);
}
