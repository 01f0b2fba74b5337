/*
 * A static flame graph with the root at the top: no script, and a tooltip on each box. If the file
 * would be too large to open, it is tapered: the minimum width of a box grows with its depth.
 */
#include "converters/export/export.h"
#include "libsample/analysis/report/tree.h"
#include "libsample/analysis/select/units.h"
#include "libsample/base/escape.h"

enum { WIDTH = 1200, MARGIN = 10, ROW_HEIGHT = 17, HEADER_HEIGHT = 44, MAX_WARNING_LENGTH = 160 };
#define CHARACTER_WIDTH 6.7
#define MIN_BOX_WIDTH 0.25

/* The limit for the boxes keeps the file under 5 MB. */
enum { MAX_BYTES = 4500000 };
/* More are wrapped in a group, because Chromium scans all the root's children for each title. */
enum { MAX_UNGROUPED_BOXES = 10000 };
/* Level 0 has no taper. Each further level multiplies it by sqrt(2); the last leaves no box. */
enum { MAX_TAPER_LEVEL = 63, UNIT_TAPER_LEVEL = 40 };

static double width_of(const tree_vec *tree, const struct tree_node *node)
{
    return node->size > 0 ? node->size / tree->items[0].size * (WIDTH - 2 * MARGIN) : 0;
}

/* A warm colour hashed from the name; grey for bracketed frames; red or blue in a difference. */
static unsigned colour_of(const struct stacks *stacks, const struct row *row, int64_t total)
{
    enum { GREY = 0xc4c4c4, GROWN = 0xf59a94, SHRUNK = 0x94bff5 };
    unsigned hash = (unsigned)hash_bytes(row->name, strlen(row->name), 0);
    if (stacks->is_difference || total < 0)
        return total > 0 ? GROWN : total < 0 ? SHRUNK : GREY;
    return is_bracketed(row)
               ? GREY
               : (235 + hash % 20) << 16 | (135 + (hash >> 8) % 85) << 8 | (70 + (hash >> 16) % 45);
}

static void put_truncated(FILE *stream, const char *text, size_t characters)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    const char *end = text_string(&plain), *fits = end;
    for (size_t i = 0; *end && i < characters; i++) {
        utf8_next(&end);
        fits = i + 2 < characters ? end : fits;
    }
    bool is_truncated = *end;
    text_truncate(&plain, (size_t)((is_truncated ? fits : end) - text_string(&plain)));
    put_escaped(stream, text_string(&plain), ESCAPE_XML);
    fputs(is_truncated ? ".." : "", stream);
}

