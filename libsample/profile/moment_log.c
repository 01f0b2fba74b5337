#include "moment_log.h"

#include "facts.h"

enum {
    DEFAULT_MAX_MOMENTS = 2000000, /* 64 MB of sp_moment */
    FIRST_GRAIN_US = 4000,         /* joins up to four samples taken at 1 kHz */
};

/* Merges each moment into the first one of its sample in the same grain, preserving the order. */
static sp_error *downsample(struct moment_log *log)
{
    SCOPED_MEMORY id_vec latest = {0}; /* by sample: a position plus one */
    sp_moment *moments = log->moments.items;
    size_t kept = 0, consumed = 0;
    for (size_t i = 0; i < log->moments.count; i++) {
        sp_moment moment = moments[i];
        TRY(vec_extend_to(&latest, moment.sample + 1));
        size_t position = latest.items[moment.sample];
        sp_moment *first =
            position && (i < log->consumed || position > consumed) ? &moments[position - 1] : NULL;
        if (first && moment.duration_us <= log->grain_us &&
            moment.start_us / log->grain_us == first->start_us / log->grain_us) {
            TRY(add_checked(&first->weight, moment.weight));
        } else {
            moments[kept++] = moment;
            latest.items[moment.sample] = (uint32_t)kept;
        }
        consumed = i < log->consumed ? kept : consumed;
    }
    log->moments.count = kept;
    log->consumed = consumed;
    return NULL;
}

static sp_error *make_room(struct moment_log *log)
{
    log->grain_us = MAX(log->grain_us, (int64_t)FIRST_GRAIN_US);
    TRY(downsample(log));
    /* Double the grain unless a quarter is free, so that passes over the log stay rare. */
    if (log->moments.count <= log->limit / 4 * 3)
        return NULL;
    log->grain_us = MIN(2 * log->grain_us, MAX_MOMENT_US);
    TRY(downsample(log));
    /* Each sample needs a moment. If few repeat, raise the limit rather than coarsen every time. */
    log->limit = MAX(log->limit, log->moments.count + log->moments.count / 8);
    return NULL;
}

sp_error *moment_log_add(struct moment_log *log, sp_moment moment)
{
    log->limit = log->limit ? log->limit : DEFAULT_MAX_MOMENTS;
    if (log->moments.count >= log->limit)
        TRY(make_room(log));
    return vec_push(&log->moments, moment);
}

sp_error *moment_log_record_grain(const struct moment_log *log, sp_profile *profile,
                                  const char *run)
{
    return log->grain_us
               ? fact_set_number(profile, run, FACT_GRAIN, (uint64_t)(log->grain_us * NS_PER_US))
               : NULL;
}
