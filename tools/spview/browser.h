/*
 * spview's model: a filtered view of one profile, and a history of pages onto that view.
 *
 * main.c loads the profile, or live.c records it. session.c then loops: draw.c paints the current
 * page through screen.c, and keys.c applies one key. Each kind of page (pages.h) is a table of
 * callbacks whose `fill` turns the view into a list of items.
 *
 * Only the current page is built. It borrows from the view, and is rebuilt whenever the filters,
 * the profile or the screen's width change. Row indices do not survive that, so the history refers
 * to functions and cursor positions by keys: hashes that do not depend on the filters.
 */
#pragma once

#include "libsample/analysis/report/tree.h"
#include "libsample/analysis/report/view.h"
#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/timeline/activity.h"
#include "tools/common/load.h"
#include "tools/common/terminal.h"

struct item {
    uint64_t key; /* stable across views; 0 if the cursor skips this item */
    uint32_t row; /* the function that Enter opens, or NO_ID */
    uint32_t id;  /* a tree node or a lane, or NO_ID */
    int64_t self, inclusive;
    double error;       /* margin of error of the sorted column; 0 if unknown */
    const char *margin; /* a line number, address or fold mark; may be NULL */
    const char *value;  /* the option value that selecting the item sets; may be NULL */
    const char *text;
    const char *file; /* may be NULL */
    int64_t line;
    uint32_t indent;
    enum style style;
    bool is_text; /* has no numeric columns, and spans the whole width */
};

struct page {
    struct text heading;
    const char *columns[3]; /* headings of `self`, `inclusive` and `text`; NULL omits one */
    bool has_names;         /* the items are functions, not lines of code */
    bool has_errors, has_locations;
    size_t margin_width;
    VEC(struct item) items;
    size_t start; /* the initial cursor position */
    struct arena arena;

    tree_vec tree;
    address_vec node_keys;
    struct lanes lanes;
    struct activity activity;
};

struct browser;

struct page_kind {
    const char *hints;
    bool needs_function, shows_code;
    sp_error *(*fill)(struct browser *browser);
    /* The remaining members may be NULL. */
    const char *option; /* sprep's flag for the same view; NULL marks an overlay, such as help */
    /* Replaces the default drawing of the items. */
    void (*draw)(struct browser *browser, size_t top, size_t height);
    /* Draws on top of an item's row. */
    void (*draw_item)(struct browser *browser, const struct item *item, size_t y);
    /* Sets *is_handled to keep the key from its global binding. */
    sp_error *(*press)(struct browser *browser, uint32_t key, bool *is_handled);
    /* On a page of the call tree, moves the cursor to a node. Searches then cover hidden nodes. */
    sp_error *(*select_node)(struct browser *browser, uint32_t node);
};

/* An entry of the history: enough to rebuild a page as the user left it. */
struct page_state {
    const struct page_kind *kind;
    uint64_t function;   /* the key of the page's function; 0 for none */
    uint64_t cursor_key; /* the current item's key; 0 until the cursor moves */
    size_t top, scroll_x;
    size_t cell;      /* the cursor's column on the timeline */
    uint64_t zoom;    /* the key of the flame graph's zoomed node */
    bool is_inverted; /* toggled by `i`; the function list then sorts by inclusive cost */
};

struct browser {
    const sp_profile *profile;
    const struct load_options *load;
    string_vec operands;             /* input files; empty for an unsaved recording */
    struct warnings *input_warnings; /* copied into every view */
    struct view_options options, initial_options;
    struct view view;
    struct ownership ownership;
    struct sources sources;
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
MUST_USE sp_error *browser_rebuild(struct browser *browser);
/* `row` may be NO_ID. If the page cannot be built, the current page stays. */
MUST_USE sp_error *browser_open(struct browser *browser, const struct page_kind *kind,
                                uint32_t row);
MUST_USE sp_error *browser_back(struct browser *browser);
/* Moves the cursor to the nearest selectable item, trying `direction` first. */
void browser_move_to(struct browser *browser, size_t position, int direction);
void browser_free(struct browser *browser);

static inline struct page_state *page_state(const struct browser *browser)
{
    return vec_last(&browser->history);
}

/* The item under the cursor, or an empty item. */
const struct item *browser_item(const struct browser *browser);
/* The row of the page's function; NO_ID if it has none, or the filters exclude it. */
uint32_t page_function(const struct browser *browser, const struct page_state *state);
/* The function that a key acts on: that of a code page, or else the one under the cursor. */
uint32_t browser_function(const struct browser *browser);
bool matches_search(const struct browser *browser, const char *text);

/* Helpers for `fill` callbacks. */
uint64_t key_of_text(const char *text, uint64_t seed);
struct item function_item(const struct browser *browser, uint32_t row);
MUST_USE sp_error *add_text(struct page *page, enum style style, const char *format, ...)
    PRINTF_LIKE(3);
MUST_USE sp_error *set_function_heading(struct browser *browser, uint32_t row);
