#include "changes.h"

/* clang-format off */
#define CHANGE_COLUMNS                                                                        \
    {"Base", COLUMN_DETAIL, AS_TOTAL, .field = FIELD(change_row, base)},                      \
    {"New", COLUMN_NUMBER, AS_TOTAL, .field = FIELD(change_row, new)},                        \
    {"Change", COLUMN_NUMBER, AS_CHANGE, .field = FIELD(change_row, change)},                 \
    {"+/-", COLUMN_DETAIL, AS_TOTAL, FIELD(change_row, margin), .needs_values = true},        \
    {"Verdict", COLUMN_NUMBER, AS_TEXT, FIELD(change_row, verdict), .needs_values = true}
/* clang-format on */

static const struct sheet_column by_function[] = {CHANGE_COLUMNS, NAME_COLUMN(NULL),
                                                  PLACE_COLUMN("Where", COLUMN_OPTIONAL)};

static const struct sheet_column by_line[] = {
    CHANGE_COLUMNS,
    {"Base line", COLUMN_DETAIL, AS_COUNT, .field = FIELD(change_row, base_line)},
    {"Line", COLUMN_NUMBER, AS_COUNT, .field = FIELD(entry, line)},
    {"Source (inclusive)", COLUMN_CODE, AS_TEXT, .field = FIELD(change_row, text)},
};

const struct column_list function_change_columns = COLUMNS(by_function),
                         line_change_columns = COLUMNS(by_line);

enum style style_of_change(const struct change *change)
{
    return change->verdict == VERDICT_INCREASE   ? STYLE_HOT
           : change->verdict == VERDICT_DECREASE ? STYLE_GOOD
                                                 : STYLE_DIM;
}

const char *changes_subject(enum cost_kind kind)
{
    return kind == COST_INCLUSIVE ? "Function (inclusive)" : "Function (self)";
}

static const char *presence(bool is_in_base, bool is_in_new)
{
    return !is_in_base ? "added" : !is_in_new ? "removed" : "";
}

const char *presence_of(const struct compared_function *function)
{
    return presence(function->is_in[BASE], function->is_in[NEW]);
}

static struct change_row row_of(struct sheet *sheet, struct entry entry,
                                const struct change *change, const char *only_in)
{
    double growth = growth_of(change);
    const char *verdict =
        change->verdict == VERDICT_NOISE ? "noise"
        : *only_in                       ? only_in
        : change->base <= 0
            ? "from 0"
            : sheet_printf(sheet, "%+.1f%%", 100 * (change->new / change->base - 1));
    entry.style = style_of_change(change);
    return (struct change_row){entry,
                               change->base,
                               change->new,
                               growth,
                               fmax(change->high - growth, growth - change->low),
                               .verdict = verdict};
}

struct change_row function_change_row(struct sheet *sheet, const struct compared_function *function,
                                      const struct change *change)
{
    return row_of(sheet, entry_for(&function->row, 0, 0), change, presence_of(function));
}

struct change_row line_change_row(struct sheet *sheet, const struct matched_line *line,
                                  const struct change *change)
{
    struct change_row row =
        row_of(sheet, (struct entry){.file = line->file, .line = line->lines[NEW]}, change,
               presence(line->lines[BASE], line->lines[NEW]));
    row.base_line = line->lines[BASE];
    row.text = line->text;
    return row;
}
