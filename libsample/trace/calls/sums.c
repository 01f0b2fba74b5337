#include "sums.h"

/* specs/format.md states these limits, which bound a profile's size. */
enum { SLOWEST_KEPT = 250, MAX_FINE_CLASSES = 50000, MAX_CALL_MOMENTS = 200000 };

static sp_error *add_to_class(struct call_sums *sums, const struct call_sum *call)
{
    uint32_t id;
    TRY(intern(&sums->keys, &call->key, sizeof call->key, &id));
    TRY(vec_extend_to(&sums->classes, id + 1));
    struct call_sum *class = &sums->classes.items[id];
    class->key = call->key;
    class->calls++;
    class->times.running_ns += call->times.running_ns;
    class->times.runnable_ns += call->times.runnable_ns;
    class->times.waiting_ns += call->times.waiting_ns;
    sums->log.limit = sums->log.limit ?: MAX_CALL_MOMENTS;
    return moment_log_add(&sums->log, (sp_moment){id, call->started_at / NS_PER_US, 0, 1});
}

static int slowest_first(const void *left, const void *right)
{
    const struct call_sum *a = left, *b = right;
    return 2 * COMPARE(own_time(b->times), own_time(a->times)) +
           COMPARE(a->started_at, b->started_at);
}

static sp_error *keep_slowest(struct call_sums *sums)
{
    vec_sort(&sums->singles, slowest_first);
    while (sums->singles.count > SLOWEST_KEPT) {
        TRY(add_to_class(sums, vec_last(&sums->singles)));
        sums->singles.count--;
    }
    sums->single_ns = own_time(vec_last(&sums->singles)->times);
    return NULL;
}

sp_error *call_sums_add(struct call_sums *sums, struct call_sum *call, bool is_timed)
{
    int64_t own = own_time(call->times);
    bool is_single = is_timed && !call->key.is_recursive && own > sums->single_ns,
         is_coarse = !is_single && sums->classes.count >= MAX_FINE_CLASSES;
    int digits = is_coarse ? 1 : 2;
    call->calls = 1;
    call->key.thread_labels = is_coarse ? NO_LABELS : call->key.thread_labels;
    call->key.own_class = is_timed ? call_class_of(own, digits) : CLASS_UNTIMED;
    call->key.elapsed_class =
        is_timed ? call_class_of(own + call->times.runnable_ns, digits) : CLASS_UNTIMED;
    if (!is_single)
        return add_to_class(sums, call);
    TRY(vec_push(&sums->singles, *call));
    return sums->singles.count < 2 * (size_t)SLOWEST_KEPT ? NULL : keep_slowest(sums);
}

void call_sums_free(struct call_sums *sums)
{
    vec_free(&sums->singles);
    vec_free(&sums->classes);
    interner_free(&sums->keys);
    vec_free(&sums->log.moments);
    *sums = (struct call_sums){0};
}
