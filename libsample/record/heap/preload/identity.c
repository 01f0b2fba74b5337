#include "identity.h"

#include "clock.h"
#include "messages.h"
#include "symbols.h"

#include <sys/mman.h>

static uint64_t *token;
static uint64_t inherited_token; /* a copy that survives fork */
static THREAD_LOCAL uint64_t fork_began_at;
static __typeof__(&pthread_getcpuclockid) thread_clock_of;

/* A thread's CPU clock has its id in the upper bits, inverted. */
uint32_t identity_tid(void)
{
    clockid_t clock;
    return thread_clock_of && thread_clock_of(pthread_self(), &clock) == 0 ? (uint32_t)~clock >> 3
                                                                           : 0;
}

static void announce(enum message_kind kind, uint32_t pid, uint64_t forked_after)
{
    uint64_t parent = inherited_token,
             fresh = token_from(mix_bits(mix_bits(parent + pid + identity_tid()) + clock_now()));
    if (!__atomic_compare_exchange_n(token, &(uint64_t){0}, fresh, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return;
    inherited_token = fresh;
    send_start(kind, token, (struct start_message){pid, parent, forked_after});
}

bool identity_start(uint32_t pid)
{
    long page = system_call(SYS_mmap, 0, sizeof *token, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (page < 0)
        return false;
    system_call(SYS_madvise, page, sizeof *token, MADV_WIPEONFORK);
    token = (uint64_t *)page;
    thread_clock_of = (__typeof__(thread_clock_of))find_original("pthread_getcpuclockid");
    announce(MESSAGE_EXEC, pid, 0);
    return true;
}

void identity_before_fork(void)
{
    identity_token();
    fork_began_at = clock_now();
}

void identity_after_fork(void)
{
    *token = 0; /* Linux before 4.14 has not cleared it */
    announce(MESSAGE_FORK, 0, fork_began_at);
}

uint64_t identity_token(void)
{
    if (!load_relaxed(token))
        announce(MESSAGE_FORK, 0, 0);
    return load_relaxed(token);
}
