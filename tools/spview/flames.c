/* A flame graph with the root at the top. The page's only item is the box under the cursor. */
#include "call_tree.h"
#include "draw.h"
#include "screen.h"

#include "tools/common/shorten.h"

enum { NARROW_BOX = 24 }; /* in a narrower box, a name that does not fit loses its scope */

struct box {
    uint32_t node;
    double left, width; /* in columns */
};

typedef VEC(struct box) box_vec;

static size_t first_column(const struct box *box)
{
    return (size_t)lround(box->left);
}

static size_t columns_of(const struct box *box)
{
    return (size_t)lround(box->left + box->width) - first_column(box);
}

/* Lists the zoomed node's ancestors, then its subtree breadth first, omitting boxes under a column
 * wide. */
static sp_error *lay_out(struct browser *browser, box_vec *boxes)
{
    uint32_t zoom = browser->page.zoom, id;
    double full = (double)screen_width();
    for (id = zoom; id; id = node_at(browser, id)->parent)
        TRY(vec_push(boxes, (struct box){node_at(browser, id)->parent, 0, full}));
    TRY(vec_push(boxes, (struct box){zoom, 0, full}));
    for (size_t i = boxes->count - 1; i < boxes->count; i++) {
        double left = boxes->items[i].left;
        TRY(tree_first_callee(&browser->page.tree, boxes->items[i].node, &id));
        for (; id; id = node_at(browser, id)->next_sibling) {
            struct box box = {id, left,
                              full * node_at(browser, id)->size / node_at(browser, zoom)->size};
            left += box.width;
            if (box.width >= 1)
                TRY(vec_push(boxes, box));
        }
    }
    return NULL;
}

static void zoom_to(struct browser *browser, uint32_t id)
{
    browser->page.zoom = id;
    page_state(browser)->zoom = id ? key_of_node(browser, id) : 0;
}

static const char *name_of(const struct browser *browser, uint32_t id)
{
    return id ? browser->view.stacks.rows.items[node_at(browser, id)->row].name : "all";
}

/* Moves the cursor to a node. If the node is not drawn, zooms to make it MIN_COLUMNS wide. */
static sp_error *select_node(struct browser *browser, uint32_t id)
{
    enum { MIN_COLUMNS = 8 };
    struct page *page = &browser->page;
    SCOPED_MEMORY box_vec boxes = {0};
    TRY(lay_out(browser, &boxes));
    const struct tree_node *nodes = page->tree.nodes.items;
    bool is_drawn = false;
    vec_each (box, &boxes)
        is_drawn |= box->node == id;
    uint32_t zoom = id;
    while (zoom &&
           nodes[nodes[zoom].parent].size * MIN_COLUMNS <= nodes[id].size * (double)screen_width())
        zoom = nodes[zoom].parent;
    if (!is_drawn)
        zoom_to(browser, zoom);
    const struct stacks *stacks = &browser->view.stacks;
    page->box = id ? entry_for(&stacks->rows.items[nodes[id].row], nodes[id].self, nodes[id].total)
                   : (struct entry){0};
    page->items.count = 0;
    TRY(vec_push(&page->items,
                 (struct item){key_of_node(browser, id), "", .entry = &page->box, .node = id}));
    browser_move_to(browser, 0, 1);
    text_truncate(&page->heading, 0);
    text_printf(&page->heading, "%s (%.1f%%)%s: %s",
                format_value((double)nodes[id].total, stacks->type.unit).text,
                stacks_percent(stacks, nodes[id].total),
                page_state(browser)->request.invert ? ", inverted" : "", name_of(browser, id));
    return NULL;
}

static sp_error *fill_flames(struct browser *browser)
{
    uint32_t start;
    TRY(build_call_tree(browser, &start));
    TRY(node_with_key(browser, page_state(browser)->zoom, &browser->page.zoom));
    return select_node(browser, start);
}

