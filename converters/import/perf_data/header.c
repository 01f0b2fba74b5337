/* The header of a perf.data: event attributes and feature sections. */
#include "reader.h"

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    MIN_ATTRIBUTES_SIZE = 64,
    ATTRIBUTES_READ = 112,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_FOLDER = 24,
    FEATURE_PROCESSOR_LIMITS = 28,
    FEATURE_CLOCK = 29,
    FLAG_INHERIT = 1,
    FLAG_FREQUENCY = 10,
    FLAG_SAMPLE_ID_ALL = 18,
    FLAG_NO_KERNEL_CHAIN = 21,
    FLAG_NO_USER_CHAIN = 22,
    FLAG_BACKWARD = 27,
    OFF_CPU_MAX_STACK = 32,
    MAX_EVENTS = 1 << 12,
};

static struct window *window_of(const struct perf_reader *reader)
{
    return &reader->files->items[0]->window;
}

/* Bit fields start at the other end of the word on a big-endian machine. */
static bool has_flag(const struct perf_reader *reader, uint64_t flags, unsigned bit)
{
    return flags >> (reader->big_endian ? 63 - bit : bit) & 1;
}

sp_error *perf_add_event(struct perf_reader *reader, struct cursor attributes, struct cursor ids)
{
    if (attributes.left < MIN_ATTRIBUTES_SIZE || reader->events.count == MAX_EVENTS)
        return error_format(reader->events.count == MAX_EVENTS
                                ? "there are too many events"
                                : "an event's attributes are truncated");
    /* Fields that an older perf did not have read as zero. */
    uint8_t padded[ATTRIBUTES_READ] = {0};
    memcpy(padded, attributes.at, MIN(attributes.left, sizeof padded));
    struct cursor in = reader_cursor(reader, (struct bytes){padded, sizeof padded});
    struct perf_event event = {.type = cursor_u32(&in)};
    struct perf_layout *layout = &event.layout;
    cursor_u32(&in);
    event.config = cursor_u64(&in);
    layout->period = cursor_u64(&in);
    layout->sample_type = cursor_u64(&in);
    layout->read_format = cursor_u64(&in);
    uint64_t flags = cursor_u64(&in);
    cursor_take(&in, 24); /* wakeup and breakpoint settings */
    layout->branch_sample_type = cursor_u64(&in);
    layout->user_registers = cursor_u64(&in);
    cursor_take(&in, 20); /* stack size, clock, interrupt registers, AUX watermark */
    layout->max_stack = cursor_u16(&in);
    layout->sample_id_all = has_flag(reader, flags, FLAG_SAMPLE_ID_ALL);
    event.inherits = has_flag(reader, flags, FLAG_INHERIT);
    event.has_frequency = has_flag(reader, flags, FLAG_FREQUENCY);
    event.lacks_kernel_chain = has_flag(reader, flags, FLAG_NO_KERNEL_CHAIN);
    event.lacks_user_chain = has_flag(reader, flags, FLAG_NO_USER_CHAIN);
    event.overwrites = has_flag(reader, flags, FLAG_BACKWARD);
    while (ids.left >= sizeof(uint64_t))
        TRY(int_map_put(&reader->event_of_id, cursor_u64(&ids), reader->events.count));
    return vec_push(&reader->events, event);
}

sp_error *perf_name_event(struct perf_reader *reader, struct perf_event *event, const char *name)
{
    if (!event || !*name || event->name)
        return NULL;
    event->is_off_cpu = equal(name, OFF_CPU_EVENT);
    if (event->is_off_cpu)
        event->layout.max_stack = OFF_CPU_MAX_STACK;
    reader->has_off_cpu |= event->is_off_cpu;
    return allocated(event->name = arena_string(&reader->arena, name));
}

static const char *read_string(struct cursor *in)
{
    struct cursor text = cursor_split(in, cursor_u32(in));
    return cursor_string(&text);
}

