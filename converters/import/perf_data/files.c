#include "files.h"

#include <dirent.h>
#include <libgen.h>

enum { MAGIC_SIZE = 8 };

bool is_perf_data(struct bytes start)
{
    return bytes_start_with(start, "PERFILE2") || bytes_start_with(start, "2ELIFREP");
}

static bool has_perf_header(const char *path)
{
    SCOPED_FD fd = open_regular(path, 0);
    SCOPED_MEMORY byte_vec start = {0};
    return fd >= 0 && succeeded(input_fill(fd, &start, MAGIC_SIZE)) &&
           is_perf_data(bytes_of(&start));
}

/* Returns one more than the highest N among the headerless files data.N. */
static uint64_t count_parts(const char *folder, size_t *other_entries)
{
    uint64_t count = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name, *suffix = strchrnul(name, '.');
        char path[PATH_MAX];
        uint64_t number;
        suffix += *suffix != '\0';
        if (starts_with(name, "data.") && parse_decimal(&suffix, &number) && !*suffix &&
            path_format(path, "%s/%s", folder, name) && !has_perf_header(path))
            count = MAX(count, number + 1);
        else
            *other_entries += *name != '.' && !equal(name, "data") && !equal(name, "kcore_dir");
    }
    if (listing)
        closedir(listing);
    return count;
}

bool is_perf_folder(const char *folder, char header[PATH_MAX])
{
    size_t other_entries = 0;
    return path_format(header, "%s%sdata", folder, ends_with(folder, "/") ? "" : "/") &&
           has_perf_header(header) && (count_parts(folder, &other_entries) || !other_entries);
}

static sp_error *add_file(perf_file_vec *files, const char *name)
{
    struct perf_file *file;
    TRY(vec_reserve(files, files->count + 1));
    TRY(allocate(file, 1));
    file->fd = file->window.spool = -1;
    files->items[files->count++] = file;
    text_add(&file->name, name);
    return text_check(&file->name);
}

sp_error *perf_files_open(perf_file_vec *files, struct conversion *conversion)
{
    TRY(add_file(files, conversion->name));
    window_open(&files->items[0]->window, conversion->fd, &conversion->bytes);
    return NULL;
}

sp_error *perf_files_open_parts(perf_file_vec *files)
{
    char header[PATH_MAX], path[PATH_MAX];
    path_format(header, "%s", text_string(&files->items[0]->name));
    bool is_in_place = equal(base_name(header), "data");
    const char *folder = dirname(header);
    uint64_t count = is_in_place ? count_parts(folder, &(size_t){0}) : 0;
    if (!count)
        return error_format("perf record --threads stored the samples in data.0, data.1 and so on; "
                            "pass the folder that contains them");
    for (uint64_t number = files->count - 1; number < count; number++) {
        path_format(path, "%s/data.%" PRIu64, folder, number);
        TRY(add_file(files, path));
        struct perf_file *file = *vec_last(files);
        file->fd = open_regular(path, 0);
        if (file->fd < 0)
            return error_system("cannot open %s", path);
        window_open(&file->window, file->fd, &file->buffer);
    }
    return NULL;
}

void perf_files_rewind(perf_file_vec *files)
{
    vec_each (file, files) {
        struct perf_position *position = &(*file)->position;
        ZSTD_freeDCtx(position->zstd);
        vec_free(&position->unpacked);
        *position = (struct perf_position){.end = UINT64_MAX};
    }
}

void perf_files_close(perf_file_vec *files)
{
    perf_files_rewind(files);
    vec_each (file, files) {
        window_close(&(*file)->window);
        release_fd(&(*file)->fd);
        vec_free(&(*file)->buffer);
        text_free(&(*file)->name);
        free(*file);
    }
    vec_free(files);
}
