/*
 * The inference of wakers, on simulated machines with more CPUs than a test can have. Each thread
 * has a CPU to itself. The truth is the path that the same history gives with its wakers told.
 */
#include "support.h"

#include "libsample/trace/elapsed/path.h"

#include <math.h>

#define START NS_PER_S
#define MS ((double)NS_PER_MS)

enum { PID = 100, MOST_CPUS = 64, SEEDS = 10, ROUNDS = 60 };

struct machine {
    struct random random;
    struct history history;
    int64_t now[MOST_CPUS]; /* how far each thread has got; the first is the main one */
};

static int64_t between(struct machine *machine, double least_ms, double most_ms)
{
    return (int64_t)(MS * least_ms * pow(most_ms / least_ms, random_fraction(&machine->random)));
}

static void work(struct machine *machine, int thread, double least_ms, double most_ms)
{
    machine->now[thread] += between(machine, least_ms, most_ms);
}

static void add_wait(struct machine *machine, int thread, struct past_wait wait)
{
    wait.start = machine->now[thread];
    wait.is_seen = true;
    wait.key.stack = wait.kind;
    assert_ok(vec_push(&machine->history.lives.items[thread].waits, wait));
    machine->now[thread] = wait.end;
}

/* Blocks, unless the waker has been there already. An idle CPU takes a while to wake. */
static void await(struct machine *machine, int thread, int waker, int64_t woken)
{
    if (machine->now[thread] < woken)
        add_wait(machine, thread,
                 (struct past_wait){.end = woken + between(machine, 0.01, 0.15),
                                    .woken_by_then = woken,
                                    .waker = (uint32_t)(PID + waker),
                                    .kind = WAIT_FUTEX});
}

/* Threads that nobody waits for: every other one never blocks, and the rest nap. */
static void stand_by(struct machine *machine, int first, int cpus)
{
    for (int thread = first; thread < cpus; thread++)
        while (thread % 2 && machine->now[thread] < machine->now[0] - 20 * NS_PER_MS) {
            work(machine, thread, 0.2, 5);
            add_wait(machine, thread,
                     (struct past_wait){.end = machine->now[thread] + between(machine, 0.2, 5),
                                        .kind = WAIT_OUTSIDE});
        }
}

static void hand_over(struct machine *machine, int from, int to)
{
    await(machine, to, from, machine->now[from]);
    work(machine, from, 0.002, 0.3);
}

/* Two threads take turns, and all others stand by. */
static void hand_off(struct machine *machine, int cpus)
{
    for (int round = 0; round < ROUNDS; round++) {
        work(machine, 0, 1, 5);
        hand_over(machine, 0, 1);
        work(machine, 1, 3, 15);
        hand_over(machine, 1, 0);
    }
    stand_by(machine, 2, cpus);
}

/* The main thread hands work to the first half, in which each fourth is slow, and collects it. */
static void fork_and_join(struct machine *machine, int cpus)
{
    for (int round = 0; round < ROUNDS; round++) {
        int last = 1;
        work(machine, 0, 1, 5);
        for (int thread = 1; thread < cpus / 2; thread++) {
            await(machine, thread, 0, machine->now[0]);
            work(machine, thread, thread % 4 == 1 ? 6 : 1, thread % 4 == 1 ? 15 : 8);
            last = machine->now[thread] > machine->now[last] ? thread : last;
        }
        work(machine, 0, 0.002, 0.1);
        await(machine, 0, last, machine->now[last]);
        work(machine, last, 0.002, 0.05);
    }
    stand_by(machine, cpus / 2, cpus);
}

/* Pipelines of four stages with a slow second one. Only the main thread's is waited for. */
static void pipelines(struct machine *machine, int cpus)
{
    for (int last = 0; last < cpus; last += 4)
        for (int round = 0; round < (last ? ROUNDS - 10 : ROUNDS); round++)
            for (int stage = 3; stage >= 0; stage--) {
                if (stage < 3)
                    hand_over(machine, last + stage + 1, last + stage);
                work(machine, last + stage, stage == 2 ? 8 : 0.5, stage == 2 ? 12 : 2);
            }
}

/* All take turns with a lock that does not tell its holder. */
static void convoy(struct machine *machine, int cpus)
{
    for (int turn = 1; turn <= 4 * MOST_CPUS; turn++) {
        hand_over(machine, (turn - 1) % (cpus / 2), turn % (cpus / 2));
        work(machine, (turn - 1) % (cpus / 2), 0.1, 1);
        work(machine, turn % (cpus / 2), 1, 4);
    }
    stand_by(machine, cpus / 2, cpus);
}

