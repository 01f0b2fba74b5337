#include "json.h"

#include <ctype.h>
#include <math.h>

sp_error *json_parse_input(struct conversion *conversion, json_t **root)
{
    json_error_t error;
    *root = json_loadb((const char *)conversion->bytes.items, conversion->bytes.count,
                       JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    vec_free(&conversion->bytes);
    if (*root)
        return NULL;
    if (json_error_code(&error) == json_error_out_of_memory || !*error.text)
        return error_memory();
    return json_error_code(&error) == json_error_premature_end_of_input
               ? error_format("the JSON is truncated, at line %d", error.line)
               : error_format("invalid JSON at line %d, column %d: %s", error.line, error.column,
                              error.text);
}

bool begins_json_object(struct bytes start)
{
    size_t at = 0;
    while (at < start.size && strchr(" \t\r\n", start.data[at]))
        at++;
    return at < start.size && start.data[at] == '{';
}

const char *json_text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

int64_t json_line_of(const json_t *object, const char *key, int first_line)
{
    const json_t *value = json_object_get(object, key);
    double line = json_is_number(value) ? json_number_value(value) + 1 - first_line : 0;
    return line >= 1 && line <= INT32_MAX ? (int64_t)line : 0;
}

sp_error *json_get_array(const json_t *object, const char *key, const json_t **array)
{
    *array = json_object_get(object, key);
    return json_is_array(*array) ? NULL : error_format("there is no list \"%s\"", key);
}

sp_error *json_to_integer(const json_t *value, double scale, const char *what, int64_t *integer)
{
    double number = round(json_number_value(value) * scale);
    if (!json_is_number(value))
        return error_format("%s is not a number", what);
    /* Leaves room to subtract two of them. */
    if (fabs(number) >= (double)(INT64_MAX / 2))
        return error_limit("%s is too large", what);
    *integer = (int64_t)number;
    return NULL;
}

static void add_decoded(struct text *path, const char *encoded)
{
    for (const char *at = encoded; *at && !strchr("?#", *at); at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            byte = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        }
        text_add_bytes(path, &byte, 1);
    }
}

void add_path_of_url(struct text *path, const char *url)
{
    const char *host = starts_with(url, "//") ? url : strstr(url, "://");
    if (starts_with(url, "data:")) /* the rest is the whole script */
        return text_add_bytes(path, url, strcspn(url, ";,"));
    if (starts_with(url, "file:///"))
        return add_decoded(path, url + strlen("file://"));
    if (!host)
        return text_add_bytes(path, url, strcspn(url, "?"));
    host += strspn(host, ":/");
    text_add_bytes(path, url, (size_t)(host - url));
    const char *at_sign = memrchr(host, '@', strcspn(host, "/?#"));
    host = at_sign ? at_sign + 1 : host;
    text_add_bytes(path, host, strcspn(host, ";?#"));
}
