#include "syntax.h"

#include "libsample/profile/timeline.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define INLINED " (inlined)"

enum {
    MAX_HEADING_WORDS = 24,
    /* Without its neighbouring fields, a number is identified by its padded width. */
    PERIOD_WIDTH = 10,
    ADDRESS_WIDTH = 16,
};

struct word {
    const char *text, *end;
    size_t width; /* including the preceding blanks */
};

static struct span span_between(const char *start, const char *end)
{
    while (end > start && isblank((uint8_t)end[-1]))
        end--;
    return (struct span){start, (size_t)(end - start)};
}

static bool next_word(const char **at, struct word *word)
{
    word->text = skip_blanks(*at);
    word->end = word->text + strcspn(word->text, " \t");
    word->width = (size_t)(word->end - *at);
    *at = word->end;
    return word->end > word->text;
}

static bool consists_of(struct word word, const char *characters)
{
    return word.text + strspn(word.text, characters) >= word.end;
}

static bool parse_integer(const char **at, int64_t *value)
{
    bool negative = **at == '-';
    *at += negative;
    uint64_t magnitude;
    if (!parse_decimal(at, &magnitude) || magnitude > INT64_MAX)
        return false;
    *value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

static bool is_time(struct word word)
{
    const char *point = word.text + strspn(word.text, DIGITS);
    if (point == word.text || (*point != '.' && *point != ','))
        return false;
    size_t decimals = strspn(point + 1, DIGITS);
    return decimals >= 3 && point + decimals + 2 == word.end && word.end[-1] == ':';
}

static int64_t microseconds_of(struct word time)
{
    const char *at = time.text;
    uint64_t seconds, microseconds = 0;
    if (!parse_decimal(&at, &seconds) || seconds > MAX_MOMENT_US / 1000000 - 1)
        return SP_NO_TIME;
    at++;
    for (int place = 0; place < 6; place++)
        microseconds = 10 * microseconds + (*at == ':' ? 0 : (uint64_t)(*at++ - '0'));
    return (int64_t)(seconds * 1000000 + microseconds);
}

static bool is_event(struct word word)
{
    return word.end - word.text > 1 && word.end[-1] == ':' && !consists_of(word, DIGITS ".:");
}

static bool is_cpu(struct word word)
{
    return *word.text == '[' && word.end[-1] == ']' && word.end - word.text >= 5 &&
           consists_of(word, DIGITS "[-]");
}

static bool is_address(struct word word)
{
    return word.end > word.text && word.end - word.text <= ADDRESS_WIDTH &&
           consists_of(word, HEX_DIGITS);
}

static bool is_id_or_cpu(struct word word)
{
    return consists_of(word, DIGITS "/-") || is_cpu(word);
}

static bool take_ids(struct word word, struct heading *heading)
{
    const char *at = word.text;
    int64_t first, second;
    if (!parse_integer(&at, &first))
        return false;
    second = first;
    bool is_pair = *at == '/';
    at += is_pair;
    if ((is_pair && !parse_integer(&at, &second)) || at != word.end)
        return false;
    heading->pid = first;
    heading->tid = second;
    heading->has_pid = is_pair;
    return heading->has_tid = true;
}

static bool take_period(struct word word, struct heading *heading)
{
    const char *at = word.text;
    return heading->has_period = consists_of(word, DIGITS) && parse_integer(&at, &heading->period);
}

/* Fields before the time are read from the right, since a thread's name may contain anything. */
static void take_thread(const struct word *words, size_t count, struct heading *heading)
{
    if (count >= 2 && consists_of(words[count - 1], DIGITS ":.") &&
        words[count - 2].end - words[count - 2].text == 10 && words[count - 2].text[4] == '-')
        count -= 2;
    if (count >= 2 && consists_of(words[count - 1], "KUHGgMESp") && is_id_or_cpu(words[count - 2]))
        count--;
    if (count && (heading->has_cpu = is_cpu(words[count - 1])))
        count--;
    if (count && take_ids(words[count - 1], heading))
        count--;
    if (count)
        heading->comm = span_between(words[0].text, words[count - 1].end);
}

/* The last padded address, since a data address or a tracepoint's payload may come first. */
static const char *find_frame(const char *at)
{
    const char *found = NULL;
    for (struct word word; next_word(&at, &word);)
        if (word.width >= ADDRESS_WIDTH && is_address(word))
            found = word.text;
    return found;
}

/* A thread's name can also contain a colon ("tmux: server"), so prefer a word after a number. */
static size_t find_event(const struct word *words, size_t count)
{
    size_t found = count;
    for (size_t i = 0; i < count; i++) {
        if (is_event(words[i]) && i && is_id_or_cpu(words[i - 1]))
            return i;
        if (words[i].width >= ADDRESS_WIDTH && i && is_address(words[i]))
            break;
        if (is_event(words[i]) && found == count &&
            (i + 1 == count || strchr(words[i].text, ':') + 1 < words[i].end ||
             (words[i + 1].width >= ADDRESS_WIDTH && is_address(words[i + 1]))))
            found = i;
    }
    return found;
}

/* This function and the next return the number of words consumed. */
static size_t take_timed(const struct word *words, size_t count, size_t time,
                         struct heading *heading)
{
    heading->has_time = true;
    heading->time_us = microseconds_of(words[time]);
    take_thread(words, time, heading);
    size_t next = time + 1;
    if (next < count &&
        (words[next].width < ADDRESS_WIDTH || (next + 1 < count && is_event(words[next + 1]))))
        next += take_period(words[next], heading);
    if (next < count && is_event(words[next])) {
        heading->event = span_between(words[next].text, words[next].end - 1);
        next++;
    }
    return next;
}

static size_t take_untimed(const struct word *words, size_t count, const char *frame,
                           struct heading *heading)
{
    size_t end = find_event(words, count), taken = end + 1;
    if (end < count) {
        heading->event = span_between(words[end].text, words[end].end - 1);
    } else {
        while (end && frame && words[end - 1].text >= frame)
            end--;
        taken = end;
    }
    bool follows_cpu = end >= 2 && is_cpu(words[end - 2]);
    if (end && (words[end - 1].width >= PERIOD_WIDTH || follows_cpu))
        end -= take_period(words[end - 1], heading);
    take_thread(words, end, heading);
    return taken;
}

/* As in "4K", or "N/A" where the kernel knew none. */
static bool is_page_size(const char *word)
{
    const char *unit = word + strspn(word, DIGITS);
    return equal(word, "N/A") || (unit > word && *unit && strchr("KMG", *unit) && !unit[1]);
}

void drop_trailing_fields(char *line)
{
    static const char *const starts[] = {" ABI:1 ", " ABI:2 ", " ilen: ", " insn: "};
    /* Each follows the whole call chain, on the line that would otherwise be blank. */
    if (*line == '\t')
        return;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        *(strstr(line, starts[i]) ?: strchr(line, 0)) = '\0';
    for (char *blank; (blank = strrchr(line, ' ')) && (!blank[1] || is_page_size(blank + 1));)
        *blank = '\0';
}

bool is_source_code(const char *line)
{
    size_t digits = *line == '|' ? strspn(line + 1, DIGITS) : 0;
    return digits && (!line[1 + digits] || line[1 + digits] == ' ');
}

struct heading parse_heading(const char *line)
{
    struct heading heading = {0};
    struct word words[MAX_HEADING_WORDS];
    size_t count = 0, time = 0;
    for (const char *at = line; count < COUNT_OF(words) && next_word(&at, &words[count]); count++)
        if (starts_with(words[count].text, "PERF_RECORD_"))
            return (struct heading){.is_record = true, .is_certain = true};
    while (time < count && !is_time(words[time]))
        time++;
    size_t taken = time < count ? take_timed(words, count, time, &heading)
                                : take_untimed(words, count, find_frame(line), &heading);
    const char *rest = taken ? words[taken - 1].end : line;
    heading.frame = find_frame(rest);
    /* Copying and pasting can collapse the padding. */
    if (!heading.frame && heading.event.size && starts_with_address(rest) && ends_with(rest, ")") &&
        (strstr(rest, " (/") || strstr(rest, " ([") || strstr(rest, " (.")))
        heading.frame = skip_blanks(rest);
    bool has_number = heading.has_tid || heading.has_cpu || heading.has_period;
    heading.is_certain = heading.has_time || (heading.event.size && (has_number || heading.frame));
    return heading;
}

bool starts_with_address(const char *line)
{
    struct word word;
    return next_word(&line, &word) && is_address(word);
}

/* A relative path, as in "(./prog)" or "(build/prog)"; "(lib/a.js:12)" is part of a name. */
static bool is_path(const char *text)
{
    return *text == '/' || starts_with(text, "./") || starts_with(text, "../") ||
           !strchr(text, '/') || !strpbrk(text, " :");
}

/* Returns the parenthesis that opens the library, or NULL. Symbols and paths may contain others. */
static const char *find_library(const char *start, const char *end, const char **close)
{
    size_t depth = 0;
    *close = end - 1;
    for (const char *at = end - 1; **close == ')' && at > start; at--) {
        depth += *at == ')';
        if (*at != '(' || --depth)
            continue;
        if (at[-1] == ' ' && (at[1] == '[' || is_path(at + 1)))
            return at;
        break;
    }
    /* The path's own parentheses do not pair up, or further fields follow it. */
    for (const char *at = end - 1; at > start; at--)
        if (*at == '(' && at[-1] == ' ' &&
            (at[1] == '/' || at[1] == '[' || starts_with(at, "(./") || starts_with(at, "(../")))
            return (*close = strrchr(at, ')')) ? at : NULL;
    return NULL;
}

static struct span without_offset(struct span name)
{
    size_t size = name.size;
    while (size && isxdigit((uint8_t)name.text[size - 1]))
        size--;
    if (size > 3 && size < name.size && memcmp(name.text + size - 3, "+0x", 3) == 0)
        name.size = size - 3;
    return name;
}

bool parse_frame(const char *line, struct frame_text *frame)
{
    *frame = (struct frame_text){0};
    const char *at = skip_blanks(line);
    if (!starts_with_address(at) || !parse_hex(&at, &frame->address))
        return false;
    const char *end = at + strlen(at), *open, *close;
    frame->inlined = ends_with(at, INLINED);
    if (frame->inlined)
        end -= strlen(INLINED);
    if (end > at && (open = find_library(at, end, &close)) && close < end) {
        frame->library = without_offset(span_between(open + 1, close));
        end = open;
    }
    const char *symbol = skip_blanks(at);
    frame->symbol = without_offset(span_between(symbol, MAX(symbol, end)));
    return true;
}

bool parse_source(const char *line, struct source_text *source)
{
    *source = (struct source_text){0};
    if (!starts_with(line, "  ") || isblank((uint8_t)line[2]))
        return false;
    line += 2;
    source->inlined = ends_with(line, INLINED);
    const char *end = line + strlen(line) - (source->inlined ? strlen(INLINED) : 0);
    const char *note = strstr(line, " (discriminator ");
    end = note ? note : end;
    /* Without debug data, perf prints LIBRARY[ADDRESS] or SYMBOL+OFFSET. */
    const char *digits = end;
    while (digits > line && (isdigit((uint8_t)digits[-1]) || digits[-1] == '?'))
        digits--;
    if (digits == line)
        return false;
    if (digits == end || digits[-1] != ':')
        return end[-1] == ']' || (digits < end && digits[-1] == '+');
    source->file = span_between(line, digits - 1);
    if (span_is(source->file, "??") || !parse_integer(&digits, &source->line))
        *source = (struct source_text){.inlined = source->inlined};
    return true;
}