static unsigned attr_of(const struct browser *browser, uint32_t id)
{
    static const unsigned attrs[] = {[OWNER_NONE] = ATTR_UNATTRIBUTED,
                                     [OWNER_USER] = ATTR_USER,
                                     [OWNER_SYSTEM] = ATTR_LIBRARY,
                                     [OWNER_KERNEL] = ATTR_KERNEL};
    if (id == browser_item(browser)->node)
        return STYLE_BOLD | ATTR_REVERSED;
    if (!id)
        return ATTR_UNATTRIBUTED;
    if (matches_search(browser, name_of(browser, id)))
        return STYLE_HOT | ATTR_UNDERLINED;
    return attrs[owner_of_row(&browser->ownership,
                              &browser->view.stacks.rows.items[node_at(browser, id)->row])];
}

/* Each box starts with "|", or ">" under the cursor, so the graph is legible without colour. */
static void draw_flames(struct browser *browser, size_t top, size_t height)
{
    size_t *first_row = &page_state(browser)->top, rows = 1;
    uint32_t current = browser_item(browser)->node;
    SCOPED_MEMORY box_vec boxes = {0};
    if (!succeeded(lay_out(browser, &boxes)))
        return;
    const struct tree_node *nodes = browser->page.tree.nodes.items;
    vec_each (box, &boxes)
        rows = MAX(rows, nodes[box->node].depth + (size_t)1);
    /* Prefer showing the current box's callees to its callers. */
    keep_in_view(first_row, MIN(nodes[current].depth + height / 2, rows - 1), rows, height);
    keep_in_view(first_row, nodes[current].depth, rows, height);
    vec_each (box, &boxes) {
        size_t row = nodes[box->node].depth - *first_row, x = first_column(box),
               width = columns_of(box);
        if (row >= height)
            continue;
        unsigned attr = attr_of(browser, box->node);
        screen_put(x, top + row, 1, attr, box->node == current ? ">" : "|");
        const char *name = name_of(browser, box->node);
        if (width - 1 < NARROW_BOX && display_width(name) >= width)
            name = without_scope(name);
        screen_put_name(x + 1, top + row, width - 1, attr, name);
        size_t used = 2 + display_width(name);
        for (size_t column = used; column < width; column++)
            screen_put(x + column, top + row, 1, attr, "_");
    }
}

static sp_error *step_sideways(struct browser *browser, uint32_t id, bool goes_right)
{
    SCOPED_MEMORY box_vec boxes = {0};
    TRY(lay_out(browser, &boxes));
    const struct tree_node *nodes = browser->page.tree.nodes.items;
    vec_each (box, &boxes) {
        const struct box *next = goes_right ? box + 1 : box - (box > boxes.items);
        if (box->node == id && next <= vec_last(&boxes) &&
            nodes[next->node].depth == nodes[id].depth)
            return select_node(browser, next->node);
    }
    /* Siblings too narrow to draw lie further right. */
    return goes_right && nodes[id].next_sibling ? select_node(browser, nodes[id].next_sibling)
                                                : NULL;
}

static sp_error *press_in_flames(struct browser *browser, uint32_t key, bool *is_handled)
{
    uint32_t id = browser_item(browser)->node, callee;
    if (!browser_item(browser)->key)
        return NULL;
    TRY(tree_first_callee(&browser->page.tree, id, &callee));
    *is_handled = true;
    switch (key) {
    case PRESS_UP:
        return select_node(browser, id ? node_at(browser, id)->parent : 0);
    case PRESS_DOWN:
        return select_node(browser, callee ? callee : id);
    case PRESS_LEFT:
    case PRESS_RIGHT:
        return step_sideways(browser, id, key == PRESS_RIGHT);
    case ' ':
        zoom_to(browser, browser->page.zoom == id ? 0 : id);
        return select_node(browser, id);
    case PRESS_HOME:
        zoom_to(browser, 0);
        return select_node(browser, 0);
    default:
        *is_handled = false;
        return NULL;
    }
}

const struct page_kind flames_page = {"arrows move  Space zoom  Home all  Enter source  i invert",
                                      .fill = fill_flames, .draw = draw_flames,
                                      .press = press_in_flames, .select_node = select_node};
