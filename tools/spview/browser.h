/*
 * spview's model: a filtered view of one profile, and a history of pages onto that view.
 *
 * main.c loads the profile, or live.c records it. session.c then loops: draw.c paints the current
 * page through screen.c, and keys.c applies one key. Each kind of page (pages.h) is a table of
 * callbacks whose `fill` turns the view into a list of items. One kind, in sheet_page.c, shows any
 * view of tools/views; the others add what only a screen can do, such as folding the tree.
 *
 * Only the current page is built. It borrows from the view, and is rebuilt whenever the filters,
 * the profile or the screen's width change. Row indices do not survive that, so the history refers
 * to functions and cursor positions by keys: hashes that do not depend on the filters.
 */
#pragma once

#include "libsample/analysis/report/tree.h"
#include "libsample/analysis/select/ownership.h"
#include "tools/views/report.h"

/* One line of the page: some text, or a line of a table. */
struct item {
    uint64_t key; /* stable across views; 0 if the cursor skips this item */
    const char *text;
    enum style style;
    const struct sheet_table *table;
    const struct entry *entry; /* NULL for text, and for a table's headings */
    uint32_t node;             /* in the call tree */
    const char *value;         /* the option value that choosing the item sets; may be NULL */
    struct view_link link;     /* the view that choosing the item opens, if any */
};

struct page {
    struct text heading;
    VEC(struct item) items;
    size_t start; /* the initial cursor position */
    struct arena arena;

    struct report report;
    struct sources sources;
    struct warnings warnings; /* the report's own */

    struct chained_tree tree;
    uint32_t zoom;    /* the flame graph's zoomed node */
    struct entry box; /* its current one */
};

struct browser;

struct page_kind {
    const char *hints;
    sp_error *(*fill)(struct browser *browser);
    /* The remaining members may be 0. */
    bool is_overlay; /* such as help, which does not stay in the history */
    /* Replaces the default drawing of the items. */
    void (*draw)(struct browser *browser, size_t top, size_t height);
    /* Sets *is_handled to keep the key from its global binding. */
    sp_error *(*press)(struct browser *browser, uint32_t key, bool *is_handled);
    /* On a page of the call tree, moves the cursor to a node. Searches then cover hidden nodes. */
    sp_error *(*select_node)(struct browser *browser, uint32_t node);
};

/* An entry of the history: enough to rebuild a page as the user left it. */
struct page_state {
    const struct page_kind *kind;
    struct view_request request; /* what sprep would show; no kind in an overlay */
    uint64_t function;           /* the key of the page's function, which sets the argument; or 0 */
    uint64_t place;              /* the key of the source line to start at; or 0 */
    uint64_t cursor_key;         /* the current item's key; 0 until the cursor moves */
    size_t cursor;               /* its last position, which tells items with equal keys apart */
    size_t top, scroll_x;
    size_t cell;   /* the cursor's column in a chart */
    uint64_t zoom; /* the key of the flame graph's zoomed node */
};

struct browser {
    const sp_profile *profile;
    const struct load_options *load;
    string_vec operands;             /* input files; empty for an unsaved recording */
    struct warnings *input_warnings; /* copied into every view */
    struct view_options options, initial_options;
    struct view view;
    struct ownership ownership;
    address_vec row_keys;

    VEC(struct page_state) history; /* the last entry is the current page */
    struct page page;
    size_t cursor;
    struct int_map toggled; /* tree node key -> whether the user left it expanded */
    struct text search, message;
    struct interner strings; /* owns the option values that the user entered */
    const char *live_label;  /* the title's prefix; "" unless the view is live */
};

/* Call at startup, with a page in the history, and whenever a live profile has grown. */
MUST_USE sp_error *browser_show(struct browser *browser, const sp_profile *profile);
/* Invalid options leave the browser unchanged. */
MUST_USE sp_error *browser_set_options(struct browser *browser, struct view_options options);
/* The same for one member of `browser->options`. The value is copied; NULL clears the option. */
MUST_USE sp_error *browser_set_option(struct browser *browser, const char **option,
                                      const char *value);
/* If the page cannot be built, the error is shown in its place. */
MUST_USE sp_error *browser_rebuild(struct browser *browser);
/* If the page cannot be built, the current page stays. */
MUST_USE sp_error *browser_open(struct browser *browser, struct page_state state);
MUST_USE sp_error *browser_back(struct browser *browser);
/* Moves the cursor to the nearest selectable item, trying `direction` first. */
void browser_move_to(struct browser *browser, size_t position, int direction);
void browser_free(struct browser *browser);

static inline struct page_state *page_state(const struct browser *browser)
{
    return vec_last(&browser->history);
}

static inline int64_t cell_start_us(const struct chart *chart, size_t cell)
{
    return chart->start_us + llround((double)cell * chart->cell_us);
}

/* The item under the cursor, or an empty item. */
const struct item *browser_item(const struct browser *browser);
/* Its row, or an empty one. */
const struct entry *browser_entry(const struct browser *browser);
/* What the cursor is on in a chart; 0 elsewhere. */
char browser_symbol(const struct browser *browser);
/* The row of the page's function; NO_ID if it has none, or the filters exclude it. */
uint32_t page_function(const struct browser *browser, const struct page_state *state);
/* Points the request of a page about a function at that function, if the filters leave it. */
MUST_USE sp_error *update_argument(struct browser *browser, struct page_state *state);
/* The row that a key acts on: the one under the cursor, or else the page's subject; or NO_ID. */
uint32_t browser_function(const struct browser *browser);
bool matches_search(const struct browser *browser, const char *text);
bool item_matches_search(const struct browser *browser, const struct item *item);

/* Helpers for `fill` callbacks. */
uint64_t key_of_text(const char *text, uint64_t seed);
uint64_t key_of_row(const struct row *row);
MUST_USE sp_error *add_text(struct page *page, enum style style, const char *format, ...)
    PRINTF_LIKE(3);
/* Adds as many lines as the screen's width requires. All but the first start at `indent`. */
MUST_USE sp_error *add_wrapped(struct page *page, enum style style, size_t indent,
                               const char *text);
/* Lets the cursor stop on the items from `first` on, unless they are blank. */
void make_selectable(struct page *page, size_t first);
