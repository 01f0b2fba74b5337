#include "perf_names.h"

static bool are_modifiers(const char *text)
{
    return !text[strspn(text, "ukhIGHpPSDWebR")];
}

sp_metric perf_event_metric(const char *event, struct text *name)
{
    size_t length = strlen(event);
    const char *colon = strrchr(event, ':'), *first_slash = strchr(event, '/'),
               *last_slash = strrchr(event, '/');
    if (colon && are_modifiers(colon + 1))
        length = (size_t)(colon - event);
    if (first_slash != last_slash && (are_modifiers(last_slash + 1) || last_slash[1] == ':')) {
        /* "cycles/period=9/u" is an event with settings, and "cpu/cycles/u" a unit with an event.
         */
        bool has_settings = starts_with(first_slash, "/period=") ||
                            starts_with(first_slash, "/freq=") ||
                            starts_with(first_slash, "/call-graph=") ||
                            starts_with(event, "cpu-clock/") || starts_with(event, "task-clock/");
        length = (size_t)(has_settings ? first_slash - event : last_slash + 1 - event);
    }
    /* "cpu_core/cycles:ppp/" has them inside. */
    size_t inner = colon && last_slash && colon < last_slash && !last_slash[1]
                       ? (size_t)(colon - event)
                       : length;
    text_add_bytes(name, event, MIN(inner, length));
    text_add(name, inner < length ? "/" : "");
    bool is_clock = equal(text_string(name), "cpu-clock") || equal(text_string(name), "task-clock");
    return is_clock ? (sp_metric){"cpu", "nanoseconds"} : (sp_metric){text_string(name), "count"};
}
