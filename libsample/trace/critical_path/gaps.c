#include "gaps.h"

enum { LONGEST_GAP_IN_SAMPLES = 12 };

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    return 4 * COMPARE(a->leg, b->leg) + 2 * COMPARE(a->entry.ended_at, b->entry.ended_at) +
           COMPARE(a->is_sample, b->is_sample);
}

sp_error *gaps_find(struct stack_table *stacks, mark_vec *marks)
{
    struct mark before = {.leg = NO_ID};
    int64_t covered = 0; /* by waits for a CPU, and by samples that overlap */
    size_t count = 0;
    vec_sort(marks, compare_marks);
    for (size_t i = 0; i < marks->count; i++) {
        const struct mark mark = marks->items[i];
        const struct entry *sample = &mark.entry;
        if (!mark.is_sample) {
            covered += mark.leg == before.leg ? sample->weight : 0;
            continue;
        }
        int64_t start = sample->ended_at - sample->weight, span = start - before.entry.ended_at;
        struct mark gap = {mark.leg, .entry = {sample->key, 0, span - covered, start, 0}};
        bool follows = mark.leg == before.leg;
        covered = follows ? MAX(covered - span, 0) : 0;
        if (follows && gap.entry.weight >= sample->weight / 2 &&
            span <= LONGEST_GAP_IN_SAMPLES * sample->weight) {
            TRY(stack_between(stacks, before.entry.key.stack, sample->key.stack,
                              &gap.entry.key.stack));
            if (stack_sites(stacks, gap.entry.key.stack).ids[0] != SITE_UNSAMPLED)
                marks->items[count++] = gap;
        }
        before = mark;
    }
    marks->count = count;
    return NULL;
}
