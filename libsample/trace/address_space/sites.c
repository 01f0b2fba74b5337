#include "sites.h"

#include "libsample/unwind/rules.h"

enum { KIND_BITS = 2 };

sp_error *sites_init(struct sites *sites, struct images *images, struct symbolizer *symbolizer)
{
    *sites = (struct sites){
        .images = images, .symbolizer = symbolizer, .follower.arch = images->origin->arch};
    return vec_extend_to(&sites->list, BRACKETED_SITES);
}

void sites_free(struct sites *sites)
{
    vec_each (known, &sites->of_image) {
        int_map_free(&known->by_offset);
        vec_free(&known->segments);
        decoded_code_free(&known->decoded);
    }
    vec_free(&sites->of_image);
    vec_free(&sites->segments);
    vec_free(&sites->list);
    follower_free(&sites->follower);
    arena_free(&sites->arena);
}

static sp_error *find_segment(struct sites *sites, const struct region *region, uint64_t offset,
                              uint32_t *id)
{
    id_vec *known = &sites->of_image.items[region->image->id].segments;
    vec_each (candidate, known) {
        *id = *candidate;
        const struct region *segment = &sites->segments.items[*id];
        if (offset - segment->offset < segment->end - segment->start)
            return NULL;
    }
    *id = (uint32_t)sites->segments.count;
    TRY(vec_push(&sites->segments, *region));
    return vec_push(known, *id);
}

sp_error *sites_append(struct sites *sites, const struct region *region, struct site added,
                       struct site **site)
{
    added.image = region->image;
    added.code.id = (uint32_t)sites->list.count;
    added.code.module = added.image->module;
    TRY(vec_extend_to(&sites->of_image, added.image->id + 1));
    TRY(find_segment(sites, region, added.offset, &added.segment));
    TRY(allocated(*site = arena_copy(&sites->arena, &added, sizeof added)));
    return vec_push(&sites->list, *site);
}

static sp_error *add_site(struct sites *sites, const struct region *region, struct site added,
                          uint64_t key, struct site **site)
{
    struct image *image = region->image;
    sites->generated_count += image->jit != NULL;
    added.until = image->jit ? jit_dumped_until(image->jit, added.offset, added.time) : 0;
    added.code.address = added.offset;
    image_seek_file(sites->images, image);
    added.code.has_address =
        !image->module->elf ||
        elf_address_of_offset(image->module->elf, added.offset, &added.code.address);
    TRY(sites_append(sites, region, added, site));
    TRY(int_map_put(&sites->of_image.items[image->id].by_offset, key, (*site)->code.id));
    return symbolizer_request(sites->symbolizer, *site);
}

sp_error *site_for_source(struct sites *sites, const struct source_frame *frame, struct site **site)
{
    struct site added = {.frame_count = 1};
    struct region region = {.end = 1};
    sites->generated_count++;
    TRY(image_for_interpreted_code(sites->images, &region.image));
    TRY(allocated(added.frames = arena_copy(&sites->arena, frame, sizeof *frame)));
    return sites_append(sites, &region, added, site);
}

/* Generated code that has been replaced gets a new site, which is symbolized by its own time. */
static bool is_outdated(const struct site *site, uint64_t time)
{
    const struct jit *jit = site->image->jit;
    return jit &&
           (time >= site->until || perf_map_changed(&jit->map, site->offset, site->time, time));
}

static sp_error *site_in(struct sites *sites, const struct region *region, uint64_t offset,
                         enum site_kind kind, uint64_t time, struct site **site)
{
    uint64_t key = offset << KIND_BITS | kind;
    if (region->image->jit) {
        TRY(jit_follow(region->image->jit, time));
        sites->follows_perf_map |= region->image->jit->map.consumed > 0;
    }
    TRY(vec_extend_to(&sites->of_image, region->image->id + 1));
    uint32_t id = int_map_get(&sites->of_image.items[region->image->id].by_offset, key);
    if (id == NO_ID || is_outdated(sites->list.items[id], time))
        return add_site(sites, region,
                        (struct site){.code.is_leaf = kind != SITE_IN_CALL,
                                      .offset = offset,
                                      .is_whole_function = kind == SITE_WHOLE_FUNCTION,
                                      .time = time,
                                      .last_time = time},
                        key, site);
    *site = sites->list.items[id];
    if (region->image->jit)
        (*site)->last_time = MAX((*site)->last_time, time);
    return NULL;
}

