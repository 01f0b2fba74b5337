#include "strict_pprof.h"

#include "libsample/base/hash.h"
#include "libsample/base/text.h"
#include "libsample/profile/copy.h"

#include <ctype.h>

#define RENAMED_COMMENT "#sp.renamed="

enum { MAX_LABEL_LENGTH = 2048 }; /* Pyroscope's default */

/* Prefills the copier's tables with sanitized entries, so that it only has to copy the samples. */
struct fixer {
    struct copier copier;
    struct interner strings, type_names;
    struct text scratch;
};

static void fixer_free(struct fixer *fixer)
{
    copier_free(&fixer->copier);
    interner_free(&fixer->strings);
    interner_free(&fixer->type_names);
    text_free(&fixer->scratch);
}

static sp_error *intern_scratch(struct fixer *fixer, const char **string)
{
    TRY(text_check(&fixer->scratch));
    return intern_copy(&fixer->strings, text_string(&fixer->scratch), string);
}

/* Invalid UTF-8 bytes become \xNN, as in reports, so that distinct names stay distinct. */
static sp_error *fix_string(struct fixer *fixer, const char **string, size_t max_length)
{
    const char *at = *string;
    bool is_valid = true;
    while (*at && is_valid)
        is_valid = utf8_next(&at) != UTF8_INVALID;
    if (is_valid && (size_t)(at - *string) <= max_length)
        return NULL;
    struct text *fixed = &fixer->scratch;
    text_truncate(fixed, 0);
    for (at = *string; *at && fixed->chars.count < max_length - strlen("\\xNN...");) {
        const char *start = at;
        if (utf8_next(&at) == UTF8_INVALID)
            text_printf(fixed, "\\x%02x", (unsigned char)*start);
        else
            text_add_bytes(fixed, start, (size_t)(at - start));
    }
    text_add(fixed, *at ? "..." : "");
    return intern_scratch(fixer, string);
}

static sp_error *fix_utf8(struct fixer *fixer, const char **string)
{
    return fix_string(fixer, string, SIZE_MAX);
}

/* The stores query by NAME:TYPE:UNIT:PERIOD_TYPE:PERIOD_UNIT, written as one identifier. */
static sp_error *fix_identifier(struct fixer *fixer, const char **string, const char *if_empty)
{
    text_truncate(&fixer->scratch, 0);
    for (const char *at = **string ? *string : if_empty; *at; at++)
        text_add_bytes(&fixer->scratch, isalnum((unsigned char)*at) ? at : "_", 1);
    return intern_scratch(fixer, string);
}

static sp_error *fix_unit(struct fixer *fixer, const char **unit)
{
    /* Keep other punctuation, because pprof recognizes units such as "n*GCU". */
    return !**unit || strchr(*unit, ':') ? fix_identifier(fixer, unit, "count")
                                         : fix_utf8(fixer, unit);
}

static sp_error *add_comment(struct fixer *fixer, const char *comment)
{
    TRY(fix_utf8(fixer, &comment));
    return sp_profile_add_comment(fixer->copier.to, comment);
}

static sp_error *rename_metric(struct fixer *fixer, const char **name)
{
    const char *original = *name;
    TRY(fix_identifier(fixer, name, "value"));
    if (equal(original, *name))
        return NULL;
    while (interner_find(&fixer->type_names, *name, strlen(*name)) != NO_ID) {
        text_add(&fixer->scratch, "_");
        TRY(intern_scratch(fixer, name));
    }
    TRY(intern_copy(&fixer->type_names, *name, name));
    SCOPED_TEXT comment = {0};
    text_printf(&comment, RENAMED_COMMENT "%s:%s", *name, original);
    TRY(text_check(&comment));
    return add_comment(fixer, text_string(&comment));
}

