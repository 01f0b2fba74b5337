/* --asm: each instruction's cost, between the source lines that it came from. */
#include "report.h"

#include "libsample/analysis/source/instructions.h"

enum { DEFAULT_FUNCTIONS = 5 };

static sp_error *add_source_line(struct sources *sources, struct table *table,
                                 const struct instruction_row *place)
{
    const struct source_text *source;
    SCOPED_TEXT line = {0};
    TRY(sources_get(sources, place->file, &source));
    const char *text = source_line(source, place->line);
    text_printf(&line, "%s:%u  %s", base_name(place->file), place->line,
                text ? skip_blanks(text) : "");
    table_row(table, STYLE_DIM);
    for (size_t i = 1; i < table->column_count; i++)
        table_name(table, 0, "");
    table_code(table, text_string(&line));
    return NULL;
}

static sp_error *write_table(const struct report *report, struct sources *sources,
                             const struct instructions *instructions)
{
    static const struct column columns[] = {
        {"Self", COLUMN_DETAIL},  {"share", COLUMN_NUMBER},   {"Inclusive", COLUMN_DETAIL},
        {"share", COLUMN_NUMBER}, {"Address", COLUMN_NUMBER}, {"Instruction", COLUMN_CODE}};
    SCOPED_TABLE(table, columns);
    const struct stacks *stacks = &report->view.stacks;
    vec_each (row, &instructions->rows) {
        if (row->line && (row == instructions->rows.items || row->line != row[-1].line ||
                          !equal(row->file, row[-1].file)))
            TRY(add_source_line(sources, &table, row));
        table_row(&table, style_for_share(stacks_percent(stacks, row->inclusive)));
        table_share(&table, stacks, row->self);
        table_share(&table, stacks, row->inclusive);
        table_cell(&table, "0x%" PRIx64, row->address);
        table_name(&table, 2, row->text);
    }
    return table_print(&table, &report->terminal);
}

static void write_records(struct records *records, const struct row *function,
                          const struct instructions *instructions)
{
    vec_each (row, &instructions->rows) {
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, row->address);
        record_row(records, function, row->file, row->self, row->inclusive);
        record_integer(records, row->line);
        record_text(records, address);
        record_text(records, row->text);
    }
}

sp_error *show_assembly(struct report *report, const char *regex)
{
    const struct stacks *stacks = &report->view.stacks;
    SCOPED(sources_free)
    struct sources sources = {.profile = stacks->profile, .paths = &report->load->sources};
    SCOPED(machine_code_free) struct machine_code code = {0};
    TRY(machine_code_query(stacks, &report->load->read.paths, regex, &report->view.warnings,
                           &code));
    size_t shown = MIN(code.ranges.count, report_limit(report, DEFAULT_FUNCTIONS));
    report_begin(report);
    struct records records = {0};
    if (report->format != FORMAT_TEXT)
        records = report_records(report, ROW_KEYS ",line,address,text");
    for (size_t i = 0; i < shown; i++) {
        const struct code_range *piece = &code.ranges.items[i];
        SCOPED(instructions_free) struct instructions instructions = {0};
        TRY(instructions_query(&code, piece, &instructions));
        if (records.stream) {
            write_records(&records, &stacks->rows.items[piece->row], &instructions);
            continue;
        }
        report_function_heading(report, piece->row, &piece->total);
        TRY(write_table(report, &sources, &instructions));
    }
    report_more(report, code.ranges.count - shown, " functions match");
    return warn_of_sources(&report->view.warnings, &sources);
}
