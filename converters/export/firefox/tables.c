#include "tables.h"

#include "libsample/analysis/timeline/lanes.h"
#include "libsample/base/escape.h"

enum { NONE = -1 };
enum { FRAME_CATEGORY = 2 }; /* the index among a frame's fields */

sp_error *firefox_shared_init(struct firefox_shared *shared, const struct stacks *stacks)
{
    static const enum category categories[] = {[OWNER_NONE] = CATEGORY_OTHER,
                                               [OWNER_USER] = CATEGORY_USER,
                                               [OWNER_SYSTEM] = CATEGORY_LIBRARY,
                                               [OWNER_KERNEL] = CATEGORY_KERNEL};
    SCOPED(ownership_free) struct ownership ownership = {0};
    shared->stacks = stacks;
    TRY(ownership_of(stacks->profile, &ownership));
    vec_each (row, &stacks->rows) {
        uint32_t library = NO_ID;
        if (*row->library)
            TRY(intern_string(&shared->libraries, row->library, &library));
        TRY(vec_push(&shared->library_of_row, library));
        TRY(vec_push(&shared->category_of_row, categories[owner_of_row(&ownership, row)]));
    }
    return NULL;
}

void firefox_shared_free(struct firefox_shared *shared)
{
    vec_free(&shared->category_of_row);
    vec_free(&shared->library_of_row);
    interner_free(&shared->libraries);
}

void firefox_write_libraries(const struct firefox_shared *shared, FILE *stream)
{
    static const char *const keys[] = {"name", "debugName", "path", "debugPath"};
    fputs("\"libs\": [", stream);
    for (size_t i = 0; i < shared->libraries.keys.count; i++) {
        const char *path = interned(&shared->libraries, i);
        fputs(i ? ",\n{" : "\n{", stream);
        for (size_t key = 0; key < COUNT_OF(keys); key++) {
            fprintf(stream, "\"%s\": ", keys[key]);
            put_escaped(stream, key < 2 ? base_name(path) : path, ESCAPE_JSON);
            fputs(", ", stream);
        }
        fputs("\"arch\": \"\", \"breakpadId\": \"\", \"codeId\": null}", stream);
    }
    fputs("],\n", stream);
}

enum category category_of_state(const struct stacks *stacks, uint32_t sample, enum category running)
{
    const char *state = state_of_sample(stacks, sample);
    if (!*state || equal(state, "running"))
        return running;
    return equal(state, "runnable") ? CATEGORY_RUNNABLE : CATEGORY_WAITING;
}

static int64_t or_none(uint32_t id)
{
    return id == NO_ID ? NONE : (int64_t)id;
}

static sp_error *add_function(struct firefox_tables *tables, uint32_t row_id, uint32_t *id)
{
    *id = int_map_get(&tables->function_of_row, row_id);
    if (*id != NO_ID)
        return NULL;
    const struct row *row = &tables->shared->stacks->rows.items[row_id];
    uint32_t name, file = NO_ID, resource = NO_ID;
    if (*row->library) {
        TRY(intern_string(&tables->strings, base_name(row->library), &name));
        int64_t fields[] = {tables->shared->library_of_row.items[row_id], name};
        TRY(intern(&tables->resources, fields, sizeof fields, &resource));
    }
    TRY(intern_string(&tables->strings, row->name, &name));
    if (*row->file)
        TRY(intern_string(&tables->strings, row->file, &file));
    int64_t fields[] = {name, or_none(file), row->line > 0 ? row->line : NONE, or_none(resource)};
    TRY(intern(&tables->functions, fields, sizeof fields, id));
    return int_map_put(&tables->function_of_row, row_id, *id);
}

static sp_error *add_frame(struct firefox_tables *tables, uint32_t position, enum category category,
                           uint32_t *id)
{
    const struct stacks *stacks = tables->shared->stacks;
    const struct frame *frame = &stacks->frames.items[position];
    uint32_t function;
    TRY(add_function(tables, frame->row, &function));
    /* The profiler would attribute a line of another file to the function's own file. */
    bool has_line = frame->line > 0 && equal(frame->file, stacks->rows.items[frame->row].file);
    int64_t fields[] = {function, has_line ? frame->line : NONE, [FRAME_CATEGORY] = category,
                        stacks->first_frame.items[frame->location + 1] - 1 - position};
    TRY(intern(&tables->frames, fields, sizeof fields, id));
    return int_map_put(&tables->frame_of_position, id_pair(position, category), *id);
}

sp_error *firefox_add_stack(struct firefox_tables *tables, uint32_t sample_id, uint32_t *id)
{
    const struct stacks *stacks = tables->shared->stacks;
    *id = int_map_get(&tables->stack_of_sample, sample_id);
    if (*id != NO_ID)
        return NULL;
    TRY(expand_sample(stacks, sample_id, &tables->positions));
    tables->path.count = 0;
    for (size_t i = tables->positions.count; i-- > 0;) {
        uint32_t at = tables->positions.items[i];
        enum category category =
            tables->shared->category_of_row.items[stacks->frames.items[at].row];
        category = i ? category : category_of_state(stacks, sample_id, category);
        uint32_t frame = int_map_get(&tables->frame_of_position, id_pair(at, category));
        if (frame == NO_ID)
            TRY(add_frame(tables, at, category, &frame));
        TRY(vec_push(&tables->path, frame));
    }
    TRY(prefix_tree_add(&tables->stacks, &tables->path, id));
    return int_map_put(&tables->stack_of_sample, sample_id, *id);
}

