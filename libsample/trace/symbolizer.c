/* Naming sites on a second thread, so that little is left to do when a recording ends. */
#include "state.h"

#include <sched.h>

enum { SITES_PER_WAKE = 128 };

void symbolizer_init(struct symbolizer *symbolizer)
{
    pthread_mutex_init(&symbolizer->lock, NULL);
    pthread_cond_init(&symbolizer->changed, NULL);
}

static sp_error *find_frames(struct trace *trace, struct image *image, uint64_t offset,
                             source_frame_vec *frames)
{
    struct module *module = image->module;
    if (module->kind == MODULE_KERNEL)
        return kernel_symbolize(trace, image, offset, frames);
    uint64_t address = offset;
    frames->count = 0;
    if (module->kind == MODULE_FILE &&
        (!module->elf || !elf_address_of_offset(module->elf, offset, &address)))
        return NULL;
    return module_symbolize(module, address, frames);
}

static sp_error *name_sites(struct trace *trace, struct image *image, const site_vec *sites)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    if (image->module->elf && elf_file_was_overwritten(image->module->elf)) {
        image->module->absence = ABSENT_CHANGED;
        return NULL;
    }
    vec_each (site, sites) {
        TRY(find_frames(trace, image, (*site)->offset, &frames));
        TRY(allocated((*site)->frames = arena_copy(&image->frames, frames.items,
                                                   frames.count * sizeof *frames.items)));
        (*site)->frame_count = (uint32_t)frames.count;
    }
    return NULL;
}

/* The kernel's images share one table of names, and so one worker. */
static struct image *take_image(struct symbolizer *symbolizer)
{
    vec_each (entry, &symbolizer->waiting) {
        struct image *image = *entry;
        if (image->busy || (image->module->kind == MODULE_KERNEL && symbolizer->kernel_busy))
            continue;
        *entry = symbolizer->waiting.items[--symbolizer->waiting.count];
        return image;
    }
    return NULL;
}

static void set_busy(struct symbolizer *symbolizer, struct image *image, bool busy)
{
    image->busy = busy;
    symbolizer->busy_count += busy ? 1 : (size_t)-1;
    if (image->module->kind == MODULE_KERNEL)
        symbolizer->kernel_busy = busy;
}

/* Does one image's waiting sites, or else sleeps until something changes. Needs the lock. */
static void work_or_wait(struct trace *trace)
{
    struct symbolizer *symbolizer = &trace->symbolizer;
    struct image *image = take_image(symbolizer);
    if (!image) {
        pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);
        return;
    }
    SCOPED_MEMORY site_vec sites = image->unnamed_sites;
    image->unnamed_sites = (site_vec){0};
    set_busy(symbolizer, image, true);
    pthread_mutex_unlock(&symbolizer->lock);
    sp_error *error = name_sites(trace, image, &sites);
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->error = error_first(symbolizer->error, error);
    set_busy(symbolizer, image, false);
    pthread_cond_broadcast(&symbolizer->changed);
}

static void *run(void *context)
{
    struct trace *trace = context;
    struct symbolizer *symbolizer = &trace->symbolizer;
    /* A batch thread does not push the profiled program off its CPU when it wakes. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_setname_np(pthread_self(), "symbolizer");
    pthread_mutex_lock(&symbolizer->lock);
    while (!symbolizer->is_stopping)
        work_or_wait(trace);
    pthread_mutex_unlock(&symbolizer->lock);
    return NULL;
}

sp_error *symbolizer_request(struct trace *trace, struct site *site)
{
    struct symbolizer *symbolizer = &trace->symbolizer;
    struct image *image = site->image;
    /* JIT code is named last, when its map is complete. */
    if (image->module->kind == MODULE_JIT)
        return vec_push(&image->unnamed_sites, site);
    /* Without the thread, catching up does all the work. */
    if (!symbolizer->is_started)
        symbolizer->is_started = pthread_create(&symbolizer->thread, NULL, run, trace) == 0;
    pthread_mutex_lock(&symbolizer->lock);
    sp_error *error = vec_push(&image->unnamed_sites, site);
    if (!error && image->unnamed_sites.count == 1)
        error = vec_push(&symbolizer->waiting, image);
    pthread_mutex_unlock(&symbolizer->lock);
    /* A new image starts loading at once; waking the thread for every site would cost too much. */
    if (image->sites.entries.count == 1 || site->id % SITES_PER_WAKE == 0)
        pthread_cond_broadcast(&symbolizer->changed);
    return error;
}

sp_error *symbolizer_catch_up(struct trace *trace)
{
    struct symbolizer *symbolizer = &trace->symbolizer;
    pthread_mutex_lock(&symbolizer->lock);
    pthread_cond_broadcast(&symbolizer->changed);
    while (symbolizer->waiting.count || symbolizer->busy_count)
        work_or_wait(trace);
    sp_error *error = TAKE(symbolizer->error);
    pthread_mutex_unlock(&symbolizer->lock);
    TRY(error);
    vec_each (image, &trace->images) {
        if ((*image)->module->kind != MODULE_JIT || !(*image)->unnamed_sites.count)
            continue;
        arena_reset(&(*image)->frames);
        TRY(jit_load_names(trace, *image));
        TRY(name_sites(trace, *image, &(*image)->unnamed_sites));
    }
    return NULL;
}

void symbolizer_stop(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->is_stopping = true;
    pthread_cond_broadcast(&symbolizer->changed);
    pthread_mutex_unlock(&symbolizer->lock);
    if (symbolizer->is_started)
        pthread_join(symbolizer->thread, NULL);
    sp_error_free(symbolizer->error);
    vec_free(&symbolizer->waiting);
    pthread_mutex_destroy(&symbolizer->lock);
    pthread_cond_destroy(&symbolizer->changed);
}