static sp_error *read_event_names(struct perf_reader *reader, struct cursor in)
{
    uint32_t count = cursor_u32(&in), attributes_size = cursor_u32(&in);
    for (uint32_t i = 0; i < count && !in.failed; i++) {
        cursor_take(&in, attributes_size);
        uint32_t id_count = cursor_u32(&in);
        const char *name = read_string(&in);
        struct cursor ids = cursor_split(&in, id_count * UINT64_C(8));
        struct perf_event *event = id_count ? perf_event_with_id(reader, cursor_u64(&ids)) : NULL;
        TRY(perf_name_event(
            reader, event || i >= reader->events.count ? event : &reader->events.items[i], name));
    }
    return NULL;
}

sp_error *perf_read_build_id(struct perf_reader *reader, uint16_t misc, struct cursor in)
{
    enum { HAS_SIZE = 1 << 15, MAX_SIZE = 20, FIRST_GUEST_MODE = 4 };
    cursor_u32(&in);
    struct bytes id = cursor_take(&in, MAX_SIZE + 4);
    const char *path = cursor_string(&in);
    if (in.failed || (misc & 7) >= FIRST_GUEST_MODE)
        return NULL;
    char digits[2 * MAX_SIZE + 1];
    format_hex(digits, id.data,
               misc & HAS_SIZE ? MIN(id.data[MAX_SIZE], (size_t)MAX_SIZE) : MAX_SIZE);
    TRY(perf_start_trace(reader));
    return digits[strspn(digits, "0")] ? trace_set_build_id(reader->trace, path, digits) : NULL;
}

static void read_machine(struct perf_reader *reader, const char *machine)
{
    reader->arch = arch_named(machine);
    reader->has_link_register = equal(machine, "aarch64") || starts_with(machine, "ppc");
}

static void read_processor_limits(struct perf_reader *reader, struct cursor in)
{
    for (uint32_t count = cursor_u32(&in); count && in.left; count--) {
        const char *name = read_string(&in), *value = read_string(&in);
        uint64_t number;
        if (equal(name, "branches") && parse_decimal(&value, &number))
            reader->chains.branch_limit = (uint32_t)number;
    }
}

/* With perf record -k: one instant, both in Unix time and on the samples' clock. */
static void read_clock(struct perf_reader *reader, struct cursor in)
{
    uint32_t version = cursor_u32(&in);
    cursor_u32(&in);
    uint64_t unix_ns = cursor_u64(&in), own_ns = cursor_u64(&in);
    reader->clock_to_unix_ns = version == 1 && !in.failed ? unix_ns - own_ns : 0;
}

sp_error *perf_read_feature(struct perf_reader *reader, uint64_t feature, struct cursor in)
{
    if (feature == FEATURE_EVENT_NAMES)
        return read_event_names(reader, in);
    if (feature == FEATURE_ARCH && !reader->trace)
        read_machine(reader, read_string(&in));
    if (feature == FEATURE_PROCESSOR_LIMITS)
        read_processor_limits(reader, in);
    if (feature == FEATURE_CLOCK)
        read_clock(reader, in);
    for (uint32_t words = feature == FEATURE_COMMAND_LINE ? cursor_u32(&in) : 0; words && in.left;
         words--) {
        const char *word = read_string(&in);
        text_add(&reader->command, reader->command.chars.count ? " " : "");
        text_add_shell_word(&reader->command, reader->command.chars.count ? word : base_name(word));
    }
    while (feature == FEATURE_BUILD_ID && in.left) {
        cursor_u32(&in);
        uint16_t misc = cursor_u16(&in), size = cursor_u16(&in);
        TRY(perf_read_build_id(reader, misc, cursor_split(&in, size - UINT64_C(8))));
    }
    return NULL;
}

