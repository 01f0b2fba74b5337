#include "perf_names.h"

#include "libsample/profile/facts.h"

static bool are_modifiers(const char *text)
{
    return !text[strspn(text, "ukhIGHpPSDWebR")];
}

/* Appends the event's name without its modifiers and settings. */
static void add_plain_name(struct text *name, const char *event)
{
    size_t length = strlen(event);
    const char *colon = strrchr(event, ':'), *first_slash = strchr(event, '/'),
               *last_slash = strrchr(event, '/');
    if (colon && are_modifiers(colon + 1))
        length = (size_t)(colon - event);
    if (first_slash != last_slash && (are_modifiers(last_slash + 1) || last_slash[1] == ':')) {
        /* "cycles/period=9/u" is an event with settings; "cpu/cycles/u" is a PMU and an event. */
        bool has_settings = starts_with(first_slash, "/period=") ||
                            starts_with(first_slash, "/freq=") ||
                            starts_with(first_slash, "/call-graph=") ||
                            starts_with(event, "cpu-clock/") || starts_with(event, "task-clock/");
        length = (size_t)(has_settings ? first_slash - event : last_slash + 1 - event);
    }
    /* "cpu_core/cycles:ppp/" has its modifiers inside the slashes. */
    size_t inner = colon && last_slash && colon < last_slash && !last_slash[1]
                       ? (size_t)(colon - event)
                       : length;
    text_add_bytes(name, event, MIN(inner, length));
    text_add(name, inner < length ? "/" : "");
}

static bool is_taken(const struct event_metrics *metrics, const char *name)
{
    return !*name || equal(name, "samples") ||
           interner_find(&metrics->names, name, strlen(name)) != NO_ID;
}

/* On a hybrid processor, "cpu_core/cycles/" and "cpu_atom/cycles/" are the same kind of event. */
static const char *kind_of(const char *name)
{
    return starts_with(name, "cpu_") && strchr(name, '/') ? strchr(name, '/') : name;
}

static sp_error *choose_name(struct event_metrics *metrics, const char *const choices[3],
                             const char **name)
{
    for (size_t i = 0; i < 3; i++)
        if (!is_taken(metrics, choices[i]))
            return intern_copy(&metrics->names, choices[i], name);
    SCOPED_TEXT numbered = {0};
    for (size_t number = 2; !numbered.failed && is_taken(metrics, text_string(&numbered));
         number++) {
        text_truncate(&numbered, 0);
        text_printf(&numbered, "%s#%zu", choices[2], number);
    }
    TRY(text_check(&numbered));
    return intern_copy(&metrics->names, text_string(&numbered), name);
}

sp_error *event_metrics_add(struct event_metrics *metrics, const char *event, const char *clock)
{
    SCOPED_TEXT text = {0};
    add_plain_name(&text, clock ? clock : event);
    TRY(text_check(&text));
    const char *plain = text_string(&text);
    if (!*plain || equal(plain, "samples") || equal(plain, "cpu"))
        plain = "events";
    bool is_clock = equal(plain, "cpu-clock") || equal(plain, "task-clock");
    const char *preferred = is_clock ? "cpu" : plain;
    bool is_repeated = interner_find(&metrics->spellings, plain, strlen(plain)) != NO_ID;
    struct event_metric added = {
        .metric.unit = is_clock || equal(plain, OFF_CPU_EVENT) ? "nanoseconds" : "count"};
    TRY(choose_name(metrics, (const char *[]){preferred, is_repeated ? preferred : plain, event},
                    &added.metric.name));
    TRY(intern_string(&metrics->spellings, plain, &(uint32_t){0}));
    TRY(intern_copy(&metrics->spellings, event, &added.event));
    TRY(intern_string(&metrics->kinds, kind_of(preferred), &added.kind));
    return vec_push(&metrics->list, added);
}

sp_error *event_metric_use(struct event_metric *event, sp_profile *profile)
{
    if (event->column)
        return NULL;
    event->column = sp_profile_metric_count(profile);
    return sp_profile_add_metric(profile, event->metric.name, event->metric.unit);
}

sp_error *event_metrics_warn(const struct event_metrics *metrics, sp_profile *profile,
                             const char *run)
{
    vec_each (second, &metrics->list)
        for (const struct event_metric *first = metrics->list.items; first < second; first++)
            if (first->kind == second->kind && first->column && second->column)
                return warning_add(profile, run, "alike-events",
                                   "%s and %s count the same thing; see the metrics '%s' and '%s'",
                                   first->event, second->event, first->metric.name,
                                   second->metric.name);
    return NULL;
}

void event_metrics_free(struct event_metrics *metrics)
{
    vec_free(&metrics->list);
    interner_free(&metrics->spellings);
    interner_free(&metrics->names);
    interner_free(&metrics->kinds);
}
