#include "addresses.h"

static bool is_program(const struct mapped_code *code)
{
    return *code->path && *code->path != '[' && !strstr(base_name(code->path), ".so");
}

sp_error *addresses_begin(struct addresses *addresses, const struct conversion *conversion,
                          sp_profile *profile)
{
    const struct memory_map *map = &addresses->map;
    addresses->conversion = conversion;
    addresses->host = system_host();
    addresses->writer = (struct location_writer){profile, .host = &addresses->host};
    TRY(memory_map_finish(&addresses->map, &conversion->options->paths));
    while (addresses->program < map->list.count &&
           !is_program(&map->list.items[addresses->program]))
        addresses->program++;
    return vec_extend_to(&addresses->modules, map->list.count);
}

/* Such a file may be a copy, so only its code can show whether it is the right one. */
static bool is_named(const struct addresses *addresses, const char *path)
{
    vec_each (named, &addresses->conversion->options->paths.binaries)
        if (equal(base_name(*named), base_name(path)))
            return true;
    return false;
}

static sp_error *open_mapping(struct addresses *addresses, size_t index)
{
    const struct mapped_code *code = &addresses->map.list.items[index];
    struct module **module = &addresses->modules.items[index].module;
    if (*module)
        return NULL;
    TRY(module_new(MODULE_FILE, code->path, code->map.build_id,
                   &addresses->conversion->options->paths, module));
    if (*code->path && *code->path != '[')
        module_find_file(
            *module,
            (struct binary_identity){.inode = is_named(addresses, code->path) ? 0 : code->map.inode,
                                     .recorded_at = addresses->conversion->modified,
                                     .is_program = index == addresses->program});
    if ((*module)->elf) /* loads its debug data, on which the flags depend */
        TRY(module_symbolize(*module, 0, &addresses->frames));
    sp_mapping mapping = {code->start, code->start + code->map.size, code->map.offset,
                          code->path,  (*module)->build_id,          module_mapping_flags(*module)};
    return sp_profile_add_mapping(addresses->writer.profile, &mapping,
                                  &addresses->modules.items[index].mapping);
}

static bool ends_call(struct module *module, uint64_t last_byte)
{
    uint8_t buffer[8];
    const struct arch *arch = arch_of_machine(module->elf->header.e_machine);
    struct bytes code = module_code(module, last_byte + 1 - sizeof buffer, buffer, sizeof buffer);
    return !arch || !arch->ends_in_call || (code.size == sizeof buffer && arch->ends_in_call(code));
}

static sp_error *add_location(struct addresses *addresses, uint64_t address, bool is_return,
                              sp_location_id *id)
{
    const struct mapped_code *code = vec_floor(&addresses->map.list, start, address);
    if (!code || address - code->start >= code->map.size)
        return profile_add_named_location(addresses->writer.profile, FRAME_UNKNOWN, id);
    size_t index = (size_t)(code - addresses->map.list.items);
    /* pprof takes the first mapping for the program's. */
    if (addresses->program < addresses->modules.count)
        TRY(open_mapping(addresses, addresses->program));
    TRY(open_mapping(addresses, index));
    struct mapped_module *mapped = &addresses->modules.items[index];
    struct module *module = mapped->module;
    uint64_t in_file;
    bool has_code =
        module->elf &&
        elf_address_of_offset(module->elf, address - code->start + code->map.offset, &in_file);
    addresses->frames.count = 0;
    if (has_code)
        TRY(module_symbolize(module, in_file, &addresses->frames));
    bool is_stray = is_return && module->elf && !(has_code && ends_call(module, in_file));
    if (is_stray)
        TRY(int_map_put(&addresses->strays, address, 0));
    /* A signal's trampoline is a stray address, and so is the interrupted one after it. */
    mapped->return_count += is_return && module->elf && !addresses->is_after_stray;
    mapped->stray_count += is_stray && !addresses->is_after_stray;
    return location_write(&addresses->writer, module, mapped->mapping, address,
                          addresses->frames.items, addresses->frames.count, id);
}

sp_error *addresses_locate(struct addresses *addresses, uint64_t address, bool is_return,
                           sp_location_id *id)
{
    address -= is_return;
    if ((*id = int_map_get(&addresses->locations, address)) == NO_ID) {
        TRY(add_location(addresses, address, is_return, id));
        TRY(int_map_put(&addresses->locations, address, *id));
    }
    addresses->is_after_stray =
        !addresses->is_after_stray && int_map_get(&addresses->strays, address) != NO_ID;
    return NULL;
}

/* A file that the user named may be any build, and a copied profile's time says nothing. The first
 * frames of signal handlers and coroutines leave a few stray addresses in the C library. */
static sp_error *check_build(struct addresses *addresses, const struct mapped_module *mapped)
{
    const struct conversion *conversion = addresses->conversion;
    const char *path = mapped->module->elf->path;
    bool was_named = conversion->options->paths.sysroot || is_named(addresses, path),
         is_program = mapped == &addresses->modules.items[addresses->program];
    if ((was_named || is_program) && 2 * mapped->stray_count > MAX(mapped->return_count, (size_t)2))
        return error_coded(
            "wrong-build",
            error_argument("%s is not the build that was profiled: %zu of its %zu return "
                           "addresses follow no call",
                           path, mapped->stray_count, mapped->return_count));
    if (conversion->modified || was_named || !is_program)
        return NULL;
    return warning_add(
        addresses->writer.profile, conversion->run.text, "unverified",
        "names are wrong if %s has been rebuilt; a pipe has no time to check that by", path);
}

sp_error *addresses_finish(struct addresses *addresses)
{
    vec_each (mapped, &addresses->modules) {
        if (mapped->module && mapped->module->elf)
            TRY(check_build(addresses, mapped));
        if (mapped->module)
            location_writer_check_module(&addresses->writer, mapped->module);
    }
    return location_writer_finish(&addresses->writer, addresses->conversion->run.text);
}

void addresses_free(struct addresses *addresses)
{
    location_writer_free(&addresses->writer);
    vec_each (mapped, &addresses->modules)
        module_release(&mapped->module);
    vec_free(&addresses->modules);
    int_map_free(&addresses->locations);
    int_map_free(&addresses->strays);
    vec_free(&addresses->frames);
    memory_map_free(&addresses->map);
}
