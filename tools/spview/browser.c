#include "browser.h"

#include "libsample/analysis/report/totals.h"

static void page_free(struct page *page)
{
    text_free(&page->heading);
    vec_free(&page->items);
    arena_free(&page->arena);
    vec_free(&page->tree);
    vec_free(&page->node_keys);
    lanes_free(&page->lanes);
    activity_free(&page->activity);
    *page = (struct page){0};
}

void browser_free(struct browser *browser)
{
    page_free(&browser->page);
    view_free(&browser->view);
    ownership_free(&browser->ownership);
    sources_free(&browser->sources);
    vec_free(&browser->operands);
    vec_free(&browser->row_keys);
    vec_free(&browser->history);
    int_map_free(&browser->toggled);
    text_free(&browser->search);
    text_free(&browser->message);
    interner_free(&browser->strings);
}

uint64_t key_of_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed) | 1;
}

/* Ignores the row's index and its disambiguating suffix, which both depend on the filters. */
static uint64_t key_of_row(const struct row *row)
{
    const char *parts[] = {row_plain_name(row), row->system_name, row->file, row->library,
                           row->scope ? row->scope : ""};
    uint64_t key = (uint64_t)row->line;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = key_of_text(parts[i], key);
    return key;
}

sp_error *browser_set_options(struct browser *browser, struct view_options options)
{
    SCOPED(view_free) struct view view = {0};
    vec_each (warning, &browser->input_warnings->list)
        TRY(warnings_add_copy(&view.warnings, warning, ""));
    TRY(view_open(&view, browser->profile, &options));
    TRY(vec_reserve(&browser->row_keys, view.stacks.rows.count));
    page_free(&browser->page);
    struct view previous = browser->view;
    browser->view = view;
    view = previous;
    browser->options = options;
    browser->row_keys.count = 0;
    vec_each (row, &browser->view.stacks.rows)
        browser->row_keys.items[browser->row_keys.count++] = key_of_row(row);
    sp_error *error = browser_rebuild(browser);
    if (!error)
        return NULL;
    /* The view is valid, so keep it, and show the error in place of the page. */
    page_free(&browser->page);
    browser->cursor = 0;
    sp_error *failure = add_text(&browser->page, STYLE_NONE, "%s", sp_error_message(error));
    sp_error_free(error);
    return failure;
}

sp_error *browser_set_option(struct browser *browser, const char **option, const char *value)
{
    const char *previous = *option;
    if (value)
        TRY(intern_copy(&browser->strings, value, &value));
    *option = value;
    sp_error *error = browser_set_options(browser, browser->options);
    *option = error ? previous : value;
    return error;
}

sp_error *browser_show(struct browser *browser, const sp_profile *profile)
{
    if (profile != browser->profile) {
        sources_free(&browser->sources);
        browser->sources = (struct sources){.profile = profile, .paths = &browser->load->sources};
    }
    browser->profile = profile;
    ownership_free(&browser->ownership);
    browser->ownership = (struct ownership){0};
    TRY(ownership_of(profile, &browser->ownership));
    return browser_set_options(browser, browser->options);
}

sp_error *browser_rebuild(struct browser *browser)
{
    const struct page_state *state = page_state(browser);
    struct page *page = &browser->page;
    page_free(page);
    browser->cursor = 0;
    if (state->kind->needs_function && page_function(browser, state) == NO_ID)
        return add_text(page, STYLE_NONE, "No samples of this function match the filters.");
    TRY(state->kind->fill(browser));
    size_t position = page->start;
    for (size_t i = 0; state->cursor_key && i < page->items.count; i++)
        position = page->items.items[i].key == state->cursor_key ? i : position;
    uint64_t wanted = state->cursor_key;
    browser_move_to(browser, position, 1);
    page_state(browser)->cursor_key = wanted;
    return text_check(&page->heading);
}

sp_error *browser_open(struct browser *browser, const struct page_kind *kind, uint32_t row)
{
    if (kind->needs_function && row == NO_ID)
        return error_argument("there is no function under the cursor");
    struct page_state state = {kind, .function = row == NO_ID ? 0 : browser->row_keys.items[row]};
    if (kind == page_state(browser)->kind &&
        (!kind->needs_function || state.function == page_state(browser)->function))
        return NULL;
    page_state(browser)->cursor_key = browser_item(browser)->key;
    TRY(vec_push(&browser->history, state));
    sp_error *error = browser_rebuild(browser);
    return error ? error_first(error, browser_back(browser)) : NULL;
}

sp_error *browser_back(struct browser *browser)
{
    if (browser->history.count == 1)
        return NULL;
    browser->history.count--;
    return browser_rebuild(browser);
}

void browser_move_to(struct browser *browser, size_t position, int direction)
{
    const struct item *items = browser->page.items.items;
    size_t count = browser->page.items.count;
    for (int attempt = 0; attempt < 2 && count; attempt++, direction = -direction)
        for (size_t at = MIN(position, count - 1); at < count; at += (size_t)direction)
            if (items[at].key) {
                browser->cursor = at;
                page_state(browser)->cursor_key = items[at].key;
                return;
            }
}

const struct item *browser_item(const struct browser *browser)
{
    static const struct item none = {.row = NO_ID, .id = NO_ID, .text = ""};
    return browser->cursor < browser->page.items.count ? &browser->page.items.items[browser->cursor]
                                                       : &none;
}

uint32_t page_function(const struct browser *browser, const struct page_state *state)
{
    vec_each (key, &browser->row_keys)
        if (*key == state->function)
            return (uint32_t)(key - browser->row_keys.items);
    return NO_ID;
}

uint32_t browser_function(const struct browser *browser)
{
    const struct page_state *state = page_state(browser);
    return state->kind->shows_code ? page_function(browser, state) : browser_item(browser)->row;
}

bool matches_search(const struct browser *browser, const char *text)
{
    return text && browser->search.chars.count && strcasestr(text, text_string(&browser->search));
}

struct item function_item(const struct browser *browser, uint32_t row)
{
    const struct row *function = &browser->view.stacks.rows.items[row];
    return (struct item){browser->row_keys.items[row],
                         row,
                         .id = NO_ID,
                         .text = function->name,
                         .file = function->file,
                         .line = function->line};
}

sp_error *add_text(struct page *page, enum style style, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    TRY(text_check(&text));
    struct item item = {.row = NO_ID, .id = NO_ID, .style = style, .is_text = true};
    TRY(allocated(item.text = arena_string(&page->arena, text_string(&text))));
    return vec_push(&page->items, item);
}

sp_error *set_function_heading(struct browser *browser, uint32_t row)
{
    const struct stacks *stacks = &browser->view.stacks;
    SCOPED_MEMORY total_vec totals = {0};
    TRY(totals_by_row(stacks, &totals));
    text_printf(&browser->page.heading, "Self %.1f%%, Inclusive %.1f%%: %s",
                stacks_percent(stacks, totals.items[row].self),
                stacks_percent(stacks, totals.items[row].inclusive), stacks->rows.items[row].name);
    return NULL;
}
