#include "objects.h"

enum { MAX_STRING_LENGTH = 4096 };
/* In a string's state. */
enum { KIND_SHIFT = 2, KIND_MASK = 7, IS_COMPACT = 1 << 5, IS_ASCII = 1 << 6 };
/* Python stores an undecodable byte of a file name as this plus the byte. */
enum { ESCAPED_BYTE = 0xdc00 };

static void add_ascii(struct remote_memory *memory, uint64_t address, size_t length,
                      struct text *text)
{
    for (uint64_t end = address + length; address < end && !memory->has_failed;) {
        struct bytes part = remote_bytes(memory, address);
        text_add_bytes(text, part.data, MIN(part.size, end - address));
        address += part.size;
    }
}

void python_string_add(struct remote_memory *memory, const struct python_layout *layout,
                       uint64_t string, struct text *text)
{
    uint64_t length = MIN(remote_word(memory, string + OBJECT_SIZE), (uint64_t)MAX_STRING_LENGTH),
             state = remote_uint(memory, string + STRING_STATE, 1),
             width = state >> KIND_SHIFT & KIND_MASK;
    /* An instance of a subclass of str points to its characters from the end of the header. */
    uint64_t data = !(state & IS_COMPACT) ? remote_word(memory, string + layout->string.data)
                    : state & IS_ASCII    ? string + layout->string.ascii_data
                                          : string + layout->string.data;
    memory->has_failed |= width != 1 && width != 2 && width != 4;
    if (state & IS_ASCII)
        add_ascii(memory, data, length, text);
    for (uint64_t i = 0; !(state & IS_ASCII) && i < length && !memory->has_failed; i++) {
        uint32_t character = (uint32_t)remote_uint(memory, data + i * width, width);
        if (character >> 8 == ESCAPED_BYTE >> 8)
            text_add_bytes(text, &(uint8_t){(uint8_t)character}, 1);
        else
            text_add_utf8(text, character);
    }
    text_add_bytes(text, "", 1);
}

/* Fetches a line table only as far as it is decoded. */
struct table {
    struct remote_memory *memory;
    uint64_t next, end;
    struct bytes fetched; /* from `next` on */
};

static inline uint8_t next_byte(struct table *table)
{
    if (!table->fetched.size)
        table->fetched = remote_bytes(table->memory, table->next);
    table->memory->has_failed |= table->next++ >= table->end;
    if (table->memory->has_failed)
        return 0;
    table->fetched.size--;
    return *table->fetched.data++;
}

/* Pairs of a length in bytes and a change of line. */
static uint32_t line_in_3_10(struct table *table, uint32_t line, uint64_t instruction)
{
    for (uint64_t end = 0; !table->memory->has_failed;) {
        end += next_byte(table);
        int8_t change = (int8_t)next_byte(table);
        line = (uint32_t)((int64_t)line + (change == INT8_MIN ? 0 : change));
        if (end > 2 * instruction)
            return change == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, lowest first; the seventh says that more follow. */
static uint32_t next_number(struct table *table)
{
    uint32_t number = 0, byte = 64;
    for (unsigned shift = 0; byte & 64 && shift < 32; shift += 6)
        number |= ((byte = next_byte(table)) & 63) << shift;
    return number;
}

static uint32_t next_change(struct table *table)
{
    uint32_t number = next_number(table);
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* Each entry's first byte has its form and its length in instructions. Columns are skipped. */
static uint32_t line_in_locations(struct table *table, uint32_t line, uint64_t instruction)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LOCATION = 15 };
    for (uint64_t end = 0; !table->memory->has_failed;) {
        uint8_t first = next_byte(table), form = first >> 3 & 15;
        table->memory->has_failed |= first < 128;
        if (form == NO_COLUMNS || form == LONG)
            line += next_change(table);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += (uint32_t)(form - ONE_LINE);
        for (int i = 0; i < (form == LONG ? 3 : 0); i++)
            next_number(table);
        for (int i = 0; i < (form < ONE_LINE ? 1 : form < NO_COLUMNS ? 2 : 0); i++)
            next_byte(table);
        end += (first & 7u) + 1;
        if (end > instruction)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t python_line_of(struct remote_memory *memory, const struct python_layout *layout,
                        uint64_t code, uint64_t instruction)
{
    uint64_t bytes = remote_word(memory, code + layout->code.line_table),
             size = remote_word(memory, bytes + OBJECT_SIZE);
    uint32_t line = (uint32_t)remote_uint(memory, code + layout->code.first_line, sizeof line);
    struct table table = {memory, bytes + BYTES_DATA, .end = bytes + BYTES_DATA + size};
    if (!size)
        return 0;
    return layout->minor == 10 ? line_in_3_10(&table, line, instruction)
                               : line_in_locations(&table, line, instruction);
}
