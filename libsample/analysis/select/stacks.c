#include "stacks.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

#include <math.h>

#define Z_95 1.96 /* standard deviations in half of a 95% interval */

size_t metric_named(const sp_profile *profile, const char *name)
{
    for (size_t i = 0; i < sp_profile_metric_count(profile); i++)
        if (equal(sp_profile_metric(profile, i).name, name))
            return i;
    return SIZE_MAX;
}

uint32_t stacks_find_function(const struct stacks *stacks, const struct row *row)
{
    if ((uintptr_t)row - (uintptr_t)stacks->rows.items < stacks->rows.count * sizeof *row)
        return (uint32_t)(row - stacks->rows.items);
    uint32_t best = NO_ID;
    int best_score = -1;
    vec_each (other, &stacks->rows) {
        if (!equal(row_plain_name(other), row_plain_name(row)))
            continue;
        int score = 4 * equal(other->scope ?: "", row->scope ?: "") +
                    2 * equal(other->file, row->file) + equal(other->library, row->library);
        best = score > best_score ? (uint32_t)(other - stacks->rows.items) : best;
        best_score = MAX(score, best_score);
    }
    return best;
}

/* A block that is sampled with probability p adds the variance weight^2 (1 - p). */
double heap_variance(const struct stacks *stacks, const sp_sample *sample)
{
    double value = fabs((double)sample->values[stacks->metric]);
    if (value == 0)
        return 0;
    sp_label rate = label_find(stacks->profile, sample->labels, LABEL_RATE);
    double bytes = (double)label_find(stacks->profile, sample->labels, LABEL_BYTES).number;
    if (!rate.key)
        return value * stacks->mean_weight;
    if (rate.number <= 1 || bytes <= 0)
        return 0;
    /* The peak is the mean of two half-samples, each with twice the sampling interval. */
    double halves = equal(stacks->type.name, METRIC_PEAK_SPACE) ? 2 : 1,
           odds = 1 / expm1(bytes / (halves * (double)rate.number)) / halves;
    return value * odds * (equal(stacks->type.unit, "bytes") ? bytes : 1);
}

static void measure_heap(struct stacks *stacks)
{
    if (!is_heap_metric_name(stacks->type.name))
        return;
    struct facts facts = facts_of_profile(stacks->profile);
    double max_rate = facts.of[FACT_HEAP_RATE].number;
    if (max_rate <= 0)
        return;
    stacks->kind = METRIC_KIND_HEAP;
    double rate = 0; /* the largest mean sampling interval, in bytes */
    for (sp_labels_id id = 0; id < sp_profile_labels_count(stacks->profile); id++)
        rate = fmax(rate, (double)label_find(stacks->profile, id, LABEL_RATE).number);
    /* A larger interval belongs to a downsampled site, whose many samples give its own error. */
    rate = rate > 0 ? fmin(rate, max_rate) : max_rate;
    /* One more sample would add about one interval; larger blocks are always sampled. */
    if (equal(stacks->type.unit, "bytes"))
        stacks->mean_weight = rate;
    /* A downsampled site may leave unsampled blocks in use. Their bound counts as one sigma. */
    if (equal(stacks->type.name, METRIC_INUSE_SPACE) || equal(stacks->type.name, METRIC_PEAK_SPACE))
        stacks->variance += pow(facts.of[FACT_HEAP_THINNED].number, 2);
    stacks->precision = rate > 1 ? PRECISION_SAMPLED : PRECISION_EXACT;
}

static void measure(struct stacks *stacks)
{
    const sp_profile *profile = stacks->profile;
    sp_header header = sp_profile_header(profile);
    stacks->count_metric = MIN(metric_named(profile, "samples"), metric_named(profile, "sample"));
    bool exact =
        is_call_metric_name(stacks->type.name) || facts_of_profile(profile).of[FACT_EXACT].text;
    /* The critical path repeats samples that are counted elsewhere. */
    bool is_path = stacks->kind == METRIC_KIND_ELAPSED;
    if (exact || is_path)
        stacks->count_metric = SIZE_MAX;
    double counted_weight = 0;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        int64_t value = sample.values[stacks->metric];
        stacks->total += value;
        /* With negative values, as in a Go delta profile, pprof divides by the sum of magnitudes.
         */
        stacks->denominator += fabs((double)value);
        if (value && stacks->count_metric != SIZE_MAX && sample.values[stacks->count_metric] > 0) {
            stacks->raw_samples += (double)sample.values[stacks->count_metric];
            counted_weight += fabs((double)value);
        }
    }
    bool has_period =
        header.period > 0 && (is_path || equal(header.period_type, stacks->type.name)) &&
        equal(header.period_unit, stacks->type.unit) && ends_with(header.period_unit, "seconds");
    if (stacks->raw_samples > 0) {
        stacks->mean_weight = counted_weight / stacks->raw_samples;
    } else if (has_period && !exact) {
        stacks->mean_weight = (double)header.period;
        stacks->raw_samples =
            stacks->count_metric == SIZE_MAX ? round(stacks->denominator / stacks->mean_weight) : 0;
    }
    stacks->precision = exact                     ? PRECISION_EXACT
                        : stacks->mean_weight > 0 ? PRECISION_SAMPLED
                                                  : PRECISION_UNKNOWN;
    measure_heap(stacks);
    for (size_t i = 0; i < stacks->sample_count && stacks->precision == PRECISION_SAMPLED; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        stacks->variance += stacks_variance(stacks, &sample);
    }
}

