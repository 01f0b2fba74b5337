#include "sources.h"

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

/* What the profile's comments say of a file. Merged builds may have seen several versions. */
struct history {
    size_t versions;
    const char *digest; /* of the first */
};

static struct history history_of(const sp_profile *profile, const char *path)
{
    struct history history = {.digest = ""};
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i), *colon = strchr(comment, ':');
        if (starts_with(comment, SOURCE_COMMENT) && colon && equal(colon + 1, path) &&
            !history.versions++)
            history.digest = comment + strlen(SOURCE_COMMENT);
    }
    return history;
}

/* Takes the first file that is there, unless a later one is the recorded version. */
static sp_error *try_file(struct sources *sources, struct source_text *text, struct history history,
                          const char *path)
{
    SCOPED_MEMORY byte_vec contents = {0};
    if ((text->found && !text->has_changed) ||
        !succeeded(read_regular(path, MAX_SOURCE_SIZE, &contents)))
        return NULL;
    char digest[32];
    snprintf(digest, sizeof digest, "%016" PRIx64 ":",
             source_normalize((char *)contents.items, &contents.count));
    bool has_changed =
        history.versions > 1 || (history.versions && !starts_with(history.digest, digest));
    if ((text->found && has_changed) || strlen((char *)contents.items) != contents.count)
        return NULL;
    text->has_changed = has_changed;
    text->lines.count = 0;
    TRY(allocated(text->found = arena_string(&sources->arena, path)));
    return add_lines(sources, text, (char *)contents.items, 1);
}

static sp_error *load(struct sources *sources, struct source_text *text)
{
    struct history history = history_of(sources->profile, text->path);
    for (size_t i = 0; i < sp_profile_source_count(sources->profile); i++) {
        sp_source excerpt = sp_profile_source(sources->profile, i);
        if (equal(excerpt.file, text->path) && excerpt.first_line > 0)
            TRY(add_lines(sources, text, excerpt.text, (uint64_t)excerpt.first_line));
    }
    vec_sort(&text->lines, compare_leading_u64);
    text->is_embedded = text->lines.count > 0;
    if (text->is_embedded) {
        text->has_changed = history.versions > 1 || starts_with(history.digest, SOURCE_STALE);
        return NULL;
    }
    char path[PATH_MAX];
    vec_each (folder, &sources->paths->folders)
        for (const char *tail = text->path; tail; tail = strchr(tail + 1, '/'))
            if (path_format(path, "%s%s%s", *folder, *tail == '/' ? "" : "/", tail))
                TRY(try_file(sources, text, history, path));
    if (sources->paths->sysroot && path_format(path, "%s/%s", sources->paths->sysroot, text->path))
        TRY(try_file(sources, text, history, path));
    return try_file(sources, text, history, text->path);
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
        if (*path)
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

sp_error *warn_of_sources(struct warnings *warnings, const struct sources *sources)
{
    const char *first_missing = NULL;
    size_t missing = 0;
    vec_each (entry, &sources->texts) {
        const struct source_text *text = *entry;
        if (text->has_changed)
            TRY(warn(warnings, "source-changed",
                     "%s has changed since the program was built or recorded, so its lines may not "
                     "be the ones that ran",
                     text->found ? text->found : text->path));
        if (*text->path && !text->found && !text->is_embedded && !missing++)
            first_missing = text->path;
    }
    if (missing > 1)
        return warn(warnings, "source-missing", "%s and %zu more source files were not found",
                    first_missing, missing - 1);
    return missing ? warn(warnings, "source-missing", "%s was not found", first_missing) : NULL;
}

void sources_free(struct sources *sources)
{
    vec_each (text, &sources->texts)
        vec_free(&(*text)->lines);
    vec_free(&sources->texts);
    interner_free(&sources->names);
    arena_free(&sources->arena);
}
