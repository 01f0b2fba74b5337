#include "support.h"

#include <stdio.h>
#include <sys/mman.h>

void assert_ok(sp_error *error)
{
    if (error)
        cr_assert_fail("%s", sp_error_message(error));
}

void assert_fails(sp_error *error, const char *part_of_message)
{
    cr_assert(error && strstr(sp_error_message(error), part_of_message), "expected '%s', got '%s'",
              part_of_message, error ? sp_error_message(error) : "success");
    sp_error_free(error);
}

static uint32_t below(struct random *random, uint32_t limit)
{
    return (uint32_t)(random_next(random) % limit);
}

static sp_error *random_location(struct random *random, sp_profile *profile, uint64_t start,
                                 sp_location_id *id)
{
    static const char *const names[] = {"main", "f", "g<int>", "\xff\x1b[2J", "h"};
    uint32_t place = below(random, 8);
    sp_line lines[2];
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        lines[i] = (sp_line){.line = place + 10, .column = place};
        TRY(sp_profile_add_function(
            profile, &(sp_function){names[(place + i) % COUNT_OF(names)], "_Z1f", "a.c", 3},
            &lines[i].function));
    }
    return sp_profile_add_location(profile,
                                   &(sp_location){place ? 0 : SP_NONE, place ? start + place : 7,
                                                  lines, place % 3, place == 5},
                                   id);
}

static sp_error *random_sample(struct random *random, sp_profile *profile, uint64_t start,
                               const char *run)
{
    sp_location_id stack[6];
    sp_label labels[] = {{.key = "run", .text = run},
                         {.key = "size", .number = below(random, 2), .unit = "bytes"}};
    int64_t count = below(random, 100);
    sp_sample sample = {stack, below(random, COUNT_OF(stack)), (int64_t[]){count, count * 1000003},
                        0};
    for (size_t i = 0; i < sample.depth; i++)
        TRY(random_location(random, profile, start, &stack[i]));
    TRY(sp_profile_add_labels(profile, labels, 1 + below(random, 2), &sample.labels));
    return sp_profile_add_sample(profile, &sample);
}

sp_error *random_profile(uint64_t seed, sp_profile **result)
{
    struct random random = {seed};
    SCOPED_PROFILE *profile = NULL;
    char run[16], comment[64];
    snprintf(run, sizeof run, "r%u", below(&random, 1000));
    snprintf(comment, sizeof comment, "sp.%s.lost=%u", run, below(&random, 9));
    uint64_t start = 4096 * (uint64_t)(1 + below(&random, 100));
    sp_mapping_id mapping;
    TRY(sp_profile_new(&profile));
    TRY(sp_profile_set_header(profile,
                              &(sp_header){1 + below(&random, 99), 6, 7, "cpu", "nanoseconds",
                                           "cpu", "drop", "keep", "https://example.org"}));
    TRY(sp_profile_add_metric(profile, "samples", "count"));
    TRY(sp_profile_add_metric(profile, "cpu", seed % 2 ? "nanoseconds" : "microseconds"));
    TRY(sp_profile_add_mapping(profile,
                               &(sp_mapping){start, start + 4096, 8192, "/bin/prog", "abcd",
                                             SP_HAS_FUNCTIONS | SP_HAS_LINES},
                               &mapping));
    TRY(sp_profile_add_comment(profile, comment));
    TRY(sp_profile_add_source(profile, &(sp_source){"a.c", 3, "int f() {\n}\n"}));
    for (uint32_t i = 1 + below(&random, 30); i > 0; i--)
        TRY(random_sample(&random, profile, start, run));
    *result = TAKE(profile);
    return NULL;
}

