/* Has an io_uring worker read /dev/urandom for 0.3 s of CPU time. Prints the worker's seconds, and
 * the number of short reads; or nothing, if io_uring is denied. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 22];

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double worker_seconds(void)
{
    return seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
}

int main(void)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout), short_reads = 0;
    /* Before Linux 5.12, the workers were not threads of the process. */
    if (ring < 0 || !(layout.features & IORING_FEAT_NATIVE_WORKERS))
        return 0;
    char *rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    if (rings == MAP_FAILED || request == MAP_FAILED)
        return 1;
    *request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                     .flags = IOSQE_ASYNC,
                                     .fd = open("/dev/urandom", O_RDONLY),
                                     .addr = (uintptr_t)buffer,
                                     .len = sizeof buffer};
    const struct io_uring_cqe *results = (struct io_uring_cqe *)(rings + layout.cq_off.cqes);
    for (uint32_t done = 0; worker_seconds() < 0.3; done++) {
        *(uint32_t *)(rings + layout.sq_off.tail) = done + 1;
        if (syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
            return 1;
        short_reads += results[done % layout.cq_entries].res != sizeof buffer;
        *(uint32_t *)(rings + layout.cq_off.head) = done + 1;
    }
    printf("%f %d\n", worker_seconds(), short_reads);
    return 0;
}
