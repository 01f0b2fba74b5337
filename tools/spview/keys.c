#include "keys.h"

#include "call_tree.h"
#include "draw.h"
#include "editor.h"
#include "navigation.h"
#include "pages.h"
#include "screen.h"

#include "libsample/analysis/select/pattern.h"
#include "tools/views/catalogue.h"

/* Returns false if `key` is not a movement key. */
static bool move_cursor(struct browser *browser, uint32_t key)
{
    size_t page_rows = MAX(rows_on_screen(browser) - 1, (size_t)1); /* below a table's headings */
    size_t at = browser->cursor;
    size_t step = key == PRESS_UP || key == PRESS_DOWN             ? 1
                  : key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN ? page_rows
                  : key == PRESS_HOME || key == PRESS_END          ? browser->page.items.count
                                                                   : 0;
    bool goes_up = key == PRESS_UP || key == PRESS_PAGE_UP || key == PRESS_HOME;
    if (step)
        browser_move_to(browser, goes_up ? at - MIN(at, step) : at + step, goes_up ? -1 : 1);
    return step;
}

/* A direction of 0 searches from the first row. */
static bool search_rows(struct browser *browser, int direction)
{
    const struct page *page = &browser->page;
    size_t count = page->items.count, at = direction ? browser->cursor : count - 1;
    for (size_t i = 0; i < count; i++) {
        at = (direction < 0 ? at + count - 1 : at + 1) % count;
        const struct item *item = &page->items.items[at];
        if (item->key && item_matches_search(browser, item)) {
            browser_move_to(browser, at, 1);
            return true;
        }
    }
    return false;
}

static sp_error *search(struct browser *browser, int direction)
{
    const struct page_kind *kind = page_state(browser)->kind;
    if (!browser->search.chars.count)
        return NULL;
    uint32_t node = 0;
    if (kind->select_node)
        TRY(next_matching_node(browser, browser_item(browser)->node, direction, &node));
    if (node)
        return kind->select_node(browser, node);
    bool is_found = !kind->select_node && search_rows(browser, direction);
    return is_found ? NULL : error_argument("no match for '%s'", text_string(&browser->search));
}

static sp_error *ask_and_search(struct browser *browser)
{
    text_truncate(&browser->search, 0);
    if (!screen_prompt("/", &browser->search))
        text_truncate(&browser->search, 0);
    TRY(text_check(&browser->search));
    return search(browser, 0);
}

/* An empty answer removes the filter. */
static sp_error *ask_for_filter(struct browser *browser, const char *prompt, struct text *answer,
                                const char **option)
{
    if (!screen_prompt(prompt, answer))
        return NULL;
    TRY(text_check(answer));
    return browser_set_option(browser, option, answer->chars.count ? text_string(answer) : NULL);
}

static sp_error *ask_for_range(struct browser *browser)
{
    const char **range = &browser->options.filters.time;
    SCOPED_TEXT answer = {0};
    text_add(&answer, *range ? *range : "");
    return ask_for_filter(browser, "Time range (FROM:TO): ", &answer, range);
}

/* Whether a pattern matches only as a pasted name, like "f(int)" or "f (a.c)"; see pattern.h. */
static bool is_pasted_name(const sp_profile *profile, const char *text)
{
    SCOPED(pattern_free) struct pattern pattern = {0};
    if (!succeeded(pattern_compile(&pattern, text)) || !succeeded(pattern_check(&pattern)))
        return true;
    if (!strpbrk(text, "\\^$[|()*+?{"))
        return false;
    for (sp_function_id id = 0; id < sp_profile_function_count(profile); id++) {
        const char *name = sp_profile_function(profile, id).name;
        if (equal(text, name) || (starts_with(text, name) &&
                                  starts_with(text + strlen(name), " (") && ends_with(text, ")")))
            return true;
    }
    return false;
}

/* A name matches only as the whole pattern, so it must be quoted to become a part of one. */
static void add_alternative(struct text *pattern, const char *text, bool is_name)
{
    text_printf(pattern, is_name ? "%s^\\Q%s\\E$" : "%s%s", pattern->chars.count ? "|" : "", text);
}

