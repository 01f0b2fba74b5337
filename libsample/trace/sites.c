/* From an address in a process to its site, and from a site to its unwind rule. */
#include "state.h"

#include "libsample/unwind/rules.h"

#define CHECK_INTERVAL_NS (5 * NS_PER_MS)

static sp_error *find_segment(struct image *image, const struct region *region, uint64_t offset,
                              uint32_t *index)
{
    for (*index = 0; *index < image->segments.count; ++*index) {
        const struct segment *segment = &image->segments.items[*index];
        if (offset - segment->offset < segment->end - segment->start)
            return NULL;
    }
    return vec_push(&image->segments, (struct segment){region->start, region->end, region->offset});
}

static sp_error *add_site(struct trace *trace, const struct region *region, uint64_t offset,
                          uint64_t key, struct site **site)
{
    struct site added = {
        .image = region->image, .offset = offset, .id = (uint32_t)trace->sites.count};
    image_seek_file(trace, added.image);
    TRY(find_segment(added.image, region, offset, &added.segment));
    TRY(allocated(*site = arena_copy(&trace->arena, &added, sizeof added)));
    TRY(vec_push(&trace->sites, *site));
    TRY(int_map_put(&added.image->sites, key, added.id));
    return symbolizer_request(trace, *site);
}

sp_error *site_at(struct walk *walk, uint64_t pc, bool is_leaf, struct site **site)
{
    /* A return address points past its call, perhaps into the next line or function. */
    uint64_t address = is_leaf ? pc : pc - 1;
    const struct region *region = walk->region;
    if (!region || address < region->start || address >= region->end)
        region = walk->region = vec_floor(&walk->process->regions, start, address);
    *site = NULL;
    if (!region || address >= region->end)
        return NULL;
    uint64_t offset = address - region->start + region->offset, key = offset << 1 | is_leaf;
    uint32_t id = int_map_get(&region->image->sites, key);
    if (id == SP_NONE)
        return add_site(walk->trace, region, offset, key, site);
    *site = walk->trace->sites.items[id];
    return NULL;
}

bool site_address(const struct site *site, uint64_t *address)
{
    const struct elf_file *elf = site->image->module->elf;
    *address = site->offset;
    return !elf || elf_address_of_offset(elf, site->offset, address);
}

/* A look at the file for each new address would be a tenth of the recorder's time. */
static bool is_overwritten(struct image *image)
{
    int64_t now = monotonic_ns();
    if (image->module->elf && !image->is_overwritten &&
        now - image->checked_at_ns > CHECK_INTERVAL_NS) {
        image->is_overwritten = elf_file_was_overwritten(image->module->elf);
        image->checked_at_ns = now;
    }
    return image->is_overwritten;
}

sp_error *site_find_rule(struct trace *trace, struct site *site, bool is_leaf)
{
    if (site->rule)
        return NULL;
    union unwind_rule_buffer buffer;
    buffer.rule = (struct unwind_rule){.kind = RULE_NONE};
    struct module *module = site->image->module;
    uint64_t address;
    if (site_address(site, &address) && !is_overwritten(site->image))
        TRY(rule_for_address(module, trace->options.arch, address, is_leaf, &buffer.rule));
    return allocated(site->rule =
                         arena_copy(&trace->arena, &buffer.rule, unwind_rule_size(&buffer.rule)));
}
