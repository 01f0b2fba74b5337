/* Folded stacks: each line is "root;caller;leaf COUNT". */
#include "counts.h"

#include "converters/import/bad_lines.h"
#include "converters/import/named_frames.h"
#include "libsample/binary/symbols/demangle.h"
#include "libsample/profile/unit_scale.h"

#include <ctype.h>

struct reader {
    struct conversion *conversion;
    sp_profile *profile;
    sp_labels_id labels;
    bool has_fractions;
    struct interner names;
    id_vec locations; /* for each name */
    id_vec stack;
    struct arena arena;
    struct bad_lines bad;
    size_t read_count, two_number_count;
    size_t first_grouped; /* the first line that ends like "12 345" */
};

static void reader_free(struct reader *reader)
{
    interner_free(&reader->names);
    vec_free(&reader->locations);
    vec_free(&reader->stack);
    arena_free(&reader->arena);
}

/* The name of a private JavaScript method starts with "#" too. */
static bool is_ignored(const char *line)
{
    line = skip_blanks(line);
    if (*line != '#')
        return !*line;
    return !isalpha((uint8_t)line[1]) || !strchr(line, ';') ||
           !looks_numeric(last_word(line, line + strlen(line)));
}

/* A semicolon in a Rust array type ("[u8; 32]") or in a command does not end a frame. */
static const char *frame_end(const char *at, const char *end)
{
    const char *command = command_in_frame(at);
    if (command && command < end) {
        const char *quote = memmem(command, (size_t)(end - command), "\";", 2);
        return quote ? quote + 1 : end;
    }
    for (; (at = memchr(at, ';', (size_t)(end - at))); at++) {
        size_t length = at[1] == ' ' ? strspn(at + 2, DIGITS "_ABCDEFGHIJKLMNOPQRSTUVWXYZ") : 0;
        if (!length || at[2 + length] != ']')
            return at;
    }
    return end;
}

static sp_error *add_location(struct reader *reader, const char *name)
{
    SCOPED_TEXT masked = {0};
    conversion_add_frame_name(reader->conversion, &masked, name);
    TRY(text_check(&masked));
    name = text_string(&masked);
    sp_function function = {.name = name};
    if (is_mangled(name)) {
        function.system_name = name;
        TRY(allocated(function.name = readable_name(&reader->arena, name)));
    }
    sp_location_id id;
    TRY(add_named_frame(reader->profile, SP_NONE, function, 0, &id));
    return vec_push(&reader->locations, id);
}

static sp_error *push_frame(struct reader *reader, const char *name, size_t size)
{
    TRY(check_depth(&reader->conversion->options->limits, reader->stack.count + 1));
    uint32_t id;
    TRY(intern(&reader->names, name, size, &id));
    if (id == reader->locations.count)
        TRY(add_location(reader, interned(&reader->names, id)));
    return vec_push(&reader->stack, reader->locations.items[id]);
}

static sp_error *add_stack(struct reader *reader, const char *at, const char *end, int64_t count)
{
    id_vec *stack = &reader->stack;
    stack->count = 0;
    while ((at = skip_blanks(at)) < end) {
        const char *stop = frame_end(at, end);
        if (stop > at)
            TRY(push_frame(reader, at, (size_t)(trim_end(at, stop) - at)));
        at = stop + 1;
    }
    if (!stack->count)
        TRY(push_frame(reader, FRAME_UNKNOWN, strlen(FRAME_UNKNOWN)));
    for (size_t low = 0, high = stack->count - 1; low < high; low++, high--) {
        sp_location_id outer = stack->items[low];
        stack->items[low] = stack->items[high];
        stack->items[high] = outer;
    }
    sp_sample sample = {stack->items, stack->count, &count, reader->labels};
    return sp_profile_add_sample(reader->profile, &sample);
}

static sp_error *read_line(struct reader *reader, const char *line, const struct lines *lines)
{
    if (!lines->has_nul && is_ignored(line))
        return NULL;
    const char *word = last_word(line, line + strlen(line));
    int64_t count = 0;
    const char *cause = lines->has_nul ? "contains a NUL byte"
                        : word == line ? "is not a stack and a count"
                                       : parse_count(word, reader->has_fractions, &count);
    if (cause) {
        bad_lines_add(&reader->bad, lines->number, line, cause);
        return NULL;
    }
    const char *end = trim_end(line, word), *before = last_word(line, end);
    reader->read_count++;
    if (before > line && before + strspn(before, DIGITS) == end) {
        reader->two_number_count++;
        if (!reader->first_grouped && end - before <= 3 && strlen(word) == 3)
            reader->first_grouped = lines->number;
    }
    return add_stack(reader, line, end, count);
}

