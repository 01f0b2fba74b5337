#include "data.h"

#include "cells.h"

#include "tools/common/records.h"

struct writer {
    const struct report *report;
    FILE *stream;
    bool is_json;
    struct text keys;
    struct records records; /* begun with the first one, so that an error comes alone */
};

static void writer_free(struct writer *writer)
{
    text_free(&writer->keys);
}

static void write_path(FILE *stream, struct path_basis basis, const path_limit_vec *limits)
{
    fprintf(stream,
            "\"path\": {\"known\": %" PRId64 ", \"guessed\": %" PRId64 ", \"shared\": %" PRId64,
            basis.known, basis.guessed, basis.shared);
    vec_each (limit, limits) {
        json_text(stream, limit == limits->items ? ", \"limits\": [{" : ", {", "name", limit->name);
        json_text(stream, ", ", "successor", limit->successor);
        fprintf(stream, ", \"inclusive\": %" PRId64 ", \"gain\": %" PRId64 ", \"certain\": %s}",
                limit->value, limit->gain, limit->is_certain ? "true" : "false");
    }
    fputs(limits->count ? "]}, " : "}, ", stream);
}

static void write_head(const struct view *view, FILE *stream)
{
    const struct stacks *stacks = &view->stacks;
    struct path_basis basis = path_basis_of(stacks);
    json_begin(stream, stacks->type);
    if (basis.known || basis.guessed || basis.shared)
        write_path(stream, basis, &view->limits);
    if (stacks->kind == METRIC_KIND_HEAP)
        fprintf(stream, "\"total_error\": %.0f, ", stacks_sum_error(stacks, stacks->variance));
    fprintf(stream, "\"unfiltered_total\": %" PRId64 ", ", view->unfiltered_total);
    fprintf(stream, "\"total\": %" PRId64 ", \"runs\": %" PRId64, stacks->total, view->runs);
    json_number(stream, ", ", "samples",
                stacks->precision == PRECISION_SAMPLED ? stacks->raw_samples : NAN);
    fputs(",\n ", stream);
}

static void begin(struct writer *writer)
{
    const struct sheet *sheet = &writer->report->sheet;
    if (writer->records.stream)
        return;
    for (size_t i = 0; i < sheet->key_count; i++)
        text_printf(&writer->keys, "%s%s", i ? "," : "", sheet->keys[i].name);
    if (writer->is_json)
        write_head(writer->report->view, writer->stream);
    writer->records = records_begin(writer->stream, writer->is_json, text_string(&writer->keys));
}

static void write_record(void *context, const struct entry *row)
{
    struct writer *writer = context;
    const struct sheet *sheet = &writer->report->sheet;
    begin(writer);
    for (const struct field *key = sheet->keys; key < sheet->keys + sheet->key_count; key++) {
        if (key->type == FIELD_INTEGER)
            record_integer(&writer->records, field_integer(key, row));
        else if (key->type == FIELD_REAL)
            record_real(&writer->records, field_real(key, row));
        else
            record_text(&writer->records, field_text(key, row));
    }
}

sp_error *write_report_data(struct report *report, bool is_json, FILE *stream)
{
    SCOPED(writer_free) struct writer writer = {report, stream, .is_json = is_json};
    report->sheet.write_record = write_record;
    report->sheet.context = &writer;
    sp_error *error = report_fill(report);
    report->sheet.context = NULL;
    TRY(error);
    begin(&writer);
    if (is_json)
        json_finish(stream, report->warnings);
    return text_check(&writer.keys);
}
