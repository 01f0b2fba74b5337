/* What the readers of JSON share. Jansson parses the whole text into a tree of values. */
#pragma once

#include "converters/import/converter.h"

#include <jansson.h>

/* That tree takes ten to twenty times the memory of its text, so the limit on size is lower. */
enum { JSON_SIZE_DIVISOR = 8 };

#define SCOPED_JSON SCOPED(json_release) json_t

static inline void json_release(json_t **value)
{
    json_decref(*value);
}

/* Frees the conversion's text. */
MUST_USE sp_error *json_parse_input(struct conversion *conversion, json_t **root);
bool begins_json_object(struct bytes start);

/* The member's text; "" if it has none. */
const char *json_text_of(const json_t *object, const char *key);
/* The member's value if that is a positive line number, and otherwise 0. */
int64_t json_line_of(const json_t *object, const char *key, int first_line);
MUST_USE sp_error *json_get_array(const json_t *object, const char *key, const json_t **array);
/* Multiplies and rounds a number. `what` names it in an error. */
MUST_USE sp_error *json_to_integer(const json_t *value, double scale, const char *what,
                                   int64_t *integer);
/* Appends a script's path, or its URL without the parts that may hold secrets. */
void add_path_of_url(struct text *path, const char *url);