static void measure_difference(struct stacks *stacks)
{
    for (sp_labels_id id = 0; id < sp_profile_labels_count(stacks->profile); id++)
        stacks->is_difference |= equal(label_find(stacks->profile, id, LABEL_BASE).text, "true");
    if (!stacks->is_difference)
        return;
    double base = 0;
    for (size_t i = 0; i < stacks->sample_count; i++)
        if (equal(stacks_label(stacks, i, LABEL_BASE).text, "true"))
            base += fabs((double)stacks_value(stacks, i));
    stacks->denominator = base > 0 ? base : stacks->denominator;
    /* The computed error would cover only one side of the difference. */
    if (stacks->precision == PRECISION_SAMPLED)
        stacks->precision = PRECISION_UNKNOWN;
}

void stacks_total_of(struct stacks *stacks, size_t metric)
{
    stacks->profile = stacks->selection.profile;
    stacks->sample_count = stacks->selection.is_partial ? stacks->selection.samples.count
                                                        : sp_profile_sample_count(stacks->profile);
    stacks->no_stack = (sp_location_id)selected_location_count(&stacks->selection);
    stacks->metric = metric;
    stacks->type = sp_profile_metric(stacks->profile, stacks->metric);
    stacks->kind = equal(stacks->type.name, METRIC_WALL)      ? METRIC_KIND_WALL
                   : equal(stacks->type.name, METRIC_ELAPSED) ? METRIC_KIND_ELAPSED
                                                              : METRIC_KIND_OTHER;
    measure(stacks);
    measure_difference(stacks);
}

sp_error *stacks_total(struct stacks *stacks, const char *metric)
{
    size_t column;
    TRY(sp_profile_find_metric(stacks->selection.profile, metric, &column));
    stacks_total_of(stacks, column);
    return NULL;
}

sp_error *stacks_measure(const sp_profile *profile, const char *metric, struct stacks *stacks)
{
    *stacks = (struct stacks){.selection = selection_of_all(profile)};
    return stacks_total(stacks, metric);
}

/* Two extra samples keep a sum of few samples from appearing exact. */
double stacks_sum_error(const struct stacks *stacks, double variance)
{
    return stacks->precision == PRECISION_SAMPLED
               ? Z_95 * sqrt(variance + 2 * stacks->mean_weight * stacks->mean_weight)
               : 0;
}

double stacks_share_error(const struct stacks *stacks, int64_t value, double variance)
{
    if (!stacks->total)
        return 0;
    if (stacks->kind == METRIC_KIND_HEAP)
        return 100 * stacks_sum_error(stacks, variance) / fabs((double)stacks->total);
    /* Agresti-Coull: two extra samples on each side keep 0% and 100% from appearing exact. */
    double weight = stacks->mean_weight, total = fabs((double)stacks->total) + 4 * weight;
    double share = fmin((fabs((double)value) + 2 * weight) / total, 1);
    double inside = variance + 2 * weight * weight,
           outside = fmax(stacks->variance - variance, 0) + 2 * weight * weight;
    return 100 * Z_95 * sqrt((1 - share) * (1 - share) * inside + share * share * outside) / total;
}

double stacks_reported_error(const struct stacks *stacks, int64_t value, double variance)
{
    return stacks->precision == PRECISION_SAMPLED ? stacks_share_error(stacks, value, variance)
           : stacks->precision == PRECISION_EXACT ? 0
                                                  : NAN;
}

void stacks_free(struct stacks *stacks)
{
    selection_free(&stacks->selection);
    vec_free(&stacks->rows);
    vec_free(&stacks->frames);
    vec_free(&stacks->first_frame);
    interner_free(&stacks->strings);
}

sp_label stacks_label(const struct stacks *stacks, size_t index, const char *key)
{
    return label_find(stacks->profile, stacks_sample(stacks, index).labels, key);
}

const char *state_of_sample(const struct stacks *stacks, uint32_t sample)
{
    return stacks_label(stacks, sample, "state").text;
}

bool waits_for_holder(const struct stacks *stacks, uint32_t sample)
{
    return stacks_label(stacks, sample, LABEL_HOLDER).key ||
           equal(stacks_label(stacks, sample, LABEL_LOCK_SHAPE).text, SHAPE_OF_GIL);
}

bool is_waiting(const struct stacks *stacks, uint32_t sample)
{
    const char *state = state_of_sample(stacks, sample);
    return *state && !equal(state, "running");
}

sp_error *stacks_expand(const struct stacks *stacks, const sp_sample *sample, id_vec *frames)
{
    frames->count = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        const uint32_t *first = &stacks->first_frame.items[sample->stack[i]];
        for (uint32_t frame = first[0]; frame < first[1]; frame++)
            TRY(vec_push(frames, frame));
    }
    return NULL;
}

sp_error *stacks_expand_rows(const struct stacks *stacks, size_t index, id_vec *rows)
{
    sp_sample sample = stacks_sample(stacks, index);
    TRY(stacks_expand(stacks, &sample, rows));
    vec_each (id, rows)
        *id = stacks->frames.items[*id].row;
    return NULL;
}
