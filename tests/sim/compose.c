#include "compose.h"

#include "draws.h"
#include "must.h"

enum { MAIN = 0, MAX_TEAM_FUNCTIONS = 3, MAX_TEAMS = 3, MAX_PHASES = 3 };

struct composer {
    struct program *program;
    struct random *random;
    const struct recipe *recipe;
    uint32_t glue;                    /* the function that starts, joins and signals threads */
    uint32_t log, log_mutex, backlog; /* `backlog` is the logger's queue, or NO_ID */
    id_vec to_join, to_stop;

    /* Parameters of the team being added: */
    uint32_t width;
    double step_ns;
    int64_t rounds;
    double log_chance;
};

static void add(struct composer *composer, uint32_t task, struct step step)
{
    must(vec_push(&composer->program->tasks.items[task].steps, step));
}

static void add_glue(struct composer *composer, uint32_t task, enum step_kind kind, uint32_t object)
{
    add(composer, task, (struct step){kind, composer->glue, object, 0});
}

static struct step draw_step(struct composer *composer, enum step_kind kind, uint32_t function,
                             double steps)
{
    double length = steps * composer->step_ns * (0.5 + random_fraction(composer->random));
    return (struct step){kind, function, 0, 1 + (int64_t)length};
}

static void add_critical_section(struct composer *composer, uint32_t task, uint32_t mutex,
                                 struct step step)
{
    add(composer, task, (struct step){STEP_LOCK, step.function, mutex, 0});
    add(composer, task, step);
    add(composer, task, (struct step){STEP_UNLOCK, step.function, mutex, 0});
}

/* Adds work of about `steps` typical steps, sometimes followed by a log message. */
static void add_work(struct composer *composer, uint32_t task, uint32_t function, double steps)
{
    add(composer, task, draw_step(composer, STEP_COMPUTE, function, steps));
    if (!draw_chance(composer->random, composer->log_chance))
        return;
    add_critical_section(composer, task, composer->log_mutex,
                         draw_step(composer, STEP_COMPUTE, composer->log, 0.03));
    if (composer->backlog != NO_ID)
        add_glue(composer, task, STEP_PUT, composer->backlog);
}

/* The main thread starts `count` new tasks. Returns the first. `list` may be NULL. */
static uint32_t start_tasks(struct composer *composer, uint32_t count, struct task prototype,
                            id_vec *list)
{
    uint32_t first = (uint32_t)composer->program->tasks.count;
    for (uint32_t task = first; task < first + count; task++) {
        must(vec_push(&composer->program->tasks, prototype));
        add_glue(composer, MAIN, STEP_START, task);
        if (list)
            must(vec_push(list, task));
    }
    return first;
}

static uint32_t start_workers(struct composer *composer, uint32_t count)
{
    return start_tasks(composer, count, (struct task){0}, &composer->to_join);
}

/* Child processes cannot share the log's mutex, so they do not log. */
static uint32_t start_processes(struct composer *composer, uint32_t count)
{
    composer->log_chance = 0;
    return start_tasks(composer, count, (struct task){.is_process = true}, &composer->to_join);
}

static double draw_ratio(struct composer *composer)
{
    return (double)draw_log_uniform(composer->random, 10, 100) / 100;
}

static void add_independent_workers(struct composer *composer)
{
    uint32_t work = new_function(composer->program), other = new_function(composer->program),
             first = draw_chance(composer->random, 0.3) ? start_processes(composer, composer->width)
                                                        : start_workers(composer, composer->width);
    enum step_kind kind = draw_chance(composer->random, 0.3) ? STEP_SLEEP : STEP_COMPUTE;
    double share = draw_ratio(composer);
    for (uint32_t task = first; task < first + composer->width; task++)
        for (int64_t round = 0; round < composer->rounds; round++) {
            add_work(composer, task, work, 1 / (1 + share));
            add(composer, task, draw_step(composer, kind, other, share / (1 + share)));
        }
}

/* The mutex is either the bottleneck or rarely contended. */
static void add_contenders(struct composer *composer)
{
    uint32_t inside = new_function(composer->program), outside = new_function(composer->program),
             mutex = new_object(composer->program), width = MAX(composer->width, 2u),
             first = start_workers(composer, width);
    bool is_bottleneck = draw_chance(composer->random, 0.6);
    double ratio = draw_ratio(composer);
    for (uint32_t task = first; task < first + width; task++)
        for (int64_t round = 0; round <= composer->rounds / width; round++) {
            add_critical_section(
                composer, task, mutex,
                draw_step(composer, STEP_COMPUTE, inside, is_bottleneck ? 1 : ratio));
            add_work(composer, task, outside, (width - 1) * (is_bottleneck ? ratio : 1));
        }
}

