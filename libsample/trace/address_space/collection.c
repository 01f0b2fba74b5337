#include "collection.h"

/* Symbolizing a server's code again takes tens of milliseconds, so garbage must be worth that. */
enum { MAX_GENERATED_SITES = 8192, SPARE_IMAGES = 64 };
#define MAX_GARBAGE_AGE_NS (3600 * NS_PER_S) /* an image holds its file, even a deleted one */
enum { MD5_SIZE = 16 };

void collection_free(struct collection *collection)
{
    sites_free(&collection->old);
    vec_free(&collection->copies);
    collection->old = (struct sites){0};
    collection->is_running = false;
}

static bool is_due(const struct collection *collection, const struct sites *sites, int64_t now)
{
    const struct images *images = sites->images;
    bool has_stale_code = false;
    vec_each (image, &images->list)
        has_stale_code |= *image && (*image)->jit && jit_has_doubled((*image)->jit);
    return has_stale_code || sites->generated_count > MAX_GENERATED_SITES ||
           images->list.count - images->free_ids.count >
               2 * collection->kept_images + SPARE_IMAGES ||
           now - collection->last_at > MAX_GARBAGE_AGE_NS;
}

sp_error *collection_start(struct collection *collection, struct stack_table *stacks, int64_t now)
{
    struct sites *sites = stacks->sites;
    collection->last_at = collection->last_at ?: now;
    if (!is_due(collection, sites, now))
        return NULL;
    collection->is_running = true;
    collection->last_at = now;
    collection->old = *sites;
    TRY(sites_init(sites, sites->images, sites->symbolizer));
    return ids_reset(&collection->copies, collection->old.list.count);
}

static sp_error *copy_text(struct arena *arena, const char **text)
{
    return *text ? allocated(*text = arena_string(arena, *text)) : NULL;
}

static sp_error *copy_rule(struct arena *arena, const struct unwind_rule **rule)
{
    return *rule ? allocated(*rule = arena_copy(arena, *rule, unwind_rule_size(*rule))) : NULL;
}

static sp_error *copy_frames(struct arena *arena, struct site *site)
{
    struct source_frame *frames =
        arena_copy(arena, site->frames, site->frame_count * sizeof *frames);
    TRY(allocated(site->frames = frames));
    for (struct source_frame *frame = frames; frame < frames + site->frame_count; frame++) {
        TRY(copy_text(arena, &frame->name));
        TRY(copy_text(arena, &frame->system_name));
        TRY(copy_text(arena, &frame->file));
        if (frame->md5)
            TRY(allocated(frame->md5 = arena_copy(arena, frame->md5, MD5_SIZE)));
    }
    return NULL;
}

sp_error *collection_keep(struct collection *collection, struct sites *sites, uint32_t *id)
{
    if (!collection->is_running || *id < BRACKETED_SITES)
        return NULL;
    uint32_t *copy = &collection->copies.items[*id];
    if (*copy == NO_ID) {
        struct site *site, old = *collection->old.list.items[*id];
        TRY(sites_append(sites, &collection->old.segments.items[old.segment], old, &site));
        TRY(copy_frames(&sites->arena, site));
        TRY(copy_rule(&sites->arena, &site->code.rule));
        TRY(copy_rule(&sites->arena, &site->code.fallback_rule));
        *copy = site->code.id;
    }
    *id = *copy;
    return NULL;
}

static void mark_process(const struct process *process)
{
    vec_each (region, &process->regions)
        region->image->is_used = true;
    if (process->program)
        process->program->is_used = true;
    if (process->jit)
        process->jit->is_used = true;
}

sp_error *collection_finish(struct collection *collection, struct stack_table *stacks,
                            const struct processes *processes)
{
    struct sites *sites = stacks->sites;
    if (!collection->is_running)
        return NULL;
    collection_free(collection);
    symbolizer_free(sites->symbolizer);
    symbolizer_init(sites->symbolizer, sites->images);
    interpreted_sites_free(&stacks->interpreted);
    stacks->heap_library.roles.count = 0;
    memset(stacks->walker.steps, 0, sizeof stacks->walker.steps);
    vec_each (segment, &sites->segments)
        segment->image->is_used = true;
    mark_process(&processes->kernel);
    vec_each (process, &processes->by_pid)
        mark_process(process);
    TRY(images_drop_unused(sites->images));
    collection->kept_images = sites->images->list.count - sites->images->free_ids.count;
    return NULL;
}
