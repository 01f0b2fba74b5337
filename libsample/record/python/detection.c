#include "detection.h"

#include "libsample/base/common.h"

#include <gelf.h>
#include <stdio.h>
#include <unistd.h>

enum symbol_id { RUNTIME, EVALUATOR, CODE_TYPE, VERSION, NEW_IN_3_10, SYMBOL_COUNT };
enum { FIRST_RELEASE_CANDIDATE = 0xc0 }; /* a version's last byte; the layout is final from then */

struct file {
    int fd;
    Elf *elf;
    uint64_t symbols[SYMBOL_COUNT];
};

static bool has_runtime_section(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            equal(elf_strptr(elf, names, header.sh_name) ?: "", ".PyRuntime"))
            return true;
    return false;
}

static void find_symbols(struct file *file, uint32_t table_type)
{
    static const char *const names[SYMBOL_COUNT] = {"_PyRuntime", "_PyEval_EvalFrameDefault",
                                                    "PyCode_Type", "Py_Version", "PyIter_Send"};
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        Elf_Data *table = gelf_getshdr(section, &header) && header.sh_type == table_type
                              ? elf_getdata(section, NULL)
                              : NULL;
        for (int i = 1; table && gelf_getsym(table, i, &symbol); i++) {
            const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name) ?: "";
            for (size_t id = 0; id < SYMBOL_COUNT && symbol.st_shndx != SHN_UNDEF; id++)
                file->symbols[id] = equal(name, names[id]) ? symbol.st_value : file->symbols[id];
        }
    }
}

static GElf_Phdr segment_at(const struct file *file, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return segment;
    return (GElf_Phdr){0};
}

/* The word's initial value, or 0. */
static uint64_t word_at(const struct file *file, uint64_t address)
{
    GElf_Phdr segment = segment_at(file, address);
    uint64_t word;
    return segment.p_filesz &&
                   pread(file->fd, &word, sizeof word,
                         (off_t)(address - segment.p_vaddr + segment.p_offset)) == sizeof word
               ? word
               : 0;
}

static void take_published_offsets(const struct file *file, struct python_layout *layout)
{
    uint64_t runtime = file->symbols[RUNTIME];
    layout->runtime.first_interpreter =
        (uint32_t)word_at(file, runtime + PUBLISHED_FIRST_INTERPRETER);
    layout->interpreter.next = (uint32_t)word_at(file, runtime + PUBLISHED_NEXT);
    layout->interpreter.first_thread = (uint32_t)word_at(file, runtime + PUBLISHED_FIRST_THREAD);
}

/* Builds with other object headers, such as free-threaded ones, fail the test of the code type. */
static const char *problem_of(const struct file *file, const struct python_layout *layout,
                              uint64_t version)
{
    if (gelf_getclass(file->elf) != ELFCLASS64)
        return "a 32-bit build";
    if (!layout)
        return "an unknown version";
    if ((uint8_t)version < FIRST_RELEASE_CANDIDATE)
        return "a pre-release";
    return word_at(file, file->symbols[CODE_TYPE] + TYPE_BASIC_SIZE) != layout->code.size
               ? "a free-threaded or otherwise unusual build"
               : NULL;
}

static void describe(struct file *file, struct python_binary *binary)
{
    find_symbols(file, SHT_DYNSYM);
    if (!file->symbols[RUNTIME] || !file->symbols[EVALUATOR])
        find_symbols(file, SHT_SYMTAB);
    uint64_t version = file->symbols[VERSION] ? (uint32_t)word_at(file, file->symbols[VERSION])
                       : file->symbols[NEW_IN_3_10] ? 0x030a00f0
                                                    : 0;
    if (!version || !file->symbols[RUNTIME] || !file->symbols[EVALUATOR] ||
        !file->symbols[CODE_TYPE]) {
        snprintf(binary->problem, sizeof binary->problem, "a Python without its symbols");
        return;
    }
    uint8_t major = (uint8_t)(version >> 24), minor = (uint8_t)(version >> 16);
    const struct python_layout *layout = major == 3 ? python_layout_of(minor) : NULL;
    const char *problem = problem_of(file, layout, version);
    if (problem || !layout) {
        snprintf(binary->problem, sizeof binary->problem, "Python %d.%d, %s", major, minor,
                 problem);
        return;
    }
    GElf_Phdr code = segment_at(file, file->symbols[EVALUATOR]);
    *binary =
        (struct python_binary){*layout,      file->symbols[RUNTIME],       file->symbols[EVALUATOR],
                               code.p_vaddr, code.p_vaddr + code.p_filesz, code.p_offset,
                               .problem = ""};
    if (!layout->runtime.first_interpreter)
        take_published_offsets(file, &binary->layout);
}

/* Every mapped file comes here, so libelf reads only the parts that are asked for. */
struct python_binary python_binary_in(int fd)
{
    struct python_binary binary = {0};
    elf_version(EV_CURRENT);
    struct file file = {fd, .elf = elf_begin(fd, ELF_C_READ, NULL)};
    if (file.elf && has_runtime_section(file.elf))
        describe(&file, &binary);
    elf_end(file.elf);
    return binary;
}
