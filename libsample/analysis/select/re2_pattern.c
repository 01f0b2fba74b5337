/* PCRE2 reads RE2's syntax, and its DFA matcher, like RE2, never takes exponential time. */
#include "re2_pattern.h"

#include "libsample/base/escape.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { FIRST_WORKSPACE = 1000 };

struct re2_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    VEC(int) workspace;
};

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Moves *at from a "[" to the "]" that ends it for POSIX, where a backslash is only itself. */
static bool brackets_need_re2(const char **at)
{
    const char *next = *at + 1;
    next += *next == '^';
    next += *next == ']';
    for (; *next && *next != ']'; next++) {
        if (*next == '\\' && next[1] && (strchr("dDwWsSpPx", next[1]) || starts_with(next, "\\]]")))
            return true;
        const char *class_end = starts_with(next, "[:") ? strstr(next, ":]") : NULL;
        next = class_end ? class_end + 1 : next;
    }
    *at = *next ? next : next - 1;
    return false;
}

bool is_written_for_re2(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (starts_with(at, "(?") || (*at == '[' && brackets_need_re2(&at)))
            return true;
        if (*at != '\\' || !at[1])
            continue;
        at++;
        /* For glibc \< is the start of a word, which "vector\<int" can never be at. */
        if (strchr("dDAzQpPxt", *at) || (*at == '<' && at - text > 1 && is_word_character(at[-2])))
            return true;
    }
    return false;
}

sp_error *re2_compile(const char *text, struct re2_pattern **result)
{
    SCOPED(re2_release) struct re2_pattern *pattern = NULL;
    TRY(allocate(pattern, 1));
    int status;
    uint32_t back_references = 0;
    pattern->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                  PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C,
                                  &status, &(PCRE2_SIZE){0}, NULL);
    if (!pattern->code) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(status, cause, sizeof cause);
        return error_argument("%s", (const char *)cause);
    }
    pcre2_pattern_info(pattern->code, PCRE2_INFO_BACKREFMAX, &back_references);
    if (back_references)
        return error_argument("pprof's syntax has no back references");
    TRY(allocated(pattern->match = pcre2_match_data_create(1, NULL)));
    TRY(vec_extend_to(&pattern->workspace, FIRST_WORKSPACE));
    *result = TAKE(pattern);
    return NULL;
}

static int match(struct re2_pattern *pattern, const char *name)
{
    int status;
    do
        status = pcre2_dfa_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0,
                                 PCRE2_DFA_SHORTEST, pattern->match, NULL, pattern->workspace.items,
                                 pattern->workspace.count);
    while (status == PCRE2_ERROR_DFA_WSSIZE &&
           succeeded(vec_extend_to(&pattern->workspace, 2 * pattern->workspace.count)));
    return status;
}

bool re2_matches(struct re2_pattern *pattern, const char *name)
{
    int status = match(pattern, name);
    if (status > PCRE2_ERROR_UTF8_ERR1 || status < PCRE2_ERROR_UTF8_ERR21)
        return status >= 0;
    /* A name with stray bytes is matched as it is shown. */
    SCOPED_TEXT shown = {0};
    text_add_escaped(&shown, name, ESCAPE_PLAIN);
    return match(pattern, text_string(&shown)) >= 0;
}

void re2_release(struct re2_pattern **variable)
{
    struct re2_pattern *pattern = TAKE(*variable);
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_data_free(pattern->match);
    vec_free(&pattern->workspace);
    free(pattern);
}
