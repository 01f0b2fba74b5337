#include "symbolize.h"

#include "libsample/profile/copy.h"
#include "libsample/trace/locations.h"

struct symbolizer {
    const sp_profile *from;
    VEC(struct module *) modules; /* by mapping; NULL if it needs no symbolization */
    struct copier copier;
    struct location_writer writer;
    source_frame_vec frames;
};

static void symbolizer_free(struct symbolizer *work)
{
    location_writer_free(&work->writer);
    copier_free(&work->copier);
    vec_each (module, &work->modules)
        module_release(module);
    vec_free(&work->modules);
    vec_free(&work->frames);
}

static bool lacks_lines(const sp_location *location)
{
    return location->mapping != SP_NONE &&
           (!location->line_count || (location->line_count == 1 && !location->lines[0].line));
}

static sp_error *open_modules(struct symbolizer *work, const struct search_paths *paths, bool *any)
{
    TRY(vec_extend_to(&work->modules, sp_profile_mapping_count(work->from)));
    for (sp_location_id id = 0; id < sp_profile_location_count(work->from); id++) {
        sp_location location = sp_profile_location(work->from, id);
        if (!lacks_lines(&location) || !location.address || work->modules.items[location.mapping])
            continue;
        sp_mapping mapping = sp_profile_mapping(work->from, location.mapping);
        struct module **module = &work->modules.items[location.mapping];
        TRY(module_new(MODULE_FILE, mapping.file, mapping.build_id, paths, module));
        /* A mapping that spans the whole address space does not give its file's load address. */
        if (mapping.file[0] == '/' && (mapping.start || mapping.limit < UINT32_MAX) &&
            mapping.limit)
            module_find_file(*module,
                             (struct binary_identity){.is_program = location.mapping == 0});
        *any |= (*module)->elf != NULL;
    }
    return NULL;
}

static sp_error *name_location(struct symbolizer *work, sp_location_id id)
{
    sp_location location = sp_profile_location(work->from, id);
    struct module *module = lacks_lines(&location) ? work->modules.items[location.mapping] : NULL;
    uint64_t address;
    if (!module || !module_address_of(module, sp_profile_mapping(work->from, location.mapping),
                                      location.address, &address))
        return NULL;
    TRY(module_symbolize(module, address, &work->frames));
    /* Keep an existing name unless the lookup found a symbol. */
    if (!work->frames.count || (location.line_count && !*work->frames.items[0].system_name))
        return NULL;
    return location_write(&work->writer, module, work->copier.mappings.items[location.mapping],
                          location.address, work->frames.items, work->frames.count,
                          &work->copier.locations.items[id]);
}

/* Drops stored notes about missing names; reports recompute what is still missing. */
static bool is_still_valid(const char *comment)
{
    struct fact fact;
    return !fact_parse(comment, &fact) ||
           (fact.id != FACT_UNNAMED && !starts_with(fact.key, FACT_WARNING_PREFIX "binary=") &&
            !starts_with(fact.key, FACT_WARNING_PREFIX "debuginfod="));
}

bool binary_matches_profile(const char *path, const sp_profile *profile)
{
    SCOPED_ELF *file = NULL;
    bool fits = !sp_profile_mapping_count(profile) || !succeeded(elf_file_open(path, &file));
    for (sp_mapping_id id = 0; !fits && id < sp_profile_mapping_count(profile); id++) {
        sp_mapping mapping = sp_profile_mapping(profile, id);
        fits = *mapping.build_id ? build_ids_match(mapping.build_id, file->build_id)
                                 : mapping.file[0] != '[';
    }
    return fits;
}

sp_error *symbolize_profile(const struct search_paths *paths, bool is_strict, sp_profile **profile)
{
    SCOPED(symbolizer_free) struct symbolizer work = {.from = *profile};
    SCOPED_PROFILE *named = NULL;
    bool any = false;
    TRY(open_modules(&work, paths, &any));
    vec_each (path, &paths->binaries)
        if (is_strict && !binary_matches_profile(*path, *profile))
            return error_argument(
                "%s is not the build that was recorded: no mapping has its build id", *path);
    if (!any)
        return NULL;
    TRY(copy_metadata(*profile, is_still_valid, &named));
    TRY(copy_sources(*profile, named));
    const struct host host = system_host();
    work.writer = (struct location_writer){.profile = named, .host = &host};
    /* These flags stop pprof from symbolizing the mapping again. */
    TRY(vec_extend_to(&work.copier.added_flags, work.modules.count));
    for (size_t i = 0; i < work.modules.count; i++) {
        struct module *module = work.modules.items[i];
        if (module && module->elf) {
            TRY(module_symbolize(module, 0, &work.frames));
            work.copier.added_flags.items[i] = module_mapping_flags(module);
        }
    }
    TRY(copier_start(&work.copier, *profile, named));
    for (sp_location_id id = 0; id < sp_profile_location_count(*profile); id++)
        TRY(name_location(&work, id));
    TRY(copy_timed_samples(&work.copier, NULL, NULL));
    sp_profile_free(*profile);
    *profile = TAKE(named);
    return NULL;
}
