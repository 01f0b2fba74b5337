#include "program.h"

#include "compose.h"
#include "draws.h"
#include "must.h"

enum { MAIN = 0, MAX_PHASES = 4, MAX_BYSTANDERS = 3, MAX_STAGES = 4 };

const char *const shape_names[SHAPE_COUNT] = {"any",      "serial", "threads", "processes",
                                              "pool",     "lock",   "queue",   "hand-off",
                                              "pipeline", "heap",   "free"};

/* The parameters of the phase being added to a program. */
struct phase {
    struct program *program;
    struct random *random;
    uint32_t width;
    int64_t step_ns, rounds;
    uint32_t glue; /* the function that starts, joins and signals threads */
};

uint32_t new_function(struct program *program)
{
    return program->function_count++ % FUNCTION_COUNT;
}

uint32_t new_object(struct program *program)
{
    if (program->object_count == MAX_OBJECTS)
        must(error_limit("the program has too many locks, queues and pipes"));
    return program->object_count++;
}

static void add(const struct phase *phase, uint32_t task, struct step step)
{
    must(vec_push(&phase->program->tasks.items[task].steps, step));
}

static void add_glue(const struct phase *phase, uint32_t task, enum step_kind kind, uint32_t object)
{
    add(phase, task, (struct step){kind, phase->glue, object, 0});
}

/* Adds one step that lasts about `steps` typical steps. */
static void add_timed(const struct phase *phase, uint32_t task, enum step_kind kind,
                      uint32_t function, double steps)
{
    double length = steps * (double)phase->step_ns * (0.5 + random_fraction(phase->random));
    add(phase, task, (struct step){kind, function, 0, 1 + (int64_t)length});
}

static void add_work(const struct phase *phase, uint32_t task, uint32_t function, double steps)
{
    add_timed(phase, task, STEP_COMPUTE, function, steps);
}

/* The main thread starts `count` new tasks. Returns the first. */
static uint32_t start_tasks(const struct phase *phase, uint32_t count, bool is_process)
{
    uint32_t first = (uint32_t)phase->program->tasks.count;
    for (uint32_t task = first; task < first + count; task++) {
        must(vec_push(&phase->program->tasks, (struct task){.is_process = is_process}));
        add_glue(phase, MAIN, STEP_START, task);
    }
    return first;
}

static void join_tasks(const struct phase *phase, uint32_t first, uint32_t count)
{
    for (uint32_t task = first; task < first + count; task++)
        add_glue(phase, MAIN, STEP_JOIN, task);
}

static void add_serial(const struct phase *phase)
{
    uint32_t major = new_function(phase->program), minor = new_function(phase->program),
             call = new_function(phase->program), sleeper = new_function(phase->program);
    for (int64_t round = 0; round <= phase->rounds / 3; round++) {
        add_work(phase, MAIN, major, 1.5);
        add_timed(phase, MAIN, STEP_SYSTEM_CALL, call, 0.25);
        add_work(phase, MAIN, minor, 0.5);
        add_timed(phase, MAIN, STEP_SLEEP, sleeper, 0.75);
    }
}

/* Batches of jobs that each live for a few steps. The first of each batch is the slowest. */
static void add_jobs(const struct phase *phase, bool are_processes)
{
    enum { MAX_JOBS = 2000, STEPS_PER_JOB = 8 };
    uint32_t slow = new_function(phase->program), fast = new_function(phase->program),
             ending = new_function(phase->program);
    int64_t batches = MAX(MIN(phase->rounds / STEPS_PER_JOB, MAX_JOBS / phase->width), 1);
    for (int64_t batch = 0; batch < batches; batch++) {
        uint32_t first = start_tasks(phase, phase->width, are_processes);
        for (uint32_t job = first; job < first + phase->width; job++) {
            add_work(phase, job, job == first ? slow : fast, job == first ? 7 : 2);
            add_work(phase, job, ending, 1);
        }
        join_tasks(phase, first, phase->width);
    }
}

static void add_threads(const struct phase *phase)
{
    add_jobs(phase, false);
}

static void add_processes(const struct phase *phase)
{
    add_jobs(phase, true);
}

