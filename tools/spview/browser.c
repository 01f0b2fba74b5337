#include "browser.h"

#include "libsample/analysis/report/totals.h"
#include "libsample/analysis/select/units.h"

static void sheet_free(struct sheet *sheet)
{
    text_free(&sheet->heading);
    vec_free(&sheet->items);
    arena_free(&sheet->arena);
    vec_free(&sheet->tree);
    vec_free(&sheet->node_keys);
    lanes_free(&sheet->lanes);
    activity_free(&sheet->activity);
    *sheet = (struct sheet){0};
}

void browser_free(struct browser *browser)
{
    sheet_free(&browser->sheet);
    view_free(&browser->view);
    ownership_free(&browser->ownership);
    sources_free(&browser->sources);
    vec_free(&browser->operands);
    vec_free(&browser->row_keys);
    vec_free(&browser->places);
    int_map_free(&browser->toggled);
    text_free(&browser->search);
    text_free(&browser->message);
    interner_free(&browser->strings);
}

uint64_t key_of_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed) | 1;
}

/* A row's number, and what tells it from its namesakes, both depend on the filters. */
static uint64_t key_of_row(const struct row *row)
{
    const char *parts[] = {row_plain_name(row), row->system_name, row->file, row->library,
                           row->scope ? row->scope : ""};
    uint64_t key = (uint64_t)row->line;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = key_of_text(parts[i], key);
    return key;
}

static sp_error *open_view(const struct browser *browser, const struct view_options *options,
                           struct view *view)
{
    vec_each (warning, &browser->of_input->list)
        TRY(warn_again(&view->warnings, warning, ""));
    return view_open(view, browser->profile, options);
}

sp_error *browser_set_options(struct browser *browser, struct view_options options)
{
    SCOPED_VIEW view = {0};
    TRY(open_view(browser, &options, &view));
    TRY(vec_reserve(&browser->row_keys, view.stacks.rows.count));
    sheet_free(&browser->sheet);
    struct view former = browser->view;
    browser->view = view;
    view = former;
    browser->options = options;
    browser->row_keys.count = 0;
    vec_each (row, &browser->view.stacks.rows)
        browser->row_keys.items[browser->row_keys.count++] = key_of_row(row);
    sp_error *error = browser_refill(browser);
    if (!error)
        return NULL;
    /* The view is good, so it stays, and the page says why it is empty. */
    sheet_free(&browser->sheet);
    browser->cursor = 0;
    sp_error *failure = add_prose(&browser->sheet, STYLE_NONE, "%s", sp_error_message(error));
    sp_error_free(error);
    return failure;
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
    if (!browser->places.count)
        TRY(vec_push(&browser->places, (struct page_place){.kind = &functions_page}));
    return browser_set_options(browser, browser->options);
}

sp_error *browser_refill(struct browser *browser)
{
    const struct page_place *place = place_of(browser);
    struct sheet *sheet = &browser->sheet;
    sheet_free(sheet);
    browser->cursor = 0;
    if (place->kind->needs_function && browser_subject(browser) == NO_ID)
        return add_prose(sheet, STYLE_NONE, "The filters leave nothing of this function.");
    TRY(place->kind->fill(browser));
    size_t position = sheet->start;
    for (size_t i = 0; place->at && i < sheet->items.count; i++)
        position = sheet->items.items[i].key == place->at ? i : position;
    uint64_t wanted = place->at;
    browser_move_to(browser, position, 1);
    place_of(browser)->at = wanted;
    return text_check(&sheet->heading);
}

sp_error *browser_go(struct browser *browser, const struct page_kind *kind, uint32_t row)
{
    if (kind->needs_function && row == NO_ID)
        return error_argument("there is no function under the cursor");
    struct page_place place = {kind, .function = row == NO_ID ? 0 : browser->row_keys.items[row]};
    if (kind == place_of(browser)->kind &&
        (!kind->needs_function || place.function == place_of(browser)->function))
        return NULL;
    place_of(browser)->at = browser_item(browser)->key;
    TRY(vec_push(&browser->places, place));
    sp_error *error = browser_refill(browser);
    return error ? error_first(error, browser_go_back(browser)) : NULL;
}

sp_error *browser_go_back(struct browser *browser)
{
    if (browser->places.count == 1)
        return NULL;
    browser->places.count--;
    return browser_refill(browser);
}

void browser_move_to(struct browser *browser, size_t position, int direction)
{
    const struct item *items = browser->sheet.items.items;
    size_t count = browser->sheet.items.count;
    for (int attempt = 0; attempt < 2 && count; attempt++, direction = -direction)
        for (size_t at = MIN(position, count - 1); at < count; at += (size_t)direction)
            if (items[at].key) {
                browser->cursor = at;
                place_of(browser)->at = items[at].key;
                return;
            }
}

const struct item *browser_item(const struct browser *browser)
{
    static const struct item none = {.row = NO_ID, .id = NO_ID, .text = ""};
    return browser->cursor < browser->sheet.items.count
               ? &browser->sheet.items.items[browser->cursor]
               : &none;
}

uint32_t browser_subject(const struct browser *browser)
{
    vec_each (key, &browser->row_keys)
        if (*key == place_of(browser)->function)
            return (uint32_t)(key - browser->row_keys.items);
    return NO_ID;
}

uint32_t browser_function(const struct browser *browser)
{
    const struct page_kind *kind = place_of(browser)->kind;
    bool has_code = kind == &source_page || kind == &instructions_page;
    return has_code ? browser_subject(browser) : browser_item(browser)->row;
}

bool is_sought(const struct browser *browser, const char *text)
{
    return text && browser->search.chars.count && strcasestr(text, text_string(&browser->search));
}

struct item function_item(const struct browser *browser, uint32_t row)
{
    const struct row *own = &browser->view.stacks.rows.items[row];
    return (struct item){browser->row_keys.items[row],
                         row,
                         .id = NO_ID,
                         .text = own->name,
                         .file = own->file,
                         .line = own->line};
}

sp_error *add_prose(struct sheet *sheet, enum style style, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    TRY(text_check(&text));
    struct item item = {.row = NO_ID, .id = NO_ID, .style = style, .is_prose = true};
    TRY(allocated(item.text = arena_string(&sheet->arena, text_string(&text))));
    return vec_push(&sheet->items, item);
}

sp_error *head_with_function(struct browser *browser, uint32_t row)
{
    const struct stacks *stacks = &browser->view.stacks;
    SCOPED_MEMORY total_vec totals = {0};
    TRY(totals_by_row(stacks, &totals));
    text_printf(&browser->sheet.heading, "%.1f%% in itself, %.1f%% with callees: %s",
                stacks_percent(stacks, totals.items[row].self),
                stacks_percent(stacks, totals.items[row].inclusive), stacks->rows.items[row].name);
    return NULL;
}
