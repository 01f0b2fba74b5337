/* --flat and --inclusive: one row for each function. */
#include "idle.h"
#include "live_tables.h"

#include "libsample/analysis/report/flat.h"
#include "libsample/analysis/report/startup.h"
#include "libsample/profile/conventions.h"

struct function_row {
    struct entry entry;
    double self_error, inclusive_error;   /* in the metric's unit */
    double self_points, inclusive_points; /* the same in percentage points */
    const char *offset;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(entry, line), FIELD(function_row, self_error),
                                    FIELD(function_row, inclusive_error),
                                    FIELD(function_row, offset)};

static const struct sheet_column columns[] = {
    COST_COLUMNS("Self", COLUMN_NUMBER, COLUMN_NUMBER, self),
    {"+/-", COLUMN_DETAIL, AS_POINTS, FIELD(function_row, self_points), .needs_values = true},
    COST_COLUMNS("Inclusive", COLUMN_SECONDARY, COLUMN_SECONDARY, inclusive),
    {"+/-", COLUMN_DETAIL, AS_POINTS, FIELD(function_row, inclusive_points), .needs_values = true},
    {"Offset", COLUMN_WORD, AS_TEXT, FIELD(function_row, offset), .needs_values = true},
    NAME_COLUMN(NULL),
    PLACE_COLUMN("Where", COLUMN_OPTIONAL),
};

const struct column_list function_columns = COLUMNS(columns);

/* A narrow table keeps the sorted columns, and the place if that is what tells rows apart. */
static void begin_functions(struct report *report, bool by_inclusive)
{
    static const char *const subjects[] = {"Function", "Function", "File", "Library", "Function"};
    int granularity = report->request.granularity;
    struct sheet_column adapted[COUNT_OF(columns)];
    struct column_list list = COLUMNS(adapted);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        enum column_kind kind = columns[i].kind;
        adapted[i] = columns[i];
        if (by_inclusive && kind <= COLUMN_SECONDARY)
            adapted[i].kind = kind == COLUMN_NUMBER ? COLUMN_SECONDARY : COLUMN_NUMBER;
        if (granularity != BY_FUNCTION && kind == COLUMN_OPTIONAL)
            adapted[i].kind = COLUMN_WORD;
    }
    list.count -= granularity == BY_FILE || granularity == BY_LIBRARY;
    sheet_set_keys(&report->sheet, keys);
    report->sheet.key_count -= granularity != BY_ADDRESS;
    begin_table(&report->sheet, &report->view->stacks, function_row, list,
                .subject = subjects[granularity]);
}

static void add_functions(struct report *report, const struct flat *flat)
{
    const struct stacks *stacks = &report->view->stacks;
    bool is_sampled = stacks->precision == PRECISION_SAMPLED;
    double per_point = fabs((double)stacks->total) / 100;
    vec_each (total, &flat->rows) {
        char offset[24] = "";
        const struct row *function = &stacks->rows.items[total->row];
        struct function_row row = {entry_for(function, total->self, total->inclusive),
                                   round(per_point * total->self_error),
                                   round(per_point * total->inclusive_error),
                                   is_sampled && total->self ? total->self_error : NAN,
                                   is_sampled && total->inclusive ? total->inclusive_error : NAN,
                                   offset};
        if (report->request.granularity == BY_ADDRESS)
            snprintf(offset, sizeof offset, "0x%" PRIx64, function->address);
        row.entry.style = style_for_cost(stacks, total->self);
        row.entry.is_line = report->request.granularity != BY_FUNCTION;
        sheet_add_row(&report->sheet, &row.entry);
    }
    if (flat->rows.count && is_sampled)
        sheet_caption(
            &report->sheet, "%s",
            stacks->kind == METRIC_KIND_HEAP
                ? "+/- is the amount's sampling error, in percent of the total (95% confidence)."
                : "+/- is the share's sampling error, in percentage points (95% confidence).");

    if (flat->unlisted)
        sheet_omission(&report->sheet, "%zu more rows have %.1f%% self", flat->unlisted,
                       stacks_percent(stacks, flat->unlisted_self));
}

static void describe_threads(struct report *report, const struct idle_threads *idle)
{
    const struct stacks *stacks = &report->view->stacks;
    mention_idle_threads(&report->sheet, stacks, idle);
    if (stacks->kind == METRIC_KIND_WALL &&
        metric_named(stacks->profile, METRIC_ELAPSED) != SIZE_MAX)
        sheet_sentence(
            &report->sheet, STYLE_DIM,
            "This is the sum of all threads; --metric elapsed shows what the run waited for.");
}

/* Cuts a table of all rows to its first `limit` that are not startup code. */
static sp_error *omit_startup(const struct stacks *stacks, size_t limit, struct flat *flat,
                              bool *has_omitted)
{
    SCOPED_MEMORY row_flags is_startup = {0};
    TRY(startup_rows_find(stacks, &is_startup));
    size_t listed = 0;
    vec_each (row, &flat->rows) {
        if (listed == limit) {
            flat->unlisted++;
            flat->unlisted_self += row->self;
        } else if (!is_startup.items[row->row]) {
            flat->rows.items[listed++] = *row;
        } else {
            *has_omitted = true;
        }
    }
    flat->rows.count = listed;
    return NULL;
}

static sp_error *fill_functions(struct report *report, bool by_inclusive)
{
    const struct stacks *stacks = &report->view->stacks;
    int granularity = report->request.granularity;
    SCOPED(flat_free) struct flat flat = {0};
    SCOPED(idle_threads_free) struct idle_threads idle = {0};
    size_t limit = row_limit(report, DEFAULT_ROWS);
    bool has_omitted = false, omits_startup = wants_summary(report) && by_inclusive &&
                                              granularity != BY_FILE && granularity != BY_LIBRARY;
    TRY(find_idle_threads(report, stacks, &idle));
    TRY(flat_query_without(stacks, idle.has_sample.items, by_inclusive,
                           omits_startup ? SIZE_MAX : limit, &flat));
    if (omits_startup)
        TRY(omit_startup(stacks, limit, &flat, &has_omitted));
    begin_functions(report, by_inclusive);
    add_functions(report, &flat);
    if (has_omitted)
        sheet_omission(&report->sheet, "Process and thread startup code is left out");
    describe_threads(report, &idle);
    return NULL;
}

static sp_error *fill_flat(struct report *report)
{
    return fill_functions(report, false);
}

static sp_error *fill_inclusive(struct report *report)
{
    return fill_functions(report, true);
}

const struct view_kind flat_view = {"flat", "Functions", "functions by self cost", fill_flat,
                                    .key = 'f'};
const struct view_kind inclusive_view = {"inclusive", "Inclusive",
                                         "functions by inclusive cost: self plus callees",
                                         .fill = fill_inclusive};
