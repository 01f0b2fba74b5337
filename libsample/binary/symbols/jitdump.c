#include "jitdump.h"

enum { MAGIC = 0x4a695444, HEADER_SIZE = 40, PREFIX_SIZE = 16 };
enum { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO };

void jitdump_free(struct jitdump *dump)
{
    jit_log_free(&dump->log);
    vec_free(&dump->pending_lines);
    int_map_free(&dump->function_at);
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
    TRY(int_map_put(&dump->function_at, start, dump->log.functions.count));
    return jit_log_add(&dump->log, start, size, code);
}

static sp_error *read_load(struct jitdump *dump, struct cursor *in, uint64_t time)
{
    cursor_take(in, 16); /* pid, tid and vma */
    uint64_t start = cursor_u64(in), size = cursor_u64(in);
    cursor_u64(in); /* code_index */
    struct jit_function code = {.time = time, .first_line = (uint32_t)dump->log.lines.count};
    TRY(intern_copy(&dump->log.strings, cursor_string(in), &code.name));
    struct cursor lines = cursor_over(bytes_of(&dump->pending_lines), dump->big_endian);
    if (lines.left && cursor_u64(&lines) == start) {
        TRY(jit_lines_read(lines, (struct jit_code){code.name, start, size}, &dump->log.strings,
                           &dump->log.lines));
        code.line_count = (uint32_t)dump->log.lines.count - code.first_line;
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
    struct jit_function code = dump->log.functions.items[moved];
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
    TRY(jit_log_drop_replaced(&dump->log));
    int_map_free(&dump->function_at);
    vec_each (range, &dump->log.ranges)
        TRY(int_map_put(&dump->function_at, range->start, range->value));
    return NULL;
}
