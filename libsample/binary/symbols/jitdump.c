#include "jitdump.h"

enum { MAGIC = 0x4a695444, HEADER_SIZE = 40, PREFIX_SIZE = 16 };
enum { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO };

void jitdump_free(struct jitdump *dump)
{
    vec_free(&dump->ranges);
    vec_free(&dump->functions);
    vec_free(&dump->lines);
    vec_free(&dump->pending_lines);
    int_map_free(&dump->function_at);
    interner_free(&dump->strings);
}

static void read_header(struct jitdump *dump, struct cursor *in)
{
    struct cursor header = *in;
    uint32_t magic = cursor_u32(&header);
    header.big_endian = dump->big_endian = magic != MAGIC;
    cursor_u32(&header); /* the version */
    uint32_t size = cursor_u32(&header);
    if ((magic != MAGIC && magic != __builtin_bswap32(MAGIC)) || size < HEADER_SIZE) {
        dump->problem = "is not a jitdump file";
    } else if (size <= in->left) {
        cursor_take(in, size);
        in->big_endian = dump->big_endian;
        dump->consumed = size;
    }
}

static sp_error *add_function(struct jitdump *dump, uint64_t start, uint64_t size,
                              struct jit_function code)
{
    TRY(vec_push(&dump->functions, code));
    TRY(int_map_put(&dump->function_at, start, dump->functions.count - 1));
    return vec_push(&dump->ranges,
                    (struct range){start, start + size, dump->functions.count - 1, 0});
}

static sp_error *read_load(struct jitdump *dump, struct cursor *in, uint64_t time)
{
    cursor_take(in, 16); /* pid, tid and vma */
    uint64_t start = cursor_u64(in), size = cursor_u64(in);
    cursor_u64(in); /* code_index */
    struct jit_function code = {.time = time, .first_line = (uint32_t)dump->lines.count};
    TRY(intern_copy(&dump->strings, cursor_string(in), &code.name));
    struct cursor lines = cursor_over(bytes_of(&dump->pending_lines), dump->big_endian);
    if (lines.left && cursor_u64(&lines) == start) {
        TRY(jit_lines_read(lines, (struct jit_code){code.name, start, size}, &dump->strings,
                           &dump->lines));
        code.line_count = (uint32_t)dump->lines.count - code.first_line;
        dump->pending_lines.count = 0;
    }
    return in->failed ? NULL : add_function(dump, start, size, code);
}

static sp_error *read_move(struct jitdump *dump, struct cursor *in, uint64_t time)
{
    cursor_take(in, 16);
    uint32_t moved = int_map_get(&dump->function_at, cursor_u64(in));
    uint64_t start = cursor_u64(in), size = cursor_u64(in);
    if (in->failed || moved == NO_ID)
        return NULL;
    struct jit_function code = dump->functions.items[moved];
    code.time = time;
    return add_function(dump, start, size, code);
}

static sp_error *keep_lines(struct jitdump *dump, struct cursor *in)
{
    struct bytes record = cursor_take(in, in->left);
    dump->pending_lines.count = 0;
    return vec_append(&dump->pending_lines, record.data, record.size);
}

sp_error *jitdump_read(struct jitdump *dump, struct bytes rest)
{
    struct cursor in = cursor_over(rest, dump->big_endian);
    if (!dump->consumed && in.left >= HEADER_SIZE)
        read_header(dump, &in);
    while (dump->consumed && !dump->problem && in.left >= PREFIX_SIZE) {
        uint32_t kind = cursor_u32(&in), size = cursor_u32(&in);
        uint64_t time = cursor_u64(&in);
        if (size >= PREFIX_SIZE && size - PREFIX_SIZE > in.left)
            break;
        struct cursor record = cursor_split(&in, (uint64_t)size - PREFIX_SIZE);
        TRY(kind == CODE_LOAD         ? read_load(dump, &record, time)
            : kind == CODE_MOVE       ? read_move(dump, &record, time)
            : kind == CODE_DEBUG_INFO ? keep_lines(dump, &record)
                                      : NULL);
        dump->problem = record.failed ? "is damaged" : NULL;
        dump->consumed += size;
        dump->latest_time = MAX(dump->latest_time, time);
    }
    return NULL;
}

sp_error *jitdump_drop_replaced(struct jitdump *dump)
{
    SCOPED(jitdump_free) struct jitdump old = *dump;
    *dump = (struct jitdump){old.consumed, old.latest_time, old.problem, old.big_endian,
                             .pending_lines = old.pending_lines};
    old.pending_lines = (byte_vec){0};
    ranges_drop_replaced(&old.ranges);
    vec_each (range, &old.ranges) {
        struct jit_function code = old.functions.items[range->value];
        for (size_t i = 0; i < code.line_count; i++) {
            struct jit_line line = old.lines.items[code.first_line + i];
            TRY(intern_copy(&dump->strings, line.file, &line.file));
            TRY(vec_push(&dump->lines, line));
        }
        code.first_line = (uint32_t)dump->lines.count - code.line_count;
        TRY(intern_copy(&dump->strings, code.name, &code.name));
        TRY(add_function(dump, range->start, range->end - range->start, code));
    }
    ranges_sort(&dump->ranges);
    return NULL;
}

/* Prefers the last load up to `time`, or else the earliest: code may run before it is logged. */
static bool is_better(uint64_t loaded, uint64_t other, uint64_t time)
{
    return loaded <= time ? other > time || loaded > other : other > loaded;
}

bool jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time,
                  struct source_frame *frame)
{
    const struct range *ranges = dump->ranges.items, *best = NULL;
    const struct jit_function *functions = dump->functions.items;
    for (size_t end = vec_upper_bound(&dump->ranges, start, address);
         end && ranges[end - 1].max_end > address; end--) {
        const struct range *range = &ranges[end - 1];
        if (range->end > address &&
            (!best || is_better(functions[range->value].time, functions[best->value].time, time)))
            best = range;
    }
    if (!best)
        return false;
    const struct jit_function *code = &functions[best->value];
    *frame = (struct source_frame){.name = code->name, .system_name = code->name, .file = ""};
    if (!code->line_count)
        return true;
    const struct jit_line *lines = dump->lines.items + code->first_line;
    size_t end = upper_bound(lines, code->line_count, sizeof *lines, 0, address - best->start);
    frame->file = lines[end ? end - 1 : 0].file;
    frame->line = end ? lines[end - 1].line : 0;
    return true;
}
