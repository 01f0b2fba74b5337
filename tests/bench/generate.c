/* generate STACKS OUT: a profile of random stacks, 10 to 50 deep, over 20,000 functions. */
#include "libsample/base/random.h"
#include "libsample/profile/conventions.h"

#include <stdio.h>

enum { FUNCTIONS = 20000, LINES_EACH = 4 };

static sp_error *generate(long stacks, const char *path)
{
    SCOPED_PROFILE *profile = NULL;
    sp_mapping_id mapping;
    TRY(profile_begin(&profile));
    TRY(sp_profile_add_metric(profile, "cpu", "nanoseconds"));
    TRY(sp_profile_add_mapping(
        profile,
        &(sp_mapping){.limit = 1 << 30, .file = "/bin/generated", .flags = SP_HAS_FUNCTIONS},
        &mapping));
    for (uint64_t i = 0; i < (uint64_t)FUNCTIONS * LINES_EACH; i++) {
        char name[64], file[64];
        sp_line line = {.line = 10 + (int64_t)(i % LINES_EACH)};
        sp_location_id id;
        snprintf(name, sizeof name, "module%" PRIu64 "::function%" PRIu64, i / 400, i / LINES_EACH);
        snprintf(file, sizeof file, "src/module%" PRIu64 ".cc", i / 400);
        TRY(sp_profile_add_function(profile, &(sp_function){name, name, file, 1}, &line.function));
        TRY(sp_profile_add_location(profile,
                                    &(sp_location){mapping, 4096 + 16 * i, &line, 1, false}, &id));
    }
    struct random random = {1};
    for (long i = 0; i < stacks; i++) {
        sp_location_id stack[50];
        int64_t count = 1 + (int64_t)(random_next(&random) % 9);
        sp_sample sample = {stack, 10 + random_next(&random) % 41,
                            (int64_t[]){count, count * NS_PER_MS}, SP_NO_LABELS};
        for (size_t frame = 0; frame < sample.depth; frame++)
            stack[frame] =
                (sp_location_id)(random_next(&random) % ((uint64_t)FUNCTIONS * LINES_EACH));
        TRY(sp_profile_add_sample(profile, &sample));
    }
    return sp_profile_write(profile, path);
}

int main(int argc, char **argv)
{
    return argc != 3 || !succeeded(generate(strtol(argv[1], NULL, 10), argv[2]));
}