static void dump_sample(struct text *out, const sp_profile *profile, sp_sample sample)
{
    for (size_t i = 0; i < sp_profile_metric_count(profile); i++)
        text_printf(out, "%s/%s=%" PRId64 " ", sp_profile_metric(profile, i).name,
                    sp_profile_metric(profile, i).unit, sample.values[i]);
    for (size_t i = 0; i < sp_labels_size(profile, sample.labels); i++) {
        sp_label label = sp_labels_get(profile, sample.labels, i);
        text_printf(out, "%s=%s,%" PRId64 "%s ", label.key, label.text, label.number, label.unit);
    }
    for (size_t i = 0; i < sample.depth; i++) {
        sp_location location = sp_profile_location(profile, sample.stack[i]);
        text_printf(out, "\n  %u %" PRIx64 " %d", location.mapping, location.address,
                    location.folded);
        for (const sp_line *line = location.lines; line < location.lines + location.line_count;
             line++) {
            sp_function function = sp_profile_function(profile, line->function);
            text_printf(out, " %s %s %s:%" PRId64 ":%" PRId64 ":%" PRId64, function.name,
                        function.system_name, function.file, function.start_line, line->line,
                        line->column);
        }
    }
    text_add(out, "\n");
}

char *dump_profile(const sp_profile *profile)
{
    struct text out = {0};
    sp_header h = sp_profile_header(profile);
    text_printf(&out, "%" PRId64 " %" PRId64 " %" PRId64 " %s %s %s %s %s %s\n", h.time_ns,
                h.duration_ns, h.period, h.period_type, h.period_unit, h.default_metric,
                h.drop_frames, h.keep_frames, h.doc_url);
    for (sp_mapping_id i = 0; i < sp_profile_mapping_count(profile); i++) {
        sp_mapping m = sp_profile_mapping(profile, i);
        text_printf(&out, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %s %s %u\n", m.start, m.limit,
                    m.offset, m.file, m.build_id, m.flags);
    }
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        text_printf(&out, "%s\n", sp_profile_comment(profile, i));
    for (size_t i = 0; i < sp_profile_source_count(profile); i++) {
        sp_source source = sp_profile_source(profile, i);
        text_printf(&out, "%s:%" PRId64 " %s\n", source.file, source.first_line, source.text);
    }
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++)
        dump_sample(&out, profile, sp_profile_sample(profile, i));
    return out.chars.items;
}

void assert_same_profile(const sp_profile *a, const sp_profile *b)
{
    SCOPED_MEMORY char *first = dump_profile(a);
    SCOPED_MEMORY char *second = dump_profile(b);
    cr_assert_str_eq(first, second);
}

sp_error *profile_bytes(const sp_profile *profile, byte_vec *bytes)
{
    SCOPED_FD fd = memfd_create("profile", 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    TRY(sp_profile_write(profile, path));
    return input_read_rest(fd, UINT32_MAX, bytes);
}

static long allocations_left = -1;

static bool may_allocate(void)
{
    return __atomic_load_n(&allocations_left, __ATOMIC_RELAXED) < 0 ||
           __atomic_fetch_sub(&allocations_left, 1, __ATOMIC_RELAXED) != 0;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size)
{
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *memory, size_t size)
{
    return may_allocate() ? __real_realloc(memory, size) : NULL;
}

__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

void fail_each_allocation(sp_error *(*action)(void *context), void *context)
{
    long failures = 0;
    for (bool has_failed = true; has_failed; failures += has_failed) {
        allocations_left = failures;
        sp_error *error = action(context);
        has_failed = allocations_left < 0;
        allocations_left = -1;
        /* A fast path may survive a failed allocation; `action` checks the result then. */
        cr_assert(!error || (has_failed && sp_error_kind_of(error) == SP_ERROR_MEMORY),
                  "at allocation %ld: %s", failures, error ? sp_error_message(error) : "no error");
        sp_error_free(error);
    }
    cr_assert_gt(failures, 10);
    /* Criterion would only mention a leak found at exit, and pass the test. */
    cr_assert(!__lsan_do_recoverable_leak_check || !__lsan_do_recoverable_leak_check());
}
