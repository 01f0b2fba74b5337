/* A flame graph with the root at the top. The page's only item is the box under the cursor. */
#include "call_tree.h"
#include "draw.h"
#include "screen.h"

#include "libsample/analysis/select/units.h"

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
static sp_error *lay_out(const struct browser *browser, box_vec *boxes)
{
    const struct tree_node *nodes = browser->page.tree.items;
    uint32_t zoom = node_with_key(browser, page_state(browser)->zoom);
    double full = (double)screen_width();
    for (uint32_t id = zoom; id; id = nodes[id].parent)
        TRY(vec_push(boxes, (struct box){nodes[id].parent, 0, full}));
    TRY(vec_push(boxes, (struct box){zoom, 0, full}));
    for (size_t i = boxes->count - 1; i < boxes->count; i++) {
        double left = boxes->items[i].left;
        for (uint32_t id = nodes[boxes->items[i].node].first_child; id;
             id = nodes[id].next_sibling) {
            struct box box = {id, left, full * nodes[id].size / nodes[zoom].size};
            left += box.width;
            if (box.width >= 1)
                TRY(vec_push(boxes, box));
        }
    }
    return NULL;
}

/* Moves the cursor to a node. If the node is not drawn, zooms to make it MIN_COLUMNS wide. */
static sp_error *select_node(struct browser *browser, uint32_t id)
{
    enum { MIN_COLUMNS = 8 };
    struct page *page = &browser->page;
    const struct tree_node *nodes = page->tree.items;
    SCOPED_MEMORY box_vec boxes = {0};
    TRY(lay_out(browser, &boxes));
    bool is_drawn = false;
    vec_each (box, &boxes)
        is_drawn |= box->node == id;
    uint32_t zoom = id;
    while (zoom &&
           nodes[nodes[zoom].parent].size * MIN_COLUMNS <= nodes[id].size * (double)screen_width())
        zoom = nodes[zoom].parent;
    if (!is_drawn)
        page_state(browser)->zoom = page->node_keys.items[zoom];
    struct item item = node_item(browser, id);
    page->items.count = 0;
    TRY(vec_push(&page->items, item));
    browser_move_to(browser, 0, 1);
    text_truncate(&page->heading, 0);
    text_printf(&page->heading, "%s (%.1f%%)%s: %s",
                format_value((double)item.inclusive, browser->view.stacks.type.unit).text,
                stacks_percent(&browser->view.stacks, item.inclusive),
                page_state(browser)->is_inverted ? ", inverted" : "", item.text);
    return NULL;
}

static sp_error *fill_flames(struct browser *browser)
{
    TRY(build_call_tree(browser));
    return select_node(browser, starting_node(browser));
}

static unsigned attr_of(const struct browser *browser, const struct item *item)
{
    static const unsigned attrs[] = {[OWNER_NONE] = ATTR_UNATTRIBUTED,
                                     [OWNER_USER] = ATTR_USER,
                                     [OWNER_SYSTEM] = ATTR_LIBRARY,
                                     [OWNER_KERNEL] = ATTR_KERNEL};
    if (item->id == browser_item(browser)->id)
        return STYLE_BOLD | ATTR_REVERSED;
    if (item->row == NO_ID)
        return ATTR_UNATTRIBUTED;
    if (matches_search(browser, item->text))
        return STYLE_HOT | ATTR_UNDERLINED;
    return attrs[owner_of_row(&browser->ownership, &browser->view.stacks.rows.items[item->row])];
}

/* Drops a name's scope in a narrow box: "print" instead of "go/printer.(*printer).print". */
static const char *short_name(const char *name, size_t width)
{
    enum { NARROW_BOX = 24, MIN_NAME_LENGTH = 4 };
    const char *part = name;
    if (width >= NARROW_BOX || display_width(name) <= width || strstr(name, "+0x"))
        return name;
    for (const char *at = name; *at && *at != '<' && (*at != '(' || at == name || at[-1] == '.');
         at++)
        if ((*at == '.' || *at == ':') && strlen(at + 1) >= MIN_NAME_LENGTH)
            part = at + 1;
    return part;
}

/* Each box starts with "|", or ">" under the cursor, so the graph is legible without colour. */
static void draw_flames(struct browser *browser, size_t top, size_t height)
{
    const struct tree_node *nodes = browser->page.tree.items;
    size_t *first_row = &page_state(browser)->top, rows = 1;
    uint32_t current = browser_item(browser)->id;
    SCOPED_MEMORY box_vec boxes = {0};
    if (!succeeded(lay_out(browser, &boxes)))
        return;
    vec_each (box, &boxes)
        rows = MAX(rows, nodes[box->node].depth + (size_t)1);
    /* Prefer showing the current box's callees to its callers. */
    keep_in_view(first_row, MIN(nodes[current].depth + height / 2, rows - 1), rows, height);
    keep_in_view(first_row, nodes[current].depth, rows, height);
    vec_each (box, &boxes) {
        size_t row = nodes[box->node].depth - *first_row, x = first_column(box),
               width = columns_of(box);
        struct item item = node_item(browser, box->node);
        if (row >= height)
            continue;
        unsigned attr = attr_of(browser, &item);
        screen_put(x, top + row, 1, attr, box->node == current ? ">" : "|");
        const char *name = short_name(item.text, width - 1);
        screen_put_name(x + 1, top + row, width - 1, attr, name);
        size_t used = 2 + display_width(name);
        for (size_t column = used; column < width; column++)
            screen_put(x + column, top + row, 1, attr, "_");
    }
}

static sp_error *step_sideways(struct browser *browser, uint32_t id, bool goes_right)
{
    const struct tree_node *nodes = browser->page.tree.items;
    SCOPED_MEMORY box_vec boxes = {0};
    TRY(lay_out(browser, &boxes));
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
    uint32_t id = browser_item(browser)->id;
    if (id == NO_ID)
        return NULL;
    const struct tree_node *node = &browser->page.tree.items[id];
    *is_handled = true;
    switch (key) {
    case PRESS_UP:
        return select_node(browser, id ? node->parent : 0);
    case PRESS_DOWN:
        return select_node(browser, node->first_child ? node->first_child : id);
    case PRESS_LEFT:
    case PRESS_RIGHT:
        return step_sideways(browser, id, key == PRESS_RIGHT);
    case ' ':
        page_state(browser)->zoom = page_state(browser)->zoom == browser_item(browser)->key
                                        ? 0
                                        : browser_item(browser)->key;
        return select_node(browser, id);
    case PRESS_HOME:
        page_state(browser)->zoom = 0;
        return select_node(browser, 0);
    default:
        *is_handled = false;
        return NULL;
    }
}

const struct page_kind flames_page = {"arrows move  Space zoom  Home all  Enter source  i invert",
                                      .fill = fill_flames,
                                      .option = "--tree",
                                      .draw = draw_flames,
                                      .press = press_in_flames,
                                      .select_node = select_node};
