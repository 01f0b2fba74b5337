#include "interval_files.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"
#include "libsample/profile/scoped.h"

#include <stdio.h>
#include <time.h>

#define DATE_FORMAT "%Y-%m-%dT%H-%M-%S"

struct interval_name interval_name_for(int64_t start_ns)
{
    struct interval_name name;
    size_t size = strftime(name.text, sizeof name.text, DATE_FORMAT,
                           gmtime_r(&(time_t){start_ns / NS_PER_S}, &(struct tm){0}));
    snprintf(name.text + size, sizeof name.text - size, ".%03dZ.pb.gz",
             (int)(start_ns % NS_PER_S / NS_PER_MS));
    return name;
}

int64_t interval_name_start(const char *path)
{
    struct tm fields = {0};
    uint64_t milliseconds;
    const char *name = base_name(path), *rest = strptime(name, DATE_FORMAT ".", &fields);
    time_t seconds = rest ? timegm(&fields) : 0;
    if (seconds <= 0 || seconds >= INT64_MAX / NS_PER_S || !parse_decimal(&rest, &milliseconds) ||
        milliseconds > 999)
        return 0;
    int64_t start_ns = seconds * NS_PER_S + (int64_t)milliseconds * NS_PER_MS;
    return starts_with(name, interval_name_for(start_ns).text) ? start_ns : 0;
}

struct named_file {
    const char *path;
    int64_t start_ns;
};

typedef VEC(struct named_file) named_file_vec;

static int compare_folders(const struct named_file *a, const struct named_file *b)
{
    int size = folder_length(a->path);
    return COMPARE(size, folder_length(b->path)) ?: memcmp(a->path, b->path, (size_t)size);
}

/* The latest first, within each folder. */
static int compare_files(const void *left, const void *right)
{
    const struct named_file *a = left, *b = right;
    return compare_folders(a, b) ?: COMPARE(b->start_ns, a->start_ns);
}

/* An unreadable file is reported when it is loaded. */
static int64_t duration_of(const char *path)
{
    SCOPED_PROFILE *profile = NULL;
    return succeeded(sp_profile_read(path, NULL, &profile)) ? sp_profile_header(profile).duration_ns
                                                            : 0;
}

/* A name does not tell the end, and two recorders may share a folder. So an earlier file is kept
 * if it would reach the range by being as long as one of those after it. */
static sp_error *keep_files(const named_file_vec *files, struct clock_range range,
                            string_vec *paths)
{
    int64_t reach_ns = INT64_MAX;
    vec_each (file, files) {
        if (file > files->items && compare_folders(file - 1, file))
            reach_ns = INT64_MAX;
        int64_t lead_ns = range.from_ns - file->start_ns - NS_PER_MS;
        if (file->start_ns >= range.to_ns || lead_ns >= reach_ns)
            continue;
        TRY(vec_push(paths, file->path));
        if (lead_ns >= 0) {
            int64_t duration_ns = duration_of(file->path);
            reach_ns = reach_ns == INT64_MAX ? duration_ns : MAX(reach_ns, duration_ns);
        }
    }
    return NULL;
}

/* The day of a time may depend on when the last interval ends. Only then is that one read. */
static sp_error *parse_for_files(const char *time, int64_t start_ns, struct named_file last,
                                 struct clock_range *range)
{
    struct clock_range if_long;
    int64_t most_ns = MIN(NS_PER_DAY, INT64_MAX - last.start_ns);
    TRY(clock_range_parse(time, (struct clock_range){start_ns, last.start_ns}, range));
    TRY(clock_range_parse(time, (struct clock_range){start_ns, last.start_ns + most_ns}, &if_long));
    if (memcmp(range, &if_long, sizeof if_long) == 0)
        return NULL;
    int64_t duration_ns = duration_of(last.path);
    return clock_range_parse(
        time, (struct clock_range){start_ns, last.start_ns + MIN(MAX(duration_ns, 0), most_ns)},
        range);
}

sp_error *keep_intervals_in_range(string_vec *paths, const char *time, int64_t *origin_ns,
                                  struct formatted_range *resolved)
{
    SCOPED_MEMORY named_file_vec files = {0};
    struct named_file first = {.start_ns = INT64_MAX}, last = {0};
    vec_each (path, paths) {
        struct named_file file = {*path, interval_name_start(*path)};
        if (!file.start_ns)
            return NULL;
        first = file.start_ns < first.start_ns ? file : first;
        last = file.start_ns > last.start_ns ? file : last;
        TRY(vec_push(&files, file));
    }
    struct clock_range range;
    if (is_clock_range(time)) {
        TRY(parse_for_files(time, first.start_ns, last, &range));
        *resolved = clock_range_format(range);
    } else {
        struct time_range relative;
        TRY(time_range_parse(time, &relative));
        range = time_range_on_clock(relative, first.start_ns);
    }
    *origin_ns = first.start_ns;
    paths->count = 0;
    vec_sort(&files, compare_files);
    TRY(keep_files(&files, range, paths));
    vec_sort(paths, compare_strings);
    return paths->count ? NULL : vec_push(paths, first.path);
}
