/* A flame graph, with the root at the top. Its one item is the box under the cursor. */
#include "calls.h"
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

/* The zoomed node, its callers, and all below it that fills a column; each row from the left. */
static sp_error *lay_out(const struct browser *browser, box_vec *boxes)
{
    const struct tree_node *nodes = browser->sheet.tree.items;
    uint32_t zoom = node_with_key(browser, place_of(browser)->zoom);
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

/* The zoom moves to where that node can be seen. */
static sp_error *point_at(struct browser *browser, uint32_t id)
{
    enum { LEAST_COLUMNS = 8 };
    struct sheet *sheet = &browser->sheet;
    const struct tree_node *nodes = sheet->tree.items;
    SCOPED_MEMORY box_vec boxes = {0};
    TRY(lay_out(browser, &boxes));
    bool is_drawn = false;
    vec_each (box, &boxes)
        is_drawn |= box->node == id;
    uint32_t zoom = id;
    while (zoom && nodes[nodes[zoom].parent].size * LEAST_COLUMNS <=
                       nodes[id].size * (double)screen_width())
        zoom = nodes[zoom].parent;
    if (!is_drawn)
        place_of(browser)->zoom = sheet->node_keys.items[zoom];
    struct item item = node_item(browser, id);
    sheet->items.count = 0;
    TRY(vec_push(&sheet->items, item));
    browser_move_to(browser, 0, 1);
    text_cut(&sheet->heading, 0);
    text_printf(&sheet->heading, "%s (%.1f%%)%s: %s",
                format_value((double)item.inclusive, browser->view.stacks.type.unit).text,
                stacks_percent(&browser->view.stacks, item.inclusive),
                place_of(browser)->is_flipped ? ", inverted" : "", item.text);
    return NULL;
}

static sp_error *fill_flames(struct browser *browser)
{
    TRY(calls_build(browser));
    uint32_t current = node_with_key(browser, place_of(browser)->at);
    return point_at(browser, current ? current : starting_node(browser));
}

static unsigned look_of(const struct browser *browser, const struct item *item)
{
    static const unsigned looks[] = {[OWNER_NONE] = LOOK_UNSEEN,
                                     [OWNER_USER] = LOOK_USER,
                                     [OWNER_SYSTEM] = LOOK_LIBRARY,
                                     [OWNER_KERNEL] = LOOK_KERNEL};
    if (item->id == browser_item(browser)->id)
        return STYLE_BOLD | LOOK_REVERSED;
    if (item->row == NO_ID)
        return LOOK_UNSEEN;
    if (is_sought(browser, item->text))
        return STYLE_HOT | LOOK_UNDERLINED;
    return looks[owner_of_row(&browser->ownership, &browser->view.stacks.rows.items[item->row])];
}

/* In a narrow box, "print" says more than the start of "go/printer.(*printer).print". */
static const char *telling_part(const char *name, size_t width)
{
    enum { NARROW = 24, SHORTEST_PART = 4 };
    const char *part = name;
    if (width >= NARROW || display_width(name) <= width || strstr(name, "+0x"))
        return name;
    for (const char *at = name; *at && *at != '<' && (*at != '(' || at == name || at[-1] == '.');
         at++)
        if ((*at == '.' || *at == ':') && strlen(at + 1) >= SHORTEST_PART)
            part = at + 1;
    return part;
}

/* Each box starts with a bar, so that the graph needs no colour; the cursor's with an arrow. */
static void draw_flames(struct browser *browser, size_t top, size_t height)
{
    const struct tree_node *nodes = browser->sheet.tree.items;
    size_t *first_row = &place_of(browser)->top, rows = 1;
    uint32_t current = browser_item(browser)->id;
    SCOPED_MEMORY box_vec boxes = {0};
    if (!succeeded(lay_out(browser, &boxes)))
        return;
    vec_each (box, &boxes)
        rows = MAX(rows, nodes[box->node].depth + (size_t)1);
    /* What a box calls matters more than what calls it. */
    keep_in_view(first_row, MIN(nodes[current].depth + height / 2, rows - 1), rows, height);
    keep_in_view(first_row, nodes[current].depth, rows, height);
    vec_each (box, &boxes) {
        size_t row = nodes[box->node].depth - *first_row, x = first_column(box),
               width = columns_of(box);
        struct item item = node_item(browser, box->node);
        if (row >= height)
            continue;
        unsigned look = look_of(browser, &item);
        screen_put(x, top + row, 1, look, box->node == current ? ">" : "|");
        const char *name = telling_part(item.text, width - 1);
        screen_put_name(x + 1, top + row, width - 1, look, name);
        size_t used = 2 + display_width(name);
        for (size_t column = used; column < width; column++)
            screen_put(x + column, top + row, 1, look, "_");
    }
}

static sp_error *step_sideways(struct browser *browser, uint32_t id, bool goes_right)
{
    const struct tree_node *nodes = browser->sheet.tree.items;
    SCOPED_MEMORY box_vec boxes = {0};
    TRY(lay_out(browser, &boxes));
    vec_each (box, &boxes) {
        const struct box *next = goes_right ? box + 1 : box - (box > boxes.items);
        if (box->node == id && next <= vec_last(&boxes) &&
            nodes[next->node].depth == nodes[id].depth)
            return point_at(browser, next->node);
    }
    /* Calls too small to draw lie further right. */
    return goes_right && nodes[id].next_sibling ? point_at(browser, nodes[id].next_sibling) : NULL;
}

static sp_error *press_in_flames(struct browser *browser, uint32_t key, bool *is_taken)
{
    uint32_t id = browser_item(browser)->id;
    if (id == NO_ID)
        return NULL;
    const struct tree_node *node = &browser->sheet.tree.items[id];
    *is_taken = true;
    switch (key) {
    case PRESS_UP:
        return point_at(browser, id ? node->parent : 0);
    case PRESS_DOWN:
        return point_at(browser, node->first_child ? node->first_child : id);
    case PRESS_LEFT:
    case PRESS_RIGHT:
        return step_sideways(browser, id, key == PRESS_RIGHT);
    case ' ':
        place_of(browser)->zoom =
            place_of(browser)->zoom == browser_item(browser)->key ? 0 : browser_item(browser)->key;
        return point_at(browser, id);
    case PRESS_HOME:
        place_of(browser)->zoom = 0;
        return point_at(browser, 0);
    default:
        *is_taken = false;
        return NULL;
    }
}

static sp_error *search_flames(struct browser *browser, int direction, bool *is_found)
{
    uint32_t id = next_sought_node(browser, browser_item(browser)->id, direction);
    *is_found = id;
    return id ? point_at(browser, id) : NULL;
}

const struct page_kind flames_page = {"arrows move  Space zoom  Home all  Enter source  i invert",
                                      .fill = fill_flames,
                                      "--tree",
                                      draw_flames,
                                      .press = press_in_flames,
                                      search_flames};
