#include "counts.h"

#include "libsample/base/text.h"
#include "libsample/profile/unit_scale.h"

#include <ctype.h>
#include <math.h>

const char *trim_end(const char *start, const char *end)
{
    while (end > start && isblank((uint8_t)end[-1]))
        end--;
    return end;
}

const char *last_word(const char *start, const char *end)
{
    while (end > start && !isblank((uint8_t)end[-1]))
        end--;
    return end;
}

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

struct count_style find_count_style(struct bytes text)
{
    struct count_style style = {0};
    bool has_integer = false, has_ambiguous = false;
    const char *start = (const char *)text.data;
    for (const char *line = start, *end; line < start + text.size; line = end + 1) {
        end = line + strcspn(line, "\r\n");
        const char *word_end = trim_end(line, end), *word = last_word(line, word_end);
        if (word == line || !isdigit((uint8_t)*word) || starts_with(skip_blanks(line), "# "))
            continue;
        if (word + strspn(word, DIGITS) == word_end) {
            has_integer = true;
            continue;
        }
        char *parsed_end;
        bool is_fraction = fmod(strtod(word, &parsed_end), 1) > 0 && parsed_end == word_end;
        if (is_fraction && !may_be_grouped(word, word_end))
            return (struct count_style){.has_fractions = true};
        style.has_fractions |= is_fraction;
        has_ambiguous |= may_be_grouped(word, word_end);
    }
    style.may_be_grouped = has_ambiguous && has_integer;
    return style;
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
    if (*end || (!has_fractions && value != floorl(value)))
        return "has a count that is not a plain number";
    if (value > 0 && value * MILLIONTHS < 0.5)
        return "has a count below a millionth";
    value = roundl(value * (has_fractions ? MILLIONTHS : 1));
    if (value > INT64_MAX)
        return has_fractions ? "has a count that exceeds 63 bits in millionths"
                             : "has a count that exceeds 63 bits";
    *count = (int64_t)value;
    return NULL;
}
