#include "counts.h"

#include "libsample/base/text.h"
#include "libsample/profile/unit_scale.h"

#include <ctype.h>
#include <math.h>

bool looks_numeric(const char *word)
{
    word += *word == '-' || *word == '+';
    return isdigit((uint8_t)*word) && !word[strspn(word, DIGITS ".,'_eE+-")];
}

/* "1.250" is twelve hundred and fifty in many locales. */
static bool may_be_grouped(const char *word, const char *end)
{
    size_t whole = strspn(word, DIGITS);
    return whole <= 3 && *word != '0' && word[whole] == '.' && word + whole + 4 == end &&
           strspn(word + whole + 1, DIGITS) == 3;
}

/* Beside plain integers, a number that may be grouped does not show that a file has fractions. */
bool has_fractional_counts(struct bytes text)
{
    bool has_integer = false, has_ambiguous = false;
    for (const char *line = (const char *)text.data, *end; *line; line = end + (*end != 0)) {
        const char *word = end = line + strcspn(line, "\r\n");
        while (word > line && isblank((uint8_t)word[-1]))
            word--;
        const char *word_end = word;
        while (word > line && !isblank((uint8_t)word[-1]))
            word--;
        if (word == line || !isdigit((uint8_t)*word) || starts_with(skip_blanks(line), "# "))
            continue;
        char *parsed_end = NULL;
        if (word + strspn(word, DIGITS) == word_end)
            has_integer = true;
        else if (may_be_grouped(word, word_end))
            has_ambiguous = true;
        else if (fmod(strtod(word, &parsed_end), 1) > 0 && parsed_end == word_end)
            return true;
    }
    return has_ambiguous && !has_integer;
}

const char *parse_count(const char *word, bool has_fractions, int64_t *count)
{
    if (!looks_numeric(word))
        return "does not end in a count";
    if (*word == '-')
        return "has a negative count";
    word += *word == '+';
    char *end;
    long double value = strtold(word, &end);
    if (*end || (!has_fractions && value != floorl(value) && !may_be_grouped(word, end)))
        return "has a count that is not a plain number";
    if (!has_fractions && may_be_grouped(word, end))
        return "has a point that may separate either thousands or a fraction";
    value = roundl(value * (has_fractions ? MILLIONTHS : 1));
    if (value > INT64_MAX)
        return "has a count that exceeds 63 bits";
    *count = (int64_t)value;
    return NULL;
}