/* The producer either computes or sleeps, as if waiting for a device. */
static void add_queue(struct composer *composer)
{
    uint32_t produce = new_function(composer->program), consume = new_function(composer->program),
             queue = new_object(composer->program), producer = start_workers(composer, 1),
             first = start_workers(composer, composer->width);
    enum step_kind kind = draw_chance(composer->random, 0.25) ? STEP_SLEEP : STEP_COMPUTE;
    bool starves = draw_chance(composer->random, 0.5);
    double ratio = draw_ratio(composer);
    for (int64_t item = 0; item < MAX(composer->rounds, composer->width); item++) {
        uint32_t consumer = first + (uint32_t)item % composer->width;
        add(composer, producer, draw_step(composer, kind, produce, starves ? 1 : ratio));
        add_glue(composer, producer, STEP_PUT, queue);
        add_glue(composer, consumer, STEP_TAKE, queue);
        add_work(composer, consumer, consume, composer->width * (starves ? ratio : 1));
    }
}

static void add_pipeline(struct composer *composer)
{
    uint32_t stages = (uint32_t)draw_between(composer->random, 2, MAX_TEAM_FUNCTIONS),
             first = start_processes(composer, stages), input = NO_ID;
    for (uint32_t task = first; task < first + stages; task++) {
        uint32_t function = new_function(composer->program),
                 output = task + 1 < first + stages ? new_object(composer->program) : NO_ID;
        double length = draw_ratio(composer);
        if (output != NO_ID) {
            composer->program->pipes[output].writer = task;
            composer->program->pipes[output].reader = task + 1;
        }
        for (int64_t round = 0; round < composer->rounds; round++) {
            if (input != NO_ID)
                add_glue(composer, task, STEP_READ, input);
            add_work(composer, task, function, length);
            if (output != NO_ID)
                add_glue(composer, task, STEP_WRITE, output);
        }
        input = output;
    }
}

/* A leader plans each round and waits for all workers. Worker 0 runs a different function. */
static void add_rounds(struct composer *composer)
{
    uint32_t plan = new_function(composer->program), distinct = new_function(composer->program),
             common = new_function(composer->program), done = new_object(composer->program),
             inboxes = composer->program->object_count, leader = start_workers(composer, 1),
             first = start_workers(composer, composer->width);
    double lengths[] = {draw_ratio(composer), 2 * draw_ratio(composer), 2 * draw_ratio(composer)};
    for (uint32_t worker = 0; worker < composer->width; worker++)
        new_object(composer->program);
    for (int64_t round = 0; round <= composer->rounds / 2; round++) {
        add_work(composer, leader, plan, lengths[0]);
        for (uint32_t worker = 0; worker < composer->width; worker++) {
            add_glue(composer, leader, STEP_PUT, inboxes + worker);
            add_glue(composer, first + worker, STEP_TAKE, inboxes + worker);
            add_work(composer, first + worker, worker ? common : distinct, lengths[worker ? 2 : 1]);
            add_glue(composer, first + worker, STEP_PUT, done);
        }
        for (uint32_t worker = 0; worker < composer->width; worker++)
            add_glue(composer, leader, STEP_TAKE, done);
    }
}

/* Copies the first worker's job list to the others. Any idle worker claims the next job. */
static void share_jobs(struct composer *composer, uint32_t first)
{
    struct task *tasks = composer->program->tasks.items;
    add_glue(composer, first, STEP_CHECK, 0);
    for (uint32_t task = first + 1; task < first + composer->width; task++)
        must(vec_append(&tasks[task].steps, tasks[first].steps.items, tasks[first].steps.count));
}

static void add_work_stealing(struct composer *composer)
{
    uint32_t large = new_function(composer->program), small = new_function(composer->program),
             first = start_workers(composer, composer->width);
    struct step claim = {STEP_CLAIM, composer->glue, new_object(composer->program), 2};
    double large_chance = draw_ratio(composer) / 2;
    add(composer, first, claim);
    for (int64_t job = 0; job < composer->rounds * composer->width; job++) {
        bool is_large = draw_chance(composer->random, large_chance);
        add(composer, first,
            draw_step(composer, STEP_COMPUTE, is_large ? large : small, is_large ? 2 : 0.5));
        add(composer, first, claim);
    }
    share_jobs(composer, first);
}

/* Two sequential chains of jobs, which migrate among the threads of a pool. */
static void add_migrating_jobs(struct composer *composer)
{
    uint32_t functions[] = {new_function(composer->program), new_function(composer->program)},
             tokens[] = {new_object(composer->program), new_object(composer->program)};
    double lengths[] = {1, draw_ratio(composer)};
    struct step claim = {STEP_CLAIM, composer->glue, new_object(composer->program), 4};
    add_glue(composer, MAIN, STEP_PUT, tokens[0]);
    add_glue(composer, MAIN, STEP_PUT, tokens[1]);
    uint32_t first = start_workers(composer, composer->width);
    add(composer, first, claim);
    for (int64_t job = 0; job < 2 * composer->rounds; job++) {
        add_glue(composer, first, STEP_TAKE, tokens[job % 2]);
        add(composer, first,
            draw_step(composer, STEP_COMPUTE, functions[job % 2], lengths[job % 2]));
        add_glue(composer, first, STEP_PUT, tokens[job % 2]);
        add(composer, first, claim);
    }
    share_jobs(composer, first);
}

