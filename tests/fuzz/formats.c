/*
 * Fuzzes the reader of the input format that FUZZ_FORMAT names. Each profile that loads also goes
 * through one analysis or export, chosen by the input's size; running only one keeps runs short.
 */
#include "converters/export/export.h"
#include "converters/load/read.h"
#include "libsample/analysis/diff/compare.h"
#include "libsample/analysis/diff/gate.h"
#include "libsample/analysis/diff/line_match.h"
#include "libsample/analysis/report/totals.h"
#include "libsample/binary/module.h"
#include "tools/common/advice.h"
#include "tools/views/catalogue.h"
#include "tools/web/page.h"

#include <zlib.h>

static sp_error *merge_with_itself(const sp_profile *profile, sp_profile **sum)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    TRY(sp_merger_new(0, &merger));
    TRY(sp_merger_add(merger, profile));
    TRY(sp_merger_add(merger, profile));
    return sp_merger_finish(merger, sum);
}

static sp_error *compare_with_its_double(sp_profile **profile)
{
    SCOPED_PROFILE *sum = NULL;
    SCOPED(comparison_free) struct comparison comparison = {0};
    SCOPED(line_match_free) struct line_match lines = {0};
    SCOPED_WARNINGS warnings = {0};
    SCOPED(function_changes_free) struct function_changes changes = {0};
    SCOPED(regressions_free) regression_vec regressions = {0};
    struct source_paths paths = {0};
    TRY(merge_with_itself(*profile, &sum));
    TRY(sp_profile_write(sum, "/dev/null"));
    profile_vec sides[] = {{profile, 1, 1}, {&sum, 1, 1}};
    TRY(comparison_open(&comparison, sides, &(struct view_options){0}, &warnings));
    TRY(changes_by_function(&comparison, COST_SELF, &changes));
    TRY(regressions_find(&comparison, &changes, &paths, &regressions));
    gate_decide(&comparison, &changes, &regressions, &warnings, 5);
    id_vec first = {&(uint32_t){0}, 1, 1};
    return comparison.functions.count ? lines_match(&lines, &comparison, &first, &paths) : NULL;
}

static sp_error *show(sp_profile *profile, size_t choice, FILE *sink)
{
    static sp_error *(*const writers[])(struct export *, FILE *) = {
        write_svg, write_callgrind, write_folded, write_speedscope, write_firefox};
    SCOPED(view_free) struct view view = {0};
    SCOPED_MEMORY total_vec totals = {0};
    struct view_options options = {
        .filters = {.mine = choice % 5 == 0,
                    .time = choice % 4 || !profile_has_timeline(profile) ? NULL : "1ms:50ms"}};
    TRY(view_open(&view, profile, &options));
    TRY(totals_by_row(&view.stacks, &totals));
    int64_t sum = 0;
    vec_each (total, &totals)
        sum += total->self;
    if (sum != view.stacks.total)
        abort();
    size_t writer = choice % (COUNT_OF(writers) + 2);
    if (writer < COUNT_OF(writers))
        return writers[writer](&(struct export){&view.stacks, "", &view.warnings, advised_warning},
                               sink);
    /* The page has every view that needs no argument. */
    struct page_request page = {&view,
                                {view_named("overview"), .rows = ROWS_NOT_GIVEN},
                                .options = &options,
                                .load = &(struct load_options){0},
                                .warnings = &view.warnings};
    return write_page(&page, "/dev/null");
}

/* Embeds the data as the timeline of a valid profile, with a correct checksum. */
static sp_error *wrap_timeline(const uint8_t *data, size_t size, byte_vec *bytes)
{
    enum { KEY = 1001 << 3 | 2 };
    uint32_t checksum = htole32((uint32_t)crc32(0, data, (unsigned)size));
    size_t length = size + sizeof checksum;
    const uint8_t head[] = {KEY % 128 + 128, KEY / 128, length % 128 + 128,
                            length / 128 % 128 + 128, length / 128 / 128};
    TRY(read_regular("untimed.pb", 1 << 20, bytes));
    TRY(vec_append(bytes, head, sizeof head));
    TRY(vec_append(bytes, data, size));
    return vec_append(bytes, (const uint8_t *)&checksum, sizeof checksum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    binary_set_up_process(); /* here, so that it comes after libFuzzer's signal handlers */
    const char *binary = getenv("FUZZ_BINARY"), *format = getenv("FUZZ_FORMAT");
    bool is_timeline = format && equal(format, "timeline");
    struct read_options options = {.paths.binaries = {&binary, binary && size % 4 == 1, 1},
                                   .format = size % 11 && !is_timeline ? format : NULL,
                                   .limits = {sizeof(sp_limits), .max_bytes = 16 << 20}};
    struct conversion conversion = {.options = &options, .name = "/nonexistent/input", .fd = -1};
    SCOPED_PROFILE *profile = NULL;
    if (succeeded(is_timeline ? wrap_timeline(data, size, &conversion.bytes)
                              : vec_append(&conversion.bytes, data, size)) &&
        succeeded(vec_push(&conversion.bytes, 0))) {
        conversion.bytes.count--;
        FILE *sink = fopen("/dev/null", "w");
        if (succeeded(convert(&conversion, &profile)))
            succeeded(size % 3 ? show(profile, size, sink) : compare_with_its_double(&profile));
        fclose(sink);
    }
    vec_free(&conversion.bytes);
    return 0;
}
