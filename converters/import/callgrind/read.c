/*
 * Callgrind's text format. "key: value" lines describe a part, "key=value" lines set the context of
 * the following costs, and a cost line is a position followed by one number for each event.
 */
#include "names.h"

#include "converters/import/bad_lines.h"
#include "libsample/profile/unit_scale.h"

#include <ctype.h>
#include <stdio.h>

enum { MAX_EVENTS = 256, MAX_POSITIONS = 3, QUOTE_SIZE = 60 };
#define APPENDED_RUN "==== NEW PROFILING FILE" /* Xdebug's, before each run */
enum total_kind { TOTALS, SUMMARY, TOTAL_KINDS };
/* Whether a "calls=" line is waiting for its cost line. */
enum call_state { NO_CALL, VALID_CALL, INVALID_CALL };

static const char *const total_keys[TOTAL_KINDS] = {"totals:", "summary:"};

struct position {
    uint64_t parts[MAX_POSITIONS];
};

struct reader {
    const struct conversion *conversion;
    sp_profile *profile;
    struct names names;
    struct call_graph graph;
    struct lines lines;

    uint32_t metric_of_event[MAX_EVENTS];
    uint64_t scale_of_event[MAX_EVENTS], last_costs[MAX_EVENTS];
    size_t event_count;
    bool is_xdebug, is_own_export;
    size_t appended_runs;
    size_t position_count, line_index; /* line_index is MAX_POSITIONS without line numbers */
    struct position position;

    struct code_name function; /* with the file that defines it */
    uint32_t defining_file, current_file;
    struct code_name callee; /* SP_NONE where the caller's name applies */
    struct {
        enum call_state state;
        uint64_t count, line;
    } call;

    int64_t stated[TOTAL_KINDS][MAX_EVENTS];
    bool is_stated[TOTAL_KINDS][MAX_EVENTS];
    size_t total_lines[TOTAL_KINDS];
    struct bad_lines bad;
};

static void reader_free(struct reader *reader)
{
    names_free(&reader->names);
    call_graph_free(&reader->graph);
}

static sp_error *skip_unreadable(struct reader *reader, const char *line)
{
    bad_lines_add(&reader->bad, reader->lines.number, line, "is not understood");
    return NULL;
}

static bool ends_word(const char *text)
{
    return !*text || *text == ' ' || *text == '\t';
}

static bool read_number(const char **text, uint64_t *value)
{
    bool is_hex = starts_with(*text, "0x");
    *text += is_hex ? 2 : 0;
    return (is_hex ? parse_hex(text, value) : parse_decimal(text, value)) && ends_word(*text);
}

/* A number is absolute, or relative to the last cost line's, which *value holds: +N, -N or *. */
static bool read_relative(const char **text, uint64_t *value)
{
    *text = skip_blanks(*text);
    char sign = **text;
    *text += sign == '+' || sign == '-' || sign == '*';
    uint64_t number = 0;
    if (sign == '*' ? !ends_word(*text) : !read_number(text, &number))
        return false;
    *value = sign == '-' ? *value - number : sign == '+' || sign == '*' ? *value + number : number;
    return true;
}

static bool read_position(const struct reader *reader, const char **text, struct position *position)
{
    *position = reader->position;
    for (size_t i = 0; i < reader->position_count; i++)
        if (!read_relative(text, &position->parts[i]))
            return false;
    return true;
}

static uint64_t line_at(const struct reader *reader, const struct position *position)
{
    return reader->line_index < reader->position_count ? position->parts[reader->line_index] : 0;
}

/* Omitted trailing costs are 0, as is the "." of older cachegrind files. */
static bool read_costs(const struct reader *reader, const char *text, uint64_t costs[MAX_EVENTS])
{
    for (size_t i = 0; i < reader->event_count; i++) {
        text = skip_blanks(text);
        bool is_omitted = !*text || (*text == '.' && ends_word(text + 1));
        bool is_release = *text == '-' && reader->is_xdebug; /* of memory, in its version 2 */
        costs[i] = is_omitted ? 0 : reader->last_costs[i];
        if (is_omitted)
            text += *text != 0;
        else if (!read_relative(&text, &costs[i]))
            return false;
        costs[i] = is_release ? 0 : costs[i];
        if (costs[i] > INT64_MAX)
            return false;
    }
    return reader->event_count && !*skip_blanks(text);
}

static sp_error *scale_cost(const struct reader *reader, size_t event, uint64_t *cost)
{
    int64_t scaled;
    if (__builtin_mul_overflow(*cost, reader->scale_of_event[event], &scaled))
        return error_limit("line %zu has a cost that overflows 64 bits", reader->lines.number);
    *cost = (uint64_t)scaled;
    return NULL;
}

