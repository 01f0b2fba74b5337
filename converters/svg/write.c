/* A flame graph as a plain picture, with the root at the top: no script, and a tooltip on each box.
 */
#include "converters/export.h"
#include "libsample/analysis/tree.h"
#include "libsample/analysis/units.h"
#include "libsample/base/escape.h"

enum { WIDTH = 1200, MARGIN = 10, ROW_HEIGHT = 17, HEADER_HEIGHT = 44, LONGEST_NOTE = 160 };
#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 0.25

static double width_of(const tree_vec *tree, const struct tree_node *node)
{
    return node->size > 0 ? node->size / tree->items[0].size * (WIDTH - 2 * MARGIN) : 0;
}

/* Warm colours that depend on the name alone; grey for what could not be seen. */
static unsigned colour_of(const struct stacks *stacks, const struct tree_node *node)
{
    enum { GREY = 0xc4c4c4, GROWN = 0xf59a94, SHRUNK = 0x94bff5 };
    const struct row *row = &stacks->rows.items[node->row];
    unsigned hash = (unsigned)hash_bytes(row->name, strlen(row->name), 0);
    if (stacks->is_difference || node->total < 0)
        return node->total > 0 ? GROWN : node->total < 0 ? SHRUNK : GREY;
    return is_bracketed(row)
               ? GREY
               : (235 + hash % 20) << 16 | (135 + (hash >> 8) % 85) << 8 | (70 + (hash >> 16) % 45);
}

static void put_cut(FILE *stream, const char *text, size_t characters)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    const char *end = text_string(&plain), *fits = end;
    for (size_t i = 0; *end && i < characters; i++) {
        utf8_next(&end);
        fits = i + 2 < characters ? end : fits;
    }
    bool is_cut = *end;
    text_cut(&plain, (size_t)((is_cut ? fits : end) - text_string(&plain)));
    put_escaped(stream, text_string(&plain), ESCAPE_XML);
    fputs(is_cut ? ".." : "", stream);
}

static void write_box(const struct stacks *stacks, const struct tree_node *node, double x,
                      double width, unsigned y, FILE *stream)
{
    const struct row *row = &stacks->rows.items[node->row];
    fputs("<g><title>", stream);
    put_escaped(stream, row->name, ESCAPE_XML);
    fprintf(stream,
            " (%s, %.2f%%)</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
            "fill=\"#%06x\"/>",
            format_value((double)node->total, stacks->type.unit).text,
            stacks_percent(stacks, node->total), x, y, width > 2 ? width - 0.5 : width,
            ROW_HEIGHT - 1, colour_of(stacks, node));
    if (width > 5 * CHARACTER_WIDTH) {
        fprintf(stream, "<text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
        put_cut(stream, row->name, (size_t)((width - 6) / CHARACTER_WIDTH));
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

/* Neighbouring boxes that are too narrow to draw, joined into one. */
struct slivers {
    double x, width;
    unsigned y;
};

static void add_sliver(struct slivers *slivers, double x, double width, unsigned y, FILE *stream)
{
    if (y != slivers->y || x > slivers->x + slivers->width + NARROWEST_BOX) {
        if (slivers->width >= NARROWEST_BOX)
            fprintf(stream,
                    "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#e8ddd0\"/>\n",
                    slivers->x, slivers->y, slivers->width, ROW_HEIGHT - 1);
        *slivers = (struct slivers){x, 0, y};
    }
    slivers->width += width;
}

sp_error *write_svg(struct export *export, FILE *stream)
{
    const struct stacks *stacks = export->stacks;
    SCOPED_MEMORY tree_vec tree = {0};
    SCOPED_MEMORY double *next_x = NULL; /* by depth */
    TRY(tree_build(stacks, false, TREE_BY_NAME, &tree));
    unsigned depth = 0, notes = (unsigned)export->warnings->list.count;
    vec_each (node, &tree)
        depth = width_of(&tree, node) >= NARROWEST_BOX ? MAX(depth, node->depth) : depth;
    TRY(allocate(next_x, depth + 2));
    unsigned base = HEADER_HEIGHT + (depth + 1) * ROW_HEIGHT,
             height = base + notes * ROW_HEIGHT + 2 * MARGIN;
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d "
            "%u\" font-family=\"monospace\" font-size=\"11\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text x=\"%d\" y=\"26\" "
            "font-size=\"15\">",
            WIDTH, height, WIDTH, height, MARGIN);
    put_escaped(stream, export->title, ESCAPE_XML);
    fputs("</text>\n", stream);
    struct slivers slivers = {0};
    for (uint32_t id = tree_next(&tree, 0, true); id;) {
        const struct tree_node *node = &tree.items[id];
        double width = width_of(&tree, node), x = next_x[node->depth];
        next_x[node->depth] += width;
        if (width >= NARROWEST_BOX) {
            next_x[node->depth + 1] = x;
            write_box(stacks, node, MARGIN + x, width,
                      HEADER_HEIGHT + (node->depth - 1) * ROW_HEIGHT, stream);
        }
        if (width < NARROWEST_BOX) /* left blank, it would look like the caller's own time */
            add_sliver(&slivers, MARGIN + x, width, HEADER_HEIGHT + (node->depth - 1) * ROW_HEIGHT,
                       stream);
        id = tree_next(&tree, id, width >= NARROWEST_BOX);
    }
    add_sliver(&slivers, 0, 0, 0, stream);
    for (unsigned i = 0; i < notes; i++) {
        fprintf(stream, "<text x=\"%d\" y=\"%u\" fill=\"#8a5a00\">Warning: ", MARGIN,
                base + (i + 1) * ROW_HEIGHT);
        SCOPED_TEXT text = {0};
        put_cut(stream, export->word_warning(&text, &export->warnings->list.items[i]),
                LONGEST_NOTE);
        fputs("</text>\n", stream);
    }
    fputs("</svg>\n", stream);
    return NULL;
}
