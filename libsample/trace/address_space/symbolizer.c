#include "symbolizer.h"

#include <sched.h>

enum { SITES_PER_WAKE = 128 };

void symbolizer_init(struct symbolizer *symbolizer, struct images *images)
{
    *symbolizer = (struct symbolizer){.images = images};
    pthread_mutex_init(&symbolizer->lock, NULL);
    pthread_cond_init(&symbolizer->changed, NULL);
}

static sp_error *find_frames(struct images *images, const struct site *site,
                             source_frame_vec *frames)
{
    struct module *module = site->code.module;
    if (site->image->is_function) {
        frames->count = 0;
        return vec_push(frames, (struct source_frame){
                                    .name = module->path, .system_name = module->path, .file = ""});
    }
    if (module->kind == MODULE_KERNEL)
        return kernel_symbolize(&images->kernel, images->origin, module->path, site->offset,
                                frames);
    frames->count = 0;
    if (module->kind == MODULE_FILE && (!module->elf || !site->code.has_address))
        return NULL;
    return module_symbolize(module, site->code.address, frames);
}

static sp_error *keep_frames(struct arena *arena, struct site *site, source_frame_vec *frames)
{
    if (site->is_whole_function && frames->count) {
        frames->items[0] = *vec_last(frames);
        frames->count = 1;
    }
    site->frame_count = (uint32_t)frames->count;
    return allocated(site->frames =
                         arena_copy(arena, frames->items, frames->count * sizeof *frames->items));
}

static sp_error *name_sites(struct images *images, struct naming *naming, const site_vec *sites)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    vec_each (site, sites) {
        TRY(find_frames(images, *site, &frames));
        TRY(keep_frames(&naming->frames, *site, &frames));
    }
    return NULL;
}

/* A site stays on the list while its runtime may have more to say of it. */
static sp_error *name_jit_sites(struct images *images, struct naming *naming)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    size_t kept = 0;
    arena_reset(&naming->frames);
    TRY(jit_refresh(naming->image->jit));
    vec_each (site, &naming->unnamed) {
        bool is_final;
        TRY(jit_symbolize(naming->image->jit, (*site)->offset, (*site)->time, &frames, &is_final));
        TRY(keep_frames(is_final ? &images->arena : &naming->frames, *site, &frames));
        if (!is_final)
            naming->unnamed.items[kept++] = *site;
    }
    naming->unnamed.count = kept;
    return NULL;
}

static bool is_of_kind(const struct naming *naming, enum module_kind kind)
{
    return naming->image->module->kind == kind;
}

/* The kernel's images share one table of names, and so one worker. */
static struct naming *take_naming(struct symbolizer *symbolizer)
{
    vec_each (entry, &symbolizer->waiting) {
        struct naming *naming = *entry;
        if (naming->is_busy || (is_of_kind(naming, MODULE_KERNEL) && symbolizer->kernel_busy))
            continue;
        *entry = symbolizer->waiting.items[--symbolizer->waiting.count];
        return naming;
    }
    return NULL;
}

static void set_busy(struct symbolizer *symbolizer, struct naming *naming, bool busy)
{
    naming->is_busy = busy;
    symbolizer->busy_count += busy ? 1 : (size_t)-1;
    if (is_of_kind(naming, MODULE_KERNEL))
        symbolizer->kernel_busy = busy;
}

/* Does one image's waiting sites, or else sleeps until something changes. Needs the lock. */
static void work_or_wait(struct symbolizer *symbolizer)
{
    struct naming *naming = take_naming(symbolizer);
    if (!naming) {
        pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);
        return;
    }
    SCOPED_MEMORY site_vec sites = naming->unnamed;
    naming->unnamed = (site_vec){0};
    set_busy(symbolizer, naming, true);
    pthread_mutex_unlock(&symbolizer->lock);
    sp_error *error = name_sites(symbolizer->images, naming, &sites);
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->error = error_first(symbolizer->error, error);
    set_busy(symbolizer, naming, false);
    pthread_cond_broadcast(&symbolizer->changed);
}

static void *run(void *context)
{
    struct symbolizer *symbolizer = context;
    /* A batch thread does not push the profiled program off its CPU when it wakes. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_setname_np(pthread_self(), "symbolizer");
    pthread_mutex_lock(&symbolizer->lock);
    while (!symbolizer->is_stopping)
        work_or_wait(symbolizer);
    pthread_mutex_unlock(&symbolizer->lock);
    return NULL;
}

sp_error *symbolizer_request(struct symbolizer *symbolizer, struct site *site)
{
    TRY(vec_extend_to(&symbolizer->of_image, site->image->id + 1));
    struct naming **slot = &symbolizer->of_image.items[site->image->id];
    bool is_new = !*slot;
    if (is_new) {
        TRY(allocate(*slot, 1));
        (*slot)->image = site->image;
    }
    struct naming *naming = *slot;
    /* JIT code is named last, when its map is complete. */
    if (is_of_kind(naming, MODULE_JIT))
        return vec_push(&naming->unnamed, site);
    /* Without the thread, catching up does all the work. */
    if (!symbolizer->is_started)
        symbolizer->is_started = pthread_create(&symbolizer->thread, NULL, run, symbolizer) == 0;
    pthread_mutex_lock(&symbolizer->lock);
    sp_error *error = vec_push(&naming->unnamed, site);
    if (!error && naming->unnamed.count == 1)
        error = vec_push(&symbolizer->waiting, naming);
    pthread_mutex_unlock(&symbolizer->lock);
    /* A new image starts loading at once; waking the thread for every site would cost too much. */
    symbolizer->has_news = true;
    if (is_new || site->code.id % SITES_PER_WAKE == 0)
        symbolizer_wake(symbolizer);
    return error;
}

void symbolizer_wake(struct symbolizer *symbolizer)
{
    if (symbolizer->has_news)
        pthread_cond_broadcast(&symbolizer->changed);
    symbolizer->has_news = false;
}

sp_error *symbolizer_catch_up(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    pthread_cond_broadcast(&symbolizer->changed);
    while (symbolizer->waiting.count || symbolizer->busy_count)
        work_or_wait(symbolizer);
    sp_error *error = TAKE(symbolizer->error);
    pthread_mutex_unlock(&symbolizer->lock);
    TRY(error);
    vec_each (entry, &symbolizer->of_image) {
        struct naming *naming = *entry;
        if (naming && is_of_kind(naming, MODULE_JIT))
            TRY(name_jit_sites(symbolizer->images, naming));
    }
    return NULL;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->is_stopping = true;
    pthread_cond_broadcast(&symbolizer->changed);
    pthread_mutex_unlock(&symbolizer->lock);
    if (symbolizer->is_started)
        pthread_join(symbolizer->thread, NULL);
    vec_each (naming, &symbolizer->of_image)
        if (*naming) {
            vec_free(&(*naming)->unnamed);
            arena_free(&(*naming)->frames);
            free(*naming);
        }
    sp_error_free(symbolizer->error);
    vec_free(&symbolizer->of_image);
    vec_free(&symbolizer->waiting);
    pthread_mutex_destroy(&symbolizer->lock);
    pthread_cond_destroy(&symbolizer->changed);
}
