/* Runs one scenario, writes its profile, and prints the truth as JSON. */
#include "tests/sim/must.h"
#include "tests/sim/trial.h"

#include <math.h>

static const char usage[] =
    "usage: simulate SEED [NAME=VALUE...]\n"
    "Settings apply in order, and NAME alone means NAME=1. The machine is quiet by default.\n"
    "  drawn               start from the scenario that the tests draw from SEED\n"
    "The program:\n"
    "  shape=NAME          any, serial, threads, processes, pool, lock, queue, hand-off,\n"
    "                      pipeline, heap or free\n"
    "  width=N             threads or processes in a phase\n"
    "  step=S, phase=S     the typical seconds of a step, and of a thread's work in a phase\n"
    "  bystanders=N        threads that nobody waits for\n"
    "  experiment          adds each function's gain: by how much halving it shortens the run\n"
    "  halve=N             fN takes half its time\n"
    "The machine:\n"
    "  cpus=N, rivals=N    CPUs, and busy threads of other programs\n"
    "  stolen=SHARE        the fraction of time that a hypervisor steals\n"
    "  draw=SEED           another run of the same program\n"
    "The recording:\n"
    "  engine=NAME         perf or ptrace\n"
    "  root, wall          as root; with --wall\n"
    "  rate=HZ             as -F\n"
    "  heap_rate=BYTES     as --heap-rate, with --heap\n"
    "  thinning=N          the probability of each heap sample is halved N times\n"
    "  every=S             the sum of the profiles of --every\n"
    "  checkpoint=S        built from checkpoints this far apart\n"
    "  loss=NAME           none, samples, switches or tasks\n"
    "  output=FILE         the profile (profile.pb.gz)\n"
    "  script=FILE         the program, for tests/workloads/actor.c\n"
    "The truth is in nanoseconds and bytes; tests/sim/truth.h explains its keys.\n";

struct options {
    struct scenario scenario;
    const char *output, *script;
    uint32_t halve; /* a function's number, or NO_ID */
    bool experiments;
};

static _Noreturn void usage_error(const char *what, const char *name, const char *text)
{
    fprintf(stderr, "simulate: %s: %s=%s; see --help\n", what, name, text);
    exit(2);
}

static double number(const char *name, const char *text, double min, double max)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || isnan(value) || value < min || value > max)
        usage_error("not a number in its range", name, text);
    return value;
}

static unsigned choice(const char *name, const char *text, const char *const *names, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (equal(text, names[i]))
            return i;
    usage_error("no such choice", name, text);
}

static void apply(struct options *options, const char *name, const char *text)
{
    static const char *const engines[] = {"perf", "ptrace"};
    static const char *const losses[LOSS_COUNT] = {"none", "samples", "switches", "tasks"};
    struct recipe *recipe = &options->scenario.recipe;
    struct machine *machine = &options->scenario.machine;
    struct setup *setup = &options->scenario.setup;
    if (equal(name, "drawn") && number(name, text, 1, 1))
        options->scenario = scenario_draw(recipe->seed);
    else if (equal(name, "output"))
        options->output = text;
    else if (equal(name, "script"))
        options->script = text;
    else if (equal(name, "halve"))
        options->halve = (uint32_t)number(name, text, 0, FUNCTION_COUNT - 1);
    else if (equal(name, "experiment"))
        options->experiments = number(name, text, 0, 1);
    else if (equal(name, "shape"))
        recipe->shape = (enum shape)choice(name, text, shape_names, SHAPE_COUNT);
    else if (equal(name, "width"))
        recipe->width = (uint32_t)number(name, text, 1, 200);
    else if (equal(name, "step"))
        recipe->step_ns = (int64_t)(number(name, text, 1e-6, 10) * NS_PER_S);
    else if (equal(name, "phase"))
        recipe->phase_ns = (int64_t)(number(name, text, 1e-6, 1000) * NS_PER_S);
    else if (equal(name, "bystanders"))
        recipe->bystanders = (int)number(name, text, 0, 100) ?: -1;
    else if (equal(name, "cpus"))
        machine->cpus = (uint32_t)number(name, text, 1, MAX_SIMULATED_CPUS);
    else if (equal(name, "rivals"))
        machine->rivals = (uint32_t)number(name, text, 0, 1000);
    else if (equal(name, "stolen"))
        machine->stolen_share = number(name, text, 0, 0.9);
    else if (equal(name, "engine"))
        setup->engine =
            choice(name, text, engines, COUNT_OF(engines)) ? ENGINE_PTRACE : ENGINE_PERF;
    else if (equal(name, "root"))
        setup->as_root = number(name, text, 0, 1);
    else if (equal(name, "wall"))
        setup->wall = number(name, text, 0, 1);
    else if (equal(name, "rate"))
        setup->rate = (uint32_t)number(name, text, 1, 100000);
    else if (equal(name, "heap_rate"))
        setup->heap_rate = (uint64_t)number(name, text, 1, 1e12);
    else if (equal(name, "thinning"))
        setup->downsampling = (uint8_t)number(name, text, 0, 16);
    else if (equal(name, "every"))
        setup->every_ns = (int64_t)(number(name, text, 1e-3, 1000) * NS_PER_S);
    else if (equal(name, "checkpoint"))
        setup->checkpoint_ns = (int64_t)(number(name, text, 1e-3, 1000) * NS_PER_S);
    else if (equal(name, "loss"))
        setup->loss = (enum loss)choice(name, text, losses, LOSS_COUNT);
    else if (equal(name, "draw"))
        machine->seed = setup->seed = (uint64_t)number(name, text, 0, UINT32_MAX);
    else
        usage_error("no such setting", name, text);
}

