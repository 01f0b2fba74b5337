#include "symbolizer.h"

#include <sched.h>

enum { SITES_PER_WAKE = 128 }; /* amortizes the cost of waking the thread */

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
    frames->count = 0;
    if (site->image->is_function)
        return vec_push(frames, (struct source_frame){
                                    .name = module->path, .system_name = module->path, .file = ""});
    if (module->kind == MODULE_KERNEL)
        return kernel_symbolize(&images->kernel, images->origin, module->path, site->offset,
                                frames);
    if (module->kind == MODULE_FILE && (!module->elf || !site->code.has_address))
        return NULL;
    return module_symbolize(module, site->code.address, frames);
}

static sp_error *store_frames(struct arena *arena, struct site *site, source_frame_vec *frames)
{
    if (site->is_whole_function && frames->count) {
        frames->items[0] = *vec_last(frames);
        frames->count = 1;
    }
    site->frame_count = (uint32_t)frames->count;
    return allocated(site->frames =
                         arena_copy(arena, frames->items, frames->count * sizeof *frames->items));
}

static sp_error *symbolize_sites(struct images *images, struct image_job *job,
                                 const site_vec *sites)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    vec_each (site, sites) {
        TRY(find_frames(images, *site, &frames));
        TRY(store_frames(&job->frames, *site, &frames));
    }
    return NULL;
}

/* A site stays pending as long as the runtime may still write a name for it. */
static sp_error *symbolize_jit_sites(struct image_job *job)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    size_t kept = 0;
    arena_reset(&job->frames);
    TRY(jit_refresh(job->image->jit));
    vec_each (site, &job->pending) {
        struct jit_name name;
        TRY(jit_symbolize(job->image->jit, (*site)->offset, (*site)->time, (*site)->last_time,
                          &name));
        frames.count = 0;
        if (name.frame.name)
            TRY(vec_push(&frames, name.frame));
        TRY(store_frames(name.is_final ? &job->final_frames : &job->frames, *site, &frames));
        (*site)->is_name_guessed = name.is_guess;
        if (!name.is_final)
            job->pending.items[kept++] = *site;
    }
    job->pending.count = kept;
    return NULL;
}

static bool is_of_kind(const struct image_job *job, enum module_kind kind)
{
    return job->image->module->kind == kind;
}

/* All kernel images share one symbol table, so only one thread may work on them at a time. */
static struct image_job *take_job(struct symbolizer *symbolizer)
{
    vec_each (entry, &symbolizer->waiting) {
        struct image_job *job = *entry;
        if (job->is_busy || (is_of_kind(job, MODULE_KERNEL) && symbolizer->kernel_busy))
            continue;
        *entry = symbolizer->waiting.items[--symbolizer->waiting.count];
        return job;
    }
    return NULL;
}

static void set_busy(struct symbolizer *symbolizer, struct image_job *job, bool busy)
{
    job->is_busy = busy;
    symbolizer->busy_count += busy ? 1 : (size_t)-1;
    if (is_of_kind(job, MODULE_KERNEL))
        symbolizer->kernel_busy = busy;
}

/* Symbolizes one image's pending sites, or sleeps until the state changes. Requires the lock. */
static void work_or_wait(struct symbolizer *symbolizer)
{
    struct image_job *job = take_job(symbolizer);
    if (!job) {
        pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);
        return;
    }
    SCOPED_MEMORY site_vec sites = job->pending;
    job->pending = (site_vec){0};
    set_busy(symbolizer, job, true);
    pthread_mutex_unlock(&symbolizer->lock);
    sp_error *error = symbolize_sites(symbolizer->images, job, &sites);
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->error = error_first(symbolizer->error, error);
    set_busy(symbolizer, job, false);
    pthread_cond_broadcast(&symbolizer->changed);
}

static void *run(void *context)
{
    struct symbolizer *symbolizer = context;
    /* A SCHED_BATCH thread does not preempt the profiled program when it wakes. */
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
    struct image_job **slot = &symbolizer->of_image.items[site->image->id];
    bool is_new = !*slot;
    if (is_new) {
        TRY(allocate(*slot, 1));
        (*slot)->image = site->image;
    }
    struct image_job *job = *slot;
    /* JIT code is symbolized last, when its perf map is complete. */
    if (is_of_kind(job, MODULE_JIT))
        return vec_push(&job->pending, site);
    /* If the thread cannot be created, symbolizer_catch_up() does all the work. */
    if (!symbolizer->is_started)
        symbolizer->is_started = pthread_create(&symbolizer->thread, NULL, run, symbolizer) == 0;
    pthread_mutex_lock(&symbolizer->lock);
    sp_error *error = vec_push(&job->pending, site);
    if (!error && job->pending.count == 1)
        error = vec_push(&symbolizer->waiting, job);
    pthread_mutex_unlock(&symbolizer->lock);
    /* Start loading a new image at once. Otherwise batch: a wake-up per site costs too much. */
    symbolizer->has_new_requests = true;
    if (is_new || site->code.id % SITES_PER_WAKE == 0)
        symbolizer_wake(symbolizer);
    return error;
}

void symbolizer_wake(struct symbolizer *symbolizer)
{
    if (symbolizer->has_new_requests)
        pthread_cond_broadcast(&symbolizer->changed);
    symbolizer->has_new_requests = false;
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
        struct image_job *job = *entry;
        if (job && is_of_kind(job, MODULE_JIT))
            TRY(symbolize_jit_sites(job));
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
    vec_each (job, &symbolizer->of_image)
        if (*job) {
            vec_free(&(*job)->pending);
            arena_free(&(*job)->frames);
            arena_free(&(*job)->final_frames);
            free(*job);
        }
    sp_error_free(symbolizer->error);
    vec_free(&symbolizer->of_image);
    vec_free(&symbolizer->waiting);
    pthread_mutex_destroy(&symbolizer->lock);
    pthread_cond_destroy(&symbolizer->changed);
}
