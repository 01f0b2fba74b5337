#include "identity.h"

#include "clock.h"
#include "symbols.h"

#include "libsample/record/heap/protocol.h"

#include <sys/mman.h>

uint64_t *process_token;
static uint64_t inherited_token; /* a copy that survives fork */
static __typeof__(&pthread_getcpuclockid) thread_clock_of;

/* The id of a thread's CPU clock contains the inverted thread id in its upper bits. */
uint32_t identity_tid(void)
{
    clockid_t clock;
    return thread_clock_of && thread_clock_of(pthread_self(), &clock) == 0 ? (uint32_t)~clock >> 3
                                                                           : 0;
}

bool identity_start(void)
{
    long page = system_call(SYS_mmap, 0, sizeof *process_token, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (page < 0)
        return false;
    system_call(SYS_madvise, page, sizeof *process_token, MADV_WIPEONFORK);
    process_token = (uint64_t *)page;
    thread_clock_of = (__typeof__(thread_clock_of))find_original("pthread_getcpuclockid");
    return true;
}

bool identity_create_token(uint32_t pid, uint64_t *parent)
{
    *parent = inherited_token;
    uint64_t fresh = token_from(mix_bits(mix_bits(*parent + pid + identity_tid()) + clock_now()));
    if (!__atomic_compare_exchange_n(process_token, &(uint64_t){0}, fresh, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return false;
    inherited_token = fresh;
    return true;
}
