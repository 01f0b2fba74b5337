#include "scenario.h"

#include "draws.h"

struct scenario scenario_quiet(uint64_t seed, uint32_t cpus)
{
    return (struct scenario){
        {.seed = seed}, {.seed = seed, .cpus = cpus}, {.seed = seed, .engine = ENGINE_PERF}};
}

struct scenario scenario_draw(uint64_t seed)
{
    struct random random = random_for(seed, FOR_ENVIRONMENT);
    struct scenario scenario =
        scenario_quiet(seed, (uint32_t)draw_log_uniform(&random, 1, MAX_SIMULATED_CPUS));
    struct machine *machine = &scenario.machine;
    struct setup *setup = &scenario.setup;
    if (draw_chance(&random, 0.3))
        machine->rivals = (uint32_t)draw_between(&random, 1, machine->cpus + 2);
    if (draw_chance(&random, 0.2))
        machine->stolen_share = 0.3 * random_fraction(&random);
    setup->engine = draw_chance(&random, 0.5) ? ENGINE_PERF : ENGINE_PTRACE;
    setup->as_root = draw_chance(&random, 0.5);
    setup->wall = draw_chance(&random, 0.7);
    if (setup->engine == ENGINE_PERF && draw_chance(&random, 0.3))
        setup->loss = (enum loss)draw_between(&random, 1, LOSS_COUNT - 1);
    return scenario;
}
