#include "legacy.h"

#include "converters/import/named_frames.h"
#include "libsample/base/truncation_reason.h"

char *take_record(struct legacy_reader *reader)
{
    while (is_comment_line(peek_line(&reader->lines)))
        take_line(&reader->lines);
    return take_line(&reader->lines);
}

bool take_address(const char **text, uint64_t *address)
{
    const char *at = *text + 2;
    if (!starts_with(*text, "0x") || !parse_hex(&at, address))
        return false;
    *text = skip_blanks(at);
    return true;
}

bool is_address_list(const char *text)
{
    while (take_address(&text, &(uint64_t){0}))
        ;
    return !*text;
}

const char *take_addresses_after(struct legacy_reader *reader, const char *form, int64_t *numbers)
{
    for (const char *line; (line = take_record(reader));) {
        const char *addresses = match_form(line, form, numbers);
        if (addresses && is_address_list(addresses))
            return addresses;
        reject_line(&reader->lines, "is not a record");
    }
    return NULL;
}

sp_error *push_location(struct legacy_reader *reader, sp_location_id id)
{
    TRY(check_depth(&reader->conversion->options->limits, reader->stack.count + 1));
    return vec_push(&reader->stack, id);
}

/* Unquotes one of Go's strings in place, and advances past it. Rare escapes stay as they are. */
static const char *take_quoted(char **text)
{
    char *start = strchr(*text, '"'), *out = start;
    if (!start)
        return NULL;
    for (char *at = start + 1; *at; at++) {
        if (*at == '"') {
            *out = '\0';
            *text = at + 1;
            return start;
        }
        at += *at == '\\' && (at[1] == '"' || at[1] == '\\');
        *out++ = *at;
    }
    return NULL;
}

/* # labels: {"KEY":"VALUE", ...} */
static sp_error *read_go_labels(struct legacy_reader *reader, char *text)
{
    for (const char *key, *value; (key = take_quoted(&text)) && (value = take_quoted(&text));)
        if (!equal(key, LABEL_RUN))
            TRY(vec_push(&reader->labels, (sp_label){key, .text = value}));
    return NULL;
}

struct go_frame {
    uint64_t address, entry; /* the entry is that of the function that it is compiled into */
    sp_function function;
    int64_t line;
};

/* "# 0xADDRESS NAME+0xOFFSET FILE:LINE". The name is NULL if Go knew none. */
static bool take_go_frame(struct text_lines *lines, struct go_frame *frame)
{
    const char *at = peek_line(lines);
    *frame = (struct go_frame){0};
    if (*at != '#' || (at = skip_blanks(at + 1), !take_address(&at, &frame->address)))
        return false;
    char *line = take_line(lines), *name = line + (at - line), *plus = strstr(name, "+0x");
    uint64_t offset;
    if (!plus || (at = plus + 1, !take_address(&at, &offset)))
        return true;
    char *file = line + (at - line);
    *plus = '\0';
    frame->line = split_off_line(file);
    frame->function = (sp_function){name, name, .file = file};
    frame->entry = frame->address - offset;
    return true;
}

static sp_error *read_go_frames(struct legacy_reader *reader)
{
    SCOPED_MEMORY line_vec inlined = {0};
    struct go_frame frame, caller;
    uint64_t address = 0;
    for (bool has_frame = take_go_frame(&reader->lines, &frame); has_frame; frame = caller) {
        reader->is_from_go = true;
        has_frame = take_go_frame(&reader->lines, &caller);
        address = inlined.count ? address : frame.address;
        sp_location_id id;
        if (frame.function.name)
            TRY(add_named_line(reader->profile, frame.function, frame.line, &inlined));
        if (has_frame && frame.function.name && caller.function.name &&
            caller.entry == frame.entry && !equal(caller.function.name, frame.function.name))
            continue;
        TRY(inlined.count ? add_location_of_lines(reader->profile, SP_NONE, address, &inlined, &id)
                          : profile_add_named_location(reader->profile, FRAME_UNKNOWN, &id));
        TRY(push_location(reader, id));
    }
    return NULL;
}

