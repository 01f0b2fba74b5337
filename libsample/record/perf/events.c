#include "events.h"

#include "libsample/base/text.h"

#include <linux/perf_event.h>

static const struct event_type types[] = {
    {"page-faults", PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS,
     .counts_minor_faults = true, .counts_major_faults = true},
    {"minor-faults", PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
     .counts_minor_faults = true},
    {"major-faults", PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS_MAJ,
     .counts_major_faults = true},
    {"context-switches", PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cycles", PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_BRANCH_MISSES},
};

sp_error *event_type_named(const char *name, const struct event_type **type)
{
    *type = NULL;
    if (!name || equal(name, "cpu") || equal(name, "cpu-clock") || equal(name, "task-clock"))
        return NULL;
    SCOPED_TEXT names = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (equal(name, types[i].name))
            *type = &types[i];
        text_printf(&names, ", %s", types[i].name);
    }
    return *type ? NULL
                 : error_argument("there is no event '%s'; the events are cpu%s", name,
                                  text_string(&names));
}