/* Prefills the current function: it replaces the focus pattern, or extends the hide pattern. */
static sp_error *ask_for_pattern(struct browser *browser, bool hides)
{
    const char **pattern = hides ? &browser->options.filters.hide : &browser->options.filters.focus;
    const struct row *rows = browser->view.stacks.rows.items;
    uint32_t row = browser_function(browser);
    SCOPED_TEXT answer = {0};
    if (row == NO_ID) {
        text_add(&answer, *pattern ? *pattern : "");
    } else if (hides && *pattern) {
        SCOPED_TEXT next = {0};
        add_pattern_for(&next, &rows[row]);
        TRY(text_check(&next));
        add_alternative(&answer, *pattern, is_pasted_name(browser->profile, *pattern));
        add_alternative(&answer, text_string(&next), rows[row].plain_name != NULL);
    } else {
        add_pattern_for(&answer, &rows[row]);
    }
    return ask_for_filter(browser, hides ? "Hide: " : "Focus on: ", &answer, pattern);
}

static sp_error *toggle_inverted(struct browser *browser)
{
    struct page_state *state = page_state(browser);
    struct view_request request = state->request;
    if (request.kind == view_named("flat") || request.kind == view_named("inclusive"))
        request.kind = view_named(request.kind == view_named("flat") ? "inclusive" : "flat");
    else if (request.kind == view_named("tree"))
        request.invert = !request.invert;
    else
        return NULL;
    *state = (struct page_state){state->kind, .request = request};
    return browser_rebuild(browser);
}

static sp_error *toggle_all_rows(struct browser *browser)
{
    struct page_state *state = page_state(browser);
    if (state->kind != &sheet_page)
        return NULL;
    state->cursor_key = browser_item(browser)->key;
    state->request.rows = state->request.rows ? 0 : ROWS_NOT_GIVEN;
    return browser_rebuild(browser);
}

static sp_error *open_page_of(struct browser *browser, uint32_t key)
{
    static const struct {
        char key;
        const struct page_kind *kind;
    } pages[] = {{'g', &flames_page},  {'v', &views_page}, {'m', &metrics_page},
                 {'T', &threads_page}, {'?', &help_page},  {'w', &warnings_page},
                 {'p', &command_page}};
    const struct view_kind *view = NULL;
    const struct page_kind *kind = NULL;
    for (size_t i = 0; view_at(i); i++)
        view = key && (uint32_t)view_at(i)->key == key ? view_at(i) : view;
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        kind = (uint32_t)pages[i].key == key ? pages[i].kind : kind;
    if (!view && !kind)
        return NULL;
    if (page_state(browser)->kind->is_overlay)
        TRY(browser_back(browser));
    if (view)
        return open_view(browser, (struct view_link){.view = view->name});
    struct page_state state = {.kind = kind};
    if (kind == &flames_page) {
        TRY(state_for_view(browser, view_named("tree"), &state));
        state.kind = kind;
    }
    return browser_open(browser, state);
}

sp_error *press(struct browser *browser, uint32_t key)
{
    const struct page_kind *kind = page_state(browser)->kind;
    struct view_options options = browser->options;
    bool is_handled = false;
    key = key == 'j' ? PRESS_DOWN : key == 'k' ? PRESS_UP : key;
    if (kind->press)
        TRY(kind->press(browser, key, &is_handled));
    if (is_handled || move_cursor(browser, key))
        return NULL;
    switch (key) {
    case PRESS_ENTER:
        return kind->is_overlay ? browser_back(browser) : follow(browser);
    case PRESS_ESCAPE:
    case PRESS_BACKSPACE:
        return browser_back(browser);
    case '/':
        return ask_and_search(browser);
    case 'n':
    case 'N':
        return search(browser, key == 'n' ? 1 : -1);
    case 'i':
        return toggle_inverted(browser);
    case 'A':
        return toggle_all_rows(browser);
    case 'e':
        return edit_line(browser);
    case 'r':
        return ask_for_range(browser);
    case 'F':
    case 'H':
        return ask_for_pattern(browser, key == 'H');
    case 'M':
        options.filters.mine = !options.filters.mine;
        return browser_set_options(browser, options);
    case 'X':
        return browser_set_options(browser,
                                   (struct view_options){.stacks.metric = options.stacks.metric});
    default:
        return open_page_of(browser, key);
    }
}
