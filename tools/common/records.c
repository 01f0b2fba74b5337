#include "records.h"

#include "advice.h"

#include "libsample/base/escape.h"

#include <math.h>

struct records records_begin(FILE *stream, bool is_json, const char *keys)
{
    fprintf(stream, "%s%s", is_json ? "\"rows\": [" : keys, is_json ? "" : "\n");
    return (struct records){stream, is_json, keys, keys, 0};
}

static void begin_field(struct records *records)
{
    bool is_first = records->next_key == records->keys;
    size_t length = strcspn(records->next_key, ",");
    if (records->is_json) {
        fputs_unlocked(!is_first            ? ", \""
                       : records->row_count ? ",\n  {\""
                                            : "\n  {\"",
                       records->stream);
        fwrite_unlocked(records->next_key, 1, length, records->stream);
        fputs_unlocked("\": ", records->stream);
    } else if (!is_first) {
        fputc_unlocked(',', records->stream);
    }
    records->next_key += length;
}

static void end_field(struct records *records)
{
    if (*records->next_key++)
        return;
    fputc_unlocked(records->is_json ? '}' : '\n', records->stream);
    records->next_key = records->keys;
    records->row_count++;
}

void record_text(struct records *records, const char *text)
{
    begin_field(records);
    put_escaped(records->stream, text, records->is_json ? ESCAPE_JSON : ESCAPE_CSV);
    end_field(records);
}

void record_integer(struct records *records, int64_t value)
{
    begin_field(records);
    fprintf(records->stream, "%" PRId64, value);
    end_field(records);
}

static void put_real(FILE *stream, double value)
{
    double thousandths = round(fabs(value) * 1000);
    if (!isfinite(value))
        fputs("null", stream);
    else if (value == floor(value) || fabs(value) >= 1e12)
        fprintf(stream, "%.0f", value + 0.0);
    else
        fprintf(stream, "%s%" PRId64 ".%03d", value < 0 ? "-" : "", (int64_t)thousandths / 1000,
                (int)((int64_t)thousandths % 1000));
}

void record_real(struct records *records, double value)
{
    begin_field(records);
    if (records->is_json || isfinite(value))
        put_real(records->stream, value);
    end_field(records);
}

void json_text(FILE *stream, const char *prefix, const char *key, const char *text)
{
    fprintf(stream, "%s\"%s\": %s", prefix, key, text ? "" : "null");
    if (text)
        put_escaped(stream, text, ESCAPE_JSON);
}

void json_number(FILE *stream, const char *prefix, const char *key, double value)
{
    fprintf(stream, "%s\"%s\": ", prefix, key);
    put_real(stream, value);
}

void json_finish(FILE *stream, const struct warnings *warnings)
{
    SCOPED_TEXT text = {0};
    fputs("],\n \"warnings\": [", stream);
    vec_each (warning, &warnings->list) {
        json_text(stream, warning == warnings->list.items ? "\n  {" : ",\n  {", "code",
                  warning->code);
        json_text(stream, ", ", "message", advised_warning(&text, warning));
        json_number(stream, ", ", "share", warning->percent);
        fputs("}", stream);
    }
    fputs("]}\n", stream);
}

void json_begin(FILE *stream, sp_metric metric)
{
    json_text(stream, "{", "metric", metric.name);
    json_text(stream, ", ", "unit", metric.unit);
    fputs(", ", stream);
}
