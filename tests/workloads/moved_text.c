/* Replaces its own code with a copy in anonymous memory, as loaders do to get huge pages. It then
 * prints a line, and computes in moved() for about 0.1 s of CPU time times its argument. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned turns;

/* The first object is the program. */
static int move_code(struct dl_phdr_info *object, size_t info_size, void *unused)
{
    (void)info_size, (void)unused;
    for (const ElfW(Phdr) *load = object->dlpi_phdr; load < object->dlpi_phdr + object->dlpi_phnum;
         load++) {
        if (load->p_type != PT_LOAD || !(load->p_flags & PF_X))
            continue;
        size_t skew = load->p_vaddr % (size_t)getpagesize(), size = skew + load->p_memsz;
        void *code = (char *)object->dlpi_addr + load->p_vaddr - skew;
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (copy == MAP_FAILED ||
            mremap(memcpy(copy, code, size), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) !=
                code ||
            mprotect(code, size, PROT_READ | PROT_EXEC))
            exit(1);
    }
    return 1;
}

__attribute__((noinline)) static void moved(clock_t end)
{
    while (clock() < end)
        for (int i = 0; i < 1000000; i++)
            turns++;
}

int main(int argc, char **argv)
{
    dl_iterate_phdr(move_code, NULL);
    puts("moved");
    fflush(stdout);
    moved(argc > 1 ? strtol(argv[1], NULL, 10) * CLOCKS_PER_SEC / 10 : 0);
    return 0;
}
