#include "converters/export.h"
#include "libsample/analysis/tree.h"
#include "libsample/base/escape.h"

/* The format has no escapes: a semicolon would split the name, and a leading # hide the line. */
static sp_error *add_name(struct text *line, const char *name)
{
    size_t start = line->chars.count;
    text_add(line, !start && (*name == '#' || *name == ' ') ? "_" : "");
    text_add_escaped(line, name, ESCAPE_PLAIN);
    TRY(text_check(line));
    for (size_t i = start; i < line->chars.count; i++)
        line->chars.items[i] = line->chars.items[i] == ';' ? ':' : line->chars.items[i];
    return NULL;
}

sp_error *write_folded(struct export *export, FILE *stream)
{
    SCOPED_MEMORY tree_vec tree = {0};
    SCOPED_VEC(size_t) ends = {0}; /* of the line so far, at each depth */
    SCOPED_TEXT line = {0};
    TRY(tree_build(export->stacks, false, TREE_BY_NAME, &tree));
    for (uint32_t id = tree_next(&tree, 0, true); id; id = tree_next(&tree, id, true)) {
        const struct tree_node *node = &tree.items[id];
        TRY(vec_extend_to(&ends, node->depth + 1));
        text_cut(&line, ends.items[node->depth - 1]);
        text_add(&line, node->depth > 1 ? ";" : "");
        TRY(add_name(&line, export->stacks->rows.items[node->row].name));
        ends.items[node->depth] = line.chars.count;
        if (node->self)
            fprintf(stream, "%s %" PRId64 "\n", text_string(&line), node->self);
    }
    return NULL;
}
