#include "strict_pprof.h"

#include "libsample/base/hash.h"
#include "libsample/base/text.h"
#include "libsample/profile/copy.h"

#include <ctype.h>

#define RENAMED_COMMENT "#sp.renamed="

enum { LONGEST_LABEL = 2048 }; /* Pyroscope's default */

/* The copier's tables are filled with mended entries, so that it then only copies the samples. */
struct mending {
    struct copier copier;
    struct interner strings, type_names;
    struct text scratch;
};

static void mending_free(struct mending *mending)
{
    copier_free(&mending->copier);
    interner_free(&mending->strings);
    interner_free(&mending->type_names);
    text_free(&mending->scratch);
}

static sp_error *keep_scratch(struct mending *mending, const char **string)
{
    TRY(text_check(&mending->scratch));
    return intern_copy(&mending->strings, text_string(&mending->scratch), string);
}

/* Stray bytes become \xNN, as in a report, so that names which differ still do. */
static sp_error *mend_within(struct mending *mending, const char **string, size_t longest)
{
    const char *at = *string;
    bool is_valid = true;
    while (*at && is_valid)
        is_valid = utf8_next(&at) != UTF8_INVALID;
    if (is_valid && (size_t)(at - *string) <= longest)
        return NULL;
    struct text *mended = &mending->scratch;
    text_cut(mended, 0);
    for (at = *string; *at && mended->chars.count < longest - strlen("\\xNN...");) {
        const char *start = at;
        if (utf8_next(&at) == UTF8_INVALID)
            text_printf(mended, "\\x%02x", (unsigned char)*start);
        else
            text_add_bytes(mended, start, (size_t)(at - start));
    }
    text_add(mended, *at ? "..." : "");
    return keep_scratch(mending, string);
}

static sp_error *mend(struct mending *mending, const char **string)
{
    return mend_within(mending, string, SIZE_MAX);
}

/* The stores query by NAME:TYPE:UNIT:PERIOD_TYPE:PERIOD_UNIT, written as one identifier. */
static sp_error *mend_identifier(struct mending *mending, const char **string, const char *if_empty)
{
    text_cut(&mending->scratch, 0);
    for (const char *at = **string ? *string : if_empty; *at; at++)
        text_add_bytes(&mending->scratch, isalnum((unsigned char)*at) ? at : "_", 1);
    return keep_scratch(mending, string);
}

static sp_error *mend_unit(struct mending *mending, const char **unit)
{
    /* Other punctuation stays, as pprof knows units such as "n*GCU". */
    return !**unit || strchr(*unit, ':') ? mend_identifier(mending, unit, "count")
                                         : mend(mending, unit);
}

static sp_error *add_comment(struct mending *mending, const char *comment)
{
    TRY(mend(mending, &comment));
    return sp_profile_add_comment(mending->copier.to, comment);
}

static sp_error *rename_metric(struct mending *mending, const char **name)
{
    const char *own = *name;
    TRY(mend_identifier(mending, name, "value"));
    if (equal(own, *name))
        return NULL;
    while (interner_find(&mending->type_names, *name, strlen(*name)) != NO_ID) {
        text_add(&mending->scratch, "_");
        TRY(keep_scratch(mending, name));
    }
    TRY(intern_copy(&mending->type_names, *name, name));
    SCOPED_TEXT comment = {0};
    text_printf(&comment, RENAMED_COMMENT "%s:%s", *name, own);
    TRY(text_check(&comment));
    return add_comment(mending, text_string(&comment));
}

static sp_error *mend_outline(struct mending *mending)
{
    const sp_profile *from = mending->copier.from;
    sp_header header = sp_profile_header(from);
    for (size_t i = 0; i < sp_profile_comment_count(from); i++)
        TRY(add_comment(mending, sp_profile_comment(from, i)));
    for (size_t i = 0; i < sp_profile_metric_count(from); i++)
        TRY(intern_string(&mending->type_names, sp_profile_metric(from, i).name, &(uint32_t){0}));
    size_t shown;
    TRY(sp_profile_find_metric(from, NULL, &shown));
    for (size_t i = 0; i < sp_profile_metric_count(from); i++) {
        sp_metric metric = sp_profile_metric(from, i);
        bool is_periods = equal(header.period_type, metric.name) && *metric.name;
        TRY(rename_metric(mending, &metric.name));
        header.period_type = is_periods ? metric.name : header.period_type;
        TRY(mend_unit(mending, &metric.unit));
        TRY(sp_profile_add_metric(mending->copier.to, metric.name, metric.unit));
    }
    sp_metric metric = sp_profile_metric(mending->copier.to, shown);
    header.default_metric = metric.name;
    if (!*header.period_type) {
        header.period_type = metric.name;
        header.period_unit = metric.unit;
    }
    TRY(mend_identifier(mending, &header.period_type, ""));
    TRY(mend_unit(mending, &header.period_unit));
    TRY(mend(mending, &header.drop_frames));
    TRY(mend(mending, &header.keep_frames));
    TRY(mend(mending, &header.doc_url));
    return sp_profile_set_header(mending->copier.to, &header);
}