sp_error *site_of_kind(struct site_finder *finder, uint64_t pc, enum site_kind kind,
                       struct site **site)
{
    /* A return address points past its call, perhaps into the next line or function. */
    uint64_t address = kind == SITE_IN_CALL ? pc - 1 : pc;
    const struct region *region = finder->region;
    if (!region || address < region->start || address >= region->end)
        region = finder->region = vec_floor(&finder->process->regions, start, address);
    *site = NULL;
    if (!region || address >= region->end)
        return NULL;
    return site_in(finder->sites, region, address - region->start + region->offset, kind,
                   finder->time, site);
}

sp_error *site_at(struct site_finder *finder, uint64_t pc, bool is_leaf, struct site **site)
{
    return site_of_kind(finder, pc, is_leaf ? SITE_RUNNING : SITE_IN_CALL, site);
}

sp_error *site_in_same_segment(struct sites *sites, const struct site *neighbour, uint64_t address,
                               enum site_kind kind, struct site **site)
{
    struct region region = sites->segments.items[neighbour->segment];
    uint64_t offset = address - neighbour->code.address + neighbour->offset;
    *site = NULL;
    return offset - region.offset < region.end - region.start
               ? site_in(sites, &region, offset, kind, neighbour->time, site)
               : NULL;
}

static struct bytes read_generated(void *jit, uint64_t address, uint8_t *buffer, size_t size)
{
    return jit_read_code(jit, address, buffer, size);
}

/* Finds the site's unwind rule or, if it already has one, its fallback rule. */
static sp_error *find_rule(struct sites *sites, struct site *site)
{
    struct code_point *code = &site->code;
    struct decoded_code *decoded = &sites->of_image.items[site->image->id].decoded;
    struct jit *jit = site->image->jit;
    struct rule_request request = {code->module, code->address, code->is_leaf, &sites->follower,
                                   jit ? (struct code_source){jit, read_generated, decoded}
                                       : module_code_source(code->module, decoded)};
    union unwind_rule_buffer buffer;
    buffer.rule = (struct unwind_rule){.kind = RULE_NONE};
    if (code->has_address && !image_is_overwritten(sites->images, site->image))
        TRY(code->rule ? fallback_rule_for_address(&request, code->rule, &buffer.rule)
                       : rule_for_address(&request, &buffer.rule));
    /* Generated code may change before the next lookup. */
    if (jit)
        decoded_code_free(decoded);
    const struct unwind_rule **rule = code->rule ? &code->fallback_rule : &code->rule;
    return allocated(*rule =
                         arena_copy(&sites->arena, &buffer.rule, unwind_rule_size(&buffer.rule)));
}

static sp_error *find_code_point(void *context, uint64_t pc, bool is_leaf,
                                 struct code_point **point)
{
    struct site_finder *finder = context;
    struct site *site;
    TRY(site_at(finder, pc, is_leaf, &site));
    *point = site ? &site->code : NULL;
    return site && !site->code.rule ? find_rule(finder->sites, site) : NULL;
}

static sp_error *find_fallback_rule(void *context, struct code_point *point)
{
    struct sites *sites = ((struct site_finder *)context)->sites;
    return find_rule(sites, sites->list.items[point->id]);
}

struct code_map site_finder_map(struct site_finder *finder)
{
    return (struct code_map){finder, finder->process->layout, find_code_point, find_fallback_rule};
}

sp_error *sites_share_function(const struct sites *sites, uint32_t a, uint32_t b, bool *share)
{
    const struct site *first = sites->list.items[a], *second = sites->list.items[b];
    *share = first && second && first->image == sites->images->interpreted &&
             second->image == first->image && first->frames->name == second->frames->name &&
             first->frames->file == second->frames->file;
    if (!first || !second || first->image != second->image ||
        first->code.module->kind != MODULE_FILE || !first->code.has_address ||
        !second->code.has_address || image_is_overwritten(sites->images, first->image))
        return NULL;
    struct symbol function;
    TRY(module_function(first->code.module, first->code.address, &function));
    *share = second->code.address >= function.start && second->code.address < function.end;
    return NULL;
}

sp_error *site_read_code(const struct sites *sites, struct site *site)
{
    enum { CALL_SIZE = 5 }; /* of a direct call on x86-64; AArch64's is shorter */
    const struct arch *arch = sites->images->origin->arch;
    struct module *module = site->code.module;
    uint8_t buffer[CALL_SIZE];
    uint64_t end = site->code.address + 1;
    struct symbol function;
    if (site->is_read || !module->elf || !site->code.has_address)
        return NULL;
    site->is_read = true;
    TRY(module_function(module, site->code.address, &function));
    site->function_start = function.end ? function.start : 0;
    if (!site->code.is_leaf)
        site->call_target =
            arch->call_target(module_code(module, end - sizeof buffer, buffer, sizeof buffer), end);
    return NULL;
}
