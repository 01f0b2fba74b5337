/* The annotated source and disassembly of one function. Both open on their hottest row. */
#include "pages.h"
#include "screen.h"

#include "libsample/analysis/report/edges.h"
#include "libsample/analysis/select/pattern.h"
#include "libsample/analysis/source/instructions.h"
#include "libsample/analysis/source/listing.h"

enum {
    SCROLL_COLUMNS = 8,
    MINOR_CALL_DIVISOR = 10, /* a call under 1/10 of its line may be just an interrupt */
    MAX_PIECES = 20,         /* bounds the disassembly of a widely inlined function */
};

static sp_error *add_code(struct browser *browser, struct item item)
{
    struct page *page = &browser->page;
    TRY(allocated(item.margin && item.text));
    item.id = NO_ID;
    item.style = item.inclusive
                     ? style_for_share(stacks_percent(&browser->view.stacks, item.inclusive))
                     : STYLE_DIM;
    page->margin_width = MAX(page->margin_width, strlen(item.margin));
    if (!page->items.count ||
        llabs(item.inclusive) > llabs(page->items.items[page->start].inclusive))
        page->start = page->items.count;
    return vec_push(&page->items, item);
}

/* The callee of a line's costliest call, unless that call is minor. `edges` is sorted by cost. */
static uint32_t callee_of(const edge_vec *edges, uint32_t caller, const char *file,
                          const struct listing_row *line)
{
    vec_each (edge, edges)
        if (edge->line == line->number && edge->caller == caller && equal(edge->file, file))
            return line->total &&
                           llabs(edge->value) > llabs(line->total->inclusive) / MINOR_CALL_DIVISOR
                       ? edge->callee
                       : NO_ID;
    return NO_ID;
}

static sp_error *add_line(struct browser *browser, const char *file, const struct listing_row *line,
                          uint32_t callee)
{
    struct arena *arena = &browser->page.arena;
    const char *text = line->text ? line->text : line->number > 0 ? "" : "(no line information)";
    return add_code(
        browser,
        (struct item){
            key_of_text(file, (uint64_t)line->number), callee,
            .self = line->total ? line->total->self : 0,
            .inclusive = line->total ? line->total->inclusive : 0,
            .margin = line->number > 0 ? arena_printf(arena, "%" PRId64, line->number) : "?",
            .text = callee == NO_ID ? text
                                    : arena_printf(arena, "%s  -> %s", text,
                                                   browser->view.stacks.rows.items[callee].name),
            .file = file, .line = line->number});
}

static sp_error *add_listing(struct browser *browser, uint32_t function,
                             const struct listing *listing, const edge_vec *edges)
{
    const struct source_text *source = listing->source;
    TRY(add_text(&browser->page, STYLE_NONE, "%s%s",
                 !*source->path        ? "No line numbers: build with -g, or press a or c."
                 : source->has_changed ? "(modified since recording; lines may be off) "
                 : source->lines.count ? ""
                                       : "(not found; see --source-path) ",
                 source->path));
    vec_each (line, &listing->rows)
        TRY(line->is_gap ? add_text(&browser->page, STYLE_DIM, "  ...")
                         : add_line(browser, source->path, line,
                                    callee_of(edges, function, source->path, line)));
    return NULL;
}

static sp_error *fill_source(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    uint32_t function = page_function(browser, page_state(browser));
    SCOPED_MEMORY line_total_vec lines = {0};
    SCOPED_MEMORY edge_vec edges = {0};
    browser->page = (struct page){.columns = {"Self", "Inclusive", "Source"}};
    TRY(set_function_heading(browser, function));
    TRY(totals_by_line_of(stacks, function, &lines));
    TRY(edges_build_for(stacks, function, &edges, &(bool){false}));
    for (const struct line_total *next = lines.items; lines.count && next <= vec_last(&lines);) {
        SCOPED(listing_free) struct listing listing = {0};
        TRY(listing_query(&browser->sources, &stacks->rows.items[function], &next,
                          lines.items + lines.count, &listing));
        TRY(add_listing(browser, function, &listing, &edges));
    }
    return NULL;
}

static sp_error *scroll_sideways(struct browser *browser, uint32_t key, bool *is_handled)
{
    size_t *column = &page_state(browser)->scroll_x;
    *is_handled = key == PRESS_LEFT || key == PRESS_RIGHT;
    if (*is_handled)
        *column = key == PRESS_RIGHT ? *column + SCROLL_COLUMNS
                                     : *column - MIN(*column, (size_t)SCROLL_COLUMNS);
    return NULL;
}

const struct page_kind source_page = {
    "Enter follow ->  a instructions  c callers  e edit  Esc back",
    .needs_function = true,
    .shows_code = true,
    .fill = fill_source,
    .option = "--source",
    .press = scroll_sideways};

static sp_error *add_source_line(struct browser *browser, const struct instruction_row *row)
{
    const struct source_text *source;
    TRY(sources_get(&browser->sources, row->file, &source));
    const char *text = source_line(source, row->line);
    return add_text(&browser->page, STYLE_GOOD, "%s:%u  %s", base_name(row->file), row->line,
                    text ? skip_blanks(text) : "");
}

static sp_error *add_piece(struct browser *browser, const struct machine_code *code,
                           const struct code_range *piece)
{
    struct page *page = &browser->page;
    SCOPED(instructions_free) struct instructions instructions = {0};
    TRY(instructions_query(code, piece, &instructions));
    if (piece->row != page_function(browser, page_state(browser)))
        TRY(add_text(page, STYLE_BOLD, "Inlined into %s",
                     code->stacks->rows.items[piece->row].name));
    const char *file = "";
    vec_each (row, &instructions.rows) {
        bool is_new_file = !equal(row->file, file);
        if (is_new_file)
            TRY(allocated(file = arena_string(&page->arena, row->file)));
        if (row->line &&
            (is_new_file || row == instructions.rows.items || row->line != row[-1].line))
            TRY(add_source_line(browser, row));
        TRY(add_code(browser,
                     (struct item){key_of_text(piece->module->path, row->address), NO_ID,
                                   .self = row->self, .inclusive = row->inclusive,
                                   .margin = arena_printf(&page->arena, "0x%" PRIx64, row->address),
                                   .text = arena_string(&page->arena, row->text), .file = file,
                                   .line = row->line}));
    }
    return NULL;
}

static sp_error *fill_instructions(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    uint32_t function = page_function(browser, page_state(browser));
    SCOPED_TEXT pattern = {0};
    SCOPED(machine_code_free) struct machine_code code = {0};
    browser->page = (struct page){.columns = {"Self", "Inclusive", "Instruction"}};
    add_pattern_for(&pattern, &stacks->rows.items[function]);
    TRY(text_check(&pattern));
    TRY(set_function_heading(browser, function));
    TRY(machine_code_query(stacks, &browser->load->read.paths, text_string(&pattern),
                           &browser->view.warnings, &code));
    for (size_t i = 0; i < MIN(code.ranges.count, (size_t)MAX_PIECES); i++)
        TRY(add_piece(browser, &code, &code.ranges.items[i]));
    return code.ranges.count > MAX_PIECES
               ? add_text(&browser->page, STYLE_DIM,
                          "Inlined into %zu more functions; p shows the command to list them.",
                          code.ranges.count - MAX_PIECES)
               : NULL;
}

const struct page_kind instructions_page = {"s source  c callers  e edit  Esc back",
                                            .needs_function = true,
                                            .shows_code = true,
                                            .fill = fill_instructions,
                                            .option = "--asm",
                                            .press = scroll_sideways};
