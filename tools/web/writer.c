#include "writer.h"

#include "tools/common/shorten.h"

void put_code(FILE *stream, const char *before, const char *text)
{
    fputs(before, stream);
    put_escaped(stream, text, ESCAPE_SCRIPT);
}

void put_string(FILE *stream, const char *before, const char *text)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    put_code(stream, before, text_string(&plain));
}

sp_error *shorten_all(string_vec *texts, enum column_kind kind, size_t width, struct arena *arena)
{
    SCOPED_VEC(size_t) widths = {0};
    SCOPED_TEXT plain = {0};
    vec_each (text, texts) {
        text_truncate(&plain, 0);
        text_add_escaped(&plain, *text, ESCAPE_PLAIN);
        TRY(text_check(&plain));
        TRY(allocated(*text = arena_string(arena, text_string(&plain))));
        TRY(vec_push(&widths, width));
    }
    if (kind == COLUMN_COMMAND)
        TRY(shorten_commands(texts->items, texts->count, width, arena));
    return shorten_names(texts->items, widths.items, texts->count, arena);
}

sp_error *note_embedded(struct page *page, const struct source_text *source)
{
    return intern_string(&page->embedded, source->is_embedded ? source->path : source->found,
                         &(uint32_t){0});
}
