#include "tree.h"

#include "libsample/base/name_marks.h"

#include <math.h>

/* Only ratios matter to LLVM. It adds 1 to each count, and cuts sums of them to 32 bits. */
#define HIGHEST_COUNT 1e7

/* In the order in which they are printed. */
enum node_kind { NODE_FUNCTION, NODE_LINE, NODE_CALLEE, NODE_INLINED };

struct node_key {
    uint32_t parent; /* NO_ID for a function */
    uint32_t kind;
    uint32_t offset, discriminator;
    uint32_t name; /* NO_ID for a line */
};

struct sample_node {
    struct node_key key;
    double count; /* how often a line ran, or a callee or function was entered */
    double total; /* of a function or an inlined call: the instructions that ran in it */
    uint32_t declared_line;
    bool has_code;                      /* a line that some instruction has */
    uint32_t first_child, next_sibling; /* set for printing; NO_ID for none */
};

void sample_tree_free(struct sample_tree *tree)
{
    interner_free(&tree->keys);
    interner_free(&tree->names);
    vec_free(&tree->nodes);
}

/* clang packs numbers into a discriminator, each in 1, 7 or 14 bits. The first identifies the
 * block, and the second is how many iterations of an unrolled or vectorized loop one pass stands
 * for. */
static uint32_t unpack_number(uint32_t *packed)
{
    uint32_t bits = *packed >> 1;
    bool is_zero = *packed & 1, is_long = bits & 0x20;
    *packed >>= is_zero ? 1 : is_long ? 14 : 7;
    return is_zero ? 0 : (bits & 0x1f) | (is_long ? bits >> 1 & 0xfe0 : 0);
}

static uint32_t duplication_factor(uint32_t discriminator)
{
    unpack_number(&discriminator);
    return unpack_number(&discriminator) ?: 1;
}

static struct node_key key_at(uint32_t parent, enum node_kind kind,
                              const struct source_frame *frame)
{
    return (struct node_key){parent, kind, (frame->line - frame->declared_line) & UINT16_MAX,
                             unpack_number(&(uint32_t){frame->discriminator}), NO_ID};
}

static sp_error *find_node(struct sample_tree *tree, struct node_key key, const char *name,
                           uint32_t *id)
{
    if (name)
        TRY(intern(&tree->names, name,
                   (size_t)((strstr(name, SCOPE_MARK) ?: strchr(name, 0)) - name), &key.name));
    TRY(intern(&tree->keys, &key, sizeof key, id));
    return *id < tree->nodes.count ? NULL
                                   : vec_push(&tree->nodes, (struct sample_node){.key = key});
}

static sp_error *find_function(struct sample_tree *tree, const struct source_frame *frame,
                               uint32_t *id)
{
    TRY(find_node(tree, (struct node_key){NO_ID, .kind = NODE_FUNCTION}, frame->system_name, id));
    struct sample_node *node = &tree->nodes.items[*id];
    if (node->declared_line && node->declared_line != frame->declared_line)
        tree->namesake = interned(&tree->names, node->key.name);
    node->declared_line = frame->declared_line;
    return NULL;
}

/* The format has no quoting, and takes a leading digit, "[", "!" or "#" for other things. */
static bool is_printable(const char *name)
{
    if (!name || strchr("0123456789[!#", *name))
        return false;
    for (; *name; name++)
        if ((uint8_t)*name <= ' ' || *name == 0x7f)
            return false;
    return true;
}

static bool are_printable(const source_frame_vec *frames)
{
    vec_each (frame, frames)
        if (!is_printable(frame->system_name))
            return false;
    return frames->count > 0;
}

/* Adds `count` to the totals on the way. *id is NO_ID if the instruction has no position. */
static sp_error *find_line(struct sample_tree *tree, const source_frame_vec *frames, double count,
                           uint32_t *id)
{
    uint32_t scope;
    *id = NO_ID;
    if (!are_printable(frames))
        return NULL;
    TRY(find_function(tree, vec_last(frames), &scope));
    tree->nodes.items[scope].total += count;
    for (size_t i = frames->count - 1; i > 0; i--) {
        TRY(find_node(tree, key_at(scope, NODE_INLINED, &frames->items[i]),
                      frames->items[i - 1].system_name, &scope));
        tree->nodes.items[scope].total += count;
    }
    return frames->items->line ? find_node(tree, key_at(scope, NODE_LINE, frames->items), NULL, id)
                               : NULL;
}

sp_error *sample_tree_add(struct sample_tree *tree, const source_frame_vec *frames, double count)
{
    uint32_t id;
    TRY(find_line(tree, frames, count, &id));
    if (id == NO_ID)
        return NULL;
    tree->nodes.items[id].has_code = true;
    double *line = &tree->nodes.items[id].count;
    *line = fmax(*line, count * duplication_factor(frames->items->discriminator));
    return NULL;
}

