/* --asm: each instruction's cost, between the source lines that it came from. */
#include "report.h"

#include "libsample/analysis/source/instructions.h"

enum { DEFAULT_FUNCTIONS = 5, INSTRUCTION_INDENT = 2 };

struct code_row {
    struct entry entry;
    const char *address, *text;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(entry, line), FIELD(code_row, address),
                                    FIELD(code_row, text)};

static const struct sheet_column columns[] = {
    COST_COLUMNS("Self", COLUMN_DETAIL, COLUMN_NUMBER, self),
    COST_COLUMNS("Inclusive", COLUMN_DETAIL, COLUMN_NUMBER, inclusive),
    {"Address", COLUMN_NUMBER, AS_TEXT, .field = FIELD(code_row, address)},
    {"Instruction", COLUMN_CODE, AS_TEXT, .field = FIELD(code_row, text)},
};

static sp_error *add_source_line(struct report *report, const struct row *function,
                                 const struct instruction_row *place)
{
    const struct source_text *source;
    SCOPED_TEXT line = {0};
    TRY(sources_get(report->sources, place->file, &source));
    text_printf(&line, "%s:%u  %s", base_name(place->file), place->line,
                skip_blanks(source_line(source, place->line) ?: ""));
    struct code_row row = {
        {function, .file = place->file, .line = place->line, .style = STYLE_DIM, .is_line = true},
        .text = text_string(&line)};
    sheet_show_row(&report->sheet, &row.entry);
    return text_check(&line);
}

static sp_error *add_range(struct report *report, const struct machine_code *code,
                           const struct code_range *range)
{
    const struct stacks *stacks = code->stacks;
    const struct row *function = &stacks->rows.items[range->row];
    SCOPED(instructions_free) struct instructions instructions = {0};
    TRY(instructions_query(code, range, &instructions));
    add_function_heading(report, range->row, &range->total);
    begin_table(&report->sheet, stacks, code_row, COLUMNS(columns));
    vec_each (at, &instructions.rows) {
        if (at->line && (at == instructions.rows.items || at->line != at[-1].line ||
                         !equal(at->file, at[-1].file)))
            TRY(add_source_line(report, function, at));
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, at->address);
        struct code_row row = {{function, NULL, at->file, at->line, at->self, at->inclusive,
                                style_for_cost(stacks, at->inclusive), INSTRUCTION_INDENT,
                                .is_line = true},
                               address,
                               at->text};
        sheet_add_row(&report->sheet, &row.entry);
    }
    return NULL;
}

static sp_error *fill_assembly(struct report *report)
{
    SCOPED(machine_code_free) struct machine_code code = {0};
    TRY(machine_code_query(&report->view->stacks, &report->load->read.paths,
                           report->request.argument, report->warnings, &code));
    size_t shown = MIN(code.ranges.count, section_limit(report, DEFAULT_FUNCTIONS));
    sheet_set_keys(&report->sheet, keys);
    for (size_t i = 0; i < shown; i++)
        TRY(add_range(report, &code, &code.ranges.items[i]));
    sheet_more(&report->sheet, code.ranges.count - shown, "functions match");
    return warn_of_sources(report->warnings, report->sources);
}

const struct view_kind assembly_view = {
    "asm",         "Instructions",  "the instructions of the matching functions; needs the binary",
    fill_assembly, TAKES_FUNCTIONS, .key = 'a'};
