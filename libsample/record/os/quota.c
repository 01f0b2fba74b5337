#include "quota.h"

#include "procfs.h"

#include "libsample/base/path.h"

#define GROUPS "/sys/fs/cgroup"

/* cgroup v1 has a separate hierarchy for the `cpu` controller; v2 has a unified one. */
static bool find_group(uint32_t pid, char group[PATH_MAX])
{
    static const char *const marks[] = {":cpu:", ":cpu,cpuacct:", "0::"};
    char text[4096];
    if (!task_read(pid, 0, "cgroup", text, sizeof text))
        return false;
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *path = strstr(text, marks[i]);
        if (!path)
            continue;
        path += strlen(marks[i]);
        return path_format(group, GROUPS "%s%.*s", *marks[i] == ':' ? "/cpu" : "",
                           (int)strcspn(path, "\n"), path);
    }
    return false;
}

/* Any ancestor group may hold the quota. A container may expose only the top directory. */
static int64_t read_throttled(const char *group)
{
    char path[PATH_MAX], text[1024];
    int64_t sum = 0;
    for (const char *end = group + strlen(group); end >= group + strlen(GROUPS);
         end = memrchr(group, '/', (size_t)(end - group))) {
        if (end[-1] == '/' || !path_format(path, "%.*s/cpu.stat", (int)(end - group), group))
            continue;
        if (read_small_file(path, text, sizeof text))
            sum += (int64_t)number_after(text, "\nthrottled_time ", 10) +
                   (int64_t)number_after(text, "\nthrottled_usec ", 10) * NS_PER_US;
    }
    return sum;
}

void quota_read(struct quota *quota, uint32_t pid)
{
    char group[PATH_MAX];
    if (*quota->group) {
        int64_t counted = read_throttled(quota->group);
        quota->throttled_ns += MAX(counted - quota->counted_ns, 0);
        quota->counted_ns = counted;
    }
    if (!pid || !find_group(pid, group) || equal(group, quota->group))
        return;
    memcpy(quota->group, group, sizeof group);
    quota->counted_ns = read_throttled(group);
}
