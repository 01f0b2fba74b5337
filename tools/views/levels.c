#include "levels.h"

#include "strips.h"

#include "tools/common/shorten.h"

#define LEVELS "_.:-=+*#"

static const struct sheet_column columns[] = {
    {"", COLUMN_WORD, AS_TEXT, .field = FIELD(entry, name)},
    {"Peak", COLUMN_NUMBER, AS_TEXT, .field = FIELD(strip_row, total)},
    {"", COLUMN_STRIP, AS_TEXT, .field = NAMED_FIELD(LEVELS_FIELD, strip_row, symbols)},
};

void begin_level_chart(struct sheet *sheet)
{
    sheet_begin_table(sheet,
                      (struct sheet_table){COLUMNS(columns), .row_size = sizeof(struct strip_row)});
}

size_t level_chart_width(const struct report *report)
{
    return chart_width(report, strip_label_width(report->width) + TOTAL_WIDTH + 2);
}

static void add_row(struct report *report, const struct row *function, const char *label,
                    const char *peak, const char *symbols, enum style style)
{
    struct sheet *sheet = &report->sheet;
    size_t width = strip_label_width(report->width);
    SCOPED_TEXT plain = {0};
    SCOPED_TEXT padded = {0};
    text_add_escaped(&plain, label, ESCAPE_PLAIN);
    add_shortened(&padded, text_string(&plain), width);
    text_printf(&padded, "%*s", (int)(width - MIN(display_width(text_string(&padded)), width)), "");
    struct strip_row row = {function ? entry_for(function, 0, 0) : (struct entry){0},
                            sheet_printf(sheet, "%*s", TOTAL_WIDTH, peak), symbols};
    row.entry.name = text_string(&padded);
    row.entry.style = style;
    sheet_show_row(sheet, &row.entry);
    sheet->failed |= plain.failed || padded.failed;
}

void add_chart_line(struct report *report, const char *text)
{
    add_row(report, NULL, "", "", text, STYLE_DIM);
}

void add_level_row(struct report *report, const struct row *function, const char *label,
                   const double *cells, const char *unit, int height)
{
    enum { STEPS = sizeof LEVELS - 1 };
    size_t width = report->sheet.chart.width;
    double peak = 0;
    for (size_t i = 0; i < width; i++)
        peak = fmax(peak, cells[i]);
    for (int line = height - 1; line >= 0; line--) {
        SCOPED_TEXT symbols = {0};
        for (size_t i = 0; i < width; i++) {
            double level =
                ceil((peak > 0 ? cells[i] / peak * height : 0) * STEPS - 0.01) - 1 - line * STEPS;
            text_printf(&symbols, "%c",
                        isnan(cells[i]) || (line && level < 0)
                            ? ' '
                            : LEVELS[(size_t)fmin(fmax(level, 0), STEPS - 1)]);
        }
        bool is_top = line == height - 1;
        add_row(report, function, is_top ? label : "", is_top ? format_value(peak, unit).text : "",
                text_string(&symbols), STYLE_NONE);
        report->sheet.failed |= symbols.failed;
    }
}

void add_level_caption(struct sheet *sheet)
{
    sheet_caption(sheet,
                  "A cell is %s. " LEVELS " rise from nothing to the row's peak; a blank was not "
                  "recorded.",
                  format_value(sheet->chart.cell_us * NS_PER_US, "nanoseconds").text);
}
