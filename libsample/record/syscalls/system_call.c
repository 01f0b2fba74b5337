#include "system_call.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* The text has the number or -1, any arguments, the stack pointer and the program counter. */
struct system_call system_call_parse(const char *text)
{
    char *at;
    struct system_call call = {.number = strtol(text, &at, 10)};
    for (size_t i = 0; call.number >= 0 && i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = strtoull(at, &at, 16);
    call.sp = strtoull(at, &at, 16);
    call.is_32_bit = call.sp && (call.sp | strtoull(at, NULL, 16)) <= UINT32_MAX;
    return call;
}

/* A timed call that a stop interrupted resumes as restart_syscall, with the same arguments. */
long system_call_origin(const struct system_call *call)
{
    enum { MIN_ADDRESS = 4096 };
    uint64_t first = call->arguments[0],
             operation = call->arguments[1] & ~(uint64_t)FUTEX_CLOCK_REALTIME;
    if (call->number != SYS_restart_syscall)
        return call->number;
    if (first < MIN_ADDRESS)
        return SYS_clock_nanosleep;
    if (operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE)
        return SYS_futex;
#ifdef SYS_poll
    /* The second argument is then a count, and neither a futex's operation nor an address. */
    if (operation && operation != FUTEX_WAIT_BITSET && operation < MIN_ADDRESS)
        return SYS_poll;
#endif
    return call->number;
}

const char *system_call_name(long number)
{
    static const char *const names[] = {
#include "system_call_names.h"
    };
    return (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

bool system_call_is_among(long number, const char *names)
{
    const char *name = system_call_name(number);
    for (const char *at = names; name && (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}
