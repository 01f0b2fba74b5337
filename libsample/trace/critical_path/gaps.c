#include "gaps.h"

/* Over a longer gap, the thread may well have run other code in between. */
enum { MAX_GAP_PERIODS = 12 };

static int compare_samples(const void *left, const void *right)
{
    const struct path_sample *a = left, *b = right;
    return 4 * COMPARE(a->span, b->span) + 2 * COMPARE(a->entry.ended_at, b->entry.ended_at) +
           COMPARE(a->on_cpu, b->on_cpu);
}

sp_error *gaps_find(struct stack_table *stacks, path_sample_vec *samples)
{
    struct path_sample before = {.span = NO_ID};
    int64_t covered = 0; /* by run-queue waits and overlapping samples */
    size_t count = 0;
    vec_sort(samples, compare_samples);
    for (size_t i = 0; i < samples->count; i++) {
        const struct path_sample current = samples->items[i];
        const struct entry *sample = &current.entry;
        if (!current.on_cpu) {
            covered += current.span == before.span ? sample->weight : 0;
            continue;
        }
        int64_t start = sample->ended_at - sample->weight, distance = start - before.entry.ended_at;
        struct path_sample gap = {current.span,
                                  .entry = {sample->key, 0, distance - covered, start, 0}};
        bool follows = current.span == before.span;
        covered = follows ? MAX(covered - distance, 0) : 0;
        if (follows && gap.entry.weight >= sample->weight / 2 &&
            distance <= MAX_GAP_PERIODS * sample->weight) {
            TRY(stack_between(stacks, before.entry.key.stack, sample->key.stack,
                              &gap.entry.key.stack));
            if (stack_sites(stacks, gap.entry.key.stack).ids[0] != SITE_UNSAMPLED)
                samples->items[count++] = gap;
        }
        before = current;
    }
    samples->count = count;
    return NULL;
}
