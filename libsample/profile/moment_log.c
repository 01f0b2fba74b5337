#include "moment_log.h"

#include "facts.h"

enum {
    DEFAULT_MAX_MOMENTS = 2000000, /* 64 MB of sp_moment */
    FIRST_GRAIN_US = 4000,         /* joins up to four samples taken at 1 kHz */
};

/* Each moment joins the first of its sample in the same grain. The order stays as it was. */
static sp_error *thin(struct moment_log *log)
{
    SCOPED_MEMORY id_vec latest = {0}; /* by sample: a position plus one */
    sp_moment *moments = log->moments.items;
    size_t kept = 0, taken = 0;
    for (size_t i = 0; i < log->moments.count; i++) {
        sp_moment moment = moments[i];
        TRY(vec_extend_to(&latest, moment.sample + 1));
        size_t place = latest.items[moment.sample];
        sp_moment *first = place && (i < log->taken || place > taken) ? &moments[place - 1] : NULL;
        if (first && moment.duration_us <= log->grain_us &&
            moment.start_us / log->grain_us == first->start_us / log->grain_us) {
            TRY(add_checked(&first->weight, moment.weight));
        } else {
            moments[kept++] = moment;
            latest.items[moment.sample] = (uint32_t)kept;
        }
        taken = i < log->taken ? kept : taken;
    }
    log->moments.count = kept;
    log->taken = taken;
    return NULL;
}

static sp_error *make_room(struct moment_log *log)
{
    log->grain_us = MAX(log->grain_us, (int64_t)FIRST_GRAIN_US);
    TRY(thin(log));
    if (log->moments.count <= log->limit / 4 * 3)
        return NULL;
    log->grain_us = MIN(2 * log->grain_us, LATEST_MOMENT_US);
    TRY(thin(log));
    /* Each sample keeps a moment, so where few repeat, a finer grain is worth its room. */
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

sp_error *moment_log_note(const struct moment_log *log, sp_profile *profile, const char *run)
{
    return log->grain_us
               ? fact_set_number(profile, run, FACT_GRAIN, (uint64_t)(log->grain_us * NS_PER_US))
               : NULL;
}