static sp_error *add_call(struct reader *reader, struct call call, struct code_name callee,
                          const uint64_t *costs)
{
    callee.object = callee.object == SP_NONE ? reader->function.object : callee.object;
    callee.file = callee.file == SP_NONE ? reader->current_file : callee.file;
    TRY(names_node(&reader->names, callee, &call.callee));
    TRY(names_location(&reader->names, callee, reader->call.line, reader->profile, &call.entry));
    for (size_t i = 0; i < reader->event_count; i++)
        TRY(call_graph_add_weight(&reader->graph, reader->metric_of_event[i], call, costs[i]));
    return call_graph_add_calls(&reader->graph, call, reader->call.count);
}

static sp_error *read_cost_line(struct reader *reader, const char *line)
{
    bool is_call = reader->call.state != NO_CALL, is_invalid = reader->call.state == INVALID_CALL;
    struct code_name callee = reader->callee;
    reader->call.state = NO_CALL;
    if (is_call)
        reader->callee.object = reader->callee.file = SP_NONE;

    const char *rest = line;
    struct position position;
    uint64_t costs[MAX_EVENTS];
    if (!read_position(reader, &rest, &position))
        return skip_unreadable(reader, line);
    reader->position = position;
    if (!read_costs(reader, rest, costs) || is_invalid)
        return skip_unreadable(reader, line);
    if (!is_call && !*rest)
        return NULL; /* the source position of a jump */
    for (size_t i = 0; i < reader->event_count; i++) {
        reader->last_costs[i] = costs[i];
        TRY(scale_cost(reader, i, &costs[i]));
    }

    struct code_name site = reader->function;
    site.file = reader->current_file;
    uint32_t node;
    sp_location_id location;
    TRY(names_node(&reader->names, reader->function, &node));
    TRY(names_location(&reader->names, site, line_at(reader, &position), reader->profile,
                       &location));
    if (is_call)
        return add_call(reader, (struct call){.caller = node, .site = location}, callee, costs);
    for (size_t i = 0; i < reader->event_count; i++)
        TRY(call_graph_add_cost(&reader->graph, reader->metric_of_event[i], node, location,
                                costs[i]));
    return NULL;
}

static sp_error *read_calls(struct reader *reader, const char *line, const char *value)
{
    struct position target = {0};
    value = skip_blanks(value);
    bool is_valid = read_number(&value, &reader->call.count) &&
                    (!*value || read_position(reader, &value, &target));
    reader->call.state = is_valid ? VALID_CALL : INVALID_CALL;
    reader->call.line = line_at(reader, &target);
    return is_valid ? NULL : skip_unreadable(reader, line);
}

static sp_error *read_name_line(struct reader *reader, const char *line)
{
    uint32_t jump_target; /* read only because it may define an abbreviation */
    const struct {
        const char *key;
        enum name_kind kind;
        uint32_t *id;
    } fields[] = {
        {"fn=", NAME_FUNCTION, &reader->function.function},
        {"fl=", NAME_FILE, &reader->defining_file},
        {"fi=", NAME_FILE, &reader->current_file},
        {"fe=", NAME_FILE, &reader->current_file},
        {"ob=", NAME_OBJECT, &reader->function.object},
        {"cfn=", NAME_FUNCTION, &reader->callee.function},
        {"cfi=", NAME_FILE, &reader->callee.file},
        {"cfl=", NAME_FILE, &reader->callee.file},
        {"cob=", NAME_OBJECT, &reader->callee.object},
        {"jfn=", NAME_FUNCTION, &jump_target},
        {"jfi=", NAME_FILE, &jump_target},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!starts_with(line, fields[i].key))
            continue;
        uint32_t id;
        TRY(names_read(&reader->names, fields[i].kind, line + strlen(fields[i].key), &id));
        *fields[i].id = id == SP_NONE ? 0 : id;
        if (starts_with(line, "fn=") || starts_with(line, "fl="))
            reader->current_file = reader->function.file = reader->defining_file;
        return id == SP_NONE ? skip_unreadable(reader, line) : NULL;
    }
    return skip_unreadable(reader, line);
}