/* Every fourth worker is slow. */
static void add_pool(const struct phase *phase)
{
    uint32_t plan = new_function(phase->program), slow = new_function(phase->program),
             fast = new_function(phase->program), done = new_object(phase->program),
             inboxes = phase->program->object_count,
             first = start_tasks(phase, phase->width, false);
    for (uint32_t worker = 0; worker < phase->width; worker++)
        new_object(phase->program);
    for (int64_t round = 0; round <= phase->rounds / 4; round++) {
        add_work(phase, MAIN, plan, 1);
        for (uint32_t worker = 0; worker < phase->width; worker++) {
            add_glue(phase, MAIN, STEP_PUT, inboxes + worker);
            add_glue(phase, first + worker, STEP_TAKE, inboxes + worker);
            add_work(phase, first + worker, worker % 4 ? fast : slow, worker % 4 ? 1 : 3);
            add_glue(phase, first + worker, STEP_PUT, done);
        }
        for (uint32_t worker = 0; worker < phase->width; worker++)
            add_glue(phase, MAIN, STEP_TAKE, done);
    }
    join_tasks(phase, first, phase->width);
}

static void add_lock(const struct phase *phase)
{
    uint32_t inside = new_function(phase->program), outside = new_function(phase->program),
             mutex = new_object(phase->program), first = start_tasks(phase, phase->width, false);
    for (uint32_t task = first; task < first + phase->width; task++)
        for (int64_t round = 0; round <= phase->rounds / phase->width; round++) {
            add_glue(phase, task, STEP_LOCK, mutex);
            add_work(phase, task, inside, 1);
            add_glue(phase, task, STEP_UNLOCK, mutex);
            add_work(phase, task, outside, 0.4);
        }
    join_tasks(phase, first, phase->width);
}

/* Either the producer or the consumers are the bottleneck. */
static void add_queue(const struct phase *phase)
{
    uint32_t produce = new_function(phase->program), consume = new_function(phase->program),
             queue = new_object(phase->program), first = start_tasks(phase, phase->width, false);
    double producing = (draw_chance(phase->random, 0.5) ? 2 : 0.3) / phase->width;
    for (int64_t round = 0; round <= phase->rounds / 2; round++)
        for (uint32_t task = first; task < first + phase->width; task++) {
            add_work(phase, MAIN, produce, producing);
            add_glue(phase, MAIN, STEP_PUT, queue);
            add_glue(phase, task, STEP_TAKE, queue);
            add_work(phase, task, consume, 1);
        }
    join_tasks(phase, first, phase->width);
}

static void add_hand_off(const struct phase *phase)
{
    uint32_t request = new_function(phase->program), reply = new_function(phase->program),
             requests = new_object(phase->program), replies = new_object(phase->program),
             server = start_tasks(phase, 1, false);
    for (int64_t round = 0; round <= phase->rounds / 4; round++) {
        add_work(phase, MAIN, request, 1);
        add_glue(phase, MAIN, STEP_PUT, requests);
        add_glue(phase, server, STEP_TAKE, requests);
        add_work(phase, server, reply, 3);
        add_glue(phase, server, STEP_PUT, replies);
        add_glue(phase, MAIN, STEP_TAKE, replies);
    }
    join_tasks(phase, server, 1);
}

/* One stage is the slowest. */
static void add_pipeline(const struct phase *phase)
{
    uint32_t stages = MIN(MAX(phase->width, 2u), (uint32_t)MAX_STAGES),
             slowest = (uint32_t)draw_between(phase->random, 0, stages - 1),
             first = start_tasks(phase, stages, true), input = NO_ID;
    for (uint32_t stage = 0; stage < stages; stage++) {
        uint32_t task = first + stage, function = new_function(phase->program),
                 output = stage + 1 < stages ? new_object(phase->program) : NO_ID;
        if (output != NO_ID) {
            phase->program->pipes[output].writer = task;
            phase->program->pipes[output].reader = task + 1;
        }
        for (int64_t round = 0; round < phase->rounds; round++) {
            if (input != NO_ID)
                add_glue(phase, task, STEP_READ, input);
            add_work(phase, task, function, stage == slowest ? 1 : 0.2);
            if (output != NO_ID)
                add_glue(phase, task, STEP_WRITE, output);
        }
        input = output;
    }
    join_tasks(phase, first, stages);
}

static uint32_t add_block(const struct phase *phase, uint32_t function)
{
    uint32_t block = phase->program->block_count++;
    add(phase, MAIN,
        (struct step){STEP_ALLOCATE, function, block,
                      draw_log_uniform(phase->random, 16, 1 << 18)});
    return block;
}