/* Work on the main thread, optionally paced by a timer signal. */
static void add_main_thread_work(struct composer *composer)
{
    uint32_t work = new_function(composer->program),
             pause = draw_chance(composer->random, 0.2) ? new_function(composer->program) : NO_ID;
    double share = pause == NO_ID ? 1 : draw_ratio(composer) / 2;
    composer->program->has_alarms |= pause != NO_ID;
    for (int64_t round = 0; round <= composer->rounds / 4; round++) {
        add_work(composer, MAIN, work, 4 * share);
        if (pause != NO_ID)
            add(composer, MAIN, draw_step(composer, STEP_ALARM, pause, 4 * (1 - share)));
    }
}

static void draw_team(struct composer *composer, int64_t phase_ns)
{
    const struct recipe *recipe = composer->recipe;
    composer->width = recipe->width ?: (uint32_t)draw_log_uniform(composer->random, 1, 12);
    composer->step_ns =
        (double)(recipe->step_ns
                     ?: draw_log_uniform(composer->random, 500 * NS_PER_US, 10 * NS_PER_MS));
    composer->rounds =
        1 + (int64_t)((double)phase_ns * (0.2 + 0.8 * random_fraction(composer->random)) /
                      composer->step_ns);
    composer->log_chance =
        draw_chance(composer->random, 0.5) ? random_fraction(composer->random) : 0;
}

static void join_in_any_order(struct composer *composer, id_vec *tasks)
{
    while (tasks->count) {
        uint32_t *task =
            &tasks->items[draw_between(composer->random, 0, (int64_t)tasks->count - 1)];
        add_glue(composer, MAIN, STEP_JOIN, *task);
        *task = tasks->items[--tasks->count];
    }
}

static bool can_add_team(const struct composer *composer)
{
    return composer->program->function_count + MAX_TEAM_FUNCTIONS <= FUNCTION_COUNT;
}

static void add_phase(struct composer *composer)
{
    static void (*const teams[])(struct composer *) = {
        add_independent_workers, add_contenders,    add_queue, add_pipeline, add_rounds,
        add_work_stealing,       add_migrating_jobs};
    int64_t phase_ns = composer->recipe->phase_ns
                           ?: draw_log_uniform(composer->random, 200 * NS_PER_MS, NS_PER_S),
            count = draw_between(composer->random, 0, MAX_TEAMS);
    for (int64_t team = 0; team < count && can_add_team(composer); team++) {
        draw_team(composer, phase_ns);
        teams[draw_between(composer->random, 0, COUNT_OF(teams) - 1)](composer);
    }
    draw_team(composer, phase_ns);
    if ((!count || draw_chance(composer->random, 0.3)) && can_add_team(composer))
        add_main_thread_work(composer);
    join_in_any_order(composer, &composer->to_join);
}

/* A busy, sleeping or periodic thread, which is either stopped or killed with its process. */
static void add_bystander(struct composer *composer)
{
    enum { BUSY, SLEEPING, PERIODIC, ROUNDS = 50 };
    uint32_t function = new_function(composer->program),
             task = start_tasks(composer, 1, (struct task){.loops = true},
                                draw_chance(composer->random, 0.5) ? &composer->to_stop : NULL);
    int64_t pattern = draw_between(composer->random, BUSY, PERIODIC),
            pause_ns = draw_log_uniform(composer->random, NS_PER_MS, 100 * NS_PER_MS);
    draw_team(composer, 0);
    for (int round = 0; round < ROUNDS; round++) {
        add_work(composer, task, function, 0.5);
        if (pattern != BUSY)
            add(composer, task,
                (struct step){pattern == PERIODIC ? STEP_TICK : STEP_SLEEP, function, 0, pause_ns});
        add_glue(composer, task, STEP_CHECK, 0);
    }
}

static void add_logger(struct composer *composer)
{
    uint32_t task = start_tasks(composer, 1, (struct task){.loops = true}, NULL);
    composer->backlog = new_object(composer->program);
    add_glue(composer, task, STEP_TAKE, composer->backlog);
    add(composer, task,
        (struct step){STEP_COMPUTE, new_function(composer->program), 0, 100 * NS_PER_US});
}

void compose(struct program *program, struct random *random, const struct recipe *recipe)
{
    struct composer composer = {program, random, recipe, .backlog = NO_ID};
    composer.glue = new_function(program);
    composer.log = new_function(program);
    composer.log_mutex = new_object(program);
    int64_t bystanders = draw_between(random, 0, 2), phases = draw_between(random, 1, MAX_PHASES);
    if (draw_chance(random, 0.4))
        add_logger(&composer);
    for (int64_t i = 0; i < (recipe->bystanders ?: bystanders) && can_add_team(&composer); i++)
        add_bystander(&composer);
    for (int64_t i = 0; i < phases; i++)
        add_phase(&composer);
    vec_each (task, &composer.to_stop)
        add_glue(&composer, MAIN, STEP_STOP, *task);
    join_in_any_order(&composer, &composer.to_stop);
    vec_free(&composer.to_join);
    vec_free(&composer.to_stop);
}
