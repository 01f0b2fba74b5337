#include "memory_log.h"

#include "moment.h"

#include "libsample/base/text.h"

enum { KIB = 1024, READING_FIELDS = 4 };
#define MAX_KIB (UINT64_C(1) << 40)

sp_error *memory_add(sp_profile *profile, const struct process_memory *process)
{
    SCOPED_TEXT readings = {0};
    vec_each (reading, &process->readings) {
        text_printf(&readings, "%s%" PRId64 ":%" PRId64 ":%" PRId64,
                    readings.chars.count ? "," : "", reading->time_us, reading->anonymous / KIB,
                    reading->file / KIB);
        if (reading->heap != NO_HEAP)
            text_printf(&readings, ":%" PRId64, reading->heap / KIB);
    }
    TRY(text_check(&readings));
    return comment_add(profile, MEMORY_COMMENT "%" PRId64 " %u %s %s %s",
                       sp_profile_header(profile).time_ns, process->pid, text_string(&readings),
                       process->run, process->name);
}

void memory_log_free(struct memory_log *log)
{
    vec_each (process, &log->processes)
        vec_free(&process->readings);
    vec_free(&log->processes);
    interner_free(&log->keys);
    interner_free(&log->names);
}

static bool parse_reading(const char **at, struct memory_reading *reading)
{
    uint64_t fields[READING_FIELDS] = {0};
    size_t count = 0;
    while (parse_decimal(at, &fields[count]) && ++count < READING_FIELDS && **at == ':')
        ++*at;
    *at += **at == ',';
    if (count < READING_FIELDS - 1 || fields[0] > MAX_MOMENT_US ||
        (fields[1] | fields[2] | fields[3]) > MAX_KIB)
        return false;
    *reading = (struct memory_reading){
        (int64_t)fields[0], KIB * (int64_t)fields[1], KIB * (int64_t)fields[2],
        count == READING_FIELDS ? KIB * (int64_t)fields[3] : NO_HEAP};
    return true;
}

/* `names` is "RUN NAME". A process that executes another program starts a new series. */
static sp_error *find_process(struct memory_log *log, uint32_t pid, const char *names, uint32_t *id)
{
    size_t run_size = strcspn(names, " ");
    uint32_t key[3] = {pid};
    TRY(intern(&log->names, names, run_size, &key[1]));
    TRY(intern_string(&log->names, names + run_size + (names[run_size] != 0), &key[2]));
    TRY(intern(&log->keys, key, sizeof key, id));
    return *id < log->processes.count
               ? NULL
               : vec_push(&log->processes,
                          (struct process_memory){interned(&log->names, key[1]),
                                                  interned(&log->names, key[2]), .pid = pid});
}

/* "START PID READINGS RUN NAME" */
static sp_error *read_comment(struct memory_log *log, const struct intervals *intervals,
                              const char *at)
{
    uint64_t start_ns, pid;
    uint32_t id;
    if (!parse_decimal(&at, &start_ns) || *at++ != ' ' || !parse_decimal(&at, &pid) ||
        *at++ != ' ' || start_ns > INT64_MAX || !strchr(at, ' '))
        return NULL;
    TRY(find_process(log, (uint32_t)pid, strchr(at, ' ') + 1, &id));
    struct process_memory *process = &log->processes.items[id];
    int64_t delay_us = intervals_have_run(intervals, process->run)
                           ? (int64_t)start_ns / NS_PER_US - intervals->origin_ns / NS_PER_US
                           : 0;
    for (struct memory_reading reading; parse_reading(&at, &reading);) {
        reading.time_us += delay_us;
        if (reading.time_us >= 0 && reading.time_us <= MAX_MOMENT_US)
            TRY(vec_push(&process->readings, reading));
    }
    return NULL;
}

sp_error *memory_log_read(const sp_profile *profile, struct memory_log *log)
{
    SCOPED(intervals_free) struct intervals intervals = {0};
    TRY(intervals_find(profile, &intervals));
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i);
        if (starts_with(comment, MEMORY_COMMENT))
            TRY(read_comment(log, &intervals, comment + strlen(MEMORY_COMMENT)));
    }
    vec_each (process, &log->processes)
        vec_sort(&process->readings, compare_leading_u64);
    return NULL;
}
