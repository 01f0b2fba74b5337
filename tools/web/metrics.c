/* Each metric's title, warnings and views. */
#include "parts.h"
#include "sheets.h"

#include "libsample/analysis/report/startup.h"
#include "libsample/analysis/timeline/idle_threads.h"
#include "tools/common/advice.h"
#include "tools/views/growth.h"

enum { HEAP_CELLS = 1000 }; /* about one for each pixel */

/* Each view's sheet, or the reason why there is none. */
static sp_error *put_views(struct page *page, size_t metric)
{
    SCOPED_TEXT reason = {0};
    const char *separator = "";
    fputs(",\"sheets\":{", page->stream);
    vec_each (own, &page->reports.list) {
        if (own->metric != metric)
            continue;
        fprintf(page->stream, "%s\n\"%s\":", separator, own->key);
        separator = ",";
        if (own->error)
            put_string(page->stream, "", advised_error(&reason, own->error));
        else
            TRY(put_sheet(page, &own->report, !own->is_live));
        vec_each (source, &own->sources.texts)
            if ((*source)->lines.count)
                TRY(note_embedded(page, *source));
    }
    fputs("}", page->stream);
    return NULL;
}

/* What the function table leaves out, as in a report. */
static sp_error *put_omitted(struct page *page, const struct view *view)
{
    const struct stacks *stacks = &view->stacks;
    SCOPED_MEMORY row_flags is_startup = {0};
    SCOPED(idle_threads_free) struct idle_threads idle = {0};
    SCOPED_MEMORY bool *is_listed = NULL;
    TRY(allocate(is_listed, page->layout.labels.sets.keys.count));
    TRY(startup_rows_find(stacks, &is_startup));
    if (!filters_pick_samples(&view->options.filters))
        TRY(idle_threads_find(stacks, &idle));
    fputs(",\"startup\":[", page->stream);
    for (size_t row = 0, count = 0; row < is_startup.count; row++)
        if (is_startup.items[row])
            fprintf(page->stream, "%s%zu", count++ ? "," : "", row);
    fputs("],\"idleSets\":[", page->stream);
    for (size_t i = 0, count = 0; i < idle.has_sample.count; i++) {
        uint32_t set = page->layout.label_ids.items[stacks_sample(stacks, i).labels];
        if (idle.has_sample.items[i] && !is_listed[set])
            fprintf(page->stream, "%s%u", count++ ? "," : "", set);
        is_listed[set] |= idle.has_sample.items[i];
    }
    fputs("]", page->stream);
    return NULL;
}

/* A missing source file affects only its listing, so it ranks below what affects the figures. */
static void put_all_warnings(const struct page *page, const struct warnings *warnings)
{
    bool is_first = true;
    fputs(",\"warnings\":[", page->stream);
    put_warnings(page->stream, warnings, false, &is_first);
    put_warnings(page->stream, &page->own_warnings, false, &is_first);
    put_warnings(page->stream, warnings, true, &is_first);
    fputs("]", page->stream);
}

static sp_error *put_report(struct page *page, size_t metric)
{
    const struct view *view = &page->reports.views.items[metric];
    SCOPED(sheet_free) struct sheet notes = {0};
    add_metric_notes(&notes, &view->stacks);
    put_string(page->stream, ",\"heading\":", text_string(&view->title));
    put_all_warnings(page, &view->warnings);
    fputs(",\"notes\":", page->stream);
    TRY(put_blocks(page, &notes, false));
    TRY(put_omitted(page, view));
    return put_views(page, metric);
}

static void put_metric(const struct page *page, const struct stacks *metric)
{
    FILE *stream = page->stream;
    bool is_compared = page->request->diff;
    struct unit_scale scale = unit_scale_of(metric->type.unit);
    struct display_steps steps = display_steps_of(scale);
    put_string(stream, "\"name\":", metric->type.name);
    put_string(stream, ",\"title\":", words_for_metric(metric).title);
    put_string(stream, ",\"meaning\":", words_for_metric(metric).meaning);
    fprintf(stream,
            ",\"factor\":%" PRId64
            ",\"isTime\":%d,\"isDifference\":%d,\"isSampled\":%d,\"isHeap\":%d,\"isPath\":%d,"
            "\"isWall\":%d,\"weight\":%.17g,\"counter\":%d,\"steps\":[",
            scale.factor, scale.kind == UNIT_TIME, !is_compared && metric->is_difference,
            metric->precision == PRECISION_SAMPLED, metric->kind == METRIC_KIND_HEAP,
            metric->kind == METRIC_KIND_ELAPSED, metric->kind == METRIC_KIND_WALL,
            metric->mean_weight,
            is_compared || metric->count_metric == SIZE_MAX ? -1 : (int)metric->count_metric);
    vec_each (step, &steps)
        fprintf(stream, "%s[%.17g,%.17g,%d,\"%s\"]", step == steps.items ? "" : ",", step->limit,
                step->size, step->decimals, step->name);
    fputs("]", stream);
}

static sp_error *put_heap(struct page *page, size_t metric)
{
    SCOPED_WARNINGS ignored = {0};
    SCOPED(report_free)
    struct report report = {.view = &page->reports.views.items[metric], .warnings = &ignored};
    SCOPED(growth_free) struct growth growth = {0};
    const struct activity *activity = &growth.activity;
    const struct stacks *stacks;
    uint32_t order[GROWTH_KEYS];
    if (!succeeded(find_growth(&report, HEAP_CELLS, &growth, order, &stacks)))
        return NULL;
    fprintf(page->stream, ",\n\"heap\":{\"start\":%" PRId64 ",\"cellLength\":%.17g,\"layers\":[",
            activity->start_us, activity->cell_us);
    for (size_t place = 0; place < GROWTH_KEYS; place++) {
        uint32_t key = order[place],
                 function =
                     key < activity->legend.count
                         ? stacks_find_function(
                               page->stacks, &stacks->rows.items[activity->legend.items[key].row])
                         : NO_ID;
        fprintf(page->stream, "%s{\"rank\":%u,\"function\":%d,\"sizes\":[", place ? "," : "", key,
                (int)function);
        for (size_t cell = 0; cell < activity->width; cell++)
            fprintf(page->stream, "%s%.0f", cell ? "," : "",
                    fmax(growth.sizes.items[cell * GROWTH_KEYS + key], 0));
        fputs("]}", page->stream);
    }
    fputs("]}", page->stream);
    return NULL;
}

sp_error *put_metrics(struct page *page)
{
    const struct page_comparison *diff = page->request->diff;
    size_t heap_metric = SIZE_MAX;
    fprintf(page->stream, ",\n\"metric\":%zu,\"metrics\":[", diff ? 0 : page->stacks->metric);
    vec_each (metric, &page->layout.metrics) {
        fputs(metric == page->layout.metrics.items ? "{" : ",\n{", page->stream);
        put_metric(page, metric);
        if (diff) {
            put_string(page->stream, ",\"heading\":", diff->title);
            put_all_warnings(page, page->request->warnings);
        } else {
            TRY(put_report(page, metric->metric));
            heap_metric = metric->kind == METRIC_KIND_HEAP ? metric->metric : heap_metric;
        }
        fputs("}", page->stream);
    }
    fputs("]", page->stream);
    return heap_metric != SIZE_MAX && page->layout.has_times ? put_heap(page, heap_metric) : NULL;
}
