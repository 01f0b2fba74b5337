#include "namesakes.h"

#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"

#define PART_SEPARATOR ", "

struct piece {
    const char *start;
    size_t size;
};

/* rustc's older symbols end in "17h", 16 digits and "E"; without debug data, no more is known. */
static struct piece scope_of(const sp_function *function)
{
    enum { HASH_DIGITS = 16, SHOWN_DIGITS = 8 };
    const char *symbol = function->system_name, *mark = strstr(symbol, SCOPE_MARK);
    if (mark)
        return (struct piece){mark + strlen(SCOPE_MARK), strlen(mark + strlen(SCOPE_MARK))};
    if (*function->file || !starts_with(symbol, "_ZN"))
        return (struct piece){0};
    for (const char *at = symbol; (at = strstr(at, "17h")); at++)
        if (strspn(at + 3, "0123456789abcdef") == HASH_DIGITS && at[3 + HASH_DIGITS] == 'E')
            return (struct piece){at + 2, 1 + SHOWN_DIGITS};
    return (struct piece){0};
}

sp_error *function_scope(struct interner *strings, const sp_function *function, const char **scope)
{
    struct piece span = scope_of(function);
    uint32_t id;
    *scope = NULL;
    if (!span.size)
        return NULL;
    TRY(intern(strings, span.start, span.size, &id));
    *scope = interned(strings, id);
    return NULL;
}

const char *path_end(const char *path, size_t count)
{
    const char *at = path + strlen(path);
    for (; at > path; at--)
        if (at[-1] == '/' && !--count)
            break;
    return at;
}

static const char *scope_text(const struct row *row)
{
    return row->scope ? row->scope : "";
}

/* From the end, so that the paths that are hardest to tell apart become neighbours. */
static int compare_paths(const char *a, const char *b, size_t *steps_to_differ)
{
    const char *left = a + strlen(a), *right = b + strlen(b);
    size_t steps = 1;
    for (; left > a && right > b && left[-1] == right[-1]; left--, right--)
        steps += left[-1] == '/';
    int order = COMPARE(left > a ? (uint8_t)left[-1] : 0, right > b ? (uint8_t)right[-1] : 0);
    if (steps_to_differ && order)
        *steps_to_differ = MAX(*steps_to_differ, steps);
    return order;
}

static int compare_namesakes(const void *left, const void *right)
{
    const struct namesake *a = left, *b = right;
    int order = COMPARE(a->group, b->group);
    order = order ? order : strcmp(scope_text(a->row), scope_text(b->row));
    order = order ? order : compare_paths(a->row->file, b->row->file, NULL);
    return order ? order : compare_paths(a->row->library, b->row->library, NULL);
}

/* How much of each part a group's names have; 0 leaves a path out. */
struct parts {
    bool has_scope;
    size_t file_steps, library_steps;
};

static struct parts parts_needed(const struct namesake *group, size_t count)
{
    struct parts parts = {0};
    for (size_t i = 1; i < count; i++) {
        const struct row *a = group[i - 1].row, *b = group[i].row;
        if (!equal(scope_text(a), scope_text(b)))
            parts.has_scope = true;
        else if (!compare_paths(a->file, b->file, &parts.file_steps))
            compare_paths(a->library, b->library, &parts.library_steps);
    }
    return parts;
}

static void add_part(struct text *name, size_t first, const char *part)
{
    text_add(name, *part && name->chars.count > first ? PART_SEPARATOR : "");
    text_add(name, part);
}

static sp_error *rename_row(struct row *row, struct parts parts, struct interner *strings)
{
    SCOPED_TEXT name = {0};
    row->plain_name = row_plain_name(row);
    text_printf(&name, "%s (", row->plain_name);
    size_t first = name.chars.count;
    add_part(&name, first, parts.has_scope ? scope_text(row) : "");
    add_part(&name, first, parts.file_steps ? path_end(row->file, parts.file_steps) : "");
    add_part(&name, first, parts.library_steps ? path_end(row->library, parts.library_steps) : "");
    /* The plain name, as a pattern, would pick the others too. */
    if (name.chars.count == first && !parts.file_steps)
        add_part(&name, first, base_name(*row->file ? row->file : row->library));
    bool has_parts = name.chars.count > first;
    text_add(&name, ")");
    TRY(text_check(&name));
    row->name = row->plain_name;
    return has_parts ? intern_copy(strings, text_string(&name), &row->name) : NULL;
}

/* JSON and CSV have the file and the library's name beside a function's. */
static sp_error *note_distinct_places(const struct namesake *group, size_t count)
{
    SCOPED(interner_free) struct interner places = {0};
    SCOPED_TEXT place = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t id;
        text_cut(&place, 0);
        text_printf(&place, "%s\n%s", group[i].row->file, base_name(group[i].row->library));
        TRY(text_check(&place));
        TRY(intern_string(&places, text_string(&place), &id));
    }
    for (size_t i = 0; i < count; i++)
        group[i].row->is_told_by_place = places.keys.count == count;
    return NULL;
}

sp_error *namesakes_tell_apart(namesake_vec *namesakes, struct interner *strings)
{
    vec_sort(namesakes, compare_namesakes);
    for (size_t start = 0, count; start < namesakes->count; start += count) {
        struct namesake *group = &namesakes->items[start];
        for (count = 1; start + count < namesakes->count && group[count].group == group->group;)
            count++;
        if (count == 1)
            continue;
        struct parts parts = parts_needed(group, count);
        TRY(note_distinct_places(group, count));
        for (size_t i = 0; i < count; i++)
            TRY(rename_row(group[i].row, parts, strings));
    }
    return NULL;
}

/* What follows `part` and its separator; NULL unless the text goes on with it. */
static const char *after_part(const char *text, struct piece part)
{
    if (!part.size || strncmp(text, part.start, part.size) != 0)
        return NULL;
    text += part.size;
    return starts_with(text, PART_SEPARATOR) ? text + strlen(PART_SEPARATOR)
           : equal(text, ")")                ? text
                                             : NULL;
}

static const char *after_path(const char *text, const char *path)
{
    for (const char *end = path; end; end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL) {
        const char *rest = after_part(text, (struct piece){end, strlen(end)});
        if (rest)
            return rest;
    }
    return text;
}

bool is_full_name_of(const char *text, const sp_function *function, const char *library)
{
    if (!starts_with(text, function->name) || !starts_with(text += strlen(function->name), " (") ||
        equal(text += strlen(" ("), ")"))
        return false;
    text = after_part(text, scope_of(function)) ?: text;
    return equal(after_path(after_path(text, function->file), library), ")");
}
