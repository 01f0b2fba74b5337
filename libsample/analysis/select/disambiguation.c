#include "disambiguation.h"

#include "ownership.h"

#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"

#include <stdio.h>

#define PART_SEPARATOR ", "

struct substring {
    const char *start;
    size_t size;
};

/* Without debug data, only the hash in a legacy Rust symbol ("17h", 16 digits, "E") is left. */
static struct substring scope_of(const sp_function *function)
{
    enum { HASH_DIGITS = 16, SHOWN_DIGITS = 8 };
    const char *symbol = function->system_name, *mark = strstr(symbol, SCOPE_MARK);
    if (mark)
        return (struct substring){mark + strlen(SCOPE_MARK), strlen(mark + strlen(SCOPE_MARK))};
    if (*function->file || !starts_with(symbol, "_ZN"))
        return (struct substring){0};
    for (const char *at = symbol; (at = strstr(at, "17h")); at++)
        if (strspn(at + 3, "0123456789abcdef") == HASH_DIGITS && at[3 + HASH_DIGITS] == 'E')
            return (struct substring){at + 2, 1 + SHOWN_DIGITS};
    return (struct substring){0};
}

sp_error *function_scope(struct interner *strings, const sp_function *function, const char **scope)
{
    struct substring span = scope_of(function);
    uint32_t id;
    *scope = NULL;
    if (!span.size)
        return NULL;
    TRY(intern(strings, span.start, span.size, &id));
    *scope = interned(strings, id);
    return NULL;
}

enum { LINE_SCOPE_SIZE = 32 };

static struct substring line_scope(const sp_function *function, char text[LINE_SCOPE_SIZE])
{
    return (struct substring){
        text, (size_t)snprintf(text, LINE_SCOPE_SIZE, LINE_SCOPE "%" PRId64, function->start_line)};
}

sp_error *scope_script_namesakes(const sp_profile *profile, struct interner *strings,
                                 const char **scopes)
{
    SCOPED(int_map_free) struct int_map first_of_name = {0};
    SCOPED_VEC(bool) is_script = {0};
    TRY(vec_extend_to(&is_script, sp_profile_mapping_count(profile)));
    bool has_script = false;
    for (sp_mapping_id id = 0; id < is_script.count; id++)
        has_script |= is_script.items[id] = is_jit_library(mapping_path(profile, id));
    for (sp_location_id id = 0; has_script && id < sp_profile_location_count(profile); id++) {
        sp_location location = sp_profile_location(profile, id);
        if (!location.line_count || location.mapping == SP_NONE ||
            !is_script.items[location.mapping])
            continue;
        sp_function function = sp_profile_function(profile, location.lines[0].function);
        if (!function.start_line)
            continue;
        uint64_t key = (uintptr_t)function.name + hash_int((uintptr_t)function.file);
        uint32_t pair[] = {int_map_get(&first_of_name, key), location.lines[0].function};
        if (pair[0] == NO_ID)
            TRY(int_map_put(&first_of_name, key, pair[1]));
        else if (sp_profile_function(profile, pair[0]).start_line != function.start_line)
            for (size_t i = 0; i < COUNT_OF(pair); i++) {
                char text[LINE_SCOPE_SIZE];
                function = sp_profile_function(profile, pair[i]);
                TRY(intern_copy(strings, line_scope(&function, text).start, &scopes[pair[i]]));
            }
    }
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

/* Compares from the end, so that paths with the longest common suffix sort together. */
static int compare_paths(const char *a, const char *b, size_t *components_needed)
{
    const char *left = a + strlen(a), *right = b + strlen(b);
    size_t components = 1;
    for (; left > a && right > b && left[-1] == right[-1]; left--, right--)
        components += left[-1] == '/';
    int order = COMPARE(left > a ? (uint8_t)left[-1] : 0, right > b ? (uint8_t)right[-1] : 0);
    if (components_needed && order)
        *components_needed = MAX(*components_needed, components);
    return order;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ambiguous_row *a = left, *b = right;
    int order = COMPARE(a->group, b->group);
    order = order ? order : strcmp(scope_text(a->row), scope_text(b->row));
    order = order ? order : compare_paths(a->row->file, b->row->file, NULL);
    return order ? order : compare_paths(a->row->library, b->row->library, NULL);
}

/* What a group's names include; a path with 0 components is omitted. */
struct parts {
    bool has_scope;
    size_t file_components, library_components;
};

static struct parts parts_needed(const struct ambiguous_row *group, size_t count)
{
    struct parts parts = {0};
    for (size_t i = 1; i < count; i++) {
        const struct row *a = group[i - 1].row, *b = group[i].row;
        if (!equal(scope_text(a), scope_text(b)))
            parts.has_scope = true;
        else if (!compare_paths(a->file, b->file, &parts.file_components))
            compare_paths(a->library, b->library, &parts.library_components);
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
    add_part(&name, first, parts.file_components ? path_end(row->file, parts.file_components) : "");
    add_part(&name, first,
             parts.library_components ? path_end(row->library, parts.library_components) : "");
    /* As a pattern, the plain name would match the other rows too. */
    if (name.chars.count == first && !parts.file_components)
        add_part(&name, first, base_name(*row->file ? row->file : row->library));
    bool has_parts = name.chars.count > first;
    text_add(&name, ")");
    TRY(text_check(&name));
    row->name = row->plain_name;
    return has_parts ? intern_copy(strings, text_string(&name), &row->name) : NULL;
}

/* JSON and CSV have columns for the file and the library name, which may be enough. */
static sp_error *mark_unique_paths(const struct ambiguous_row *group, size_t count)
{
    SCOPED(interner_free) struct interner paths = {0};
    SCOPED_TEXT path = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t id;
        text_truncate(&path, 0);
        text_printf(&path, "%s\n%s", group[i].row->file, base_name(group[i].row->library));
        TRY(text_check(&path));
        TRY(intern_string(&paths, text_string(&path), &id));
    }
    for (size_t i = 0; i < count; i++)
        group[i].row->has_unique_path = paths.keys.count == count;
    return NULL;
}

sp_error *disambiguate_rows(ambiguous_row_vec *rows, struct interner *strings)
{
    vec_sort(rows, compare_rows);
    for (size_t start = 0, count; start < rows->count; start += count) {
        struct ambiguous_row *group = &rows->items[start];
        for (count = 1; start + count < rows->count && group[count].group == group->group;)
            count++;
        if (count == 1)
            continue;
        struct parts parts = parts_needed(group, count);
        TRY(mark_unique_paths(group, count));
        for (size_t i = 0; i < count; i++)
            TRY(rename_row(group[i].row, parts, strings));
    }
    return NULL;
}

/* The text after `part` and its separator; NULL unless the text starts with `part`. */
static const char *after_part(const char *text, struct substring part)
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
        const char *rest = after_part(text, (struct substring){end, strlen(end)});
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
    char line[LINE_SCOPE_SIZE];
    text = after_part(text, scope_of(function)) ?: after_part(text, line_scope(function, line)) ?: text;
    return equal(after_path(after_path(text, function->file), library), ")");
}
