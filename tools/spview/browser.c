#include "browser.h"

#include "screen.h"

#include "libsample/analysis/select/pattern.h"
#include "tools/common/advice.h"
#include "tools/views/cells.h"

static void page_free(struct page *page)
{
    text_free(&page->heading);
    vec_free(&page->items);
    arena_free(&page->arena);
    report_free(&page->report);
    sources_free(&page->sources);
    warnings_free(&page->warnings);
    chained_tree_free(&page->tree);
    *page = (struct page){0};
}

void browser_free(struct browser *browser)
{
    page_free(&browser->page);
    view_free(&browser->view);
    ownership_free(&browser->ownership);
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
uint64_t key_of_row(const struct row *row)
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
    return browser_rebuild(browser);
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
    browser->profile = profile;
    ownership_free(&browser->ownership);
    browser->ownership = (struct ownership){0};
    TRY(ownership_of(profile, &browser->ownership));
    return browser_set_options(browser, browser->options);
}

/* The saved cursor's item, or else the page's own choice. */
static size_t find_cursor(const struct page *page, const struct page_state *state)
{
    if (state->cursor_key && state->cursor < page->items.count &&
        page->items.items[state->cursor].key == state->cursor_key)
        return state->cursor;
    vec_each (item, &page->items)
        if (state->cursor_key && item->key == state->cursor_key)
            return (size_t)(item - page->items.items);
    return page->start;
}

static sp_error *build_page(struct browser *browser)
{
    struct page_state *state = page_state(browser);
    struct page *page = &browser->page;
    page_free(page);
    browser->cursor = 0;
    page->sources = (struct sources){.profile = browser->profile, .paths = &browser->load->sources};
    /* The first column is the cursor's. */
    page->report = (struct report){state->request,
                                   &browser->view,
                                   browser->load,
                                   &page->sources,
                                   &page->warnings,
                                   MEDIUM_SCREEN,
                                   .width = screen_width() - 1};
    TRY(state->kind->fill(browser));
    uint64_t wanted = state->cursor_key;
    browser_move_to(browser, find_cursor(page, state), 1);
    state->cursor_key = wanted;
    return text_check(&page->heading);
}

sp_error *browser_rebuild(struct browser *browser)
{
    sp_error *error = build_page(browser);
    if (!error)
        return NULL;
    page_free(&browser->page);
    browser->cursor = 0;
    SCOPED_TEXT advised = {0};
    sp_error *failure = add_wrapped(&browser->page, STYLE_NONE, 0, advised_error(&advised, error));
    sp_error_free(error);
    return failure;
}

static bool is_about_a_function(const struct page_state *state)
{
    return state->request.kind && state->request.kind->argument == TAKES_FUNCTIONS;
}

static bool is_same_page(const struct page_state *a, const struct page_state *b)
{
    return a->kind == b->kind && a->request.kind == b->request.kind &&
           a->request.granularity == b->request.granularity &&
           (is_about_a_function(a) ? a->function == b->function
                                   : a->request.argument == b->request.argument);
}

sp_error *browser_open(struct browser *browser, struct page_state state)
{
    if (is_same_page(&state, page_state(browser)))
        return NULL;
    page_state(browser)->cursor_key = browser_item(browser)->key;
    TRY(vec_push(&browser->history, state));
    sp_error *error = build_page(browser);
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
                browser->cursor = page_state(browser)->cursor = at;
                page_state(browser)->cursor_key = items[at].key;
                return;
            }
}

const struct item *browser_item(const struct browser *browser)
{
    static const struct item none = {.text = ""};
    return browser->cursor < browser->page.items.count ? &browser->page.items.items[browser->cursor]
                                                       : &none;
}

const struct entry *browser_entry(const struct browser *browser)
{
    static const struct entry none;
    return browser_item(browser)->entry ?: &none;
}

char browser_symbol(const struct browser *browser)
{
    const struct item *item = browser_item(browser);
    if (!item->entry || !item->table || !is_chart(item->table))
        return 0;
    const char *strip = field_text(&vec_last(&item->table->columns)->field, item->entry);
    return page_state(browser)->cell < strlen(strip) ? strip[page_state(browser)->cell] : ' ';
}

uint32_t page_function(const struct browser *browser, const struct page_state *state)
{
    vec_each (key, &browser->row_keys)
        if (*key == state->function)
            return (uint32_t)(key - browser->row_keys.items);
    return NO_ID;
}

sp_error *update_argument(struct browser *browser, struct page_state *state)
{
    uint32_t id = is_about_a_function(state) ? page_function(browser, state) : NO_ID;
    if (id == NO_ID)
        return NULL;
    SCOPED_TEXT pattern = {0};
    add_pattern_for(&pattern, &browser->view.stacks.rows.items[id]);
    TRY(text_check(&pattern));
    return intern_copy(&browser->strings, text_string(&pattern), &state->request.argument);
}

uint32_t browser_function(const struct browser *browser)
{
    const struct row *function =
        browser_entry(browser)->function
            ?: browser->page.report.sheet.chart.symbols[browser_symbol(browser) & 0x7f].function;
    if (function)
        return stacks_find_function(&browser->view.stacks, function);
    return is_about_a_function(page_state(browser)) ? page_function(browser, page_state(browser))
                                                    : NO_ID;
}

bool matches_search(const struct browser *browser, const char *text)
{
    return text && browser->search.chars.count && strcasestr(text, text_string(&browser->search));
}

bool item_matches_search(const struct browser *browser, const struct item *item)
{
    if (!item->table || !item->entry)
        return matches_search(browser, item->text);
    SCOPED_TEXT buffer = {0};
    vec_each (column, &item->table->columns)
        if (column->field.type == FIELD_TEXT && column->kind != COLUMN_STRIP &&
            matches_search(browser, cell_text(item->table, column, item->entry, &buffer)))
            return true;
    return item->entry->callee && matches_search(browser, item->entry->callee->name);
}

sp_error *add_text(struct page *page, enum style style, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    TRY(text_check(&text));
    struct item item = {.style = style};
    TRY(allocated(item.text = arena_string(&page->arena, text_string(&text))));
    return vec_push(&page->items, item);
}

sp_error *add_wrapped(struct page *page, enum style style, size_t indent, const char *text)
{
    enum { MIN_WIDTH = 8 };
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    size_t width = MAX(screen_width(), (size_t)MIN_WIDTH) - 1, margin = 0;
    const char *rest = text_string(&plain);
    do {
        size_t size = bytes_of_line(rest, width - margin);
        TRY(add_text(page, style, "%*s%.*s", (int)margin, "", (int)size, rest));
        rest = skip_blanks(rest + size);
        margin = MIN(indent, width / 2);
    } while (*rest);
    return text_check(&plain);
}

void make_selectable(struct page *page, size_t first)
{
    for (size_t i = first; i < page->items.count; i++)
        if (page->items.items[i].text && *page->items.items[i].text)
            page->items.items[i].key = key_of_text(page->items.items[i].text, 0);
}