static sp_error *fix_metadata(struct fixer *fixer)
{
    const sp_profile *from = fixer->copier.from;
    sp_header header = sp_profile_header(from);
    for (size_t i = 0; i < sp_profile_comment_count(from); i++)
        TRY(add_comment(fixer, sp_profile_comment(from, i)));
    for (size_t i = 0; i < sp_profile_metric_count(from); i++)
        TRY(intern_string(&fixer->type_names, sp_profile_metric(from, i).name, &(uint32_t){0}));
    size_t default_index;
    TRY(sp_profile_find_metric(from, NULL, &default_index));
    for (size_t i = 0; i < sp_profile_metric_count(from); i++) {
        sp_metric metric = sp_profile_metric(from, i);
        bool is_period_type = equal(header.period_type, metric.name) && *metric.name;
        TRY(rename_metric(fixer, &metric.name));
        header.period_type = is_period_type ? metric.name : header.period_type;
        TRY(fix_unit(fixer, &metric.unit));
        TRY(sp_profile_add_metric(fixer->copier.to, metric.name, metric.unit));
    }
    sp_metric metric = sp_profile_metric(fixer->copier.to, default_index);
    header.default_metric = metric.name;
    if (!*header.period_type) {
        header.period_type = metric.name;
        header.period_unit = metric.unit;
    }
    TRY(fix_identifier(fixer, &header.period_type, ""));
    TRY(fix_unit(fixer, &header.period_unit));
    TRY(fix_utf8(fixer, &header.drop_frames));
    TRY(fix_utf8(fixer, &header.keep_frames));
    TRY(fix_utf8(fixer, &header.doc_url));
    return sp_profile_set_header(fixer->copier.to, &header);
}

static sp_error *fix_code(struct fixer *fixer)
{
    struct copier *copier = &fixer->copier;
    TRY(ids_reset(&copier->mappings, sp_profile_mapping_count(copier->from)));
    for (sp_mapping_id id = 0; id < copier->mappings.count; id++) {
        sp_mapping mapping = sp_profile_mapping(copier->from, id);
        TRY(fix_utf8(fixer, &mapping.file));
        TRY(fix_utf8(fixer, &mapping.build_id));
        TRY(sp_profile_add_mapping(copier->to, &mapping, &copier->mappings.items[id]));
    }
    TRY(ids_reset(&copier->functions, sp_profile_function_count(copier->from)));
    for (sp_function_id id = 0; id < copier->functions.count; id++) {
        sp_function function = sp_profile_function(copier->from, id);
        TRY(fix_utf8(fixer, &function.name));
        TRY(fix_utf8(fixer, &function.system_name));
        TRY(fix_utf8(fixer, &function.file));
        TRY(sp_profile_add_function(copier->to, &function, &copier->functions.items[id]));
    }
    return ids_reset(&copier->locations, sp_profile_location_count(copier->from));
}

static sp_error *fix_labels(struct fixer *fixer)
{
    struct copier *copier = &fixer->copier;
    SCOPED_VEC(sp_label) labels = {0};
    TRY(ids_reset(&copier->labels, sp_profile_labels_count(copier->from)));
    for (sp_labels_id id = 0; id < copier->labels.count; id++) {
        labels.count = 0;
        for (size_t i = 0; i < sp_labels_size(copier->from, id); i++) {
            sp_label label = sp_labels_get(copier->from, id, i);
            label.key = *label.key ? label.key : "label";
            TRY(fix_utf8(fixer, &label.key));
            TRY(fix_string(fixer, &label.text, MAX_LABEL_LENGTH));
            TRY(fix_utf8(fixer, &label.unit));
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

sp_error *write_strict_pprof(const sp_profile *profile, const char *path)
{
    SCOPED_PROFILE *strict = NULL;
    TRY(sp_profile_new(&strict));
    SCOPED(fixer_free) struct fixer fixer = {.copier = {.from = profile, .to = strict}};
    TRY(fix_metadata(&fixer));
    TRY(fix_code(&fixer));
    TRY(fix_labels(&fixer));
    TRY(copy_samples(&fixer.copier));
    return sp_profile_write(strict, path);
}

static const char *original_name(const string_vec *renamings, const char *name)
{
    vec_each (renaming, renamings)
        if (starts_with(*renaming, name) && (*renaming)[strlen(name)] == ':')
            return *renaming + strlen(name) + 1;
    return name;
}

static sp_error *restore_metadata(const sp_profile *from, const string_vec *renamings,
                                  sp_profile *to)
{
    sp_header header = sp_profile_header(from);
    header.default_metric = original_name(renamings, header.default_metric);
    header.period_type = original_name(renamings, header.period_type);
    TRY(sp_profile_set_header(to, &header));
    for (size_t i = 0; i < sp_profile_metric_count(from); i++) {
        sp_metric metric = sp_profile_metric(from, i);
        TRY(sp_profile_add_metric(to, original_name(renamings, metric.name), metric.unit));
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
    SCOPED(copier_free) struct copier copier = {0};
    TRY(sp_profile_new(profile));
    TRY(restore_metadata(exported, &renamings, *profile));
    TRY(copier_start(&copier, exported, *profile));
    TRY(copy_samples(&copier));
    return copy_sources(exported, *profile);
}
