#include "legacy.h"

typedef sp_error *form_reader(struct legacy_reader *reader);

static void legacy_reader_free(struct legacy_reader *reader)
{
    text_lines_free(&reader->lines);
    addresses_free(&reader->addresses);
    int_map_free(&reader->roots);
    vec_free(&reader->stack);
    vec_free(&reader->labels);
}

static form_reader *reader_for(const char *heading)
{
    static const struct {
        const char *start;
        form_reader *read;
    } forms[] = {
        {"heap_v2/#", read_jemalloc},    {"heap profile: #:", read_heap},
        {"--- heapz #", read_java},      {"--- contentionz #", read_contention},
        {"--- mutex:", read_contention}, {"--- contention:", read_contention},
        {"--- threadz #", read_threads}, {"--- Thread ", read_threads},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (match_form(heading, forms[i].start, &(int64_t){0}))
            return forms[i].read;
    return match_form(heading + strcspn(heading, " \t"), "profile: total #", &(int64_t){0})
               ? read_counts
               : NULL;
}

/* Moves the lines of the memory map out of the reader's list. */
static sp_error *read_memory_map(struct legacy_reader *reader)
{
    __typeof__(&reader->lines.list) list = &reader->lines.list;
    size_t end = list->count;
    for (size_t i = 0; i < list->count; i++) {
        const char *line = list->items[i].text;
        if (i > end)
            TRY(memory_map_add_line(&reader->addresses.map, line));
        else if (equal(line, "MAPPED_LIBRARIES:") || equal(line, "--- Memory map: ---"))
            end = i;
    }
    reader->has_map = end < list->count;
    list->count = end;
    return addresses_begin(&reader->addresses, reader->conversion, reader->profile);
}

static sp_error *find_reader(struct text_lines *lines, form_reader **read)
{
    while (is_comment_line(peek_line(lines)))
        take_line(lines);
    *read = reader_for(peek_line(lines));
    for (size_t i = lines->next + 1; *read == read_contention && i < lines->list.count; i++)
        if (match_form(lines->list.items[i].text, "format = java", NULL))
            *read = read_java;
    return *read ? NULL : error_format("the first line is not the heading of such a profile");
}

static sp_error *read_legacy(struct conversion *conversion, sp_profile **profile)
{
    TRY(profile_begin_without_metrics(profile));
    SCOPED(legacy_reader_free) struct legacy_reader reader = {conversion, .profile = *profile};
    form_reader *read;
    TRY(text_lines_split(&conversion->bytes, &reader.lines));
    TRY(read_memory_map(&reader));
    TRY(find_depth_limit(&reader));
    TRY(find_reader(&reader.lines, &read));
    TRY(error_at_line(&reader.lines, read(&reader)));
    if (reader.lines.bad.count || !reader.may_be_empty)
        TRY(bad_lines_report(&reader.lines.bad, conversion, *profile));
    if (reader.lines.unended && !reader.has_map)
        TRY(warn_of_unended_line(conversion, *profile, reader.lines.unended));
    TRY(sp_profile_set_header(*profile, &reader.header));
    return addresses_finish(&reader.addresses);
}

static bool is_jemalloc_heading(const char *line)
{
    return reader_for(line) == read_jemalloc;
}

static bool is_heading(const char *line)
{
    return reader_for(line);
}

static bool recognizes_jemalloc(struct bytes start)
{
    return first_line_is(start, is_jemalloc_heading);
}

static bool recognizes_pprof_text(struct bytes start)
{
    return first_line_is(start, is_heading);
}

const struct converter jemalloc_converter = {
    "jemalloc", .is_text = true, .recognizes = recognizes_jemalloc, .read = read_legacy};
const struct converter pprof_text_converter = {
    "pprof-text", .is_text = true, .recognizes = recognizes_pprof_text, .read = read_legacy};