/* An event can end in its unit, as Xdebug's Time_(10ns) does. Its version 2 has microseconds. */
static sp_metric metric_of(const struct reader *reader, char *event, uint64_t *scale)
{
    char *open = strstr(event, "_("), unit[16];
    const char *rest = open ? open + 2 : "";
    *scale = 1;
    if (reader->is_xdebug && equal(event, "Time"))
        rest = "us)";
    uint64_t multiple = 1, product;
    if (isdigit((uint8_t)*rest) && !parse_decimal(&rest, &multiple))
        multiple = 0;
    snprintf(unit, sizeof unit, "%.*s", (int)strcspn(rest, ")"), rest);
    struct unit_scale known = unit_scale_of(unit);
    if ((known.kind != UNIT_TIME && known.kind != UNIT_SIZE) || !multiple ||
        __builtin_mul_overflow(multiple, known.factor, &product))
        return (sp_metric){equal(event, "calls") ? "calls_event" : event, "count"};
    *scale = product;
    if (open)
        *open = '\0';
    return (sp_metric){event, known.kind == UNIT_TIME ? "nanoseconds" : "bytes"};
}

static sp_error *find_or_add_metric(sp_profile *profile, sp_metric wanted, uint32_t *metric)
{
    for (*metric = 0; *metric < sp_profile_metric_count(profile); ++*metric)
        if (equal(sp_profile_metric(profile, *metric).name, wanted.name))
            return NULL;
    return *metric < MAX_EVENTS ? sp_profile_add_metric(profile, wanted.name, wanted.unit)
                                : error_limit("more than %d events", MAX_EVENTS - 1);
}

static sp_error *read_events(struct reader *reader, char *list)
{
    reader->event_count = 0;
    for (char *name; (name = strtok_r(list, " \t", &list));) {
        uint32_t metric;
        uint64_t scale;
        TRY(find_or_add_metric(reader->profile, metric_of(reader, name, &scale), &metric));
        for (size_t i = 0; i < reader->event_count; i++)
            if (reader->metric_of_event[i] == metric)
                return error_format("line %zu lists the event %.*s twice", reader->lines.number,
                                    QUOTE_SIZE, name);
        reader->scale_of_event[reader->event_count] = scale;
        reader->metric_of_event[reader->event_count++] = metric;
    }
    if (!reader->event_count)
        return error_format("line %zu lists no events", reader->lines.number);
    return find_or_add_metric(reader->profile, (sp_metric){"calls", "count"},
                              &reader->graph.calls_metric);
}

static sp_error *read_position_kinds(struct reader *reader, char *list)
{
    reader->position_count = 0;
    reader->line_index = MAX_POSITIONS;
    for (const char *kind; (kind = strtok_r(list, " \t", &list)); reader->position_count++)
        if (equal(kind, "line"))
            reader->line_index = reader->position_count;
    if (!reader->position_count || reader->position_count > MAX_POSITIONS)
        return error_format("line %zu must list 1 to %d kinds of position", reader->lines.number,
                            MAX_POSITIONS);
    return NULL;
}

static sp_error *read_total(struct reader *reader, enum total_kind kind, const char *line)
{
    uint64_t costs[MAX_EVENTS];
    if (!read_costs(reader, line + strlen(total_keys[kind]), costs))
        return skip_unreadable(reader, line);
    reader->total_lines[kind]++;
    for (size_t i = 0; i < reader->event_count; i++) {
        uint32_t metric = reader->metric_of_event[i];
        reader->is_stated[kind][metric] = true;
        TRY(scale_cost(reader, i, &costs[i]));
        TRY(add_checked(&reader->stated[kind][metric], (int64_t)costs[i]));
    }
    return NULL;
}

static sp_error *read_header_line(struct reader *reader, const char *line, char *value)
{
    if (starts_with(line, "events:"))
        return read_events(reader, value);
    reader->is_xdebug |= starts_with(line, "creator: xdebug");
    reader->is_own_export |= equal(line, "creator: libsample");
    if (starts_with(line, "positions:"))
        return read_position_kinds(reader, value);
    if (starts_with(line, "cmd:"))
        return reader->is_own_export /* its title, not a command */
                   ? NULL
                   : conversion_set_command(reader->conversion, reader->profile,
                                            skip_blanks(value));
    for (enum total_kind kind = 0; kind < TOTAL_KINDS; kind++)
        if (starts_with(line, total_keys[kind]))
            return read_total(reader, kind, line);
    static const char *const descriptive[] = {
        "version:", "creator:", "pid:", "thread:", "part:", "desc:", "event:"};
    for (size_t i = 0; i < COUNT_OF(descriptive); i++)
        if (starts_with(line, descriptive[i]))
            return NULL;
    return skip_unreadable(reader, line);
}

static sp_error *drop_open_call(struct reader *reader)
{
    bool was_open = reader->call.state != NO_CALL;
    reader->call.state = NO_CALL;
    return was_open ? skip_unreadable(reader, "(the cost line of a call is missing)") : NULL;
}

