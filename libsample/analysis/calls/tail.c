#include "tail.h"

#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"

#define Z_95 1.96
enum { HARDLY_USED_PERCENT = 2 }; /* of the typical calls' time */
enum { RUNNING, WAITING, KINDS };
enum { MAX_PATH_DEPTH = 40 }; /* each step reads every stack */

/* A sample inside one of the two sets of calls. */
struct member {
    uint32_t sample;
    int set, kind;
};

struct explanation {
    struct tail *tail;
    struct ownership ownership;
    VEC(struct member) members;
    double sampled[2][KINDS], variances[2][KINDS];
    VEC(double) typical_use; /* by row: the inclusive time in typical calls */
    id_vec counted_for;      /* by row: the last sample that was added to that */
    VEC(bool) is_caller;     /* by row */
    struct int_map cause_of_row;
    struct interner site_keys;
    id_vec site_indices, frames;
};

static void explanation_free(struct explanation *explanation)
{
    ownership_free(&explanation->ownership);
    vec_free(&explanation->members);
    vec_free(&explanation->typical_use);
    vec_free(&explanation->counted_for);
    vec_free(&explanation->is_caller);
    int_map_free(&explanation->cause_of_row);
    interner_free(&explanation->site_keys);
    vec_free(&explanation->site_indices);
    vec_free(&explanation->frames);
}

void tail_free(struct tail *tail)
{
    vec_each (cause, &tail->causes)
        vec_free(&cause->sites);
    vec_free(&tail->causes);
    vec_free(&tail->cause_of_sample);
    interner_free(&tail->details);
}

double extra_time_error(const struct tail_cost *cost)
{
    return Z_95 * sqrt(cost->variance);
}

/* TYPICAL, SLOW, or -1 for neither. */
static int set_of(const struct tail *tail, int64_t class_ns)
{
    for (int set = SLOW; set >= TYPICAL; set--)
        if (class_ns >= tail->ranges[set].from_ns && class_ns <= tail->ranges[set].to_ns)
            return set;
    return -1;
}

/* A typical call is nearer to the median than to the slow ones, as a ratio. A narrower range would
 * lose the very calls that have samples, since taking one lengthens a call. */
static sp_error *choose_typical(struct tail *tail)
{
    SCOPED_MEMORY call_class_vec classes = {0};
    int64_t slow = tail->ranges[SLOW].from_ns;
    TRY(batches_list_classes(&tail->function->batches, &classes));
    double median = classes.count ? (double)slowest_threshold(&classes, 50) : 0;
    tail->ranges[TYPICAL].to_ns =
        (int64_t)fmin(sqrt(fmax(median * (double)slow, 0)), (double)slow - 1);
    vec_each (batch, &tail->function->batches) {
        int set = set_of(tail, batch->class_ns);
        if (set >= 0 && !batch->sums.unseen && !batch->sums.recursive)
            batch_sums_include(&tail->sums[set], &batch->sums);
    }
    return NULL;
}

static sp_error *add_member(struct explanation *explanation, uint32_t index)
{
    const struct tail *tail = explanation->tail;
    const struct stacks *stacks = tail->stacks;
    sp_label time = stacks_label(stacks, index, LABEL_CALL_TIME);
    struct member member = {index, set_of(tail, time.number),
                            is_waiting(stacks, index) ? WAITING : RUNNING};
    if (!time.key || member.set < 0 || equal(state_of_sample(stacks, index), "runnable") ||
        !equal(stacks_label(stacks, index, LABEL_CALL).text, tail->function->name))
        return NULL;
    sp_sample sample = stacks_sample(stacks, index);
    double value = (double)stacks_value(stacks, index);
    explanation->sampled[member.set][member.kind] += value;
    explanation->variances[member.set][member.kind] += stacks_variance(stacks, &sample);
    TRY(stacks_expand_rows(stacks, index, &explanation->frames));
    vec_each (row, &explanation->frames)
        if (member.set == TYPICAL && explanation->counted_for.items[*row] != index) {
            explanation->counted_for.items[*row] = index;
            explanation->typical_use.items[*row] += value;
        }
    return vec_push(&explanation->members, member);
}