static void print_amounts(const struct amounts *amounts)
{
#define PRINT(field) printf("\"" #field "\": %" PRId64 ", ", amounts->field)
    printf("{");
    PRINT(cpu);
    PRINT(in_kernel);
    PRINT(stolen);
    PRINT(runnable);
    PRINT(blocked);
    PRINT(on_lock);
    PRINT(holding);
    PRINT(on_path);
    PRINT(allocated);
    PRINT(allocations);
    PRINT(in_use);
    PRINT(at_peak);
    PRINT(longest_step);
    PRINT(gain);
    printf("\"wall\": %" PRId64 "}", amounts->wall);
}

static void print_truth(const struct truth *truth, const struct program *program)
{
    printf("{\"elapsed\": %" PRId64 ", \"threads\": %zu,\n\"total\": ", truth->elapsed,
           program->tasks.count);
    print_amounts(&truth->total);
    printf(",\n\"functions\": {");
    for (uint32_t function = 0; function < program->function_count; function++) {
        printf("%s\n\"f%u\": ", function ? "," : "", function);
        print_amounts(&truth->by_function[function]);
    }
    printf("}}\n");
}

static void write_script(const struct program *program, const char *path)
{
    FILE *out = fopen(path, "w");
    if (out)
        program_print(program, out);
    if (!out || fclose(out) != 0)
        must(error_system("cannot write %s", path));
}

static int64_t elapsed_if_halved(const struct scenario *scenario, uint32_t function)
{
    SCOPED(program_free) struct program program = program_generate(scenario->recipe);
    program_scale(&program, function, 0.5);
    SCOPED(run_free) struct run run = machine_run(scenario->machine, &program);
    return run_end(&run) - RUN_START_NS;
}

int main(int argc, char **argv)
{
    if (argc < 2 || equal(argv[1], "--help")) {
        fputs(usage, argc < 2 ? stderr : stdout);
        return argc < 2 ? 2 : 0;
    }
    uint64_t seed = (uint64_t)number("SEED", argv[1], 0, UINT32_MAX);
    struct options options = {scenario_quiet(seed, 2), "profile.pb.gz", NULL, NO_ID};
    for (int i = 2; i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        apply(&options, name, argv[i] ? argv[i] : "1");
    }
    SCOPED_TRIAL trial;
    trial_run_scaled(&trial, options.scenario, options.halve, 0.5);
    struct truth *truth = &trial.truth;
    for (uint32_t i = 0; options.experiments && i < trial.program.function_count; i++)
        truth->by_function[i].gain = truth->elapsed - elapsed_if_halved(&options.scenario, i);
    must(sp_profile_write(trial.profile, options.output));
    if (options.script)
        write_script(&trial.program, options.script);
    print_truth(truth, &trial.program);
    return 0;
}