/* Reads the section whose offset and size are at `at`. The cursor fails if it is truncated. */
static sp_error *read_section(struct perf_reader *reader, uint64_t at, struct cursor *section)
{
    struct bytes bytes;
    TRY(window_get(window_of(reader), at, SECTION_SIZE, &bytes));
    struct cursor in = reader_cursor(reader, bytes);
    uint64_t offset = cursor_u64(&in), size = cursor_u64(&in);
    TRY(window_get(window_of(reader), offset, size, &bytes));
    *section = reader_cursor(reader, bytes);
    section->failed = in.failed || bytes.size < size;
    return NULL;
}

static sp_error *read_events(struct perf_reader *reader, uint64_t offset, uint64_t size,
                             uint64_t entry_size)
{
    if (entry_size < MIN_ATTRIBUTES_SIZE + SECTION_SIZE || size < entry_size ||
        size > window_of(reader)->size)
        return error_format("the header's list of events is damaged or cut short");
    for (uint64_t at = 0; at + entry_size <= size; at += entry_size) {
        struct bytes bytes;
        struct cursor ids;
        SCOPED_MEMORY byte_vec attributes = {0};
        TRY(window_get(window_of(reader), offset + at, entry_size - SECTION_SIZE, &bytes));
        TRY(vec_append(&attributes, bytes.data, bytes.size));
        TRY(read_section(reader, offset + at + entry_size - SECTION_SIZE, &ids));
        TRY(perf_add_event(reader, reader_cursor(reader, bytes_of(&attributes)), ids));
    }
    return NULL;
}

/* All needed features are among the first 32. Build ids come last, since they start the trace. */
static sp_error *read_features(struct perf_reader *reader, uint32_t present, uint64_t table)
{
    static const unsigned wanted[] = {FEATURE_ARCH,        FEATURE_COMMAND_LINE,
                                      FEATURE_EVENT_NAMES, FEATURE_PROCESSOR_LIMITS,
                                      FEATURE_CLOCK,       FEATURE_BUILD_ID};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (!(present >> wanted[i] & 1))
            continue;
        struct cursor section;
        TRY(read_section(
            reader,
            table + SECTION_SIZE * (uint64_t)__builtin_popcount(present & ((1u << wanted[i]) - 1)),
            &section));
        reader->lacks_features |= section.failed;
        if (!section.failed)
            TRY(perf_read_feature(reader, wanted[i], section));
    }
    return NULL;
}

sp_error *perf_read_header(struct perf_reader *reader, uint64_t *start, uint64_t *end)
{
    struct bytes bytes;
    TRY(window_get(window_of(reader), 0, FILE_HEADER_SIZE, &bytes));
    reader->big_endian = bytes_start_with(bytes, "2ELIFREP");
    if (!is_perf_data(bytes))
        return error_format("not a perf.data file");
    struct cursor in = cursor_at(bytes, 8, reader->big_endian);
    uint64_t header_size = *start = cursor_u64(&in);
    *end = UINT64_MAX;
    if (header_size == PIPE_HEADER_SIZE)
        return NULL;
    uint64_t entry_size = cursor_u64(&in), events_offset = cursor_u64(&in),
             events_size = cursor_u64(&in);
    *start = cursor_u64(&in);
    uint64_t data_size = cursor_u64(&in);
    cursor_take(&in, SECTION_SIZE);
    uint64_t features = header_size >= FILE_HEADER_SIZE ? cursor_u64(&in) : 0;
    if (in.failed)
        return error_format("the header is truncated");
    /* The bitmap is an array of longs, whose size on the recording machine is inferred here. */
    if (reader->big_endian && !(features >> FEATURE_HOSTNAME & 1))
        features >>= 32;
    reader->is_folder = features >> FEATURE_FOLDER & 1;
    TRY(window_allow_seeking(window_of(reader)));
    TRY(read_events(reader, events_offset, events_size, entry_size));
    /* perf writes the data size only when it exits. */
    reader->lacks_features = !data_size && window_of(reader)->size > *start;
    if (!data_size || __builtin_add_overflow(*start, data_size, end)) {
        *end = UINT64_MAX;
        return NULL;
    }
    return read_features(reader, (uint32_t)features, *end);
}
