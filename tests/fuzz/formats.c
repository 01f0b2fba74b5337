/* One fuzzer for each input format, which FUZZ_FORMAT names. What is read is also put to use. */
#include "converters/html/page.h"
#include "converters/read.h"
#include "libsample/analysis/filter.h"
#include "libsample/analysis/totals.h"

/* Inputs name files; none of this machine's should be opened for them. */
#define NOWHERE "/nonexistent"

static sp_error *merge_with_itself(const sp_profile *profile)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    SCOPED_PROFILE *sum = NULL;
    TRY(sp_merger_new(0, &merger));
    TRY(sp_merger_add(merger, profile));
    TRY(sp_merger_add(merger, profile));
    TRY(sp_merger_finish(merger, &sum));
    return sp_profile_write(sum, "/dev/null");
}

static sp_error *show(sp_profile **profile, FILE *sink)
{
    SCOPED_WARNINGS warnings = {0};
    SCOPED_STACKS stacks = {0};
    SCOPED_MEMORY total_vec totals = {0};
    TRY(filters_apply(&(struct filters){0}, profile, &warnings));
    TRY(stacks_build(*profile, &(struct stack_options){0}, &stacks));
    TRY(warn_of_runs(&warnings, *profile));
    TRY(warn_of_samples(&warnings, &stacks));
    TRY(totals_by_row(&stacks, &totals));
    int64_t sum = 0;
    vec_each (total, &totals)
        sum += total->self;
    if (sum != stacks.total)
        abort();
    struct export export = {.stacks = &stacks, .title = "", .warnings = &warnings};
    TRY(write_html(&export, sink));
    TRY(write_svg(&export, sink));
    return write_callgrind(&export, sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct read_options options = {.format = getenv("FUZZ_FORMAT"),
                                   .limits = {sizeof(sp_limits), .max_bytes = 16 << 20}};
    struct conversion conversion = {.options = &options, .name = NOWHERE "/input", .fd = -1};
    SCOPED_PROFILE *profile = NULL;
    if (succeeded(vec_append(&conversion.bytes, data, size)) &&
        succeeded(vec_push(&conversion.bytes, 0))) {
        conversion.bytes.count--;
        FILE *sink = fopen("/dev/null", "w");
        if (succeeded(convert(&conversion, &profile))) {
            succeeded(merge_with_itself(profile));
            succeeded(show(&profile, sink));
        }
        fclose(sink);
    }
    vec_free(&conversion.bytes);
    return 0;
}
