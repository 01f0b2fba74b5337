/* One function's source, and its instructions. Both open on their hottest row. */
#include "browser.h"
#include "screen.h"

#include "libsample/analysis/report/edges.h"
#include "libsample/analysis/select/pattern.h"
#include "libsample/analysis/source/instructions.h"
#include "libsample/analysis/source/listing.h"

enum { SIDEWAYS_STEP = 8 };

static sp_error *add_code(struct browser *browser, struct item item)
{
    struct sheet *sheet = &browser->sheet;
    TRY(allocated(item.margin && item.text));
    item.id = NO_ID;
    item.style = item.inclusive
                     ? style_for_share(stacks_percent(&browser->view.stacks, item.inclusive))
                     : STYLE_DIM;
    sheet->margin_width = MAX(sheet->margin_width, strlen(item.margin));
    if (!sheet->items.count ||
        llabs(item.inclusive) > llabs(sheet->items.items[sheet->start].inclusive))
        sheet->start = sheet->items.count;
    return vec_push(&sheet->items, item);
}

/* The costliest call from a line, unless it is as slight as an interrupt. Edges come by cost. */
static uint32_t callee_of(const edge_vec *edges, uint32_t caller, const char *file,
                          const struct listing_row *line)
{
    enum { SLIGHTEST_PART = 10 };
    vec_each (edge, edges)
        if (edge->line == line->number && edge->caller == caller && equal(edge->file, file))
            return line->total &&
                           llabs(edge->value) > llabs(line->total->inclusive) / SLIGHTEST_PART
                       ? edge->callee
                       : NO_ID;
    return NO_ID;
}

static sp_error *add_line(struct browser *browser, const char *file, const struct listing_row *line,
                          uint32_t callee)
{
    struct arena *arena = &browser->sheet.arena;
    const char *text = line->text         ? line->text
                       : line->number > 0 ? ""
                                          : "(code that the compiler gave no line)";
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

static sp_error *add_listing(struct browser *browser, uint32_t subject,
                             const struct listing *listing, const edge_vec *edges)
{
    const struct source_text *source = listing->source;
    TRY(add_prose(&browser->sheet, STYLE_NONE, "%s%s",
                  !*source->path ? "No line numbers; those come from building with -g. Try a or c."
                  : source->has_changed ? "(changed since; lines may be off) "
                  : source->lines.count ? ""
                                        : "(not found; see --source-path) ",
                  source->path));
    vec_each (line, &listing->rows)
        TRY(line->is_gap ? add_prose(&browser->sheet, STYLE_DIM, "  ...")
                         : add_line(browser, source->path, line,
                                    callee_of(edges, subject, source->path, line)));
    return NULL;
}

static sp_error *fill_source(struct browser *browser)
{
    const struct stacks *stacks = &browser->view.stacks;
    uint32_t subject = browser_subject(browser);
    SCOPED_MEMORY line_total_vec lines = {0};
    SCOPED_MEMORY edge_vec edges = {0};
    browser->sheet = (struct sheet){.columns = {"In itself", "With callees", "Source"}};
    TRY(head_with_function(browser, subject));
    TRY(totals_by_line_of(stacks, subject, &lines));
    TRY(edges_build_for(stacks, subject, &edges, &(bool){false}));
    for (const struct line_total *next = lines.items; lines.count && next <= vec_last(&lines);) {
        SCOPED_LISTING listing = {0};
        TRY(listing_query(&browser->sources, &stacks->rows.items[subject], &next,
                          lines.items + lines.count, &listing));
        TRY(add_listing(browser, subject, &listing, &edges));
    }
    return NULL;
}

static sp_error *scroll_sideways(struct browser *browser, uint32_t key, bool *is_taken)
{
    size_t *column = &place_of(browser)->column;
    *is_taken = key == PRESS_LEFT || key == PRESS_RIGHT;
    if (*is_taken)
        *column = key == PRESS_RIGHT ? *column + SIDEWAYS_STEP
                                     : *column - MIN(*column, (size_t)SIDEWAYS_STEP);
    return NULL;
}

const struct page_kind source_page = {
    "Enter follow ->  a instructions  c callers  e edit  Esc back", true, fill_source, "--source",
    .press = scroll_sideways};

static sp_error *add_source_line(struct browser *browser, const struct instruction_row *row)
{
    const struct source_text *source;
    TRY(sources_get(&browser->sources, row->file, &source));
    const char *text = source_line(source, row->line);
    return add_prose(&browser->sheet, STYLE_GOOD, "%s:%u  %s", base_name(row->file), row->line,
                     text ? skip_blanks(text) : "");
}

static sp_error *add_piece(struct browser *browser, const struct machine_code *code,
                           const struct piece *piece)
{
    struct sheet *sheet = &browser->sheet;
    SCOPED_INSTRUCTIONS instructions = {0};
    TRY(instructions_query(code, piece, &instructions));
    if (piece->row != browser_subject(browser))
        TRY(add_prose(sheet, STYLE_BOLD, "Within %s", code->stacks->rows.items[piece->row].name));
    const char *file = "";
    vec_each (row, &instructions.rows) {
        bool is_new_file = !equal(row->file, file);
        if (is_new_file)
            TRY(allocated(file = arena_string(&sheet->arena, row->file)));
        if (row->line &&
            (is_new_file || row == instructions.rows.items || row->line != row[-1].line))
            TRY(add_source_line(browser, row));
        TRY(add_code(browser, (struct item){
                                  key_of_text(piece->module->path, row->address), NO_ID,
                                  .self = row->self, .inclusive = row->inclusive,
                                  .margin = arena_printf(&sheet->arena, "0x%" PRIx64, row->address),
                                  .text = arena_string(&sheet->arena, row->text), .file = file,
                                  .line = row->line}));
    }
    return NULL;
}

static sp_error *fill_instructions(struct browser *browser)
{
    enum { MOST_PIECES = 20 };
    const struct stacks *stacks = &browser->view.stacks;
    uint32_t subject = browser_subject(browser);
    SCOPED_TEXT pattern = {0};
    SCOPED_MACHINE_CODE code = {0};
    browser->sheet = (struct sheet){.columns = {"In itself", "With callees", "Instruction"}};
    add_pattern_for(&pattern, &stacks->rows.items[subject]);
    TRY(text_check(&pattern));
    TRY(head_with_function(browser, subject));
    TRY(machine_code_query(stacks, &browser->load->read.paths, text_string(&pattern),
                           &browser->view.warnings, &code));
    for (size_t i = 0; i < MIN(code.pieces.count, (size_t)MOST_PIECES); i++)
        TRY(add_piece(browser, &code, &code.pieces.items[i]));
    return code.pieces.count > MOST_PIECES
               ? add_prose(&browser->sheet, STYLE_DIM,
                           "It is in %zu more functions; p shows how to list them.",
                           code.pieces.count - MOST_PIECES)
               : NULL;
}

const struct page_kind instructions_page = {"s source  c callers  e edit  Esc back", true,
                                            fill_instructions, "--asm", .press = scroll_sideways};
