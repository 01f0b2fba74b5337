#include "process.h"

#include "libsample/binary/module.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>

void prepare_process_for_loading(void)
{
    enum { STEP = 32 << 20, HUGE_PAGE = 2 << 20 };
    binary_set_up_process();
    /* Reuse the memory of one input for the next, instead of returning it to the kernel. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, STEP);
    mallopt(M_TRIM_THRESHOLD, 2 * STEP);
    /* Grow the heap in one step, and request huge pages for the new space. */
    void *volatile room = malloc(STEP - HUGE_PAGE);
    uintptr_t start = ((uintptr_t)room + HUGE_PAGE - 1) & -(uintptr_t)HUGE_PAGE;
    if (room)
        madvise((void *)start, STEP - 2 * HUGE_PAGE, MADV_HUGEPAGE);
    free(room);
}

/* Memory freed by one batch of events should serve the next. Growing a heap also takes a
 * process-wide lock, which a preempted thread may hold. */
enum { MMAP_THRESHOLD = 4 << 20, TRIM_THRESHOLD = 64 << 20, TOP_PAD = 16 << 20 };

void prepare_process_for_recording(struct inheritance *inheritance)
{
    sigset_t signals = record_signals();
    /* A failed write is reported, and must not end the recording. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, &inheritance->blocked);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
    getrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    rlim_t max_files = inheritance->open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){max_files, max_files});
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
}

/* Memory that is resident at the next fork counts towards that command's peak. It must be returned
 * as it is freed: malloc_trim() does not shrink the top of another thread's arena. */
static void return_freed_memory(void)
{
    mallopt(M_TRIM_THRESHOLD, 0);
    mallopt(M_TOP_PAD, 0);
}

sp_error *record_with_tuned_heap(struct record_options options, struct recording *result)
{
    /* A continuous recording keeps spare memory only in proportion to its rate. */
    int divisor = options.every_ns ? MAX(DEFAULT_RATE / (int)options.rate, 1) : 1;
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD / divisor);
    mallopt(M_TOP_PAD, TOP_PAD / divisor);
    options.before_free = return_freed_memory;
    return record(&options, result);
}
