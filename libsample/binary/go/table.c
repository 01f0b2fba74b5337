#include "table.h"

#include "runtime_data.h"

enum {
    INDEX_ENTRY_SIZE = 8,    /* a function's start, and the offset of its record */
    INLINE_INDEX_VALUES = 2, /* PCDATA_InlTreeIndex */
    INLINE_TREE_DATA = 3,    /* FUNCDATA_InlTree */
    MAX_INLINE_DEPTH = 256,  /* a damaged tree may have a cycle */
    TREES_CHECKED = 32,      /* to validate a candidate for gofunc */
};

/* runtime._func. An offset into `values` is 0 if that table is absent. */
struct function {
    uint64_t start, end;
    const char *name;
    uint32_t frame_sizes, files, lines, inline_indexes;
    uint32_t unit, start_line;
    uint32_t inline_tree; /* UINT32_MAX for none */
};

/* runtime.inlinedCall */
struct inlined_call {
    uint32_t name, start_line;
    uint32_t parent_offset; /* of an instruction with the call site's file and line */
};

static struct cursor reader_at(const struct go_table *table, struct bytes part, uint64_t offset)
{
    return cursor_at(part, offset, table->file->big_endian);
}

static uint32_t u32_at(const struct go_table *table, struct bytes part, uint64_t offset)
{
    struct cursor in = reader_at(table, part, offset);
    uint32_t value = cursor_u32(&in);
    return in.failed ? UINT32_MAX : value;
}

static const char *string_at(const struct go_table *table, struct bytes part, uint64_t offset)
{
    struct cursor in = reader_at(table, part, offset);
    return cursor_string(&in);
}

/* The entry after the last function holds the end of the code. */
static uint64_t start_of(const struct go_table *table, uint64_t index)
{
    return table->text + u32_at(table, table->functions, index * INDEX_ENTRY_SIZE);
}

static bool read_function(const struct go_table *table, uint64_t index, struct function *function)
{
    struct cursor in = reader_at(table, table->functions,
                                 u32_at(table, table->functions, index * INDEX_ENTRY_SIZE + 4));
    function->start = table->text + cursor_u32(&in);
    function->end = start_of(table, index + 1);
    function->name = string_at(table, table->names, cursor_u32(&in));
    cursor_take(&in, 8); /* args, deferreturn */
    function->frame_sizes = cursor_u32(&in);
    function->files = cursor_u32(&in);
    function->lines = cursor_u32(&in);
    uint32_t value_count = cursor_u32(&in);
    function->unit = cursor_u32(&in);
    function->start_line = table->has_start_lines ? cursor_u32(&in) : 0;
    cursor_take(&in, 3); /* funcID, flag, padding */
    uint8_t data_count = cursor_u8(&in);
    struct bytes values = cursor_take_array(&in, value_count, 4),
                 data = cursor_take_array(&in, data_count, 4);
    function->inline_indexes =
        value_count > INLINE_INDEX_VALUES ? u32_at(table, values, INLINE_INDEX_VALUES * 4UL) : 0;
    function->inline_tree = u32_at(table, data, INLINE_TREE_DATA * 4UL);
    return !in.failed && *function->name && function->start == start_of(table, index) &&
           function->start < function->end;
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *function)
{
    uint32_t low = 0, high = table->function_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (start_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && read_function(table, low - 1, function) && address < function->end;
}

/* A pc-value table is pairs of a zigzag value delta and a pc delta. -1 if there is no value. */
static int32_t value_at(const struct go_table *table, uint32_t values, uint64_t offset)
{
    struct cursor in = reader_at(table, table->values, values);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; values;) {
        uint32_t change = (uint32_t)cursor_varint(&in);
        if (in.failed || (!change && end))
            break;
        value += -(change & 1) ^ change >> 1;
        end += cursor_varint(&in) * table->instruction_size;
        if (offset < end)
            return (int32_t)value;
    }
    return -1;
}

static bool read_inlined_call(const struct go_table *table, const struct function *function,
                              int32_t index, struct inlined_call *call)
{
    struct cursor in =
        reader_at(table, elf_bytes_at(table->file, table->function_data + function->inline_tree),
                  (uint64_t)index * (table->has_start_lines ? 16 : 20));
    cursor_take(&in, table->has_start_lines ? 4 : 12);
    call->name = cursor_u32(&in);
    call->parent_offset = cursor_u32(&in);
    call->start_line = table->has_start_lines ? cursor_u32(&in) : 0;
    return !in.failed && call->name && call->name < table->names.size &&
           !table->names.data[call->name - 1] &&
           call->parent_offset < function->end - function->start;
}

static bool has_valid_trees(const struct go_table *table)
{
    size_t checked = 0;
    struct function function;
    struct inlined_call call;
    for (uint32_t i = 0; i < table->function_count && checked < TREES_CHECKED; i++) {
        if (!read_function(table, i, &function) || function.inline_tree == UINT32_MAX)
            continue;
        if (!read_inlined_call(table, &function, 0, &call))
            return false;
        checked++;
    }
    return true;
}