sp_error *sample_tree_add_calls(struct sample_tree *tree, const source_frame_vec *frames,
                                const char *callee, double count)
{
    uint32_t line, id;
    if (count == 0 || !is_printable(callee))
        return NULL;
    TRY(find_line(tree, frames, 0, &line));
    if (line == NO_ID)
        return NULL;
    if (!tree->nodes.items[line].has_code)
        tree->nodes.items[line].count += count;
    TRY(find_node(tree, (struct node_key){line, .kind = NODE_CALLEE}, callee, &id));
    tree->nodes.items[id].count += count;
    return NULL;
}

sp_error *sample_tree_add_entries(struct sample_tree *tree, const source_frame_vec *frames,
                                  double count)
{
    if (!are_printable(frames))
        return NULL;
    uint32_t id;
    TRY(find_function(tree, vec_last(frames), &id));
    tree->nodes.items[id].count += count;
    return NULL;
}

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct sample_tree *tree = context;
    const struct sample_node *a = &tree->nodes.items[*(const uint32_t *)left],
                             *b = &tree->nodes.items[*(const uint32_t *)right];
    return 16 * COMPARE(a->key.kind, b->key.kind) + 8 * COMPARE(a->key.offset, b->key.offset) +
           4 * COMPARE(a->key.discriminator, b->key.discriminator) +
           2 * COMPARE(b->total, a->total) + COMPARE(a->key.name, b->key.name);
}

static sp_error *link_nodes(struct sample_tree *tree, uint32_t *first_function)
{
    SCOPED_MEMORY id_vec order = {0};
    *first_function = NO_ID;
    for (uint32_t id = 0; id < tree->nodes.count; id++) {
        tree->nodes.items[id].first_child = NO_ID;
        TRY(vec_push(&order, id));
    }
    vec_sort_with(&order, compare_nodes, tree);
    for (size_t i = order.count; i-- > 0;) {
        struct sample_node *node = &tree->nodes.items[order.items[i]];
        uint32_t *first = node->key.parent == NO_ID
                              ? first_function
                              : &tree->nodes.items[node->key.parent].first_child;
        node->next_sibling = *first;
        *first = order.items[i];
    }
    return NULL;
}

struct printer {
    const struct sample_tree *tree;
    FILE *stream;
    double scale;
};

static void print_position(const struct printer *printer, struct node_key key, int depth)
{
    fprintf(printer->stream, "\n%*s%u", depth, "", key.offset);
    fprintf(printer->stream, key.discriminator ? ".%u: " : ": ", key.discriminator);
}

static void print_nodes(const struct printer *printer, uint32_t first, int depth)
{
    const struct sample_tree *tree = printer->tree;
    for (uint32_t id = first; id != NO_ID; id = tree->nodes.items[id].next_sibling) {
        const struct sample_node *node = &tree->nodes.items[id];
        const char *name = node->key.name == NO_ID ? "" : interned(&tree->names, node->key.name);
        /* clang repeats an inlining only if its profile is hot, and was entered. Always claiming so
         * keeps what it inlines without a profile, for the input that the recording lacked. */
        double count = fmax(ceil(node->count * printer->scale), depth > 1);
        double total = fmax(ceil(node->total * printer->scale),
                            node->key.kind == NODE_INLINED ? HIGHEST_COUNT : 0);
        if (node->key.kind == NODE_LINE || node->key.kind == NODE_INLINED)
            print_position(printer, node->key, depth);
        if (node->key.kind == NODE_FUNCTION)
            fprintf(printer->stream, "%s:%.0f:%.0f", name, total, count);
        else if (node->key.kind == NODE_INLINED)
            fprintf(printer->stream, "%s:%.0f", name, total);
        else if (node->key.kind == NODE_CALLEE)
            fprintf(printer->stream, " %s:%.0f", name, count);
        else
            fprintf(printer->stream, "%.0f", count);
        print_nodes(printer, node->first_child, depth + 1);
        if (node->key.kind == NODE_FUNCTION)
            fputc('\n', printer->stream);
    }
}

sp_error *sample_tree_print(struct sample_tree *tree, FILE *stream)
{
    uint32_t first;
    double highest = 0;
    TRY(link_nodes(tree, &first));
    vec_each (node, &tree->nodes)
        highest = fmax(highest, node->count);
    if (highest == 0)
        return error_argument("no sample is in a function that the debug data describes");
    print_nodes(&(struct printer){tree, stream, HIGHEST_COUNT / highest}, first, 0);
    return NULL;
}
