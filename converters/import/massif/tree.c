#include "tree.h"

#include "converters/import/named_frames.h"

#define NODE "n#: #"

struct node {
    int64_t children_left;
    int64_t own_bytes; /* those that no child has had so far */
    uint64_t address;
    sp_mapping_id library;
    const char *name, *file; /* the name is NULL if Valgrind knew none */
    int64_t line;
};

typedef VEC(struct node) node_vec;

static sp_error *describe_node(sp_profile *profile, char *text, struct node *node)
{
    const char *at = text + 2;
    if (!starts_with(text, "0x") || !parse_hex(&at, &node->address) || *at != ':') {
        node->name = strstr(text, "threshold") ? FRAME_BELOW_THRESHOLD : text;
        return NULL;
    }
    char *name = text + (skip_blanks(at + 1) - text), *place = split_off_place(name);
    node->name = equal(name, "???") ? NULL : name;
    if (place && starts_with(place, "in "))
        return add_named_library(profile, place + strlen("in "), &node->library);
    node->line = place ? split_off_line(place) : 0;
    node->file = place;
    return NULL;
}

/* An inlined call has the address of the function that it is in. So has a recursive call. */
static bool is_inlined(const struct node *node, const struct node *caller)
{
    return node->address && node->address == caller->address && node->name && caller->name &&
           !equal(node->name, caller->name);
}

/* massif leaves out what is below main. */
static bool is_root(const char *name)
{
    return name && (equal(name, "main") || equal(name, "(below main)") || is_thread_root(name) ||
                    equal(name, FRAME_BELOW_THRESHOLD));
}

static sp_error *add_stack(struct tree_reader *reader, const node_vec *path, tree_stack_vec *stacks)
{
    SCOPED_MEMORY line_vec lines = {0};
    sp_location_id *frames;
    size_t depth = 0;
    TRY(arena_array(&reader->arena, frames, path->count));
    for (const struct node *node = path->items + 1; node <= vec_last(path); node++) {
        if (node->name)
            TRY(add_named_line(reader->profile, (sp_function){node->name, .file = node->file},
                               node->line, &lines));
        if (node == vec_last(path) || !is_inlined(node, node + 1))
            TRY(add_location_of_lines(reader->profile, node->library, node->address, &lines,
                                      &frames[depth++]));
    }
    /* Recursion through an inlined call hides how many frames there were, so count the nodes. */
    bool is_truncated = path->count > reader->depth_limit && !is_root(vec_last(path)->name);
    if (is_truncated) /* the tree's root has left room for it */
        TRY(profile_add_named_location(reader->profile, FRAME_TRUNCATED, &frames[depth++]));
    return vec_push(stacks,
                    (struct tree_stack){frames, depth, vec_last(path)->own_bytes, is_truncated});
}

static sp_error *take_node(struct tree_reader *reader, const int64_t numbers[2], const char *text,
                           node_vec *path)
{
    char *line = take_line(reader->lines);
    struct node node = {numbers[0], numbers[1], .library = SP_NONE};
    if (numbers[0] < 0 || numbers[1] < 0 || (path->count && numbers[1] > vec_last(path)->own_bytes))
        return error_format("the tree is damaged: its sizes do not add up");
    /* Valgrind's other tools use the format too, with a different count in each snapshot. */
    if (!path->count && starts_with(text, "curB"))
        return error_format("this is an execution tree, not a heap through time; write it in "
                            "callgrind's format instead");
    if (path->count) {
        vec_last(path)->children_left--;
        vec_last(path)->own_bytes -= node.own_bytes;
        TRY(describe_node(reader->profile, line + (text - line), &node));
    }
    TRY(check_depth(reader->limits, path->count));
    return vec_push(path, node);
}

sp_error *read_massif_tree(struct tree_reader *reader, tree_stack_vec *stacks)
{
    SCOPED_MEMORY node_vec path = {0};
    int64_t numbers[2];
    do {
        const char *text = match_form(peek_line(reader->lines), NODE, numbers);
        if (!text)
            return NULL;
        TRY(take_node(reader, numbers, text, &path));
        for (; path.count && !vec_last(&path)->children_left; path.count--)
            if (vec_last(&path)->own_bytes)
                TRY(add_stack(reader, &path, stacks));
    } while (path.count);
    return NULL;
}