static sp_error *mend_code(struct mending *mending)
{
    struct copier *copier = &mending->copier;
    TRY(ids_reset(&copier->mappings, sp_profile_mapping_count(copier->from)));
    for (sp_mapping_id id = 0; id < copier->mappings.count; id++) {
        sp_mapping mapping = sp_profile_mapping(copier->from, id);
        TRY(mend(mending, &mapping.file));
        TRY(mend(mending, &mapping.build_id));
        TRY(sp_profile_add_mapping(copier->to, &mapping, &copier->mappings.items[id]));
    }
    TRY(ids_reset(&copier->functions, sp_profile_function_count(copier->from)));
    for (sp_function_id id = 0; id < copier->functions.count; id++) {
        sp_function function = sp_profile_function(copier->from, id);
        TRY(mend(mending, &function.name));
        TRY(mend(mending, &function.system_name));
        TRY(mend(mending, &function.file));
        TRY(sp_profile_add_function(copier->to, &function, &copier->functions.items[id]));
    }
    return ids_reset(&copier->locations, sp_profile_location_count(copier->from));
}

static sp_error *mend_labels(struct mending *mending)
{
    struct copier *copier = &mending->copier;
    SCOPED_VEC(sp_label) labels = {0};
    TRY(ids_reset(&copier->labels, sp_profile_labels_count(copier->from)));
    for (sp_labels_id id = 0; id < copier->labels.count; id++) {
        labels.count = 0;
        for (size_t i = 0; i < sp_labels_size(copier->from, id); i++) {
            sp_label label = sp_labels_get(copier->from, id, i);
            label.key = *label.key ? label.key : "label";
            TRY(mend(mending, &label.key));
            TRY(mend_within(mending, &label.text, LONGEST_LABEL));
            TRY(mend(mending, &label.unit));
            TRY(vec_push(&labels, label));
        }
        TRY(sp_profile_add_labels(copier->to, labels.items, labels.count,
                                  &copier->labels.items[id]));
    }
    return NULL;
}

static sp_error *copy_samples(struct copier *copier)
{
    for (size_t i = 0; i < sp_profile_sample_count(copier->from); i++)
        TRY(copy_sample(copier, sp_profile_sample(copier->from, i)));
    return NULL;
}

sp_error *write_strictly(const sp_profile *profile, const char *path)
{
    SCOPED_PROFILE *strict = NULL;
    TRY(sp_profile_new(&strict));
    SCOPED(mending_free) struct mending mending = {.copier = {.from = profile, .to = strict}};
    TRY(mend_outline(&mending));
    TRY(mend_code(&mending));
    TRY(mend_labels(&mending));
    TRY(copy_samples(&mending.copier));
    return sp_profile_write(strict, path);
}

static const char *own_name(const string_vec *renamings, const char *name)
{
    vec_each (renaming, renamings)
        if (starts_with(*renaming, name) && (*renaming)[strlen(name)] == ':')
            return *renaming + strlen(name) + 1;
    return name;
}

static sp_error *restore_outline(const sp_profile *from, const string_vec *renamings,
                                 sp_profile *to)
{
    sp_header header = sp_profile_header(from);
    header.default_metric = own_name(renamings, header.default_metric);
    header.period_type = own_name(renamings, header.period_type);
    TRY(sp_profile_set_header(to, &header));
    for (size_t i = 0; i < sp_profile_metric_count(from); i++) {
        sp_metric metric = sp_profile_metric(from, i);
        TRY(sp_profile_add_metric(to, own_name(renamings, metric.name), metric.unit));
    }
    for (size_t i = 0; i < sp_profile_comment_count(from); i++)
        if (!starts_with(sp_profile_comment(from, i), RENAMED_COMMENT))
            TRY(sp_profile_add_comment(to, sp_profile_comment(from, i)));
    return NULL;
}

sp_error *restore_metric_names(sp_profile **profile)
{
    SCOPED_MEMORY string_vec renamings = {0};
    for (size_t i = 0; i < sp_profile_comment_count(*profile); i++) {
        const char *comment = sp_profile_comment(*profile, i);
        if (starts_with(comment, RENAMED_COMMENT))
            TRY(vec_push(&renamings, comment + strlen(RENAMED_COMMENT)));
    }
    if (!renamings.count)
        return NULL;
    SCOPED_PROFILE *exported = TAKE(*profile);
    SCOPED_COPIER copier = {0};
    TRY(sp_profile_new(profile));
    TRY(restore_outline(exported, &renamings, *profile));
    TRY(copier_start(&copier, exported, *profile));
    TRY(copy_samples(&copier));
    return copy_sources(exported, *profile);
}
