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
    TRY(ids_reset(&addresses->mappings, map->list.count));
    return vec_extend_to(&addresses->modules, map->list.count);
}

static sp_error *open_mapping(struct addresses *addresses, size_t index)
{
    const struct mapped_code *code = &addresses->map.list.items[index];
    struct module **module = &addresses->modules.items[index];
    if (*module)
        return NULL;
    TRY(module_new(MODULE_FILE, code->path, code->map.build_id,
                   &addresses->conversion->options->paths, module));
    if (*code->path && *code->path != '[')
        module_find_file(*module,
                         (struct binary_identity){.inode = code->map.inode,
                                                  .recorded_at = addresses->conversion->modified,
                                                  .is_program = index == addresses->program});
    if ((*module)->elf) /* loads its debug data, on which the flags depend */
        TRY(module_symbolize(*module, 0, &addresses->frames));
    sp_mapping mapping = {code->start, code->start + code->map.size, code->map.offset,
                          code->path,  (*module)->build_id,          module_mapping_flags(*module)};
    return sp_profile_add_mapping(addresses->writer.profile, &mapping,
                                  &addresses->mappings.items[index]);
}

static sp_error *add_location(struct addresses *addresses, uint64_t address, sp_location_id *id)
{
    const struct mapped_code *code = vec_floor(&addresses->map.list, start, address);
    if (!code || address - code->start >= code->map.size)
        return profile_add_named_location(addresses->writer.profile, FRAME_UNKNOWN, id);
    size_t index = (size_t)(code - addresses->map.list.items);
    /* pprof takes the first mapping for the program's. */
    if (addresses->program < addresses->modules.count)
        TRY(open_mapping(addresses, addresses->program));
    TRY(open_mapping(addresses, index));
    struct module *module = addresses->modules.items[index];
    uint64_t in_file;
    addresses->frames.count = 0;
    if (module->elf &&
        elf_address_of_offset(module->elf, address - code->start + code->map.offset, &in_file))
        TRY(module_symbolize(module, in_file, &addresses->frames));
    return location_write(&addresses->writer, module, addresses->mappings.items[index], address,
                          addresses->frames.items, addresses->frames.count, id);
}

sp_error *addresses_locate(struct addresses *addresses, uint64_t address, sp_location_id *id)
{
    if ((*id = int_map_get(&addresses->locations, address)) != NO_ID)
        return NULL;
    TRY(add_location(addresses, address, id));
    return int_map_put(&addresses->locations, address, *id);
}

sp_error *addresses_finish(struct addresses *addresses)
{
    vec_each (module, &addresses->modules)
        if (*module)
            location_writer_check_module(&addresses->writer, *module);
    return location_writer_finish(&addresses->writer, addresses->conversion->run.text);
}

void addresses_free(struct addresses *addresses)
{
    location_writer_free(&addresses->writer);
    vec_each (module, &addresses->modules)
        module_release(module);
    vec_free(&addresses->modules);
    vec_free(&addresses->mappings);
    int_map_free(&addresses->locations);
    vec_free(&addresses->frames);
    memory_map_free(&addresses->map);
}
