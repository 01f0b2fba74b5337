/* The names of functions and labels, with their shortened forms. */
#include "parts.h"

#include "libsample/analysis/select/ownership.h"
#include "tools/common/shorten.h"

enum { LANE_WIDTH = 32, NAME_FORMS = 4 };

/* The page shows the longest form that fits. Each is distinct among all functions. */
static const size_t name_widths[NAME_FORMS] = {80, 56, 38, 28};

struct short_forms {
    string_vec of_width[NAME_FORMS];
    struct arena arena;
};

static void short_forms_free(struct short_forms *forms)
{
    for (size_t i = 0; i < NAME_FORMS; i++)
        vec_free(&forms->of_width[i]);
    arena_free(&forms->arena);
}

static const struct row *function_at(const struct page *page, size_t index)
{
    const struct comparison *comparison = page->layout.comparison;
    if (comparison)
        return index < comparison->functions.count ? &comparison->functions.items[index].row : NULL;
    return index < page->stacks->rows.count ? &page->stacks->rows.items[index] : NULL;
}

/* The name, each shorter form, and last the name without its scope, for narrow boxes. */
static void put_forms(FILE *stream, const char *name, const struct short_forms *forms, size_t index)
{
    SCOPED_TEXT last_part = {0};
    const char *previous = name;
    put_string(stream, "[", name);
    for (size_t i = 0; i < NAME_FORMS; previous = forms->of_width[i++].items[index])
        if (!equal(forms->of_width[i].items[index], previous))
            put_code(stream, ",", forms->of_width[i].items[index]);
    if (without_scope(name) != name)
        add_shortened(&last_part, without_scope(name), name_widths[NAME_FORMS - 1]);
    put_code(stream, "],", text_string(&last_part));
}

sp_error *put_functions(struct page *page)
{
    SCOPED(ownership_free) struct ownership ownership = {0};
    SCOPED(short_forms_free) struct short_forms forms = {0};
    const struct row *row;
    TRY(ownership_of(page->stacks->profile, &ownership));
    for (size_t form = 0; form < NAME_FORMS; form++) {
        for (size_t i = 0; (row = function_at(page, i)); i++)
            TRY(vec_push(&forms.of_width[form], row->name));
        TRY(shorten_all(&forms.of_width[form], COLUMN_NAME, name_widths[form], &forms.arena));
    }
    fputs(",\n\"functions\":[", page->stream);
    for (size_t i = 0; (row = function_at(page, i)); i++) {
        uint32_t file, library;
        TRY(intern_string(&page->layout.strings, row->file, &file));
        TRY(intern_string(&page->layout.strings, base_name(row->library), &library));
        fputs(i ? ",[" : "[", page->stream);
        put_forms(page->stream, row->name, &forms, i);
        fprintf(page->stream, ",%u,%u,%" PRId64 ",%d]", file, library, row->line,
                owner_of_row(&ownership, row));
    }
    fputs("]", page->stream);
    return NULL;
}

sp_error *put_labels(struct page *page)
{
    const struct page_labels *labels = &page->layout.labels;
    SCOPED_MEMORY string_vec texts = {0};
    SCOPED_MEMORY string_vec commands = {0};
    SCOPED(arena_free) struct arena arena = {0};
    FILE *stream = page->stream;
    vec_each (label, &labels->values) {
        TRY(vec_push(&texts, label->text));
        TRY(vec_push(&commands, label->command));
    }
    TRY(shorten_all(&texts, COLUMN_COMMAND, COMMAND_WIDTH, &arena));
    TRY(shorten_all(&commands, COLUMN_COMMAND, LANE_WIDTH, &arena));
    fputs(",\n\"labelKeys\":[", stream);
    for (size_t i = 0; i < labels->keys.keys.count; i++)
        put_string(stream, i ? "," : "", interned(&labels->keys, i));
    fputs("],\n\"labels\":[", stream);
    for (size_t i = 0; i < texts.count; i++) {
        const struct page_label *label = &labels->values.items[i];
        fprintf(stream, "%s[%u", i ? "," : "", label->key);
        put_string(stream, ",", label->text);
        put_code(stream, ",", equal(texts.items[i], label->text) ? "" : texts.items[i]);
        put_string(stream, ",", label->name);
        put_string(stream, ",", label->command);
        put_code(stream, ",", commands.items[i]);
        fputs("]", stream);
    }
    fputs("]", stream);
    return NULL;
}