static double measured(const struct tail *tail, int set, int kind)
{
    return (double)(kind == RUNNING ? tail->sums[set].running_ns : tail->sums[set].waiting_ns);
}

/* How many of the innermost frames are callees of the timed function, whose own frame a tail call
 * may have removed. */
static size_t count_callees(const struct explanation *explanation)
{
    const struct tail *tail = explanation->tail;
    const id_vec *frames = &explanation->frames;
    size_t below_caller = frames->count;
    for (size_t i = frames->count; i-- > 0;) {
        uint32_t row = tail->stacks->frames.items[frames->items[i]].row;
        if (&tail->stacks->rows.items[row] == tail->function->row)
            return i;
        below_caller = explanation->is_caller.items[row] ? i : below_caller;
    }
    return below_caller;
}

static uint32_t find_cause(const struct explanation *explanation, uint32_t innermost)
{
    const struct stacks *stacks = explanation->tail->stacks;
    const double *typical = explanation->sampled[TYPICAL], *use = explanation->typical_use.items;
    uint32_t least_used = innermost;
    for (size_t i = count_callees(explanation); i-- > 0;) {
        uint32_t row = stacks->frames.items[explanation->frames.items[i]].row;
        if (!has_real_name(&stacks->rows.items[row]) ||
            owner_of_row(&explanation->ownership, &stacks->rows.items[row]) !=
                owner_of_row(&explanation->ownership, &stacks->rows.items[innermost]))
            continue;
        if (100 * use[row] <= HARDLY_USED_PERCENT * (typical[RUNNING] + typical[WAITING]))
            return row;
        least_used = use[row] < use[least_used] ? row : least_used;
    }
    return least_used;
}

static sp_error *describe_sample(struct tail *tail, const struct member *member,
                                 const struct row *leaf, const char **detail)
{
    const struct stacks *stacks = tail->stacks;
    const char *lock = stacks_label(stacks, member->sample, LABEL_LOCK).text,
               *call = stacks_label(stacks, member->sample, LABEL_SYSCALL).text,
               *resource = stacks_label(stacks, member->sample, LABEL_RESOURCE).text;
    SCOPED_TEXT text = {0};
    text_add(&text, member->kind == WAITING ? "waiting" : "running");
    if (*lock)
        text_printf(&text, " for %s", lock);
    else if (*call || leaf)
        text_printf(&text, " in %s%s%s", *call ? call : leaf->name, *resource ? " on " : "",
                    resource);
    TRY(text_check(&text));
    return intern_copy(&tail->details, text_string(&text), detail);
}

static void add_cost(struct tail_cost *sum, const struct tail_cost *cost)
{
    sum->time[TYPICAL] += cost->time[TYPICAL];
    sum->time[SLOW] += cost->time[SLOW];
    sum->variance += cost->variance;
}

/* `row` is NO_ID for time without samples. */
static sp_error *add_site(struct explanation *explanation, uint32_t row, struct tail_site site)
{
    struct tail *tail = explanation->tail;
    if (int_map_get(&explanation->cause_of_row, row) == NO_ID) {
        TRY(int_map_put(&explanation->cause_of_row, row, tail->causes.count));
        TRY(vec_push(
            &tail->causes,
            (struct tail_cause){.row = row == NO_ID ? NULL : &tail->stacks->rows.items[row]}));
    }
    struct tail_cause *cause = &tail->causes.items[int_map_get(&explanation->cause_of_row, row)];
    const struct frame place = site.frame ? *site.frame : (struct frame){0};
    uint64_t key[] = {id_pair(row, place.row), (uintptr_t)site.detail, (uintptr_t)place.file,
                      (uint64_t)place.line};
    uint32_t id;
    add_cost(&cause->cost, &site.cost);
    TRY(intern(&explanation->site_keys, key, sizeof key, &id));
    if (id < explanation->site_indices.count) {
        add_cost(&cause->sites.items[explanation->site_indices.items[id]].cost, &site.cost);
        return NULL;
    }
    TRY(vec_push(&explanation->site_indices, (uint32_t)cause->sites.count));
    return vec_push(&cause->sites, site);
}