static void begin(struct machine *machine, uint64_t seed, int cpus)
{
    *machine = (struct machine){{seed}, {.has_switches = true, .has_wakers = true}};
    for (int thread = 0; thread < cpus; thread++) {
        struct event fork = {EVENT_FORK, PID, (uint32_t)(PID + thread), START + (thread > 0),
                             .fork = {PID, thread ? PID : 0}};
        assert_ok(history_apply(&machine->history, &fork, (struct tally_key){0}, false));
        machine->now[thread] = START + 2;
    }
}

static void forget_wakers(struct history *history)
{
    history->has_wakers = false;
    vec_each (life, &history->lives)
        vec_each (wait, &life->waits)
            wait->woken_by_then = wait->waker = 0;
}

struct score {
    double all, right, wrong_yet_sure;
};

static void add_to_score(const struct path *truth, const struct path *inferred, struct score *score)
{
    vec_each (true_leg, &truth->legs)
        vec_each (leg, &inferred->legs) {
            double both =
                (double)MAX(MIN(leg->to, true_leg->to) - MAX(leg->from, true_leg->from), 0);
            score->all += both;
            score->right += leg->tid == true_leg->tid ? both : 0;
            score->wrong_yet_sure +=
                leg->tid != true_leg->tid && leg->basis == BASIS_KNOWN ? both : 0;
        }
}

static void judge(const char *name, void (*program)(struct machine *, int), int cpus,
                  double least_percent)
{
    struct score score = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct machine machine;
        SCOPED(path_free) struct path truth = {0};
        SCOPED(path_free) struct path inferred = {0};
        begin(&machine, seed, cpus);
        program(&machine, cpus);
        int64_t end = machine.now[0] + NS_PER_MS;
        /* Those that have done their part wait for more. */
        for (int thread = 1; thread < cpus; thread++)
            if (machine.now[thread] > START + 2 && machine.now[thread] < end)
                add_wait(&machine, thread,
                         (struct past_wait){.end = STILL_OPEN, .kind = WAIT_FUTEX});
        assert_ok(path_walk(&truth, &machine.history, 0, BASIS_KNOWN, START, end));
        forget_wakers(&machine.history);
        assert_ok(path_walk(&inferred, &machine.history, 0, BASIS_KNOWN, START, end));
        add_to_score(&truth, &inferred, &score);
        history_free(&machine.history);
    }
    cr_log_info("%s, %d CPUs: %.1f%% of the path is right", name, cpus,
                100 * score.right / score.all);
    cr_expect_geq(100 * score.right / score.all, least_percent, "%s, %d CPUs: %.1f%%", name, cpus,
                  100 * score.right / score.all);
    cr_expect_leq(100 * score.wrong_yet_sure / score.all, 1,
                  "%s, %d CPUs: %.1f%% is wrong, and not marked as a guess", name, cpus,
                  100 * score.wrong_yet_sure / score.all);
}

Test(path, inference_finds_the_path_on_machines_of_8_and_64_cpus)
{
    for (int cpus = 8; cpus <= MOST_CPUS; cpus *= 8) {
        judge("hand-off", hand_off, cpus, 95);
        judge("fork and join", fork_and_join, cpus, 95);
        judge("pipelines", pipelines, cpus, 95);
        judge("convoy", convoy, cpus, 95);
    }
}

Test(path, a_child_that_was_last_seen_asleep_leaves_its_parent_no_time_to_wait_for_a_cpu)
{
    const int64_t woken = START + 3 * NS_PER_S, blur = NS_PER_MS;
    struct machine machine = {.now = {START + blur, START + blur}};
    for (uint32_t pid = PID; pid < PID + 2; pid++) {
        struct event fork = {EVENT_FORK, pid, pid, START + pid - PID, .fork = {pid - 1, pid - 1}};
        assert_ok(history_apply(&machine.history, &fork, (struct tally_key){0}, false));
    }
    add_wait(&machine, 0, (struct past_wait){.end = woken, .blur_ns = blur, .kind = WAIT_CHILD});
    add_wait(&machine, 1,
             (struct past_wait){.end = woken + 10 * blur, .blur_ns = blur, .kind = WAIT_OUTSIDE});
    machine.history.lives.items[1].died = woken + 11 * blur;

    struct path path = {0};
    int64_t in_child = 0;
    assert_ok(path_walk(&path, &machine.history, 0, BASIS_KNOWN, START, woken + 20 * blur));
    vec_each (leg, &path.legs)
        in_child += leg->tid == PID + 1 && leg->wait && !leg->is_woken ? leg->to - leg->from : 0;
    cr_assert_eq(in_child, woken - START - blur);
    path_free(&path);
    history_free(&machine.history);
}
