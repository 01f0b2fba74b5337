/*
 * simulate SEED [NAME=VALUE...]: runs one scenario, writes its profile, and prints the truth as
 * JSON. The settings are those of `struct options`; without `drawn=1` the machine is quiet.
 */
#include "tests/sim/must.h"
#include "tests/sim/scenario.h"
#include "tests/sim/truth.h"

#include "libsample/profile/scoped.h"

struct options {
    struct scenario scenario;
    const char *output; /* of the profile */
    const char *script; /* the program, for tests/workloads/actor.c */
    uint32_t halve;     /* a function's number, or NO_ID */
};

static enum shape shape_named(const char *name)
{
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++)
        if (equal(name, shape_names[shape]))
            return shape;
    must(error_argument("there is no shape '%s'", name));
    return SHAPE_ANY;
}

static void apply(struct options *options, const char *name, const char *text)
{
    struct recipe *recipe = &options->scenario.recipe;
    struct machine *machine = &options->scenario.machine;
    struct setup *setup = &options->scenario.setup;
    double value = strtod(text, NULL);
    if (equal(name, "drawn"))
        options->scenario = scenario_draw(recipe->seed);
    else if (equal(name, "output"))
        options->output = text;
    else if (equal(name, "script"))
        options->script = text;
    else if (equal(name, "halve"))
        options->halve = (uint32_t)value;
    else if (equal(name, "shape"))
        recipe->shape = shape_named(text);
    else if (equal(name, "width"))
        recipe->width = (uint32_t)value;
    else if (equal(name, "step"))
        recipe->step_ns = (int64_t)(value * NS_PER_S);
    else if (equal(name, "phase"))
        recipe->phase_ns = (int64_t)(value * NS_PER_S);
    else if (equal(name, "bystanders"))
        recipe->bystanders = (int)value ?: -1;
    else if (equal(name, "cpus"))
        machine->cpus = MAX((uint32_t)value, 1u);
    else if (equal(name, "rivals"))
        machine->rivals = (uint32_t)value;
    else if (equal(name, "stolen"))
        machine->stolen_share = value;
    else if (equal(name, "engine"))
        setup->engine = equal(text, "ptrace") ? ENGINE_PTRACE : ENGINE_PERF;
    else if (equal(name, "root"))
        setup->as_root = value != 0;
    else if (equal(name, "wall"))
        setup->wall = value != 0;
    else if (equal(name, "rate"))
        setup->rate = (uint32_t)value;
    else if (equal(name, "heap_rate"))
        setup->heap_rate = (uint64_t)value;
    else if (equal(name, "loss"))
        setup->loss = (enum loss)value;
    else if (equal(name, "draw"))
        machine->seed = setup->seed = (uint64_t)value;
    else
        must(error_argument("there is no setting '%s'", name));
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
        print_amounts(&truth->of[function]);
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

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: simulate SEED [NAME=VALUE...]\n");
        return 2;
    }
    struct options options = {scenario_quiet(strtoull(argv[1], NULL, 10), 2), "profile.pb.gz", NULL,
                              NO_ID};
    for (int i = 2; i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        apply(&options, name, argv[i] ? argv[i] : "1");
    }
    SCOPED(program_free) struct program program = program_generate(options.scenario.recipe);
    program_scale(&program, options.halve, 0.5);
    SCOPED(run_free) struct run run = machine_run(options.scenario.machine, &program);
    SCOPED_PROFILE *profile = record_run(&run, options.scenario.setup);
    struct truth truth = truth_of(&run);
    must(sp_profile_write(profile, options.output));
    if (options.script)
        write_script(&program, options.script);
    print_truth(&truth, &program);
    return 0;
}
