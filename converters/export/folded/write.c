#include "converters/export/export.h"
#include "libsample/analysis/report/tree.h"
#include "libsample/base/escape.h"

/* The format has no escapes: ";" would split the name, and a leading "#" would hide the line. */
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
    SCOPED(chained_tree_free) struct chained_tree tree = {0};
    SCOPED_VEC(size_t) ends = {0}; /* the line's length at each depth */
    SCOPED_TEXT line = {0};
    TRY(chained_tree_build(export->stacks, false, TREE_BY_NAME, &tree));
    for (uint32_t id = 0; (id = tree_next(&tree.nodes, id, true));) {
        const struct tree_node *node = &tree.nodes.items[id];
        struct chain chain = chain_of(&tree, node);
        TRY(vec_extend_to(&ends, node->depth + 1));
        text_truncate(&line, ends.items[chain.depth]);
        for (uint32_t i = 0; i < chain.length; i++) {
            text_add(&line, chain.depth + i ? ";" : "");
            TRY(add_name(&line, export->stacks->rows.items[chain.rows[i]].name));
        }
        ends.items[node->depth] = line.chars.count;
        if (!node->self)
            continue;
        fprintf(stream, "%s ", text_string(&line));
        put_weight(export, node->self, stream);
        fputc('\n', stream);
    }
    return NULL;
}
