#include "named_frames.h"

#include "libsample/base/text.h"

sp_error *add_named_line(sp_profile *profile, sp_function function, int64_t line, line_vec *lines)
{
    sp_function_id id;
    TRY(sp_profile_add_function(profile, &function, &id));
    return vec_push(lines, (sp_line){id, .line = line});
}

sp_error *add_location_of_lines(sp_profile *profile, sp_mapping_id mapping, uint64_t address,
                                line_vec *lines, sp_location_id *id)
{
    sp_location location = {mapping, address, lines->items, .line_count = lines->count};
    lines->count = 0;
    return sp_profile_add_location(profile, &location, id);
}

sp_error *add_named_frame(sp_profile *profile, sp_mapping_id mapping, sp_function function,
                          int64_t line, sp_location_id *id)
{
    SCOPED_MEMORY line_vec lines = {0};
    TRY(add_named_line(profile, function, line, &lines));
    return add_location_of_lines(profile, mapping, 0, &lines, id);
}

sp_error *add_named_library(sp_profile *profile, const char *path, sp_mapping_id *id)
{
    return sp_profile_add_mapping(
        profile, &(sp_mapping){.limit = UINT64_MAX, .file = path, .flags = SP_HAS_FUNCTIONS}, id);
}

/* Both parts may contain parentheses. */
char *split_off_place(char *text)
{
    char *end = strchr(text, 0);
    size_t depth = 0;
    if (!ends_with(text, ")"))
        return NULL;
    for (char *at = end - 1; at > text; at--) {
        depth += *at == ')';
        if (*at != '(' || --depth)
            continue;
        if (at[-1] != ' ')
            break;
        at[-1] = end[-1] = '\0';
        return at + 1;
    }
    return NULL;
}

int64_t split_off_line(char *place)
{
    char *colon = strrchr(place, ':');
    if (!colon)
        return 0;
    bool is_unknown = colon[1] == '-'; /* as a JVM marks native methods */
    const char *digits = colon + 1 + is_unknown;
    uint64_t line;
    if (!parse_decimal(&digits, &line) || *digits || line > INT32_MAX)
        return 0;
    *colon = '\0';
    return is_unknown ? 0 : (int64_t)line;
}

bool is_thread_root(const char *name)
{
    return equal(name, "_start") || equal(name, "__clone") || equal(name, "clone") ||
           equal(name, "clone3");
}
