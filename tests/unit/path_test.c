/* The critical path's walk, on a history that is written out. tests/sim tries it on whole programs.
 */
#include "support.h"

#include "libsample/trace/elapsed/path.h"

#define START NS_PER_S

enum { PID = 100 };

static void add_wait(struct life *life, struct past_wait wait)
{
    wait.is_seen = true;
    wait.key.stack = wait.kind;
    assert_ok(vec_push(&life->waits, wait));
}

Test(path, a_child_that_was_last_seen_asleep_leaves_its_parent_no_time_to_wait_for_a_cpu)
{
    const int64_t woken = START + 3 * NS_PER_S, blur = NS_PER_MS;
    SCOPED(history_free) struct history history = {0};
    for (uint32_t pid = PID; pid < PID + 2; pid++) {
        struct event fork = {EVENT_FORK, pid, pid, START + pid - PID, .fork = {pid - 1, pid - 1}};
        assert_ok(history_apply(&history, &fork, (struct tally_key){0}, false));
    }
    struct life *parent = &history.lives.items[0], *child = &history.lives.items[1];
    add_wait(parent, (struct past_wait){START + blur, woken, .blur_ns = blur, .kind = WAIT_CHILD});
    add_wait(child, (struct past_wait){START + blur, woken + 10 * blur, .blur_ns = blur,
                                       .kind = WAIT_OUTSIDE});
    child->died = woken + 11 * blur;

    SCOPED(path_free) struct path path = {0};
    int64_t in_child = 0;
    assert_ok(path_walk(&path, &history, 0, BASIS_KNOWN, START, woken + 20 * blur));
    vec_each (leg, &path.legs)
        in_child += leg->tid == PID + 1 && leg->wait && !leg->is_woken ? leg->to - leg->from : 0;
    cr_assert_eq(in_child, woken - START - blur);
}
