#include "locator.h"

#include "libsample/record/os/procfs.h"
#include "libsample/record/ptrace/protocol.h"

#include <errno.h>
#include <unistd.h>

#define LOADER_HOOK "_dl_debug_state"
enum { MAX_LISTED = 6 }; /* names in one message */

/* The program waits for each search. */
static bool refuse_download(void *context, const struct download *download)
{
    (void)context, (void)download;
    return false;
}

void locator_init(struct locator *locator, const struct record_options *options)
{
    locator->query = function_query_parse(options->calls);
    locator->paths = *options->paths;
    locator->paths.downloads = (struct download_watcher){NULL, refuse_download};
    locator->origin = (struct origin){system_host(), &locator->paths, arch_host(), .live = true};
    locator->images.origin = &locator->origin;
}

void locator_free(struct locator *locator)
{
    vec_each (image, &locator->searched)
        if (*image) {
            found_functions_free(&(*image)->found);
            function_exits_free(&(*image)->exits);
        }
    vec_free(&locator->searched);
    images_free(&locator->images);
    arena_free(&locator->arena);
}

/* The loader has private copies of C library functions, so it is searched only by name. */
static sp_error *search_module(struct locator *locator, struct searched_image *image)
{
    struct module *module = image->module;
    bool is_loader = starts_with(base_name(module->path), "ld-");
    TRY(module_symbol(module, 0, &(struct symbol){0}));
    image->loader_hook = is_loader ? symbols_address_of(&module->symbols, LOADER_HOOK) : 0;
    return is_loader && !*locator->query.file && !strstr(module->path, "ld-musl")
               ? NULL
               : lookup_function(module, &locator->query, image->is_program, &image->found);
}

/* *result is NULL unless the mapping is of a readable file for this processor. */
static sp_error *search_mapping(struct locator *locator, const struct event *map, bool is_program,
                                struct searched_image **result)
{
    struct image *jit = NULL, *image;
    *result = NULL;
    if (map->text.data[0] != '/' || !map->map.inode)
        return NULL;
    TRY(image_for_map(&locator->images, map, &jit, &image));
    const struct elf_file *file = image->module->elf;
    if (!file || file->header.e_machine != arch_host()->elf_machine || file->word_size != WORD_SIZE)
        return NULL;
    TRY(vec_extend_to(&locator->searched, image->id + 1));
    if ((*result = locator->searched.items[image->id]))
        return NULL;
    struct searched_image added = {image->module, .is_program = is_program};
    TRY(allocated(*result = arena_copy(&locator->arena, &added, sizeof added)));
    locator->searched.items[image->id] = *result;
    return search_module(locator, *result);
}

static void list_names(struct text *message, const string_vec *names)
{
    for (size_t i = 0; i < MIN(names->count, (size_t)MAX_LISTED); i++)
        text_printf(message, "%s'%.200s'", i ? ", " : "", names->items[i]);
    if (names->count > MAX_LISTED)
        text_printf(message, " and %zu more", names->count - MAX_LISTED);
}

/* The shortest form of a function's name that tells it from the others. */
static const char *unique_name(struct arena *arena, const struct found_function *function,
                               const found_functions *all)
{
    bool has_namesake = false, has_namesake_in_file = false;
    vec_each (other, all) {
        bool is_namesake = other != function && equal(other->name, function->name);
        has_namesake |= is_namesake;
        has_namesake_in_file |= is_namesake && other->module == function->module &&
                                equal(other->source, function->source);
    }
    const char *file = *function->source ? function->source : base_name(function->module->path);
    return has_namesake_in_file ? function->symbol
           : has_namesake       ? arena_printf(arena, "%s:%s", file, function->name)
                                : function->name;
}

static sp_error *error_ambiguous(struct locator *locator, const found_functions *all)
{
    SCOPED_MEMORY string_vec names = {0};
    SCOPED_TEXT message = {0};
    vec_each (function, all) {
        TRY(vec_push(&names,
                     names.count < MAX_LISTED ? unique_name(&locator->arena, function, all) : ""));
        TRY(allocated(*vec_last(&names)));
    }
    list_names(&message, &names);
    return error_argument("'%s' is the name of %zu functions; choose one of %s",
                          locator->query.name, all->count, text_string(&message));
}