static sp_error *charge_member(struct explanation *explanation, const struct member *member)
{
    struct tail *tail = explanation->tail;
    const struct stacks *stacks = tail->stacks;
    sp_sample sample = stacks_sample(stacks, member->sample);
    TRY(expand_sample(stacks, member->sample, &explanation->frames));
    const struct frame *leaf = &stacks->frames.items[explanation->frames.items[0]];
    struct tail_site site = {.frame = &stacks->frames.items[representative_frame(
                                 &explanation->ownership, stacks, &explanation->frames)]};
    double scale = fmin(measured(tail, member->set, member->kind) /
                            explanation->sampled[member->set][member->kind],
                        1) /
                   (double)tail->sums[member->set].calls;
    site.cost.time[member->set] = scale * (double)sample.values[stacks->metric];
    site.cost.variance = scale * scale * stacks_variance(stacks, &sample);
    TRY(describe_sample(tail, member, leaf == site.frame ? NULL : &stacks->rows.items[leaf->row],
                        &site.detail));
    uint32_t cause = find_cause(explanation, site.frame->row);
    tail->cause_of_sample.items[member->sample] = cause;
    return add_site(explanation, cause, site);
}

/* The samples fall short by chance too, by the error of as many as the measured time is worth. */
static sp_error *charge_remainder(struct explanation *explanation, int set, int kind)
{
    const struct tail *tail = explanation->tail;
    double calls = (double)tail->sums[set].calls, whole = measured(tail, set, kind),
           period = (double)sp_profile_header(tail->stacks->profile).period;
    struct tail_site site = {.detail = kind == WAITING ? "waiting" : "running"};
    vec_each (row, &tail->stacks->rows)
        if (kind == RUNNING && equal(row->name, FRAME_KERNEL))
            site.detail = "running, probably in the kernel";
    site.cost.time[set] = fmax(whole - explanation->sampled[set][kind], 0) / calls;
    site.cost.variance = fmax(explanation->variances[set][kind], whole * period) / (calls * calls);
    return site.cost.time[set] > 0 ? add_site(explanation, NO_ID, site) : NULL;
}

static int compare_sites(const void *left, const void *right)
{
    const struct tail_site *a = left, *b = right;
    return COMPARE(extra_time(&b->cost), extra_time(&a->cost)) ?: COMPARE(a->frame, b->frame);
}

static int compare_causes(const void *left, const void *right)
{
    const struct tail_cause *a = left, *b = right;
    return COMPARE(extra_time(&b->cost), extra_time(&a->cost)) ?: COMPARE(a->row, b->row);
}

sp_error *tail_explain(const struct stacks *stacks, const struct timed_function *function,
                       struct class_range slow, struct tail *tail)
{
    SCOPED(explanation_free) struct explanation explanation = {.tail = tail};
    *tail = (struct tail){stacks, function, .ranges[SLOW] = slow};
    TRY(choose_typical(tail));
    TRY(ids_reset(&tail->cause_of_sample, stacks->sample_count));
    if (!tail->sums[TYPICAL].calls || !tail->sums[SLOW].calls)
        return NULL;
    TRY(ownership_of(stacks->profile, &explanation.ownership));
    TRY(vec_extend_to(&explanation.typical_use, stacks->rows.count));
    TRY(vec_extend_to(&explanation.is_caller, stacks->rows.count));
    TRY(ids_reset(&explanation.counted_for, stacks->rows.count));
    vec_each (batch, &function->batches)
        explanation.is_caller.items[batch_frame(stacks, batch, true)->row] = true;
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        if (stacks_value(stacks, i) > 0)
            TRY(add_member(&explanation, i));
    vec_each (member, &explanation.members)
        TRY(charge_member(&explanation, member));
    for (int set = TYPICAL; set <= SLOW; set++)
        for (int kind = 0; kind < KINDS; kind++)
            TRY(charge_remainder(&explanation, set, kind));
    vec_each (cause, &tail->causes)
        vec_sort(&cause->sites, compare_sites);
    vec_sort(&tail->causes, compare_causes);
    return NULL;
}