/* A name may end in a number ("Thread 2"), so a single line is ambiguous. */
static sp_error *report_two_numbers(const struct reader *reader)
{
    const struct conversion *conversion = reader->conversion;
    bool on_every_line = reader->two_number_count == reader->read_count;
    if (on_every_line && !conversion->options->format)
        return error_coded(
            "two-columns",
            error_format(
                "every line ends in two numbers, as in a differential file; keep one column"));
    if (reader->two_number_count > reader->read_count / 2)
        return warning_add(
            reader->profile, conversion->run.text, "two-numbers",
            "%zu of %zu lines end in two numbers; only the last was read as the count",
            reader->two_number_count, reader->read_count);
    if (reader->first_grouped)
        return warning_add(reader->profile, conversion->run.text, "two-numbers",
                           "line %zu ends in two numbers; only the last was read as the count",
                           reader->first_grouped);
    return NULL;
}

static sp_error *read_folded(struct conversion *conversion, sp_profile **profile)
{
    TRY(profile_begin_without_metrics(profile));
    struct count_style style = find_count_style(bytes_of(&conversion->bytes));
    SCOPED(reader_free)
    struct reader reader = {conversion, *profile, .has_fractions = style.has_fractions};
    sp_metric metric = reader.has_fractions ? (sp_metric){METRIC_WEIGHT, UNIT_MILLIONTHS}
                                            : (sp_metric){"samples", "count"};
    TRY(sp_profile_add_metric(*profile, metric.name, metric.unit));
    TRY(sp_profile_set_header(*profile, &(sp_header){.default_metric = metric.name}));
    TRY(profile_add_run_label(*profile, conversion->run.text, &reader.labels));
    bool unended = ends_mid_line(bytes_of(&conversion->bytes));
    struct lines lines = lines_of(&conversion->bytes);
    for (const char *line; (line = lines_next(&lines));) {
        size_t read_before = reader.read_count;
        sp_error *error = read_line(&reader, line, &lines);
        if (error)
            return error_context(error, "line %zu", lines.number);
        if (unended && lines.at >= lines.end && reader.read_count > read_before)
            TRY(warn_of_unended_line(conversion, *profile, lines.number));
        line_progress(conversion, &lines);
    }
    TRY(bad_lines_report(&reader.bad, conversion, *profile));
    if (style.may_be_grouped)
        TRY(warning_add(*profile, conversion->run.text, "decimal-point",
                        "a point before three digits was read as a decimal point; if it separates "
                        "thousands, remove it"));
    return report_two_numbers(&reader);
}

enum evidence { FOREIGN, COUNTED, ONE_FRAME, NESTED, EVIDENCE_KINDS };

/* Prose and source code put a space after a semicolon; a table has numbers between them. */
static bool has_nested_frames(const char *line, const char *end)
{
    bool found = false;
    for (const char *at = frame_end(line, end); at < end;) {
        const char *frame = at + 1;
        at = frame_end(frame, end);
        if (isblank((uint8_t)*frame) || *frame == '"')
            return false;
        found |= frame + strspn(frame, DIGITS ".,:- ") < at;
    }
    return found;
}

static enum evidence classify_line(const char *line)
{
    line = skip_blanks(line);
    const char *word = last_word(line, line + strlen(line)), *end = trim_end(line, word);
    if (end == line || !looks_numeric(word) || strchr(",:=", end[-1]) || *line == '"' ||
        starts_with(line, "{\""))
        return FOREIGN;
    /* heaptrack ends every frame with a semicolon, the last one too. */
    end -= end[-1] == ';' && end - 1 > line;
    if (has_nested_frames(line, end))
        return NESTED;
    bool is_word = line + strcspn(line, " \t,;") == end && !isdigit((uint8_t)*line);
    return word[-1] == ' ' && (is_word || strchr(")]", end[-1])) ? ONE_FRAME : COUNTED;
}

/* A single stack can be longer than the prefix that format detection receives. */
static bool is_start_of_deep_stack(const char *line)
{
    size_t size = strlen(line);
    return size > 16384 && !strpbrk(line, "\"=") && has_nested_frames(line, line + size);
}

static bool recognizes_folded(struct bytes start)
{
    SCOPED_MEMORY byte_vec copy = {0};
    if (!succeeded(copy_text(start, &copy)))
        return false;
    size_t seen[EVIDENCE_KINDS] = {0};
    bool unended = ends_mid_line(start);
    struct lines lines = lines_of(&copy);
    for (const char *line; (line = lines_next(&lines));) {
        if (!lines.has_nul && is_ignored(line))
            continue;
        enum evidence evidence = lines.has_nul ? FOREIGN : classify_line(line);
        if (evidence != FOREIGN || !unended || lines.at < lines.end)
            seen[evidence]++;
        else if (is_start_of_deep_stack(line))
            seen[NESTED]++;
    }
    if (seen[NESTED])
        return seen[NESTED] + seen[ONE_FRAME] + seen[COUNTED] >= seen[FOREIGN];
    return seen[ONE_FRAME] > 4 * (seen[FOREIGN] + seen[COUNTED]);
}

const struct converter folded_converter = {
    .name = "folded", .is_text = true, .recognizes = recognizes_folded, .read = read_folded};
