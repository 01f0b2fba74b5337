#include "sources.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/base/input.h"
#include "libsample/base/path.h"
#include "libsample/base/text.h"
#include "libsample/profile/source_digest.h"

#include <stdio.h>

static sp_error *add_lines(struct sources *sources, struct source_text *text, const char *contents,
                           uint64_t number)
{
    char *rest = arena_string(&sources->arena, contents);
    TRY(allocated(rest));
    for (const char *line; (line = next_line(&rest)); number++)
        TRY(vec_push(&text->lines, (struct source_line){number, line}));
    return NULL;
}

/* The digests that the profile records for a file. Merged builds may have several versions. */
struct digests {
    size_t versions;
    bool has_match; /* one equals the given digest */
};

static struct digests recorded_digests(const sp_profile *profile, const char *path,
                                       const char *digest)
{
    struct digests digests = {0};
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i), *colon = strchr(comment, ':');
        if (!starts_with(comment, SOURCE_COMMENT) || !colon || !equal(colon + 1, path))
            continue;
        digests.versions++;
        digests.has_match |= starts_with(comment + strlen(SOURCE_COMMENT), digest);
    }
    return digests;
}

/* Compares real paths, because ".." and symbolic links can lead out of a folder. */
static bool is_in_source_folder(const struct source_paths *paths, const char *real_path)
{
    char real_folder[PATH_MAX];
    vec_each (folder, &paths->folders)
        if (realpath(*folder, real_folder) && starts_with(real_path, real_folder) &&
            (real_path[strlen(real_folder)] == '/' || equal(real_folder, "/")))
            return true;
    return false;
}

/* Uses the first file that exists, unless a later one is the recorded version. */
static sp_error *try_file(struct sources *sources, struct source_text *text, const char *path)
{
    SCOPED_MEMORY byte_vec contents = {0};
    char real_path[PATH_MAX], digest[32];
    if ((text->found && !text->has_changed) || !realpath(path, real_path) ||
        !succeeded(read_regular(real_path, MAX_SOURCE_SIZE, &contents)))
        return NULL;
    snprintf(digest, sizeof digest, "%016" PRIx64 ":",
             source_normalize((char *)contents.items, &contents.count));
    struct digests digests = recorded_digests(sources->profile, text->path, digest);
    bool has_changed = digests.versions > 1 || (digests.versions && !digests.has_match);
    if ((text->found && has_changed) || strlen((char *)contents.items) != contents.count)
        return NULL;
    bool may_be_used = !sources->paths->is_for_sharing || digests.has_match ||
                       is_in_source_folder(sources->paths, real_path);
    if (text->found && !may_be_used)
        return NULL;
    text->has_changed = has_changed;
    text->is_withheld = !may_be_used;
    if (text->is_withheld)
        return NULL;
    text->lines.count = 0;
    TRY(allocated(text->found = arena_string(&sources->arena, path)));
    return add_lines(sources, text, (char *)contents.items, 1);
}

static sp_error *load(struct sources *sources, struct source_text *text)
{
    for (size_t i = 0; i < sp_profile_source_count(sources->profile); i++) {
        sp_source excerpt = sp_profile_source(sources->profile, i);
        if (equal(excerpt.file, text->path) && excerpt.first_line > 0)
            TRY(add_lines(sources, text, excerpt.text, (uint64_t)excerpt.first_line));
    }
    vec_sort(&text->lines, compare_leading_u64);
    text->is_embedded = text->lines.count > 0;
    if (text->is_embedded) {
        struct digests digests = recorded_digests(sources->profile, text->path, SOURCE_STALE);
        text->has_changed = digests.versions > 1 || digests.has_match;
        return NULL;
    }
    char path[PATH_MAX];
    vec_each (folder, &sources->paths->folders)
        for (const char *tail = text->path; tail; tail = strchr(tail + 1, '/'))
            if (path_format(path, "%s%s%s", *folder, *tail == '/' ? "" : "/", tail))
                TRY(try_file(sources, text, path));
    if (sources->paths->sysroot && path_format(path, "%s/%s", sources->paths->sysroot, text->path))
        TRY(try_file(sources, text, path));
    return try_file(sources, text, text->path);
}

sp_error *sources_get(struct sources *sources, const char *path, const struct source_text **result)
{
    uint32_t id;
    TRY(intern_string(&sources->names, path, &id));
    if (id == sources->texts.count) {
        struct source_text *text =
            arena_copy(&sources->arena,
                       &(struct source_text){.path = interned(&sources->names, id)}, sizeof *text);
        TRY(allocated(text));
        TRY(vec_push(&sources->texts, text));
        if (*path && !sources->paths->is_disabled)
            TRY(load(sources, text));
    }
    *result = sources->texts.items[id];
    return NULL;
}