static sp_error *error_indirect(const struct locator *locator,
                                const struct found_function *function)
{
    SCOPED_TEXT message = {0};
    SCOPED_TEXT prefix = {0};
    text_printf(&prefix, "__%s_", locator->query.name);
    struct suggestions similar = {.wanted = text_string(&prefix)};
    TRY(lookup_similar(function->module, &similar));
    suggestions_describe(&similar, &message);
    return error_argument("'%s' only chooses an implementation for this processor; name the one "
                          "that a profile shows%s",
                          function->name, text_string(&message));
}

/* `candidates` is a shallow copy of what `image` and perhaps others have found. */
static sp_error *choose(struct locator *locator, const found_functions *candidates,
                        struct searched_image *image)
{
    const struct found_function *function = candidates->items;
    vec_each (candidate, candidates)
        if (candidate->is_indirect)
            return error_indirect(locator, candidate);
    if (candidates->count > 1)
        return error_ambiguous(locator, candidates);
    if (function->entries.count <= MAX_ENTRIES)
        return image->exits.entries.count
                   ? NULL
                   : function_exits_find(image->module, &function->entries, &image->exits);
    SCOPED_MEMORY string_vec names = {0};
    SCOPED_TEXT message = {0};
    vec_each (entry, &function->entries)
        TRY(vec_push(&names, symbols_find(&image->module->symbols, *entry).name));
    list_names(&message, &names);
    return error_argument("the compiler made %zu copies of '%s', and there are breakpoints for %d; "
                          "choose one of %s",
                          names.count, function->name, MAX_ENTRIES, text_string(&message));
}

static sp_error *check_not_inlined(struct locator *locator, const struct searched_image *image)
{
    SCOPED_MEMORY string_vec hosts = {0};
    SCOPED_TEXT message = {0};
    TRY(lookup_inlined(image->module, locator->query.name, &hosts));
    list_names(&message, &hosts);
    return hosts.count ? error_argument("'%s' is always inlined in %s, so it has no calls; mark it "
                                        "noinline, or choose a function that contains it: %s",
                                        locator->query.name, base_name(image->module->path),
                                        text_string(&message))
                       : NULL;
}

sp_error *locator_check_command(struct locator *locator, const char *command)
{
    SCOPED_ELF *file = command_open_binary(command);
    struct searched_image *image;
    if (!file)
        return NULL;
    if (file->word_size != WORD_SIZE)
        return error_argument("%s is a 32-bit program, whose calls cannot be timed", command);
    struct event map = {EVENT_MAP, (uint32_t)getpid(), .time = (uint64_t)monotonic_ns(),
                        .text = event_text(file->path), .map.inode = file->status.st_ino};
    TRY(search_mapping(locator, &map, true, &image));
    if (image && image->found.count)
        return choose(locator, &image->found, image);
    return image && !*locator->query.file ? check_not_inlined(locator, image) : NULL;
}

static uint64_t bias_of(const struct searched_image *image, const struct map_event *map,
                        uint64_t address, bool *is_mapped)
{
    const GElf_Phdr *segment = elf_segment_at(image->module->elf, address);
    uint64_t offset = segment ? address - segment->p_vaddr + segment->p_offset : 0;
    *is_mapped = segment && offset - map->offset < map->size;
    return map->start + (offset - map->offset) - address;
}