static sp_error *read_line(struct reader *reader, char *line)
{
    if (reader->lines.has_nul) {
        reader->call.state = NO_CALL;
        return skip_unreadable(reader, line);
    }
    if (!*line || *line == '#')
        return NULL;
    if (starts_with(line, APPENDED_RUN)) {
        reader->appended_runs++;
        return NULL;
    }
    if (isdigit((unsigned char)*line) || strchr("+-*", *line))
        return read_cost_line(reader, line);
    TRY(drop_open_call(reader));
    char *separator = line + strcspn(line, ":=");
    if (*separator == ':')
        return read_header_line(reader, line, separator + 1);
    if (starts_with(line, "calls="))
        return read_calls(reader, line, separator + 1);
    if (starts_with(line, "jump=") || starts_with(line, "jcnd="))
        return NULL;
    return read_name_line(reader, line);
}

/* "totals:" is the sum of a part's cost lines. "summary:" may be larger, or 0 if unknown, so it is
 * checked only when a part lacks its totals, as a truncated part does. */
static sp_error *check_totals(const struct reader *reader)
{
    const size_t *counts = reader->total_lines;
    enum total_kind kind = counts[TOTALS] < counts[SUMMARY] ? SUMMARY : TOTALS;
    for (size_t metric = 0; metric < sp_profile_metric_count(reader->profile); metric++) {
        int64_t total, stated = reader->stated[kind][metric];
        TRY(sp_profile_total(reader->profile, metric, &total));
        if (reader->is_stated[kind][metric] && stated != total && (stated || kind == TOTALS))
            return warning_add(
                reader->profile, reader->conversion->run.text, "totals",
                "the costs of %s add up to %" PRId64 ", but the file says \"%s %" PRId64 "\"",
                sp_profile_metric(reader->profile, metric).name, total, total_keys[kind], stated);
    }
    return NULL;
}

/* Xdebug's summary is the request's length and its peak memory, not a sum. It comes at the end. */
static sp_error *check_xdebugs_summaries(const struct reader *reader)
{
    return reader->total_lines[SUMMARY] >= MAX(reader->appended_runs, (size_t)1)
               ? NULL
               : warning_add(
                     reader->profile, reader->conversion->run.text, "cut",
                     "a run has no summary line, so PHP was killed or the file is truncated; "
                     "calls that had not returned are missing");
}

static sp_error *finish(struct reader *reader)
{
    const char *run = reader->conversion->run.text;
    sp_profile *profile = reader->profile;
    if (!reader->event_count)
        return error_format("the callgrind file has no \"events:\" line");
    TRY(drop_open_call(reader));
    TRY(sp_profile_set_header(profile,
                              &(sp_header){.default_metric = sp_profile_metric(profile, 0).name}));
    TRY(fact_set_number(profile, run, FACT_EXACT, 1));
    if (reader->appended_runs > 1)
        TRY(fact_set_number(profile, run, FACT_RUNS, reader->appended_runs));
    TRY(names_resolve_callees(&reader->names, &reader->graph));
    TRY(call_graph_write_stacks(&reader->graph, &reader->conversion->options->limits, run,
                                profile));
    if (reader->bad.count)
        TRY(bad_lines_report(&reader->bad, reader->conversion, profile));
    return reader->is_xdebug ? check_xdebugs_summaries(reader) : check_totals(reader);
}

static sp_error *read_callgrind(struct conversion *conversion, sp_profile **profile)
{
    TRY(profile_begin_without_metrics(profile));
    SCOPED(reader_free)
    struct reader reader = {.conversion = conversion,
                            .profile = *profile,
                            .graph.weights_are_costs = true,
                            .lines = lines_of(&conversion->bytes),
                            .position_count = 1,
                            .callee = {.object = SP_NONE, .file = SP_NONE}};
    TRY(names_begin(&reader.names));
    for (char *line; (line = lines_next(&reader.lines));) {
        TRY(read_line(&reader, line));
        line_progress(conversion, &reader.lines);
    }
    return finish(&reader);
}

/* The first line is optional; without it, "events:" must come among the leading header lines. */
static bool recognizes_callgrind(struct bytes start)
{
    while (start.size) {
        if (bytes_start_with(start, "# callgrind format") ||
            bytes_start_with(start, APPENDED_RUN) || bytes_start_with(start, "events: "))
            return true;
        size_t key = 0, size = 0;
        while (key < start.size && islower(start.data[key]))
            key++;
        while (size < start.size && start.data[size] != '\n' && start.data[size] != '\r')
            size++;
        if (size && start.data[0] != '#' && (key == size || start.data[key] != ':'))
            return false;
        size = MIN(size + 1, start.size);
        start = (struct bytes){start.data + size, start.size - size};
    }
    return false;
}

const struct converter callgrind_converter = {.name = "callgrind",
                                              .is_text = true,
                                              .recognizes = recognizes_callgrind,
                                              .read = read_callgrind};