/* One function leaks, one frees at once, and one holds its blocks until the phase ends. */
static void add_heap(const struct phase *phase)
{
    uint32_t leak = new_function(phase->program), churn = new_function(phase->program),
             retain = new_function(phase->program);
    SCOPED_MEMORY id_vec retained = {0};
    for (int64_t round = 0; round < phase->rounds; round++) {
        add_block(phase, leak);
        add_glue(phase, MAIN, STEP_FREE, add_block(phase, churn));
        must(vec_push(&retained, add_block(phase, retain)));
        add_work(phase, MAIN, churn, 1);
    }
    vec_each (block, &retained)
        add_glue(phase, MAIN, STEP_FREE, *block);
}

/* A periodic, sleeping or busy thread that nothing waits for. */
static void add_bystander(const struct phase *phase)
{
    enum { PERIODIC, SLEEPING, BUSY, ROUNDS = 50 };
    uint32_t task = start_tasks(phase, 1, false), function = new_function(phase->program);
    int64_t pattern = draw_between(phase->random, PERIODIC, BUSY);
    phase->program->tasks.items[task].loops = true;
    for (int round = 0; round < ROUNDS; round++) {
        add_work(phase, task, function, 0.5);
        if (pattern == PERIODIC)
            add(phase, task, (struct step){STEP_TICK, function, 0, 10 * NS_PER_MS});
        if (pattern == SLEEPING)
            add_timed(phase, task, STEP_SLEEP, function, 2);
    }
}

static struct phase draw_phase(struct program *program, struct random *random,
                               const struct recipe *recipe)
{
    uint32_t width = (uint32_t)draw_log_uniform(random, 2, 48);
    int64_t step_ns = draw_log_uniform(random, 200 * NS_PER_US, 10 * NS_PER_MS),
            phase_ns = draw_log_uniform(random, 100 * NS_PER_MS, 500 * NS_PER_MS);
    step_ns = recipe->step_ns ?: step_ns;
    return (struct phase){program,
                          random,
                          recipe->width ?: width,
                          step_ns,
                          MAX((recipe->phase_ns ?: phase_ns) / step_ns, 1),
                          new_function(program)};
}

struct program program_generate(struct recipe recipe)
{
    static void (*const add_shape[SHAPE_COUNT])(const struct phase *) = {
        NULL,     add_serial, add_threads,  add_processes, add_pool,
        add_lock, add_queue,  add_hand_off, add_pipeline,  add_heap};
    struct program program = {0};
    struct random random = random_for(recipe.seed, FOR_PROGRAM);
    must(vec_push(&program.tasks, (struct task){.is_process = true}));
    if (recipe.shape == SHAPE_FREE) {
        compose(&program, &random, &recipe);
        return program;
    }
    struct phase start = draw_phase(&program, &random, &recipe);
    int64_t bystanders = draw_between(&random, 0, MAX_BYSTANDERS),
            phases = recipe.shape ? 1 : draw_between(&random, 1, MAX_PHASES);
    for (int64_t i = 0; i < (recipe.bystanders ?: bystanders); i++)
        add_bystander(&start);
    for (int64_t i = 0; i < phases; i++) {
        struct phase phase = draw_phase(&program, &random, &recipe);
        add_shape[recipe.shape ?: draw_between(&random, 1, SHAPE_HEAP)](&phase);
    }
    program.function_count = MIN(program.function_count, (uint32_t)FUNCTION_COUNT);
    return program;
}

void program_free(struct program *program)
{
    vec_each (task, &program->tasks)
        vec_free(&task->steps);
    vec_free(&program->tasks);
}

void program_scale(struct program *program, uint32_t function, double factor)
{
    vec_each (task, &program->tasks)
        vec_each (step, &task->steps)
            if (step->function == function &&
                (step->kind <= STEP_SLEEP || step->kind == STEP_ALARM))
                step->amount = MAX((int64_t)((double)step->amount * factor), 1);
}

void program_print(const struct program *program, FILE *out)
{
    vec_each (task, &program->tasks) {
        fprintf(out, "task %d %d %zu\n", task->is_process, task->loops, task->steps.count);
        vec_each (step, &task->steps)
            fprintf(out, "%d %u %u %" PRId64 "\n", step->kind, step->function, step->object,
                    step->amount);
    }
}
