/*
 * An empty 32-bit shared library, which 32-bit programs preload instead of ours (preloading.h). It
 * is written as data, so no 32-bit toolchain is needed; the Makefile extracts the section.
 */
#include <elf.h>
#include <stddef.h>

#ifdef __x86_64__
enum { MACHINE = EM_386, FLAGS = 0 };
#else
enum { MACHINE = EM_ARM, FLAGS = EF_ARM_EABI_VER5 };
#endif

enum { PAGE_ALIGNMENT = 1 << 16 };

struct library {
    Elf32_Ehdr header;
    Elf32_Phdr segments[3];
    Elf32_Dyn dynamic[5];
    Elf32_Sym symbols[1];
    char names[4];
};

#define AT(field) offsetof(struct library, field)

__attribute__((section(".library"))) const struct library empty_library = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_machine = MACHINE,
               .e_version = EV_CURRENT,
               .e_phoff = AT(segments),
               .e_flags = FLAGS,
               .e_ehsize = sizeof(Elf32_Ehdr),
               .e_phentsize = sizeof(Elf32_Phdr),
               .e_phnum = 3},
    .segments = {{.p_type = PT_LOAD,
                  .p_filesz = sizeof(struct library),
                  .p_memsz = sizeof(struct library),
                  .p_flags = PF_R | PF_W,
                  .p_align = PAGE_ALIGNMENT},
                 {.p_type = PT_DYNAMIC,
                  .p_offset = AT(dynamic),
                  .p_vaddr = AT(dynamic),
                  .p_filesz = sizeof empty_library.dynamic,
                  .p_memsz = sizeof empty_library.dynamic,
                  .p_flags = PF_R | PF_W},
                 /* Without this segment, the loader would make the program's stack executable. */
                 {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
    .dynamic = {{DT_SYMTAB, {AT(symbols)}},
                {DT_SYMENT, {sizeof(Elf32_Sym)}},
                {DT_STRTAB, {AT(names)}},
                {DT_STRSZ, {sizeof empty_library.names}}}};
