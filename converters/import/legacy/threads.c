/* Snapshots that count threads, goroutines or other objects by their stacks. */
#include "legacy.h"

#include "converters/import/named_frames.h"

static sp_error *begin_counts(struct legacy_reader *reader, const char *metric)
{
    TRY(sp_profile_add_metric(reader->profile, metric, "count"));
    return fact_set_number(reader->profile, reader->conversion->run.text, FACT_EXACT, 1);
}

/* Go's "NAME profile: total N", and then COUNT @ ADDRESSES. */
sp_error *read_counts(struct legacy_reader *reader)
{
    char *name = take_record(reader), *end = name + strcspn(name, " \t");
    int64_t total, count, sum = 0;
    if (!match_form(end, "profile: total #", &total))
        return error_format("the heading is damaged");
    *end = '\0';
    reader->may_be_empty = !total;
    TRY(begin_counts(reader, name));
    for (const char *addresses; (addresses = take_addresses_after(reader, "# @", &count));) {
        TRY(add_checked(&sum, count));
        TRY(begin_record(reader, addresses));
        TRY(add_record(reader, &count, NULL, 0));
    }
    return check_stated_total(reader, sum, total);
}

/* "[PC:] ADDRESS...[: NAME]". The name is used if the binary gives none. */
static sp_error *read_thread_frames(struct legacy_reader *reader, const char *line)
{
    line = match_form(line, "PC:", NULL) ?: line;
    if (!starts_with(line, "0x"))
        reject_line(&reader->lines, "is not a frame");
    for (uint64_t address; take_address(&line, &address);) {
        sp_location_id id;
        TRY(addresses_locate(&reader->addresses, address, reader->stack.count > 0, &id));
        sp_location location = sp_profile_location(reader->profile, id);
        const char *name = match_form(line, ":", NULL) ?: "";
        if (*name && (!location.line_count || location.mapping == SP_NONE))
            TRY(add_named_frame(reader->profile, location.mapping, (sp_function){.name = name}, 0,
                                &id));
        TRY(push_location(reader, id));
    }
    return NULL;
}

static sp_error *read_thread(struct legacy_reader *reader, char *heading)
{
    char *name = strstr(heading, "(name: "), *slash = name ? strrchr(name, '/') : NULL;
    int64_t tid;
    if (!slash || !match_form(slash, "/#) stack:", &tid)) {
        reject_line(&reader->lines, "does not begin a thread");
        return NULL;
    }
    *slash = '\0';
    if (!strstr(peek_line(&reader->lines), "same as previous thread"))
        reader->stack.count = 0;
    /* The stack that created the thread is not among its callers. */
    for (const char *line; *(line = peek_line(&reader->lines)) && !starts_with(line, "---");) {
        take_line(&reader->lines);
        if (!strstr(line, "same as previous thread") && !starts_with(line, "creator:"))
            TRY(read_thread_frames(reader, line));
    }
    sp_label labels[] = {{"comm", .text = name + strlen("(name: ")}, {"tid", .number = tid}};
    return add_record(reader, &(int64_t){1}, labels, COUNT_OF(labels));
}

/* "--- threadz 1 ---", any text, and for each: "--- Thread ID (name: NAME/TID) stack: ---". */
sp_error *read_threads(struct legacy_reader *reader)
{
    TRY(begin_counts(reader, "thread"));
    if (starts_with(peek_line(&reader->lines), "--- threadz"))
        do
            take_line(&reader->lines);
        while (!strchr("-", *peek_line(&reader->lines)));
    for (char *line; (line = take_record(reader));) {
        if (starts_with(line, "---- no stack trace for"))
            return warning_add(reader->profile, reader->conversion->run.text, "no-stacks",
                               "threads are left out: %.100s", line + strlen("---- "));
        TRY(read_thread(reader, line));
    }
    return NULL;
}
