/* A script's host, and its profile as text. */
#include "trace_script.h"

#include "libsample/base/path.h"
#include "libsample/profile/conventions.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#define RUN "run"

const char *script_path(const struct script *script, const char *path, char real[PATH_MAX])
{
    cr_assert(path_format(real, "%s%s", script->root, path));
    for (char *slash = real + strlen(script->root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(real, 0700);
        *slash = '/';
    }
    return real;
}

void script_write_bytes(const struct script *script, const char *path, struct bytes contents)
{
    char real[PATH_MAX];
    SCOPED_FD fd = open(script_path(script, path, real), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    cr_assert_eq(write(fd, contents.data, contents.size), (ssize_t)contents.size);
    cr_assert_eq(futimens(fd, (struct timespec[]){{SCRIPT_FILES_S}, {SCRIPT_FILES_S}}), 0);
}

void script_write_file(const struct script *script, const char *path, const char *text)
{
    script_write_bytes(script, path, (struct bytes){(const uint8_t *)text, strlen(text)});
}

static int64_t now(void *context, clockid_t clock)
{
    const struct script *script = context;
    return script->now + (clock == CLOCK_REALTIME ? SCRIPT_BOOT_S * NS_PER_S : 0);
}

static int open_file(void *context, const char *path, int flags)
{
    const struct script *script = context;
    bool is_real = starts_with(path, "/proc/self/fd/") || starts_with(path, script->root);
    char real[PATH_MAX];
    path_format(real, "%s%s", is_real ? "" : script->root, path);
    return system_host().open_file(NULL, real, flags);
}

static size_t read_memory(void *context, uint32_t tid, uint64_t address, void *into, size_t size)
{
    struct script *script = context;
    script->reads.tid = tid;
    script->reads.address = address;
    script->reads.count++;
    if (!stack_holds(&script->memory, address, size))
        return 0;
    memcpy(into, script->memory.bytes.data + (address - script->memory.start), size);
    return size;
}

void script_start(struct script *script, unsigned options)
{
    *script = (struct script){.paths.sysroot = script->root, .now = SCRIPT_START_NS};
    unsetenv("DEBUGINFOD_URLS");
    path_format(script->root, "%s/trace-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    cr_assert_not_null(mkdtemp(script->root));
    assert_ok(
        trace_new(&(struct origin){.host = {script, 1, geteuid(), now, open_file, read_memory},
                                   .paths = &script->paths,
                                   .arch = &arch_x86_64,
                                   .live = !(options & FROM_FILE),
                                   .lacks_threads = options & LACKS_THREADS},
                  &script->trace));
    struct trace *trace = script->trace;
    trace_set_start(trace, SCRIPT_START_NS);
    assert_ok(
        trace_add_metric(trace, (sp_metric){"cpu", "nanoseconds"}, ROLE_SAMPLED, &script->cpu));
    if (options & WITH_WALL)
        assert_ok(
            trace_add_metric(trace, (sp_metric){"wall", "nanoseconds"}, ROLE_WALL, &script->wall));
    if ((options & WITH_PATH) == WITH_PATH)
        assert_ok(trace_enable_critical_path(trace, true));
    if ((options & WITH_WAITS) == WITH_WAITS)
        assert_ok(trace_count_waits(trace));
    if ((options & WITH_CALLS) == WITH_CALLS)
        assert_ok(trace_enable_calls(trace, NS_PER_MS));
    if (options & WITH_HEAP)
        assert_ok(trace_enable_heap(trace, "libheap.so"));
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void script_free(struct script *script)
{
    sp_profile_free(script->profile);
    trace_release(&script->trace);
    nftw(script->root, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

void script_apply(struct script *script, const struct event *event)
{
    sp_profile_free(TAKE(script->profile));
    script->now = MAX(script->now, (int64_t)event->time);
    assert_ok(trace_apply(script->trace, event));
    if (event->kind == EVENT_END)
        assert_ok(trace_close_critical_path(script->trace, (int64_t)event->time,
                                            event->end.continues ? 0 : event->pid));
}

void script_start_over(struct script *script)
{
    script_profile(script);
    sp_profile_free(TAKE(script->profile));
    assert_ok(trace_reset(script->trace));
    trace_set_start(script->trace, script->now);
}

const sp_profile *script_profile(struct script *script)
{
    if (!script->profile) {
        assert_ok(profile_begin(&script->profile));
        assert_ok(trace_write(script->trace, script->profile, RUN));
    }
    return script->profile;
}

const char *script_fact(struct script *script, const char *key)
{
    const sp_profile *profile = script_profile(script);
    SCOPED_TEXT start = {0};
    text_printf(&start, "sp." RUN ".%s=", key);
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (starts_with(sp_profile_comment(profile, i), text_string(&start)))
            return sp_profile_comment(profile, i) + start.chars.count;
    return "";
}

static void print_frame(struct text *row, const sp_profile *profile, sp_location location)
{
    const char *file = location.mapping == SP_NONE
                           ? "prog"
                           : base_name(sp_profile_mapping(profile, location.mapping).file);
    file += *file == '[';
    if (!equal(file, "prog"))
        text_printf(row, "%.*s:", (int)strcspn(file, ".]"), file);
    sp_function function = location.line_count
                               ? sp_profile_function(profile, location.lines[0].function)
                               : (sp_function){.system_name = ""};
    if (location.mapping == SP_NONE || *function.system_name)
        text_printf(row, "%s", function.name);
    else
        text_printf(row, "0x%" PRIx64, location.address);
}

static void print_labels(struct text *row, const sp_profile *profile, sp_labels_id labels,
                         const char *keys)
{
    SCOPED_MEMORY char *copy = strdup(keys);
    for (char *rest = copy, *key; (key = strsep(&rest, " "));) {
        sp_label label = label_find(profile, labels, key);
        if (label.key && *label.text)
            text_printf(row, " %s=%s", key, label.text);
        else if (label.key)
            text_printf(row, " %s=%" PRId64, key, label.number);
    }
}

struct row {
    char start[200];
    int64_t value;
};

static int compare_rows(const void *a, const void *b)
{
    return strcmp(((const struct row *)a)->start, ((const struct row *)b)->start);
}

const char *script_rows(struct script *script, const char *metric, const char *keys,
                        struct text *text)
{
    const sp_profile *profile = script_profile(script);
    SCOPED_VEC(struct row) rows = {0};
    size_t column;
    assert_ok(sp_profile_find_metric(profile, metric, &column));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = sp_profile_sample(profile, i);
        SCOPED_TEXT start = {0};
        for (size_t depth = sample.depth; depth-- > 0;) {
            print_frame(&start, profile, sp_profile_location(profile, sample.stack[depth]));
            text_printf(&start, "%s", depth ? ";" : "");
        }
        print_labels(&start, profile, sample.labels, keys);
        struct row row = {.value = sample.values[column]};
        snprintf(row.start, sizeof row.start, "%s", text_string(&start));
        if (row.value)
            assert_ok(vec_push(&rows, row));
    }
    vec_sort(&rows, compare_rows);
    bool is_time = equal(sp_profile_metric(profile, column).unit, "nanoseconds");
    vec_each (row, &rows)
        if (row != vec_last(&rows) && equal(row->start, row[1].start))
            row[1].value += row->value;
        else
            text_printf(text, "%s %.12g\n", row->start,
                        (double)row->value / (is_time ? NS_PER_MS : 1));
    return text_string(text);
}
