#include "perf_map.h"

#include "libsample/base/input.h"
#include "libsample/base/text.h"

#include <unistd.h>

enum { MAX_READ_SIZE = 1 << 30, PAGE_BITS = 12 };
enum { MAX_FUNCTION_SIZE = 1 << 20 }; /* bounds the work for a line; more is a region of stubs */

void perf_map_free(struct perf_map *map)
{
    jit_log_free(&map->log);
    keyed_free(&map->last_load);
}

static sp_error *mark_pages(struct perf_map *map, uint64_t start, uint64_t size, uint64_t time)
{
    uint64_t last_page = (start + MIN(size, (uint64_t)MAX_FUNCTION_SIZE)) >> PAGE_BITS, *last_load;
    for (uint64_t page = start >> PAGE_BITS; page <= last_page; page++) {
        TRY(keyed_find_or_add(&map->last_load, page, last_load, time));
        *last_load = time;
    }
    return NULL;
}

static sp_error *read_line(struct perf_map *map, const char *line, struct jit_function function)
{
    uint64_t numbers[2];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        line += starts_with(line, "0x") ? 2 : 0;
        if (!parse_hex(&line, &numbers[i]))
            return NULL;
        line = skip_blanks(line);
    }
    if (!*line)
        return NULL;
    TRY(intern_copy(&map->log.strings, line, &function.name));
    TRY(jit_log_add(&map->log, numbers[0], numbers[1], function));
    return function.time ? mark_pages(map, numbers[0], numbers[1], function.time) : NULL;
}

static uint64_t hash_ending(int fd, size_t end)
{
    char bytes[256];
    size_t size = MIN(end, sizeof bytes);
    return pread(fd, bytes, size, (off_t)(end - size)) == (ssize_t)size ? hash_bytes(bytes, size, 0)
                                                                        : 0;
}

static sp_error *read_changes(struct perf_map *map, int fd, struct stat status, uint64_t now)
{
    SCOPED_MEMORY byte_vec text = {0};
    size_t start =
        status.st_size > map->status.st_size && hash_ending(fd, map->consumed) == map->ending
            ? map->consumed
            : 0;
    if (lseek(fd, (off_t)start, SEEK_SET) < 0 ||
        !succeeded(input_read_rest(fd, MAX_READ_SIZE, &text)))
        return NULL;
    if (!start) {
        map->complete_at = map->snapshot_at;
        map->snapshot_at = text.count ? now : map->snapshot_at;
    }
    struct jit_function times = {map->complete_at ? map->complete_at + 1 : 0,
                                 .seen_at = now ?: UINT64_MAX};
    const uint8_t *line_end = memrchr(text.items, '\n', text.count);
    map->status = status;
    map->consumed = start + (line_end ? (size_t)(line_end - text.items) + 1 : 0);
    map->ending = hash_ending(fd, map->consumed);
    char *rest = (char *)text.items;
    for (const char *line; (line = next_line(&rest));)
        TRY(read_line(map, line, times));
    return NULL;
}

sp_error *perf_map_read(struct perf_map *map, int fd, uint64_t now)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return NULL;
    if (status.st_size != map->status.st_size ||
        memcmp(&status.st_mtim, &map->status.st_mtim, sizeof status.st_mtim) != 0)
        TRY(read_changes(map, fd, status, now));
    /* A file that ends within a line has more in its writer's buffer. */
    if (map->consumed && map->consumed >= (size_t)status.st_size)
        map->complete_at = now;
    return NULL;
}

bool perf_map_changed(const struct perf_map *map, uint64_t address, uint64_t since, uint64_t until)
{
    const uint64_t *last_load = keyed_find(&map->last_load, address >> PAGE_BITS);
    return (since <= map->snapshot_at && map->snapshot_at < until) ||
           (last_load && since < *last_load && *last_load <= until);
}

sp_error *perf_map_drop_replaced(struct perf_map *map)
{
    keyed_free(&map->last_load);
    return jit_log_drop_replaced(&map->log);
}
