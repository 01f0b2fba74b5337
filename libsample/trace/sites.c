#include "sites.h"

#include "libsample/unwind/rules.h"

sp_error *sites_init(struct sites *sites, struct images *images, struct symbolizer *symbolizer)
{
    *sites = (struct sites){.images = images, .symbolizer = symbolizer};
    return vec_extend_to(&sites->list, BRACKETED_SITES);
}

void sites_free(struct sites *sites)
{
    vec_each (known, &sites->of_image) {
        int_map_free(&known->by_offset);
        vec_free(&known->segments);
    }
    vec_free(&sites->of_image);
    vec_free(&sites->segments);
    vec_free(&sites->list);
    arena_free(&sites->arena);
}

static sp_error *find_segment(struct sites *sites, const struct region *region, uint64_t offset,
                              uint32_t *id)
{
    id_vec *known = &sites->of_image.items[region->image->id].segments;
    vec_each (candidate, known) {
        const struct segment *segment = &sites->segments.items[ *id = *candidate];
        if (offset - segment->offset < segment->end - segment->start)
            return NULL;
    }
    *id = (uint32_t)sites->segments.count;
    TRY(vec_push(&sites->segments,
                 (struct segment){region->image, region->start, region->end, region->offset}));
    return vec_push(known, *id);
}

static sp_error *add_site(struct sites *sites, const struct region *region, uint64_t offset,
                          uint64_t key, struct site **site)
{
    struct image *image = region->image;
    struct site added = {
        .code = {.id = (uint32_t)sites->list.count, .module = image->module, .address = offset},
        .image = image,
        .offset = offset};
    image_seek_file(sites->images, image);
    added.code.has_address = !image->module->elf ||
                             elf_address_of_offset(image->module->elf, offset, &added.code.address);
    TRY(find_segment(sites, region, offset, &added.segment));
    TRY(allocated(*site = arena_copy(&sites->arena, &added, sizeof added)));
    TRY(vec_push(&sites->list, *site));
    TRY(int_map_put(&sites->of_image.items[image->id].by_offset, key, added.code.id));
    return symbolizer_request(sites->symbolizer, *site);
}

sp_error *site_at(struct site_finder *finder, uint64_t pc, bool is_leaf, struct site **site)
{
    /* A return address points past its call, perhaps into the next line or function. */
    uint64_t address = is_leaf ? pc : pc - 1;
    struct sites *sites = finder->sites;
    const struct region *region = finder->region;
    if (!region || address < region->start || address >= region->end)
        region = finder->region = vec_floor(&finder->process->regions, start, address);
    *site = NULL;
    if (!region || address >= region->end)
        return NULL;
    uint64_t offset = address - region->start + region->offset, key = offset << 1 | is_leaf;
    TRY(vec_extend_to(&sites->of_image, region->image->id + 1));
    uint32_t id = int_map_get(&sites->of_image.items[region->image->id].by_offset, key);
    if (id == NO_ID)
        return add_site(sites, region, offset, key, site);
    *site = sites->list.items[id];
    return NULL;
}

static sp_error *find_rule(struct sites *sites, struct site *site, bool is_leaf)
{
    struct code_point *code = &site->code;
    union unwind_rule_buffer buffer;
    buffer.rule = (struct unwind_rule){.kind = RULE_NONE};
    if (code->has_address && !image_is_overwritten(site->image))
        TRY(rule_for_address(code->module, sites->images->origin->arch, code->address, is_leaf,
                             &buffer.rule));
    return allocated(code->rule =
                         arena_copy(&sites->arena, &buffer.rule, unwind_rule_size(&buffer.rule)));
}

static sp_error *find_code_point(void *context, uint64_t pc, bool is_leaf,
                                 struct code_point **point)
{
    struct site_finder *finder = context;
    struct site *site;
    TRY(site_at(finder, pc, is_leaf, &site));
    *point = site ? &site->code : NULL;
    return site && !site->code.rule ? find_rule(finder->sites, site, is_leaf) : NULL;
}

struct code_map site_finder_map(struct site_finder *finder)
{
    return (struct code_map){finder, finder->process->layout, find_code_point};
}

sp_error *sites_share_function(const struct sites *sites, uint32_t a, uint32_t b, bool *share)
{
    const struct site *first = sites->list.items[a], *second = sites->list.items[b];
    *share = false;
    if (!first || !second || first->image != second->image ||
        first->code.module->kind != MODULE_FILE || !first->code.has_address ||
        !second->code.has_address || image_is_overwritten(first->image))
        return NULL;
    struct symbol function;
    TRY(module_function(first->code.module, first->code.address, &function));
    *share = second->code.address >= function.start && second->code.address < function.end;
    return NULL;
}
