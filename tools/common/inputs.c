#include "inputs.h"

#include "interval_files.h"
#include "messages.h"

#include "converters/import/perf_data/files.h"
#include "converters/import/pprof/symbolize.h"
#include "converters/load/prefetch.h"
#include "libsample/base/lines.h"
#include "libsample/profile/timeline.h"

#include <dirent.h>

#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)

static void release_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

sp_error *list_folder(const char *path, struct arena *arena, string_vec *paths)
{
    SCOPED(release_folder) DIR *folder = opendir(path);
    if (!folder)
        return error_system("%s", path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        const char *file =
            arena_printf(arena, "%s%s%s", path, ends_with(path, "/") ? "" : "/", entry->d_name);
        struct stat status;
        TRY(allocated(file));
        /* A broken link is listed, so that it is reported. */
        if (entry->d_type == DT_REG || stat(file, &status) != 0 || S_ISREG(status.st_mode))
            TRY(vec_push(paths, file));
    }
    vec_sort(paths, compare_strings);
    return NULL;
}

sp_error *inputs_add(struct inputs *inputs, const char *path)
{
    struct stat status;
    if (equal(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        is_perf_folder(path, (char[PATH_MAX]){0}))
        return vec_push(&inputs->paths, path);
    SCOPED_MEMORY string_vec files = {0};
    size_t first = inputs->paths.count;
    TRY(list_folder(path, &inputs->arena, &files));
    vec_each (file, &files)
        if (!ends_with(*file, ".old") && !ends_with(*file, ".partial"))
            TRY(vec_push(&inputs->paths, *file));
    if (inputs->paths.count > first)
        return NULL;
    return files.count
               ? error_argument("%s: the folder has only checkpoints and replaced files, which are "
                                "read if they are named, such as %s",
                                path, files.items[0])
               : error_argument("%s: the folder has no files (folders inside it are not searched)",
                                path);
}

sp_error *inputs_narrow(struct inputs *inputs, const char **time)
{
    struct formatted_range resolved = {""};
    inputs->are_on_clock |= is_clock_range(*time);
    if (!*time || inputs->paths.count < 2)
        return NULL;
    TRY(keep_intervals_in_range(&inputs->paths, *time, &inputs->origin_ns, &resolved));
    return *resolved.text ? allocated(*time = arena_string(&inputs->arena, resolved.text)) : NULL;
}

/* Release 1.1.0 named its intervals, but did not mark them. */
sp_error *inputs_place(const struct inputs *inputs, const char *path, sp_profile *profile)
{
    return inputs->are_on_clock || interval_name_start(path) ? mark_as_interval(profile) : NULL;
}

sp_error *inputs_note_file(struct inputs *inputs, const char *path, const sp_profile *profile)
{
    const char *last = NULL;
    for (sp_labels_id labels = 0; labels < sp_profile_labels_count(profile); labels++) {
        const char *run = label_find(profile, labels, LABEL_RUN).text;
        uint32_t id;
        if (run == last)
            continue;
        TRY(intern_string(&inputs->runs, last = run, &id));
        TRY(vec_extend_to(&inputs->files_of_runs, id + 1));
        struct run_files *files = &inputs->files_of_runs.items[id];
        *files =
            (struct run_files){files->first ?: path, path, files->count + (files->last != path)};
    }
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
    interner_free(&inputs->runs);
    vec_free(&inputs->files_of_runs);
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

sp_error *inputs_merge(struct inputs *inputs, const struct read_options *options, unsigned flags,
                       struct warnings *warnings, sp_profile **sum)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    SCOPED(interner_free) struct interner metrics = {0};
    TRY(sp_merger_new(flags, &merger));
    if (inputs->drops_timeline)
        merger_drop_timeline(merger);
    SCOPED(prefetch_free) struct prefetch prefetch = {.paths = &inputs->paths, .options = options};
    const char *first_repeat = NULL;
    int64_t shown_at = monotonic_ns();
    vec_each (path, &inputs->paths) {
        SCOPED_PROFILE *profile = NULL;
        TRY(prefetch_next(&prefetch, &profile));
        TRY(note_metrics(&metrics, profile));
        TRY(inputs_place(inputs, *path, profile));
        TRY(inputs_note_file(inputs, *path, profile));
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
    TRY(merger_set_origin(merger, inputs->origin_ns));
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
