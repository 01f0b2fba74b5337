#include "programs.h"

#include <unistd.h>

/* The path of the program's loader; empty if it has none. */
static struct bytes interpreter_of(const struct elf_file *program)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(program->handle, i, &segment); i++)
        if (segment.p_type == PT_INTERP) {
            struct bytes rest = elf_bytes_at(program, segment.p_vaddr);
            return (struct bytes){rest.data, MIN(rest.size, segment.p_filesz)};
        }
    return (struct bytes){0};
}

static bool is_static(const struct elf_file *program)
{
    return !interpreter_of(program).size && !starts_with(base_name(program->path), "ld-");
}

bool is_linked_to_musl(const struct elf_file *program)
{
    static const char name[] = "ld-musl";
    struct bytes path = interpreter_of(program);
    return path.size && memmem(path.data, path.size, name, strlen(name));
}

static bool defines_malloc(struct elf_file *program)
{
    static const char wanted[] = "malloc";
    struct bytes symbols = elf_bytes_named(program, ".dynsym"),
                 names = elf_bytes_named(program, ".dynstr");
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= symbols.size; at += sizeof symbol) {
        memcpy(&symbol, symbols.data + at, sizeof symbol);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name + sizeof wanted <= names.size &&
            memcmp(names.data + symbol.st_name, wanted, sizeof wanted) == 0)
            return true;
    }
    return false;
}

const char *heap_obstacle_in(struct elf_file *program)
{
    const struct stat *file = &program->status;
    if (elf_is_go(program))
        return "is a Go program (use runtime/pprof, whose heap profiles these tools read)";
    if (is_static(program))
        return "is statically linked (link it dynamically)";
    if ((file->st_mode & S_ISUID && file->st_uid != getuid()) ||
        (file->st_mode & S_ISGID && file->st_gid != getgid()))
        return "is set-user-id or set-group-id (record a copy without that bit)";
    if (program->word_size != sizeof(void *))
        return "is a 32-bit program";
    if (is_linked_to_musl(program))
        return "is linked to musl, and heap profiling needs glibc";
    return defines_malloc(program) ? "has its own allocator built in (link that dynamically)"
                                   : NULL;
}
