#include "memory_map.h"

#include <limits.h>
#include <stdio.h>

static sp_error *add_code(struct memory_map *map, struct map_event event, const char *path,
                          size_t length)
{
    const char *prefix = starts_with(path, "$build") ? map->build ?: "" : NULL;
    size_t skipped = prefix ? strlen("$build") : 0;
    const char *whole = arena_printf(&map->arena, "%s%.*s", prefix ?: "",
                                     (int)MIN(length - skipped, (size_t)PATH_MAX), path + skipped);
    TRY(allocated(whole));
    return vec_push(&map->list, (struct mapped_code){event.start, event, whole});
}

static bool take_hex(const char **at, uint64_t *value)
{
    *at += starts_with(*at, "0x") ? 2 : 0;
    return parse_hex(at, value);
}

/* START-END[:] [PERMISSIONS] PATH [(@OFFSET)] [BUILD-ID] */
static sp_error *add_brief_line(struct memory_map *map, const char *at)
{
    struct map_event event = {0};
    uint64_t end;
    if (!take_hex(&at, &event.start) || *at++ != '-' || !take_hex(&at, &end) || end <= event.start)
        return NULL;
    event.size = end - event.start;
    at = skip_blanks(at + (*at == ':'));
    if (strspn(at, "-rwxps") == 4 && (!at[4] || at[4] == ' ')) {
        if (at[2] != 'x')
            return NULL;
        at = skip_blanks(at + 4);
    }
    const char *path = at;
    size_t length = strcspn(path, " \t");
    at = skip_blanks(path + length);
    if (starts_with(at, "(@")) {
        at += 2;
        if (!take_hex(&at, &event.offset) || *at != ')')
            return NULL;
        at = skip_blanks(at + 1);
    }
    if (!at[strspn(at, "0123456789abcdef")])
        snprintf(event.build_id, sizeof event.build_id, "%s", at);
    return add_code(map, event, path, length);
}

sp_error *memory_map_add_line(struct memory_map *map, const char *line)
{
    line = skip_blanks(line);
    if (starts_with(line, "build="))
        return allocated(map->build = arena_string(&map->arena, strchr(line, '=') + 1));
    struct event event;
    if (!event_from_maps_line(line, &event))
        return add_brief_line(map, line);
    return add_code(map, event.map, (const char *)event.text.data, event.text.size - 1);
}

/* Early Go runtimes wrote no mappings, and their programs load at fixed addresses. */
static sp_error *add_program(struct memory_map *map, const struct search_paths *paths)
{
    SCOPED_ELF *program = NULL;
    if (!paths->binaries.count || !succeeded(elf_file_open(paths->binaries.items[0], &program)))
        return add_code(map, (struct map_event){.size = UINT64_MAX}, "program", strlen("program"));
    vec_each (load, &program->loads)
        if (load->p_flags & PF_X)
            TRY(add_code(
                map, (struct map_event){load->p_vaddr, load->p_filesz, .offset = load->p_offset},
                program->path, strlen(program->path)));
    return NULL;
}

sp_error *memory_map_finish(struct memory_map *map, const struct search_paths *paths)
{
    if (!map->list.count)
        TRY(add_program(map, paths));
    vec_sort(&map->list, compare_leading_u64);
    return NULL;
}

void memory_map_free(struct memory_map *map)
{
    vec_free(&map->list);
    arena_free(&map->arena);
}
