#include "inputs.h"

#include "messages.h"

#include "converters/import/perf_data/files.h"
#include "converters/import/pprof/symbolize.h"
#include "converters/load/prefetch.h"
#include "libsample/base/lines.h"

#include <dirent.h>

#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)

static void release_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

sp_error *inputs_add(struct inputs *inputs, const char *path)
{
    struct stat status;
    if (equal(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        is_perf_folder(path, (char[PATH_MAX]){0}))
        return vec_push(&inputs->paths, path);
    SCOPED(release_folder) DIR *folder = opendir(path);
    if (!folder)
        return error_system("%s", path);
    size_t first = inputs->paths.count;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' || ends_with(entry->d_name, ".old") ||
            ends_with(entry->d_name, ".partial"))
            continue;
        const char *file = arena_printf(&inputs->arena, "%s%s%s", path,
                                        ends_with(path, "/") ? "" : "/", entry->d_name);
        TRY(allocated(file));
        /* A broken link is listed, so that it is reported. */
        if (stat(file, &status) != 0 || S_ISREG(status.st_mode))
            TRY(vec_push(&inputs->paths, file));
    }
    if (inputs->paths.count == first)
        return error_argument("%s: the folder has no files (folders inside it are not searched)",
                              path);
    qsort(inputs->paths.items + first, inputs->paths.count - first, sizeof *inputs->paths.items,
          compare_strings);
    return NULL;
}

static sp_error *read_list(struct inputs *inputs, const char *list)
{
    SCOPED_FD fd = -1;
    SCOPED_MEMORY byte_vec bytes = {0};
    TRY(input_open(list, &fd));
    TRY(input_read_rest(fd, limit_bytes(NULL), &bytes));
    TRY(decode_text(&bytes));
    struct lines lines = lines_of(&bytes);
    for (const char *line; (line = lines_next(&lines));) {
        if (!*line || *line == '#')
            continue;
        TRY(allocated(line = arena_string(&inputs->arena, line)));
        TRY(inputs_add(inputs, line));
    }
    return NULL;
}

sp_error *inputs_add_list(struct inputs *inputs, const char *list)
{
    return error_context(read_list(inputs, list), "%s", input_name(list));
}

void inputs_free(struct inputs *inputs)
{
    vec_free(&inputs->paths);
    arena_free(&inputs->arena);
}

static sp_error *note_metrics(struct interner *seen, const sp_profile *profile)
{
    for (size_t i = 0; i < sp_profile_metric_count(profile); i++)
        TRY(intern_string(seen, sp_profile_metric(profile, i).name, &(uint32_t){0}));
    return NULL;
}

static sp_error *warn_of_dropped_metrics(struct warnings *warnings, const struct interner *seen,
                                         const sp_profile *sum)
{
    SCOPED_TEXT names = {0};
    size_t index;
    vec_each (name, &seen->keys)
        if (!succeeded(sp_profile_find_metric(sum, name->data, &index)))
            text_printf(&names, "%s'%s'", names.chars.count ? ", " : "", (const char *)name->data);
    return names.chars.count ? warn(warnings, "metrics-dropped",
                                    "dropped %s, which some inputs lack", text_string(&names))
                             : NULL;
}

sp_error *inputs_merge(const struct inputs *inputs, const struct read_options *options,
                       unsigned flags, struct warnings *warnings, sp_profile **sum)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    SCOPED(interner_free) struct interner metrics = {0};
    TRY(sp_merger_new(flags, &merger));
    SCOPED(prefetch_free) struct prefetch prefetch = {.paths = &inputs->paths, .options = options};
    const char *first_repeat = NULL;
    int64_t shown_at = monotonic_ns();
    vec_each (path, &inputs->paths) {
        SCOPED_PROFILE *profile = NULL;
        TRY(prefetch_next(&prefetch, &profile));
        TRY(note_metrics(&metrics, profile));
        TRY(error_context(sp_merger_add(merger, profile), "%s", input_name(*path)));
        first_repeat = first_repeat || !sp_merger_repeated_runs(merger) ? first_repeat : *path;
        if (monotonic_ns() > shown_at + PROGRESS_INTERVAL_NS) {
            show_progress("merged %zu of %zu files", (size_t)(path - inputs->paths.items) + 1,
                          inputs->paths.count);
            shown_at = monotonic_ns();
        }
    }
    clear_progress();
    if (first_repeat)
        TRY(warn(warnings, "repeated-run",
                 "a run given more than once is summed each time (%zu repeats, the first in %s)",
                 sp_merger_repeated_runs(merger), input_name(first_repeat)));
    TRY(sp_merger_finish(merger, sum));
    return warn_of_dropped_metrics(warnings, &metrics, *sum);
}

sp_error *warn_of_unused_binaries(struct warnings *warnings, const struct search_paths *paths,
                                  sp_profile *const *profiles, size_t count)
{
    vec_each (path, &paths->binaries) {
        bool matches = false;
        for (size_t i = 0; !matches && i < count; i++)
            matches = binary_matches_profile(*path, profiles[i]);
        if (!matches)
            TRY(warn(
                warnings, "binary-unused",
                "%s matches no mapping: it is not the build that was recorded, or has no samples",
                *path));
    }
    return NULL;
}
