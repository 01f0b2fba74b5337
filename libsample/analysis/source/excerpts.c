#include "excerpts.h"

#include "libsample/base/text.h"

enum { MAX_FUNCTION_LINES = 2000 }; /* bounds the excerpt that one sampled line can bring in */

static int compare_excerpts(const void *left, const void *right)
{
    const struct excerpt *a = left, *b = right;
    return a->source != b->source ? strcmp(a->source->path, b->source->path)
                                  : COMPARE(a->first_line, b->first_line);
}

static sp_error *add_excerpt(struct sources *sources, const sp_line *line, excerpt_vec *excerpts)
{
    sp_function function = sp_profile_function(sources->profile, line->function);
    const struct source_text *source;
    if (line->line <= 0)
        return NULL;
    TRY(sources_get(sources, function.file, &source));
    if (!source_line(source, line->line))
        return NULL;
    bool has_start = function.start_line > 0 && function.start_line <= line->line &&
                     line->line - function.start_line < MAX_FUNCTION_LINES;
    int64_t first = has_start ? function.start_line : MAX(line->line - CONTEXT_LINES, 1);
    int64_t last = line->line;
    while (last < line->line + CONTEXT_LINES && source_line(source, last + 1) &&
           !ends_function(source_line(source, last)))
        last++;
    return vec_push(excerpts, (struct excerpt){source, first, last});
}

sp_error *excerpts_find(struct sources *sources, const struct selection *selection,
                        excerpt_vec *excerpts)
{
    for (sp_location_id id = 0; id < selected_location_count(selection); id++) {
        sp_location location = selected_location(selection, id);
        for (size_t i = 0; i < location.line_count; i++)
            TRY(add_excerpt(sources, &location.lines[i], excerpts));
    }
    vec_sort(excerpts, compare_excerpts);
    size_t kept = 0;
    vec_each (excerpt, excerpts) {
        struct excerpt *last = kept ? &excerpts->items[kept - 1] : NULL;
        if (last && last->source == excerpt->source && excerpt->first_line - 1 <= last->last_line)
            last->last_line = MAX(last->last_line, excerpt->last_line);
        else
            excerpts->items[kept++] = *excerpt;
    }
    excerpts->count = kept;
    return NULL;
}

sp_error *excerpts_embed(struct sources *sources, sp_profile *profile, string_vec *files)
{
    SCOPED_MEMORY excerpt_vec excerpts = {0};
    struct selection all = selection_of_all(sources->profile);
    TRY(excerpts_find(sources, &all, &excerpts));
    vec_each (excerpt, &excerpts) {
        const struct source_text *source = excerpt->source;
        SCOPED_TEXT text = {0};
        if (source->is_embedded)
            continue;
        for (int64_t number = excerpt->first_line; number <= excerpt->last_line; number++)
            text_printf(&text, "%s\n", source_line(source, number));
        TRY(text_check(&text));
        TRY(sp_profile_add_source(
            profile, &(sp_source){source->path, excerpt->first_line, text_string(&text)}));
        if (!files->count || *vec_last(files) != source->found)
            TRY(vec_push(files, source->found));
    }
    return NULL;
}
