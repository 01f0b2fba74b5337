/* Libraries that are loaded later, and may not bind as the program's own do. */
#include "plugins.h"

#include "notes.h"
#include "sampler.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

extern const ElfW(Ehdr) __ehdr_start OWN; /* NOLINT: the linker's name */

/* The last call must be a jump, as the loader takes its search path from the caller. */
OFFERED void *dlopen(const char *file, int flags)
{
    static __typeof__(dlopen) *real;
    if (!real)
        real = (__typeof__(real))dlsym(RTLD_NEXT, "dlopen");
    if (flags & RTLD_DEEPBIND) {
        sampler_get_ready();
        note_blind_spot(BLIND_IN_DEEP_BINDING);
    }
    return real(file, flags);
}

/* Symbols lie in the first segment, which on some machines has the code too. */
static int protection_of_symbols(void)
{
    const ElfW(Phdr) *segment = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
           (segment->p_flags & PF_W ? PROT_WRITE : 0);
}

void withdraw_symbols(const char *const *names, size_t count)
{
    Dl_info place;
    ElfW(Sym) * symbol;
    uintptr_t page = getauxval(AT_PAGESZ);
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(RTLD_DEFAULT, names[i]);
        if (!function || !dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT) ||
            place.dli_fbase != &__ehdr_start || !symbol)
            continue;
        char *start = (char *)symbol - (uintptr_t)symbol % page;
        size_t size = (size_t)((char *)(symbol + 1) - start);
        if (mprotect(start, size, protection_of_symbols() | PROT_WRITE) != 0)
            return;
        symbol->st_value = 0;
        symbol->st_shndx = SHN_UNDEF;
        mprotect(start, size, protection_of_symbols());
    }
}
