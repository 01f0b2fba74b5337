/*
 * Masks all command lines in a profile. This requires a copy, because a string table never drops a
 * string.
 */
#include "conventions.h"
#include "copy.h"
#include "facts.h"
#include "masking.h"

/* Google's perf_data_converter keeps perf's command line in such a comment. */
#define PERF_COMMAND_COMMENT "perf-command:"

/* The distinct command lines of one profile; many label sets share each. */
struct commands {
    struct interner originals;
    string_vec masked; /* by id in `originals` */
    struct arena arena;
    bool has_changes;
};

static void commands_free(struct commands *commands)
{
    interner_free(&commands->originals);
    vec_free(&commands->masked);
    arena_free(&commands->arena);
}

static sp_error *mask_cached(struct commands *commands, const char **line)
{
    uint32_t id;
    TRY(intern_string(&commands->originals, *line, &id));
    if (id == commands->masked.count) {
        SCOPED_TEXT masked = {0};
        text_add_masked(&masked, *line, SYNTAX_ARGUMENTS);
        TRY(text_check(&masked));
        commands->has_changes |=
            !interned_is(&commands->originals, id, masked.chars.items, masked.chars.count);
        const char *copy = arena_string(&commands->arena, text_string(&masked));
        TRY(allocated(copy));
        TRY(vec_push(&commands->masked, copy));
    }
    *line = commands->masked.items[id];
    return NULL;
}

/* The command line in a comment, or NULL. */
static const char *command_in(const char *comment)
{
    struct fact fact;
    if (starts_with(comment, PERF_COMMAND_COMMENT))
        return comment + strlen(PERF_COMMAND_COMMENT);
    return fact_parse(comment, &fact) && fact.id == FACT_COMMAND ? fact.value : NULL;
}

static bool reject_comment(const char *comment)
{
    (void)comment;
    return false;
}

static sp_error *copy_comments(struct commands *commands, const sp_profile *from, sp_profile *to)
{
    for (size_t i = 0; i < sp_profile_comment_count(from); i++) {
        const char *comment = sp_profile_comment(from, i), *line = command_in(comment);
        if (line) {
            int prefix_size = (int)(line - comment);
            TRY(mask_cached(commands, &line));
            TRY(allocated(
                comment = arena_printf(&commands->arena, "%.*s%s", prefix_size, comment, line)));
        }
        TRY(sp_profile_add_comment(to, comment));
    }
    return NULL;
}

static sp_error *find_label_changes(struct commands *commands, const sp_profile *profile)
{
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++)
        for (size_t i = 0; i < sp_labels_size(profile, id); i++) {
            sp_label label = sp_labels_get(profile, id, i);
            if (equal(label.key, LABEL_COMMAND))
                TRY(mask_cached(commands, &label.text));
        }
    return NULL;
}

static sp_error *copy_labels(struct commands *commands, struct copier *copier)
{
    SCOPED_VEC(sp_label) labels = {0};
    for (sp_labels_id id = 0; id < copier->labels.count; id++) {
        labels.count = 0;
        for (size_t i = 0; i < sp_labels_size(copier->from, id); i++) {
            sp_label label = sp_labels_get(copier->from, id, i);
            if (equal(label.key, LABEL_COMMAND))
                TRY(mask_cached(commands, &label.text));
            TRY(vec_push(&labels, label));
        }
        TRY(sp_profile_add_labels(copier->to, labels.items, labels.count,
                                  &copier->labels.items[id]));
    }
    return NULL;
}

/* Copies all functions: the entry that has a function's start line may be used by no location. */
static sp_error *copy_functions(struct copier *copier)
{
    for (sp_function_id id = 0; id < copier->functions.count; id++) {
        sp_function function = sp_profile_function(copier->from, id);
        TRY(sp_profile_add_function(copier->to, &function, &copier->functions.items[id]));
    }
    return NULL;
}

sp_error *profile_mask_commands(sp_profile **profile)
{
    SCOPED(commands_free) struct commands commands = {0};
    SCOPED_PROFILE *masked = NULL;
    SCOPED(copier_free) struct copier copier = {0};
    TRY(copy_metadata(*profile, reject_comment, &masked));
    TRY(copy_comments(&commands, *profile, masked));
    TRY(find_label_changes(&commands, *profile));
    if (!commands.has_changes)
        return NULL;
    TRY(copy_sources(*profile, masked));
    TRY(copier_start(&copier, *profile, masked));
    TRY(copy_functions(&copier));
    TRY(copy_labels(&commands, &copier));
    TRY(copy_timed_samples(&copier, NULL, NULL));
    sp_profile_free(*profile);
    *profile = TAKE(masked);
    return NULL;
}