/* The callee of `path`'s last function in a sample's rows, or NO_ID if it has left that path. */
static uint32_t next_on_path(const id_vec *rows, const id_vec *path)
{
    size_t at = rows->count;
    while (at && rows->items[at - 1] != path->items[0])
        at--;
    vec_each (row, path)
        if (!at || rows->items[--at] != *row)
            return NO_ID;
    return at ? rows->items[at - 1] : NO_ID;
}

sp_error *tail_main_path(const struct tail *tail, const struct row *cause, id_vec *path)
{
    const struct stacks *stacks = tail->stacks;
    SCOPED_MEMORY id_vec samples = {0};
    SCOPED_MEMORY id_vec rows = {0};
    SCOPED_VEC(double) by_row = {0};
    uint32_t next = (uint32_t)(cause - stacks->rows.items);
    double whole = 0;
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        if (tail->cause_of_sample.items[i] == next &&
            set_of(tail, stacks_label(stacks, i, LABEL_CALL_TIME).number) == SLOW) {
            TRY(vec_push(&samples, i));
            whole += (double)stacks_value(stacks, i);
        }
    while (next != NO_ID && path->count < MAX_PATH_DEPTH) {
        TRY(vec_push(path, next));
        by_row.count = 0;
        TRY(vec_extend_to(&by_row, stacks->rows.count));
        next = NO_ID;
        vec_each (sample, &samples) {
            TRY(stacks_expand_rows(stacks, *sample, &rows));
            uint32_t row = next_on_path(&rows, path);
            if (row != NO_ID &&
                (by_row.items[row] += (double)stacks_value(stacks, *sample)) > whole / 2)
                next = row;
        }
    }
    return NULL;
}

sp_error *tail_cause_of_call(const struct tail *tail, const struct lanes *lanes,
                             const struct call_batch *call, const struct row **cause)
{
    const struct stacks *stacks = tail->stacks;
    int64_t start_us = stacks_label(stacks, call->sample, LABEL_CALL_START).number / NS_PER_US,
            end_us = stacks_label(stacks, call->sample, LABEL_CALL_END).number / NS_PER_US;
    SCOPED_VEC(double) by_row = {0};
    struct lane own;
    double largest = mean_time(&call->sums, CALL_OWN_TIME) / 2;
    lane_identify(stacks, call->sample, &own);
    TRY(vec_extend_to(&by_row, stacks->rows.count));
    *cause = NULL;
    vec_each (lane, &lanes->list) {
        if (lane->tid != own.tid || !equal(lane->run, own.run))
            continue;
        each_span (span, lane) {
            uint32_t row = tail->cause_of_sample.items[span->sample];
            if (row == NO_ID || span_end(span) <= start_us || span->start_us >= end_us ||
                stacks_label(stacks, span->sample, LABEL_CALL_TIME).number != call->class_ns ||
                (by_row.items[row] += span->value) <= largest)
                continue;
            largest = by_row.items[row];
            *cause = &stacks->rows.items[row];
        }
    }
    return NULL;
}

double share_of_preemption(const call_batch_vec *batches, double percent)
{
    double median = batches_quantile(batches, CALL_ELAPSED, 0.5),
           threshold = batches_quantile(batches, CALL_ELAPSED, 1 - percent / 100), excess = 0,
           runnable = 0;
    vec_each (batch, batches) {
        double elapsed = mean_time(&batch->sums, CALL_ELAPSED);
        if (batch->sums.unseen || elapsed < threshold)
            continue;
        excess += (double)batch->sums.calls * (elapsed - median);
        runnable += (double)batch->sums.runnable_ns;
    }
    return excess > 0 ? fmin(runnable / excess, 1) : 0;
}
