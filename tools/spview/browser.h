/* What spview shows: one view of a profile, and the pages that led to the present one. */
#pragma once

#include "libsample/analysis/report/tree.h"
#include "libsample/analysis/report/view.h"
#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/timeline/activity.h"
#include "tools/common/load.h"
#include "tools/common/terminal.h"

/* One row of a page. */
struct item {
    uint64_t key; /* by which the cursor finds it again in another view; 0 if it cannot rest here */
    uint32_t row; /* the function that it leads to, or NO_ID */
    uint32_t id;  /* the page's own */
    int64_t self, inclusive;
    double error;       /* of the share that the page is ordered by; 0 for none */
    const char *margin; /* a line's number, or the like; may be NULL */
    const char *text;
    const char *file; /* may be NULL */
    int64_t line;
    uint32_t indent;
    enum style style;
    bool is_prose; /* it has no figures, and takes the whole width */
};

/* The present page. It borrows from the view. */
struct sheet {
    struct text heading;
    const char *columns[3]; /* the headings of `self`, `inclusive` and `text`; NULL for none */
    bool has_names;         /* as opposed to code */
    bool has_errors, has_places;
    size_t margin_width;
    VEC(struct item) items;
    size_t start; /* where the cursor goes at first */
    struct arena arena;

    tree_vec tree;
    address_vec node_keys;
    struct lanes lanes;
    struct activity activity;
};

struct browser;

struct page_kind {
    const char *hints;
    bool needs_function;
    sp_error *(*fill)(struct browser *browser);
    /* The rest may be NULL. */
    const char *option; /* sprep's, for the same */
    /* In place of the rows. */
    void (*draw)(struct browser *browser, size_t top, size_t height);
    /* Over one row. */
    void (*draw_item)(struct browser *browser, const struct item *item, size_t y);
    /* Sets *is_taken unless it leaves the key to the browser. */
    sp_error *(*press)(struct browser *browser, uint32_t key, bool *is_taken);
    /* In place of searching the rows. */
    sp_error *(*search)(struct browser *browser, int direction, bool *is_found);
};

extern const struct page_kind functions_page, callers_page, source_page, instructions_page,
    tree_page, flames_page, timeline_page, metrics_page, threads_page, help_page, warnings_page,
    command_page;

struct page_place {
    const struct page_kind *kind;
    uint64_t function; /* its key; 0 for none */
    uint64_t at;       /* the key of the item under the cursor; 0 until it is moved */
    size_t top, column;
    uint64_t zoom;
    bool is_flipped; /* by inclusive cost, or inverted */
};

struct browser {
    const sp_profile *profile;
    const struct load_options *load;
    string_vec operands;       /* for sprep's command; none for a recording that is not saved */
    struct warnings *of_input; /* which every view repeats */
    struct view_options options, given;
    struct view view;
    struct ownership ownership;
    struct sources sources;
    address_vec row_keys;

    VEC(struct page_place) places; /* the last is the present one */
    struct sheet sheet;
    size_t cursor;
    struct int_map toggled; /* nodes of the tree that were opened or closed, by their keys */
    struct text search, message;
    struct interner strings; /* of options that were typed */
    const char *state;       /* of a live recording, or NULL */
};

#define SCOPED_BROWSER SCOPED(browser_free) struct browser

/* For the start, and for a profile that has grown. */
MUST_USE sp_error *browser_show(struct browser *browser, const sp_profile *profile);
/* Nothing changes if they are wrong. */
MUST_USE sp_error *browser_set_options(struct browser *browser, struct view_options options);
/* Builds the present page anew. */
MUST_USE sp_error *browser_refill(struct browser *browser);
/* `row` may be NO_ID. Nothing changes if the page cannot be made. */
MUST_USE sp_error *browser_go(struct browser *browser, const struct page_kind *kind, uint32_t row);
MUST_USE sp_error *browser_go_back(struct browser *browser);
/* To the nearest item that the cursor can rest on, preferably in that direction. */
void browser_move_to(struct browser *browser, size_t position, int direction);
void browser_free(struct browser *browser);

static inline struct page_place *place_of(const struct browser *browser)
{
    return vec_last(&browser->places);
}

/* Under the cursor; an empty one if there is none. */
const struct item *browser_item(const struct browser *browser);
/* The page's own function; NO_ID if it has none, or the view lacks it. */
uint32_t browser_subject(const struct browser *browser);
/* That of the page if it has code, and else the one under the cursor. */
uint32_t browser_function(const struct browser *browser);
bool is_sought(const struct browser *browser, const char *text);

/* For a page's `fill`: */
uint64_t key_of_text(const char *text, uint64_t seed);
struct item function_item(const struct browser *browser, uint32_t row);
MUST_USE sp_error *add_prose(struct sheet *sheet, enum style style, const char *format, ...)
    PRINTF_LIKE(3);
/* "f: 1.2 s (40.0%) in itself, ...". */
MUST_USE sp_error *head_with_function(struct browser *browser, uint32_t row);