const char *source_line(const struct source_text *text, int64_t number)
{
    const struct source_line *line = vec_floor(&text->lines, number, (uint64_t)number);
    return line && line->number == (uint64_t)number ? line->text : NULL;
}

/* Removes the files whose code is all in system libraries, runtimes and system headers. */
static sp_error *drop_system_files(const struct sources *sources, string_vec *paths)
{
    enum { HAS_SYSTEM_CODE = 1, HAS_USER_CODE = 2 };
    const sp_profile *profile = sources->profile;
    SCOPED(ownership_free) struct ownership ownership = {0};
    SCOPED_VEC(uint8_t) uses = {0};             /* by id in `sources->names` */
    SCOPED_MEMORY id_vec checked_mapping = {0}; /* by function, plus 1 */
    TRY(ownership_of(profile, &ownership));
    TRY(vec_extend_to(&uses, sources->names.keys.count));
    TRY(ids_reset(&checked_mapping, sp_profile_function_count(profile)));
    for (sp_location_id id = 0; id < sp_profile_location_count(profile); id++) {
        sp_location location = sp_profile_location(profile, id);
        for (size_t i = 0; i < location.line_count; i++) {
            uint32_t *checked = &checked_mapping.items[location.lines[i].function];
            if (*checked == location.mapping + 1)
                continue;
            *checked = location.mapping + 1;
            sp_function function = sp_profile_function(profile, location.lines[i].function);
            uint32_t file = interner_find(&sources->names, function.file, strlen(function.file));
            struct row row = {function.name, function.system_name, function.file,
                              .library = mapping_path(profile, location.mapping)};
            if (file != NO_ID && !(uses.items[file] & HAS_USER_CODE))
                uses.items[file] |=
                    is_system_row(&ownership, &row) ? HAS_SYSTEM_CODE : HAS_USER_CODE;
        }
    }
    size_t kept = 0;
    vec_each (path, paths) {
        /* A file of another run in a comparison is judged by its path alone. */
        uint8_t use = uses.items[interner_find(&sources->names, *path, strlen(*path))];
        if (use ? use & HAS_USER_CODE
                : !is_system_function(&ownership, &(sp_function){"", "", *path, 0}))
            paths->items[kept++] = *path;
    }
    paths->count = kept;
    return NULL;
}

static sp_error *warn_of_files(struct warnings *warnings, const struct sources *sources,
                               const char *code, string_vec *paths, const char *outcome)
{
    if (!paths->count || sources->paths->is_disabled)
        return NULL;
    TRY(drop_system_files(sources, paths));
    if (paths->count > 1)
        return warn(warnings, code, "%s and %zu more source file%s were %s", paths->items[0],
                    paths->count - 1, paths->count > 2 ? "s" : "", outcome);
    return paths->count ? warn(warnings, code, "%s was %s", paths->items[0], outcome) : NULL;
}

sp_error *warn_of_unverified_sources(struct warnings *warnings, const struct sources *sources)
{
    SCOPED_MEMORY string_vec unverified = {0};
    vec_each (text, &sources->texts)
        if ((*text)->is_withheld && !(*text)->has_changed)
            TRY(vec_push(&unverified, (*text)->path));
    return warn_of_files(warnings, sources, "source-withheld", &unverified,
                         "left out: the profile has no digest to verify the text");
}

sp_error *warn_of_sources(struct warnings *warnings, const struct sources *sources)
{
    SCOPED_MEMORY string_vec missing = {0};
    vec_each (entry, &sources->texts) {
        const struct source_text *text = *entry;
        if (text->has_changed)
            TRY(warn_because(warnings, "source-changed",
                             text->is_withheld ? "source-withheld" : NULL,
                             "%s has changed since it was built or recorded, so %s",
                             text->found ? text->found : text->path,
                             text->is_withheld ? "it was left out" : "lines may not match"));
        /* Compilers give generated code a name such as <autogenerated>. */
        bool is_file = *text->path && !ends_with(text->path, ">");
        if (is_file && !text->found && !text->is_embedded && !text->is_withheld)
            TRY(vec_push(&missing, text->path));
    }
    TRY(warn_of_unverified_sources(warnings, sources));
    return warn_of_files(warnings, sources, "source-missing", &missing, "not found");
}

void sources_free(struct sources *sources)
{
    vec_each (text, &sources->texts)
        vec_free(&(*text)->lines);
    vec_free(&sources->texts);
    interner_free(&sources->names);
    arena_free(&sources->arena);
}