struct stack_extent {
    size_t depth;
    uint64_t root;
};

static struct stack_extent extent_of(const char *addresses)
{
    struct stack_extent extent = {0};
    for (uint64_t address; take_address(&addresses, &address);)
        if (address)
            extent = (struct stack_extent){extent.depth + 1, address};
    return extent;
}

static struct stack_extent extent_on_line(const char *line)
{
    const char *at_sign = strchr(line, '@');
    return extent_of(at_sign ? skip_blanks(at_sign + 1) : "");
}

/* No file states it. gperftools and older Go keep 32 frames, and tcmalloc's other forms 30 or 31;
 * jemalloc and newer Go keep 128. */
sp_error *find_depth_limit(struct legacy_reader *reader)
{
    size_t deepest = 0;
    vec_each (line, &reader->lines.list)
        deepest = MAX(deepest, extent_on_line(line->text).depth);
    if ((deepest < 30 || deepest > 32) && deepest != 128)
        return NULL;
    reader->depth_limit = deepest;
    vec_each (line, &reader->lines.list) {
        struct stack_extent extent = extent_on_line(line->text);
        if (extent.depth < deepest)
            TRY(int_map_put(&reader->roots, extent.root, 0));
    }
    return NULL;
}

static bool starts_thread(const sp_profile *profile, sp_location_id id)
{
    sp_location location = sp_profile_location(profile, id);
    return location.line_count &&
           is_thread_root(
               sp_profile_function(profile, location.lines[location.line_count - 1].function).name);
}

static sp_error *mark_if_truncated(struct legacy_reader *reader, struct stack_extent extent)
{
    sp_location_id id;
    if (extent.depth != reader->depth_limit || int_map_get(&reader->roots, extent.root) != NO_ID ||
        starts_thread(reader->profile, *vec_last(&reader->stack)))
        return NULL;
    TRY(profile_add_named_location(reader->profile, FRAME_TRUNCATED, &id));
    TRY(vec_push(&reader->stack, id));
    return vec_push(&reader->labels,
                    (sp_label){LABEL_CUT, .text = truncation_reason_name(TRUNCATION_TOO_DEEP)});
}

static sp_error *read_stack(struct legacy_reader *reader, const char *addresses)
{
    reader->stack.count = reader->labels.count = 0;
    if (starts_with(peek_line(&reader->lines), "# labels:"))
        TRY(read_go_labels(reader, take_line(&reader->lines)));
    TRY(read_go_frames(reader));
    if (reader->stack.count)
        return NULL;
    for (uint64_t address; take_address(&addresses, &address);) {
        sp_location_id id;
        if (!address && !reader->has_name_table)
            continue; /* Go pads its stacks with zeros */
        TRY(addresses_locate(&reader->addresses, address, !reader->has_name_table, &id));
        TRY(push_location(reader, id));
    }
    return NULL;
}

sp_error *begin_record(struct legacy_reader *reader, const char *addresses)
{
    TRY(read_stack(reader, addresses));
    return reader->depth_limit ? mark_if_truncated(reader, extent_of(addresses)) : NULL;
}

sp_error *add_record(struct legacy_reader *reader, const int64_t *values, const sp_label *labels,
                     size_t label_count)
{
    size_t own_count = reader->labels.count;
    sp_sample sample = {reader->stack.items, reader->stack.count, .values = values};
    TRY(vec_push(&reader->labels, (sp_label){LABEL_RUN, .text = reader->conversion->run.text}));
    TRY(vec_append(&reader->labels, labels, label_count));
    TRY(sp_profile_add_labels(reader->profile, reader->labels.items, reader->labels.count,
                              &sample.labels));
    reader->labels.count = own_count;
    return sp_profile_add_sample(reader->profile, &sample);
}

sp_error *check_stated_total(struct legacy_reader *reader, int64_t sum, int64_t stated)
{
    return sum == stated
               ? NULL
               : warning_add(reader->profile, reader->conversion->run.text, "totals",
                             "the records add up to %" PRId64 ", but the heading says %" PRId64,
                             sum, stated);
}
