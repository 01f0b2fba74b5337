#include "intervals.h"

#include "summary.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/copy.h"

#include <math.h>

struct concatenation {
    char *run;
    struct facts facts;
    double delivered; /* samples: each part's rate times its CPU time */
    struct interner codes;
    string_vec messages; /* the latest for each code */
};

static void concatenation_free(struct concatenation *sum)
{
    free(sum->run);
    interner_free(&sum->codes);
    vec_free(&sum->messages);
}

static double cpu_time_of(const struct facts *facts)
{
    return facts->of[FACT_USER].number + facts->of[FACT_SYSTEM].number;
}

static sp_error *gather_facts(struct concatenation *sum, const sp_profile *part)
{
    struct facts own = facts_of_profile(part);
    sum->delivered += own.of[FACT_RATE_DELIVERED].number * cpu_time_of(&own);
    for (size_t i = 0; i < sp_profile_comment_count(part); i++) {
        struct fact fact;
        size_t size;
        uint32_t id;
        if (!fact_parse(sp_profile_comment(part, i), &fact))
            continue;
        if (!sum->run)
            TRY(allocated(sum->run = strndup(fact.run, fact.run_size)));
        facts_include(&sum->facts, &fact);
        const char *code = fact_warning_code(&fact, &size);
        if (!code)
            continue;
        TRY(intern(&sum->codes, code, size, &id));
        TRY(vec_extend_to(&sum->messages, id + (size_t)1));
        sum->messages.items[id] = fact.value;
    }
    return NULL;
}

static sp_error *write_facts(struct concatenation *sum, sp_profile *whole)
{
    struct fact_value *values = sum->facts.of;
    double cpu_ns = cpu_time_of(&sum->facts), off_cpu = 1 - cpu_ns / values[FACT_ELAPSED].number;
    values[FACT_RATE_DELIVERED].number = cpu_ns > 0 ? round(sum->delivered / cpu_ns) : 0;
    profile_clear_comments(whole);
    TRY(sp_profile_add_comment(whole, FORMAT_COMMENT));
    for (enum fact_id id = 0; id < FACT_OTHER; id++)
        if (values[id].text)
            TRY(fact_kind_of(id)->unit
                    ? fact_set_number(whole, sum->run, id, (uint64_t)values[id].number)
                    : fact_set_text(whole, sum->run, id, values[id].text));
    for (size_t id = 0; id < sum->messages.count; id++) {
        const char *code = interned(&sum->codes, id);
        /* These two quote a percentage that holds only for their own interval. */
        if (!equal(code, "waiting") && !equal(code, "preempted"))
            TRY(warning_add(whole, sum->run, code, "%s", sum->messages.items[id]));
    }
    bool has_waits = succeeded(sp_profile_find_metric(whole, METRIC_WALL, &(size_t){0}));
    return off_cpu > NOTABLE_OFF_CPU && !has_waits ? warn_of_waiting(whole, sum->run, off_cpu)
                                                   : NULL;
}

sp_error *interval_append(sp_profile *whole, const sp_profile *next)
{
    SCOPED(concatenation_free) struct concatenation sum = {0};
    sp_header header = sp_profile_header(whole);
    TRY(gather_facts(&sum, whole));
    TRY(gather_facts(&sum, next));
    SCOPED(copier_free)
    struct copier copier = {.run = sum.run, .delay_us = header.duration_ns / NS_PER_US};
    TRY(copier_start(&copier, next, whole));
    TRY(copy_timed_samples(&copier, NULL, NULL));
    header.duration_ns += sp_profile_header(next).duration_ns;
    TRY(sp_profile_set_header(whole, &header));
    return write_facts(&sum, whole);
}