/* The program's own function hides those of its libraries, and one that is being timed stays. */
sp_error *locator_find(struct locator *locator, uint32_t pid, struct location *location)
{
    SCOPED_MEMORY byte_vec lines = {0};
    SCOPED_MEMORY found_functions candidates = {0};
    SCOPED_MEMORY id_vec threads = {0};
    struct location previous = *location;
    struct searched_image *chosen = NULL, *other = NULL, *image;
    char link[PATH_MAX], program[PATH_MAX] = "";
    *location = (struct location){0};
    /* Any thread may have exited, and with the main one the process's own files in /proc. */
    TRY(list_tasks(pid, &threads));
    uint32_t tid = pid;
    for (size_t i = 0; i < threads.count && lines.count <= 1; i++) {
        tid = threads.items[i];
        if (path_format(link, "/proc/%u/exe", tid) &&
            readlink(link, program, sizeof program - 1) > 0)
            TRY(read_code_mappings(pid, tid, &lines));
        else
            location->is_denied = errno == EACCES && !strchr("ZX", task_state(pid, tid));
    }
    bool is_settled = false, is_mapped;
    char *rest = (char *)lines.items;
    for (const char *line; rest && (line = next_line(&rest));) {
        struct event map = {.pid = tid, .time = (uint64_t)monotonic_ns()};
        if (!event_from_maps_line(line, &map))
            continue;
        TRY(search_mapping(locator, &map, equal((const char *)map.text.data, program), &image));
        if (image && image->loader_hook) {
            uint64_t bias = bias_of(image, &map.map, image->loader_hook, &is_mapped);
            location->loader_hook = is_mapped ? image->loader_hook + bias : location->loader_hook;
        }
        if (!image || !image->found.count || image == chosen)
            continue;
        other = is_settled ? image : other;
        if (is_settled)
            continue;
        uint64_t bias = bias_of(image, &map.map, image->found.items->entries.items[0], &is_mapped);
        if (!is_mapped)
            continue;
        is_settled = image->is_program || (image == previous.image && bias == previous.bias);
        candidates.count = is_settled ? 0 : candidates.count;
        TRY(vec_append(&candidates, image->found.items, image->found.count));
        other = chosen;
        chosen = image;
        location->bias = bias;
    }
    if (chosen)
        TRY(choose(locator, &candidates, chosen));
    if (other)
        other->was_passed_over |= !chosen->is_program;
    location->image = chosen;
    return NULL;
}

/* Reading all of a system library's debug data is slow, and a program's function is likelier. */
static bool may_have_inlined(const struct searched_image *image)
{
    return image->is_program || elf_section_named(image->module->elf, ".debug_info");
}

sp_error *locator_explain_absence(struct locator *locator)
{
    struct suggestions similar = {locator->query.name, .is_whole_name = true};
    const char *stripped = NULL;
    SCOPED_TEXT message = {0};
    vec_each (entry, &locator->searched) {
        const struct searched_image *image = *entry;
        if (!image)
            continue;
        if (may_have_inlined(image))
            TRY(check_not_inlined(locator, image));
        TRY(lookup_similar(image->module, &similar));
        if (image->is_program)
            stripped = image->module->symbols.has_locals ? NULL : base_name(image->module->path);
    }
    text_printf(&message, "no recorded program or library has a function '%s'",
                locator->query.name);
    if (*locator->query.file)
        text_printf(&message, " in %s", locator->query.file);
    suggestions_describe(&similar, &message);
    if (!stripped)
        return error_argument("%s", text_string(&message));
    return error_coded("calls-stripped",
                       error_argument("%s; %s is stripped", text_string(&message), stripped));
}

sp_error *locator_note_namesakes(const struct locator *locator, struct recorder *recorder)
{
    vec_each (image, &locator->searched)
        if (*image && (*image)->was_passed_over)
            return recorder_note(recorder, "calls-missed",
                                 "'%s' is also a function of %s, whose calls are not counted",
                                 locator->query.name, base_name((*image)->module->path));
    return NULL;
}

sp_error *locator_note_inlining(struct locator *locator, struct recorder *recorder)
{
    SCOPED_MEMORY string_vec hosts = {0};
    SCOPED_TEXT message = {0};
    vec_each (image, &locator->searched) {
        if (!*image || !(*image)->exits.entries.count || hosts.count)
            continue;
        const char *name = (*image)->found.items->name;
        TRY(lookup_inlined((*image)->module, name, &hosts));
        list_names(&message, &hosts);
        if (hosts.count)
            TRY(recorder_note(recorder, "calls-inlined",
                              "'%s' is also inlined in %s; those calls are not counted", name,
                              text_string(&message)));
    }
    return NULL;
}