static void write_box(const struct stacks *stacks, const struct row *row, int64_t total, double x,
                      double width, unsigned y, FILE *stream)
{
    fputs("<g><title>", stream);
    put_escaped(stream, row->name, ESCAPE_XML);
    fprintf(stream,
            " (%s, %.2f%%)</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
            "fill=\"#%06x\"/>",
            format_value((double)total, stacks->type.unit).text, stacks_percent(stacks, total), x,
            y, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1, colour_of(stacks, row, total));
    if (width > 5 * CHARACTER_WIDTH) {
        fprintf(stream, "<text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
        put_truncated(stream, row->name, (size_t)((width - 6) / CHARACTER_WIDTH));
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

/* Adjacent boxes that are too narrow to draw, merged into one. */
struct slivers {
    double x, width;
    unsigned y;
};

static void add_sliver(struct slivers *slivers, double x, double width, unsigned y, FILE *stream)
{
    if (y != slivers->y || x > slivers->x + slivers->width + MIN_BOX_WIDTH) {
        if (slivers->width >= MIN_BOX_WIDTH)
            fprintf(stream,
                    "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#e8ddd0\"/>\n",
                    slivers->x, slivers->y, slivers->width, ROW_HEIGHT - 1);
        *slivers = (struct slivers){x, 0, y};
    }
    slivers->width += width;
}

struct picture {
    char *boxes;
    size_t size;
    unsigned depth;
    size_t box_count;
    double omitted_size; /* total of the stacks whose inner frames are omitted */
};

static void picture_free(struct picture *picture)
{
    free(picture->boxes);
    *picture = (struct picture){0};
}

/* Stops once the stream exceeds MAX_BYTES. `taper` is the minimum width added per row. */
static sp_error *write_boxes(const struct stacks *stacks, const struct chained_tree *tree,
                             double taper, struct picture *picture, FILE *stream)
{
    SCOPED_VEC(double) next_x = {0}; /* by depth */
    struct slivers slivers = {0};
    for (uint32_t id = tree_next(&tree->nodes, 0, true); id;) {
        const struct tree_node *node = &tree->nodes.items[id];
        struct chain chain = chain_of(tree, node);
        TRY(vec_extend_to(&next_x, node->depth + 1));
        double width = width_of(&tree->nodes, node), x = next_x.items[chain.depth];
        next_x.items[chain.depth] += width;
        next_x.items[node->depth] = x;
        unsigned depth = chain.depth;
        for (; depth < node->depth && width >= fmax(MIN_BOX_WIDTH, taper * (depth + 1)); depth++) {
            write_box(stacks, &stacks->rows.items[chain.rows[depth - chain.depth]], node->total,
                      MARGIN + x, width, HEADER_HEIGHT + depth * ROW_HEIGHT, stream);
            picture->box_count++;
            picture->depth = MAX(picture->depth, depth + 1);
            if (ftell(stream) > MAX_BYTES)
                return NULL;
        }
        if (depth < node->depth) { /* a blank would look like the caller's self time */
            add_sliver(&slivers, MARGIN + x, width, HEADER_HEIGHT + depth * ROW_HEIGHT, stream);
            picture->omitted_size += node->size;
        }
        id = tree_next(&tree->nodes, id, depth == node->depth);
    }
    add_sliver(&slivers, 0, 0, 0, stream);
    return NULL;
}

static sp_error *draw(const struct stacks *stacks, const struct chained_tree *tree, int level,
                      struct picture *picture)
{
    picture_free(picture);
    FILE *stream = open_memstream(&picture->boxes, &picture->size);
    TRY(allocated(stream));
    double taper = level ? exp2((level - UNIT_TAPER_LEVEL) / 2.0) : 0;
    sp_error *error = write_boxes(stacks, tree, taper, picture, stream);
    bool has_failed = ferror(stream);
    has_failed |= fclose(stream) != 0;
    return error_first(error, has_failed ? error_memory() : NULL);
}

/* Binary search for the smallest taper at which the picture fits. */
static sp_error *draw_tapered(struct export *export, const struct chained_tree *tree,
                              struct picture *picture)
{
    int too_low = 0, enough = MAX_TAPER_LEVEL;
    while (too_low + 1 < enough) {
        int middle = (too_low + enough) / 2;
        TRY(draw(export->stacks, tree, middle, picture));
        if (picture->size > MAX_BYTES)
            too_low = middle;
        else
            enough = middle;
    }
    TRY(draw(export->stacks, tree, enough, picture));
    size_t calls = 0;
    for (size_t id = 1; id < tree->nodes.count; id++)
        calls += chain_of(tree, &tree->nodes.items[id]).length;
    return warn(export->warnings, "picture-cut",
                "too large to draw: %zu of %zu boxes, the deep and narrow ones, are omitted; "
                "%.1f%% of the total is missing its inner frames",
                calls - picture->box_count, calls,
                100 * picture->omitted_size / tree->nodes.items[0].size);
}

sp_error *write_svg(struct export *export, FILE *stream)
{
    SCOPED(chained_tree_free) struct chained_tree tree = {0};
    SCOPED(picture_free) struct picture picture = {0};
    TRY(chained_tree_build(export->stacks, false, TREE_BY_NAME, &tree));
    TRY(draw(export->stacks, &tree, 0, &picture));
    if (picture.size > MAX_BYTES)
        TRY(draw_tapered(export, &tree, &picture));
    unsigned warning_count = (unsigned)export->warnings->list.count,
             base = HEADER_HEIGHT + (picture.depth + 1) * ROW_HEIGHT,
             height = base + warning_count * ROW_HEIGHT + 2 * MARGIN;
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d "
            "%u\" font-family=\"monospace\" font-size=\"11\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text x=\"%d\" y=\"26\" "
            "font-size=\"15\">",
            WIDTH, height, WIDTH, height, MARGIN);
    put_escaped(stream, export->title, ESCAPE_XML);
    fputs("</text>\n", stream);
    bool is_grouped = picture.box_count > MAX_UNGROUPED_BOXES;
    fputs(is_grouped ? "<g>\n" : "", stream);
    fwrite(picture.boxes, 1, picture.size, stream);
    fputs(is_grouped ? "</g>\n" : "", stream);
    for (unsigned i = 0; i < warning_count; i++) {
        fprintf(stream, "<text x=\"%d\" y=\"%u\" fill=\"#8a5a00\">Warning: ", MARGIN,
                base + (i + 1) * ROW_HEIGHT);
        SCOPED_TEXT text = {0};
        put_truncated(stream, export->format_warning(&text, &export->warnings->list.items[i]),
                      MAX_WARNING_LENGTH);
        fputs("</text>\n", stream);
    }
    fputs("</svg>\n", stream);
    return NULL;
}
