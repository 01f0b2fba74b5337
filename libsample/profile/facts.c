#include "facts.h"

#include "libsample/base/text.h"

static const struct fact_kind kinds[FACT_OTHER + 1] = {
    [FACT_COMMAND] = {"command", NULL, FACT_MERGE_EQUAL},
    [FACT_STATUS] = {"status", "count", FACT_MERGE_EQUAL},
    [FACT_SIGNAL] = {"signal", "count", FACT_MERGE_EQUAL},
    [FACT_STOPPED] = {"stopped", "count", FACT_MERGE_SUM},
    [FACT_STOPPED_BY] = {"stopped.by", NULL, FACT_MERGE_EQUAL},
    [FACT_ENGINE] = {"engine", NULL, FACT_MERGE_EQUAL},
    [FACT_RATE_ASKED] = {"rate.asked", "hertz", FACT_MERGE_EQUAL},
    [FACT_RATE_DELIVERED] = {"rate.delivered", "hertz", FACT_MERGE_EQUAL},
    [FACT_ELAPSED] = {"elapsed", "nanoseconds", FACT_MERGE_SUM},
    [FACT_USER] = {"user", "nanoseconds", FACT_MERGE_SUM},
    [FACT_SYSTEM] = {"system", "nanoseconds", FACT_MERGE_SUM},
    [FACT_BLOCKED] = {"blocked", "nanoseconds", FACT_MERGE_SUM},
    [FACT_QUOTA] = {"quota", "nanoseconds", FACT_MERGE_SUM},
    [FACT_MAX_RSS] = {"max_rss", "bytes", FACT_MERGE_MAX},
    [FACT_HEAP_RATE] = {"heap.rate", "bytes", FACT_MERGE_MAX},
    [FACT_HEAP_THINNED] = {"heap.thinned", "bytes", FACT_MERGE_MAX},
    [FACT_CALLS_FUNCTION] = {"calls.function", NULL, FACT_MERGE_EQUAL},
    [FACT_CALLS_COST] = {"calls.cost", "nanoseconds", FACT_MERGE_MAX},
    [FACT_CALLS_PAUSED] = {"calls.paused", "nanoseconds", FACT_MERGE_SUM},
    [FACT_CALLS_LOST] = {"calls.lost", "count", FACT_MERGE_SUM},
    [FACT_LOST] = {"lost", "count", FACT_MERGE_SUM},
    [FACT_THROTTLED] = {"throttled", "count", FACT_MERGE_SUM},
    [FACT_TRUNCATED] = {"truncated", "count", FACT_MERGE_SUM},
    [FACT_UNNAMED] = {"unnamed", "count", FACT_MERGE_SUM},
    [FACT_ASSUMED] = {"assumed", "count", FACT_MERGE_SUM},
    [FACT_FOLLOWED] = {"followed", "count", FACT_MERGE_SUM},
    [FACT_TAIL_CALLS] = {"tail_calls", "count", FACT_MERGE_SUM},
    [FACT_INFERRED] = {"inferred", "nanoseconds", FACT_MERGE_SUM},
    [FACT_KERNEL_TRACED] = {"kernel.traced", "nanoseconds", FACT_MERGE_SUM},
    [FACT_PATH_JUDGED] = {"path.judged", "nanoseconds", FACT_MERGE_SUM},
    [FACT_PATH_AGREED] = {"path.agreed", "nanoseconds", FACT_MERGE_SUM},
    [FACT_GRAIN] = {"grain", "nanoseconds", FACT_MERGE_MAX},
    [FACT_EXACT] = {"exact", "count", FACT_MERGE_EQUAL},
    [FACT_RUNS] = {"runs", "count", FACT_MERGE_SUM},
    [FACT_OTHER] = {"", NULL, FACT_MERGE_EQUAL},
};

const struct fact_kind *fact_kind_of(enum fact_id id)
{
    return &kinds[id];
}

sp_error *comment_add(sp_profile *profile, const char *format, ...)
{
    SCOPED_TEXT comment = {0};
    TEXT_ADD_ARGUMENTS(&comment, format);
    TRY(text_check(&comment));
    return sp_profile_add_comment(profile, text_string(&comment));
}

sp_error *warning_add(sp_profile *profile, const char *run, const char *code, const char *format,
                      ...)
{
    SCOPED_TEXT message = {0};
    TEXT_ADD_ARGUMENTS(&message, format);
    TRY(text_check(&message));
    return comment_add(profile, "sp.%s." FACT_WARNING_PREFIX "%s=%s", run, code,
                       text_string(&message));
}

sp_error *fact_set_text(sp_profile *profile, const char *run, enum fact_id id, const char *text)
{
    if (kinds[id].unit)
        return error_argument("the fact '%s' is a number", kinds[id].key);
    return comment_add(profile, "sp.%s.%s=%s", run, kinds[id].key, text);
}

sp_error *fact_set_number(sp_profile *profile, const char *run, enum fact_id id, uint64_t number)
{
    if (!kinds[id].unit)
        return error_argument("the fact '%s' is text", kinds[id].key);
    return comment_add(profile, "sp.%s.%s=%" PRIu64, run, kinds[id].key, number);
}

static enum fact_id id_of_key(const char *key, size_t size)
{
    for (enum fact_id id = 0; id < FACT_OTHER; id++)
        if (*key == *kinds[id].key && strncmp(kinds[id].key, key, size) == 0 &&
            !kinds[id].key[size])
            return id;
    return FACT_OTHER;
}

bool fact_parse(const char *comment, struct fact *fact)
{
    if (!starts_with(comment, "sp."))
        return false;
    fact->run = comment + strlen("sp.");
    fact->run_size = strcspn(fact->run, ".=");
    if (!fact->run_size || fact->run[fact->run_size] != '.')
        return false;
    fact->key = fact->run + fact->run_size + 1;
    fact->key_size = strcspn(fact->key, "=");
    fact->value = fact->key + fact->key_size + 1;
    fact->id = id_of_key(fact->key, fact->key_size);
    return fact->key[fact->key_size] == '=';
}

const char *fact_warning_code(const struct fact *fact, size_t *size)
{
    if (!starts_with(fact->key, FACT_WARNING_PREFIX))
        return NULL;
    *size = fact->key_size - strlen(FACT_WARNING_PREFIX);
    return fact->key + strlen(FACT_WARNING_PREFIX);
}

void facts_include(struct facts *facts, const struct fact *fact)
{
    if (fact->id == FACT_OTHER)
        return;
    const struct fact_kind *kind = &kinds[fact->id];
    struct fact_value *value = &facts->of[fact->id];
    const char *digits = fact->value;
    uint64_t parsed;
    double number = kind->unit && parse_decimal(&digits, &parsed) ? (double)parsed : 0;
    if (!value->text)
        *value = (struct fact_value){fact->value, number};
    else if (kind->rule == FACT_MERGE_SUM)
        value->number += number;
    else if (kind->rule == FACT_MERGE_MAX)
        value->number = MAX(value->number, number);
}

struct facts facts_of_profile(const sp_profile *profile)
{
    struct facts facts = {0};
    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (fact_parse(sp_profile_comment(profile, i), &fact))
            facts_include(&facts, &fact);
    return facts;
}

sp_error *fact_variants(const sp_profile *profile, enum fact_id id, struct interner *values)
{
    struct fact fact;
    uint32_t variant;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (fact_parse(sp_profile_comment(profile, i), &fact) && fact.id == id)
            TRY(intern_string(values, fact.value, &variant));
    return NULL;
}
