/* For KCachegrind and callgrind_annotate: cost by line, and each call's inclusive cost. */
#include "converters/export/export.h"
#include "libsample/analysis/report/edges.h"
#include "libsample/analysis/report/totals.h"
#include "libsample/base/escape.h"

#include <ctype.h>

struct writer {
    FILE *stream;
    struct interner objects, files, functions;
};

static void writer_free(struct writer *writer)
{
    interner_free(&writer->objects);
    interner_free(&writer->files);
    interner_free(&writer->functions);
}

/* Name compression: the first use defines "(id) name", and later uses give only "(id)". */
static sp_error *write_name(struct writer *writer, const char *key, struct interner *names,
                            const char *name)
{
    uint32_t id;
    size_t known = names->keys.count;
    TRY(intern_string(names, name, &id));
    fprintf(writer->stream, id == known ? "%s=(%u) " : "%s=(%u)", key, id + 1);
    if (id == known)
        put_escaped(writer->stream, *skip_blanks(name) ? name : "???", ESCAPE_PLAIN);
    fputc('\n', writer->stream);
    return NULL;
}

static sp_error *write_function(struct writer *writer, const char *const keys[3],
                                const struct row *row)
{
    TRY(write_name(writer, keys[0], &writer->objects, row->library));
    TRY(write_name(writer, keys[1], &writer->files, row->file));
    return write_name(writer, keys[2], &writer->functions, row->name);
}

static sp_error *switch_file(struct writer *writer, const char **current, const char *file)
{
    bool differs = *current != file; /* a profile's strings are interned */
    *current = file;
    return differs ? write_name(writer, "fi", &writer->files, file) : NULL;
}

sp_error *write_callgrind(struct export *export, FILE *stream)
{
    const struct stacks *stacks = export->stacks;
    SCOPED(writer_free) struct writer writer = {.stream = stream};
    SCOPED_MEMORY line_total_vec lines = {0};
    SCOPED_MEMORY edge_vec edges = {0};
    bool counts_calls;
    TRY(totals_by_line(stacks, &lines));
    TRY(edges_build(stacks, &edges, &counts_calls));
    fputs("# callgrind format\nversion: 1\ncreator: libsample\ncmd: ", stream);
    put_escaped(stream, export->title, ESCAPE_PLAIN);
    fputs("\npositions: line\nevents: ", stream);
    /* An event name must start with a letter. */
    fputs(isalpha((unsigned char)*stacks->type.name) ? "" : "value", stream);
    for (const char *at = stacks->type.name; *at; at++)
        fputc(isalnum((unsigned char)*at) ? *at : '_', stream);
    fprintf(stream, "\nsummary: %" PRId64 "\n", stacks->total);
    for (size_t line = 0, edge = 0; line < lines.count || edge < edges.count;) {
        uint32_t id = MIN(line < lines.count ? lines.items[line].row : SP_NONE,
                          edge < edges.count ? edges.items[edge].caller : SP_NONE);
        const char *file = stacks->rows.items[id].file;
        fputc('\n', stream);
        TRY(write_function(&writer, (const char *[]){"ob", "fl", "fn"}, &stacks->rows.items[id]));
        for (; line < lines.count && lines.items[line].row == id; line++) {
            TRY(switch_file(&writer, &file, lines.items[line].file));
            fprintf(stream, "%" PRId64 " %" PRId64 "\n", MAX(lines.items[line].line, 0),
                    lines.items[line].total.self);
        }
        for (; edge < edges.count && edges.items[edge].caller == id; edge++) {
            const struct edge *call = &edges.items[edge];
            TRY(switch_file(&writer, &file, call->file));
            TRY(write_function(&writer, (const char *[]){"cob", "cfi", "cfn"},
                               &stacks->rows.items[call->callee]));
            /* Readers would treat the cost after "calls=0" as the caller's self cost. */
            fprintf(stream, "calls=%" PRId64 " %" PRId64 "\n%" PRId64 " %" PRId64 "\n",
                    MAX(call->calls, 1), MAX(stacks->rows.items[call->callee].line, 0),
                    MAX(call->line, 0), call->value);
        }
    }
    return counts_calls
               ? NULL
               : warn(export->warnings, "calls",
                      "samples do not count calls, so the export gives each call a count of 1");
}
