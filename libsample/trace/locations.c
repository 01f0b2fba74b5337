#include "locations.h"

#include "script_files.h"

#include "libsample/profile/facts.h"
#include "libsample/profile/source_digest.h"

#include <md5.h>

enum { MAX_LISTED_PROBLEMS = 4 }; /* keeps the warning readable */

void location_writer_free(struct location_writer *writer)
{
    interner_free(&writer->known_functions);
    interner_free(&writer->known_sources);
    vec_free(&writer->function_ids);
    vec_free(&writer->lines);
    text_free(&writer->problems);
}

static bool changed_since_build(const struct elf_file *binary, const struct source_frame *frame,
                                const struct stat *status, struct bytes contents)
{
    const uint8_t *md5 = frame->md5;
    if (!md5) {
        const struct timespec *edited = &status->st_mtim, *built = &binary->status.st_mtim;
        return edited->tv_sec != built->tv_sec ? edited->tv_sec > built->tv_sec
                                               : edited->tv_nsec > built->tv_nsec;
    }
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, contents.data, contents.size);
    MD5Final(digest, &context);
    return memcmp(digest, md5, sizeof digest) != 0;
}

static sp_error *note_once(struct location_writer *writer, const char *kind, const char *file,
                           bool *is_new)
{
    uint32_t id;
    SCOPED_TEXT key = {0};
    struct interner *seen =
        writer->shared_sources ? writer->shared_sources : &writer->known_sources;
    size_t known = seen->keys.count;
    text_printf(&key, "%s:%s", kind, file);
    TRY(text_check(&key));
    TRY(intern_string(seen, text_string(&key), &id));
    *is_new = id == known;
    return NULL;
}

/*
 * A digest allows exports to copy the file (analysis/source/sources.h). A binary that came with
 * someone else's recording could name any file as its source, so only installed ones get digests.
 */
static sp_error *add_source_digest(struct location_writer *writer, const struct module *module,
                                   const struct source_frame *frame)
{
    bool is_new, checks_name = false;
    TRY(note_once(writer, "digest", frame->file, &is_new));
    if (frame->loaded_from && script_function_is_named(frame))
        TRY(note_once(writer, "name", frame->file, &checks_name));
    if ((!is_new && !checks_name) || !*frame->file || (!module->elf && !frame->loaded_from))
        return NULL;
    SCOPED_FD fd = host_open(writer->host, frame->file, 0);
    SCOPED_MEMORY byte_vec contents = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 ||
        !succeeded(input_read_rest(fd, MAX_SOURCE_SIZE, &contents)))
        return NULL;
    bool has_changed = frame->loaded_from
                           ? script_has_changed(writer->host, frame, &status)
                           : changed_since_build(module->elf, frame, &status, bytes_of(&contents));
    uint64_t digest = source_normalize((char *)contents.items, &contents.count);
    if (has_changed || (checks_name && !script_defines((const char *)contents.items, frame)))
        return comment_add(writer->profile, SOURCE_COMMENT SOURCE_STALE ":%s", frame->file);
    if (!is_new || (!writer->is_live && !module_is_at_recorded_path(module)))
        return NULL;
    return comment_add(writer->profile, SOURCE_COMMENT "%016" PRIx64 ":%s", digest, frame->file);
}

static sp_error *write_function(struct location_writer *writer, const struct module *module,
                                const struct source_frame *frame, sp_function_id *id)
{
    sp_function function = {frame->name, frame->system_name, frame->file, frame->start_line};
    uint32_t known;
    TRY(intern(&writer->known_functions, &function, sizeof function, &known));
    if (known == writer->function_ids.count) {
        TRY(sp_profile_add_function(writer->profile, &function, id));
        TRY(vec_push(&writer->function_ids, *id));
        TRY(add_source_digest(writer, module, frame));
    }
    *id = writer->function_ids.items[known];
    return NULL;
}

sp_error *location_write(struct location_writer *writer, const struct module *module,
                         sp_mapping_id mapping, uint64_t address, const struct source_frame *frames,
                         size_t count, sp_location_id *id)
{
    writer->lines.count = 0;
    for (size_t i = 0; i < count; i++) {
        sp_line line = {.line = frames[i].line};
        TRY(write_function(writer, module, &frames[i], &line.function));
        TRY(vec_push(&writer->lines, line));
    }
    return sp_profile_add_location(
        writer->profile, &(sp_location){mapping, address, writer->lines.items, count, false}, id);
}

uint32_t module_mapping_flags(const struct module *module)
{
    if (module->kind == MODULE_INTERPRETED)
        return SP_HAS_FUNCTIONS | SP_HAS_FILES | SP_HAS_LINES;
    if (module->debug_info || module->go_table.function_count)
        return SP_HAS_FUNCTIONS | SP_HAS_FILES | SP_HAS_LINES | SP_HAS_INLINES;
    return module->elf || module->symbols.names.count ? SP_HAS_FUNCTIONS : 0;
}

void location_writer_check_module(struct location_writer *writer, struct module *module)
{
    const char *problem = module_problem(module);
    if (!problem)
        return;
    /* Each version of an overwritten file is a separate module; list the path only once. */
    SCOPED_TEXT entry = {0};
    text_printf(&entry, "%s %s", module->path, problem);
    if (!strstr(text_string(&writer->problems), text_string(&entry)) &&
        writer->problem_count++ < MAX_LISTED_PROBLEMS)
        text_printf(&writer->problems, "%s%s", writer->problem_count > 1 ? "; " : "",
                    text_string(&entry));
}

sp_error *location_writer_finish(struct location_writer *writer, const char *run)
{
    if (writer->problem_count > MAX_LISTED_PROBLEMS)
        text_printf(&writer->problems, "; and %zu more files",
                    writer->problem_count - MAX_LISTED_PROBLEMS);
    TRY(text_check(&writer->problems));
    return writer->problem_count
               ? warning_add(writer->profile, run, "binary", "names are missing: %s",
                             text_string(&writer->problems))
               : NULL;
}