/* moduledata.gofunc has no fixed offset, so try each word until the inline trees are valid. */
static void find_function_data(struct go_table *table, const struct go_runtime_data *data)
{
    for (size_t i = GO_RECORD_TEXT; i < GO_RECORD_WORDS; i++) {
        table->function_data = data->record[i];
        if (table->function_data && has_valid_trees(table))
            return;
    }
    table->function_data = 0;
    table->problem = "has a Go table whose inlined calls cannot be read";
}

static struct bytes part_of(const struct elf_file *file, struct bytes all, enum go_header_word word)
{
    uint64_t start = go_header_word(file, all, word),
             end = word == GO_FUNCTIONS ? all.size : go_header_word(file, all, word + 1);
    return bytes_slice(all, start, end - start);
}

struct go_table go_table_of(const struct elf_file *file)
{
    struct go_runtime_data data = go_runtime_data_of(file);
    struct bytes all = elf_bytes_at(file, data.table);
    struct cursor in = cursor_over(all, file->big_endian);
    struct go_table table = {.file = file,
                             .has_start_lines = cursor_u32(&in) == GO_1_20_MAGIC,
                             .text = data.record[GO_RECORD_TEXT],
                             .names = part_of(file, all, GO_NAMES),
                             .unit_files = part_of(file, all, GO_UNIT_FILES),
                             .file_names = part_of(file, all, GO_FILE_NAMES),
                             .values = part_of(file, all, GO_VALUES),
                             .functions = part_of(file, all, GO_FUNCTIONS)};
    cursor_take(&in, 2);
    table.instruction_size = cursor_u8(&in);
    uint64_t count = go_header_word(file, all, GO_FUNCTION_COUNT);
    if (!data.table || !table.instruction_size || !elf_is_code(file, table.text) ||
        count >= table.functions.size / INDEX_ENTRY_SIZE)
        return (struct go_table){.problem =
                                     "has a Go table that is damaged, or older than Go 1.18"};
    table.function_count = (uint32_t)count;
    find_function_data(&table, &data);
    return table;
}

sp_error *go_table_add_symbols(const struct go_table *table, struct symbols *symbols)
{
    struct function function;
    for (uint32_t i = 0; i < table->function_count; i++)
        if (read_function(table, i, &function) && function.lines)
            TRY(symbols_add_function(symbols, function.start, function.end, function.name));
    return NULL;
}

static const char *file_at(const struct go_table *table, const struct function *function,
                           uint64_t offset)
{
    int32_t number = value_at(table, function->files, offset);
    uint64_t entry = ((uint64_t)function->unit + (uint32_t)number) * 4;
    return number < 0
               ? ""
               : string_at(table, table->file_names, u32_at(table, table->unit_files, entry));
}

sp_error *go_table_find(const struct go_table *table, uint64_t address, source_frame_vec *frames)
{
    struct function function;
    if (!find_function(table, address, &function) || !function.lines)
        return NULL;
    uint64_t offset = address - function.start;
    for (size_t depth = 0;; depth++) {
        int32_t line = value_at(table, function.lines, offset),
                index = value_at(table, function.inline_indexes, offset);
        struct source_frame frame = {.name = function.name,
                                     .file = file_at(table, &function, offset),
                                     .line = (uint32_t)MAX(line, 0),
                                     .start_line = function.start_line};
        struct inlined_call call;
        bool is_inlined = index >= 0 && depth < MAX_INLINE_DEPTH && table->function_data &&
                          read_inlined_call(table, &function, index, &call);
        if (is_inlined) {
            frame.name = string_at(table, table->names, call.name);
            frame.start_line = call.start_line;
            offset = call.parent_offset;
        } else if (index >= 0) {
            /* The line belongs to an inlined function whose name is unknown. */
            frame = (struct source_frame){.name = function.name, .file = ""};
        }
        frame.system_name = frame.name;
        TRY(vec_push(frames, frame));
        if (!is_inlined)
            return NULL;
    }
}

bool go_table_rule(const struct go_table *table, const struct arch *arch, uint64_t address,
                   struct unwind_rule *rule)
{
    enum { MAX_FRAME_SIZE = 1 << 30 }; /* keeps the offsets within 32 bits */
    struct function function;
    int32_t size = find_function(table, address, &function)
                       ? value_at(table, function.frame_sizes, address - function.start)
                       : -1;
    if (size < 0 || size > MAX_FRAME_SIZE)
        return false;
    /* With a link register, Go saves the return address at the bottom of the frame. */
    int32_t pushed = arch->call_pushes_return_address ? arch->word_size : 0,
            below = pushed ? pushed : size;
    rule_begin(rule, RULE_TABLE, arch->sp, size + pushed);
    if (below)
        rule_add_register(rule, arch->return_column, CFI_OFFSET, -below);
    return true;
}
