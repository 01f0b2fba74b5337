/* "--- heapz 1 ---" or "--- contentionz 1 ---"; KEY = VALUE; AMOUNT COUNT @ KEYS; the names. */
#include "java.h"

#include "heap.h"

#include "converters/import/named_frames.h"

enum { HEAP_RATE = 512 << 10 }; /* the agent's, which it does not write */

sp_error *add_java_name(sp_profile *profile, char *line, struct int_map *locations)
{
    const char *rest = skip_blanks(line);
    uint64_t key;
    if (!take_address(&rest, &key) || !*rest)
        return NULL;
    char *name = line + (rest - line), *file = split_off_place(name);
    int64_t number = file ? split_off_line(file) : 0;
    sp_location_id id;
    TRY(add_named_frame(profile, SP_NONE, (sp_function){name, name, .file = file}, number, &id));
    return int_map_put(locations, key, id);
}

static sp_error *read_names(struct legacy_reader *reader)
{
    struct text_lines *lines = &reader->lines;
    size_t first = lines->next;
    while (first < lines->list.count && !starts_with(lines->list.items[first].text, "0x"))
        first++;
    for (size_t i = first; i < lines->list.count; i++)
        TRY(add_java_name(reader->profile, lines->list.items[i].text,
                          &reader->addresses.locations));
    lines->list.count = first;
    reader->has_name_table = true;
    return NULL;
}

static sp_error *add_contention(struct legacy_reader *reader, const int64_t numbers[2],
                                int64_t period, const char *keys)
{
    int64_t values[2];
    if (__builtin_mul_overflow(numbers[1], period, &values[0]) ||
        __builtin_mul_overflow(numbers[0], period, &values[1]))
        return error_limit("a delay overflows 64 bits");
    TRY(begin_record(reader, keys));
    return add_record(reader, values, NULL, 0);
}

sp_error *read_java(struct legacy_reader *reader)
{
    bool is_heap = starts_with(take_record(reader), "--- heapz");
    struct heap_form heap = {.rate = HEAP_RATE};
    const char *unit = "";
    int64_t period = 1, numbers[2];
    for (const char *line; strchr(line = peek_line(&reader->lines), '=');) {
        take_line(&reader->lines);
        unit = match_form(line, "resolution =", NULL) ?: unit;
        match_form(line, "sampling period = #", &period);
    }
    if (is_heap ? !equal(unit, "bytes") : !*unit)
        return error_format("the heading lacks a known resolution");
    TRY(is_heap ? begin_heap(reader, &heap)
                : sp_profile_add_metric(reader->profile, "contentions", "count"));
    TRY(is_heap ? NULL : sp_profile_add_metric(reader->profile, "delay", unit));
    TRY(read_names(reader));
    for (const char *keys; (keys = take_addresses_after(reader, "# # @", numbers));) {
        if (is_heap)
            TRY(add_heap_record(reader, &heap, (int64_t[4]){numbers[1], numbers[0]}, keys));
        else
            TRY(add_contention(reader, numbers, MAX(period, 1), keys));
    }
    return NULL;
}
