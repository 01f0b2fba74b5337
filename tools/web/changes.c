/* A comparison's conclusions, and the tested change of every function and line. */
#include "parts.h"
#include "sheets.h"

#include "tools/views/changes.h"

static void put_change(FILE *stream, const struct change_row *row)
{
    fprintf(stream, "[%.17g,%.17g,%.17g,\"%s\",\"%s\"]", row->base, row->new, row->margin,
            row->verdict, style_name(row->entry.style));
}

static void put_function_changes(const struct page *page, struct sheet *verdicts,
                                 enum cost_kind kind)
{
    const struct page_comparison *diff = page->request->diff;
    put_string(page->stream, kind ? ",\n{\"subject\":" : "\n{\"subject\":", changes_subject(kind));
    fputs(",\"rows\":[", page->stream);
    for (size_t i = 0; i < diff->comparison->functions.count; i++) {
        struct change_row row = function_change_row(verdicts, &diff->comparison->functions.items[i],
                                                    &diff->changes->of[kind].items[i]);
        fputs(i ? "," : "", page->stream);
        put_change(page->stream, &row);
    }
    fputs("]}", page->stream);
}

static sp_error *put_line_changes(struct page *page, struct sheet *verdicts)
{
    SCOPED(line_changes_free) struct line_changes by_line = {0};
    struct line_match *match = &by_line.match;
    TRY(changes_of_all_lines(page->layout.comparison, &page->request->load->sources, &by_line));
    for (size_t i = 0; i < match->lines.count; i++) {
        const struct matched_line *line = &match->lines.items[i];
        struct change_row row = line_change_row(verdicts, line, &by_line.changes.items[i]);
        const char *text = page->request->has_source ? line->text : "";
        const struct source_text *source;
        uint32_t file;
        if (*text) {
            TRY(sources_get(&match->sources[line->lines[NEW] ? NEW : BASE], line->file, &source));
            TRY(note_embedded(page, source));
        }
        TRY(intern_string(&page->layout.strings, line->file, &file));
        fprintf(page->stream, "%s[%u,%u,%" PRId64 ",%" PRId64 ",%d", i ? "," : "", line->function,
                file, line->lines[BASE], line->lines[NEW], line->is_inferred);
        put_code(page->stream, ",", text);
        fputs(",", page->stream);
        put_change(page->stream, &row);
        fputs("]", page->stream);
    }
    return page->request->has_source
               ? warn_of_unverified_sources(&page->own_warnings, &match->sources[BASE])
               : NULL;
}

sp_error *put_comparison(struct page *page)
{
    const struct page_comparison *diff = page->request->diff;
    const struct design *design = &diff->comparison->design;
    SCOPED(sheet_free) struct sheet verdicts = {0};
    FILE *stream = page->stream;
    fprintf(stream,
            ",\n\"comparison\":{\"shown\":%d,\"cause\":%d,\"runs\":[%.17g,%.17g],\"conclusions\":",
            diff->changes->shown, (int)diff->cause, design->sides[BASE].runs,
            design->sides[NEW].runs);
    TRY(put_blocks(page, diff->conclusions, false));
    fputs(",\n\"order\":[", stream);
    vec_each (function, &diff->changes->order)
        fprintf(stream, "%s%u", function == diff->changes->order.items ? "" : ",", *function);
    fputs("],\"changes\":[", stream);
    put_function_changes(page, &verdicts, COST_SELF);
    put_function_changes(page, &verdicts, COST_INCLUSIVE);
    fputs("],\n\"lines\":[", stream);
    TRY(put_line_changes(page, &verdicts));
    fputs("]}", stream);
    return sheet_check(&verdicts);
}
