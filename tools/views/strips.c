#include "strips.h"

#include "tools/common/shorten.h"

#include <ctype.h>

enum { LETTERS = 26, CELLS_PER_TICK = 10 };

char symbol_of_key(const struct activity *activity, uint32_t key)
{
    bool is_wait = activity->legend.items[key].is_wait;
    int letter = 0;
    for (uint32_t i = 0; i < key && letter < LETTERS; i++)
        letter += activity->legend.items[i].is_wait == is_wait;
    if (letter == LETTERS)
        return is_wait ? '-' : '*';
    return (char)((is_wait ? 'a' : 'A') + letter);
}

char symbol_of_cell(const struct activity *activity, const struct strip *strip, size_t cell,
                    sp_metric metric)
{
    const struct cell *own = &strip->cells[cell];
    if (own->key == NO_ID)
        return ' ';
    bool is_mostly_empty =
        equal(metric.unit, "nanoseconds") && own->value < activity->cell_us * NS_PER_US / 5;
    return is_mostly_empty ? '.' : symbol_of_key(activity, own->key);
}

enum style style_of_key(const struct activity *activity, uint32_t key)
{
    static const enum style styles[] = {STYLE_HOT, STYLE_GOOD, STYLE_WARM, STYLE_BOLD, STYLE_NONE};
    if (key == NO_ID)
        return STYLE_NONE;
    return activity->legend.items[key].is_wait ? STYLE_DIM : styles[key % COUNT_OF(styles)];
}

void describe_chart(struct chart *chart, const struct stacks *stacks,
                    const struct activity *activity)
{
    *chart = (struct chart){activity->start_us, activity->cell_us, .width = activity->width};
    for (uint32_t key = 0; key < activity->legend.count; key++) {
        char symbol = symbol_of_key(activity, key);
        if (isalpha(symbol))
            chart->symbols[(int)symbol] = (struct symbol_meaning){
                &stacks->rows.items[activity->legend.items[key].row], style_of_key(activity, key)};
    }
}

void add_legend_row(struct sheet *sheet, const struct stacks *stacks,
                    const struct activity *activity, uint32_t key)
{
    const struct legend_entry *entry = &activity->legend.items[key];
    char symbol = symbol_of_key(activity, key);
    if (!isalpha(symbol))
        return;
    struct legend_row row = {entry_for(&stacks->rows.items[entry->row], llround(entry->value), 0),
                             sheet_printf(sheet, "%c%s", symbol, entry->is_wait ? " waits" : "")};
    row.entry.style = style_of_key(activity, key);
    sheet_show_row(sheet, &row.entry);
}

void add_axis(struct text *line, const struct activity *activity)
{
    double min_step = CELLS_PER_TICK * activity->cell_us, step = pow(10, floor(log10(min_step)));
    step *= step >= min_step ? 1 : 2 * step >= min_step ? 2 : 5 * step >= min_step ? 5 : 10;
    int decimals = (int)fmin(fmax(6 - floor(log10(step)), 0), 6);
    size_t origin = line->chars.count;
    for (int64_t tick = (int64_t)ceil((double)activity->start_us / step); !line->failed; tick++) {
        double time = (double)tick * step;
        size_t cell = (size_t)fmax((time - (double)activity->start_us) / activity->cell_us, 0),
               used = line->chars.count - origin;
        char label[32];
        size_t size = (size_t)snprintf(label, sizeof label, "|%.*fs", decimals, time / 1e6);
        if (cell + size > activity->width)
            return;
        if (cell >= used)
            text_printf(line, "%*s%s", (int)(cell - used), "", label);
    }
}

void add_strip_label(struct text *line, const struct strip *strip, size_t width)
{
    SCOPED_TEXT name = {0};
    char number[32];
    size_t origin = line->chars.count,
           size = (size_t)(strip->lane_count > 1
                               ? snprintf(number, sizeof number, " x%zu", strip->lane_count)
                               : snprintf(number, sizeof number, " %" PRId64, strip->lane->tid));
    text_add_escaped(&name, strip->is_mixed ? "[others]" : strip->label, ESCAPE_PLAIN);
    bool has_room = display_width(text_string(&name)) + size <= width ||
                    (strip->lane_count > 1 && size < width);
    add_shortened(line, text_string(&name), width - (has_room ? size : 0));
    text_add(line, has_room ? number : "");
    size_t used = display_width(text_string(line) + (line->failed ? 0 : origin));
    text_printf(line, "%*s", (int)(width - MIN(used, width)), "");
}