void put_constant_column(FILE *stream, const char *key, const char *text, size_t count)
{
    fprintf(stream, "\"%s\": [", key);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, i ? ",%s" : "%s", text);
    fputs("], ", stream);
}

struct table_column {
    const char *key;
    const char *fixed; /* every row's value; if NULL, the column takes the row's next field */
    const char *none;  /* the text for NONE; "null" by default */
};

static void put_table(FILE *stream, const char *name, const struct interner *rows,
                      const struct table_column *columns, size_t count)
{
    fprintf(stream, "\"%s\": {", name);
    for (size_t field = 0; count--; columns++) {
        if (columns->fixed) {
            put_constant_column(stream, columns->key, columns->fixed, rows->keys.count);
            continue;
        }
        fprintf(stream, "\"%s\": [", columns->key);
        for (size_t i = 0; i < rows->keys.count; i++) {
            int64_t value = ((const int64_t *)interned(rows, i))[field];
            fputs(i ? "," : "", stream);
            if (value == NONE)
                fputs(columns->none ? columns->none : "null", stream);
            else
                fprintf(stream, "%" PRId64, value);
        }
        fputs("], ", stream);
        field++;
    }
    fprintf(stream, "\"length\": %zu},\n", rows->keys.count);
}

static void put_stacks(FILE *stream, const struct firefox_tables *tables)
{
    const struct prefix_tree *tree = &tables->stacks;
    fputs("\"stackTable\": {\"frame\": [", stream);
    vec_each (frame, &tree->keys)
        fprintf(stream, frame == tree->keys.items ? "%u" : ",%u", *frame);
    fputs("], \"prefix\": [", stream);
    vec_each (strand, &tree->strands) {
        fputs(strand->first ? "," : "", stream);
        if (strand->parent == NO_ID)
            fputs("null", stream);
        else
            fprintf(stream, "%u", strand->parent);
        for (uint32_t node = strand->first + 1; node < strand->end; node++)
            fprintf(stream, ",%u", node - 1);
    }
    fputs("], \"category\": [", stream);
    vec_each (frame, &tree->keys) {
        const int64_t *fields = interned(&tables->frames, *frame);
        fprintf(stream, frame == tree->keys.items ? "%d" : ",%d", (int)fields[FRAME_CATEGORY]);
    }
    fputs("], ", stream);
    put_constant_column(stream, "subcategory", "0", tree->keys.count);
    fprintf(stream, "\"length\": %zu},\n", tree->keys.count);
}

void firefox_write_tables(const struct firefox_tables *tables, FILE *stream)
{
    static const struct table_column frames[] = {{.key = "func"},
                                                 {.key = "line"},
                                                 {.key = "category"},
                                                 {.key = "inlineDepth"},
                                                 {"subcategory", .fixed = "0"},
                                                 {"address", .fixed = "-1"},
                                                 {"nativeSymbol", .fixed = "null"},
                                                 {"innerWindowID", .fixed = "0"},
                                                 {"implementation", .fixed = "null"},
                                                 {"column", .fixed = "null"}};
    static const struct table_column functions[] = {{.key = "name"},
                                                    {.key = "fileName"},
                                                    {.key = "lineNumber"},
                                                    {"resource", .none = "-1"},
                                                    {"columnNumber", .fixed = "null"},
                                                    {"isJS", .fixed = "false"},
                                                    {"relevantForJS", .fixed = "false"}};
    static const struct table_column libraries[] = {
        {.key = "lib"}, {.key = "name"}, {"host", .fixed = "null"}, {"type", .fixed = "1"}};
    static const struct table_column symbols[] = {
        {.key = "libIndex"}, {.key = "address"}, {.key = "name"}, {.key = "functionSize"}};
    put_stacks(stream, tables);
    put_table(stream, "frameTable", &tables->frames, frames, COUNT_OF(frames));
    put_table(stream, "funcTable", &tables->functions, functions, COUNT_OF(functions));
    put_table(stream, "resourceTable", &tables->resources, libraries, COUNT_OF(libraries));
    put_table(stream, "nativeSymbols", &(struct interner){0}, symbols, COUNT_OF(symbols));
    fputs("\"stringArray\": [", stream);
    for (size_t i = 0; i < tables->strings.keys.count; i++) {
        fputs(i ? ", " : "", stream);
        put_escaped(stream, interned(&tables->strings, i), ESCAPE_JSON);
    }
    fputs("]", stream);
}

void firefox_tables_free(struct firefox_tables *tables)
{
    interner_free(&tables->strings);
    interner_free(&tables->resources);
    interner_free(&tables->functions);
    interner_free(&tables->frames);
    prefix_tree_free(&tables->stacks);
    int_map_free(&tables->frame_of_position);
    int_map_free(&tables->function_of_row);
    int_map_free(&tables->stack_of_sample);
    vec_free(&tables->positions);
    vec_free(&tables->path);
}
