#include "runtime_data.h"

uint64_t go_header_word(const struct elf_file *file, struct bytes table, enum go_header_word word)
{
    struct cursor in = cursor_at(table, 8 + (uint64_t)word * file->word_size, file->big_endian);
    return cursor_uint(&in, file->word_size);
}

/* moduledata starts with a pointer to the table, and one to the table's names. */
static bool is_moduledata(const struct elf_file *file, uint64_t first, uint64_t second)
{
    enum { MAX_HEADER_SIZE = 256 };
    if (second <= first || second - first > MAX_HEADER_SIZE)
        return false;
    struct bytes table = elf_bytes_at(file, first);
    struct cursor in = cursor_over(table, file->big_endian);
    uint32_t magic = cursor_u32(&in);
    return (magic == GO_1_18_MAGIC || magic == GO_1_20_MAGIC) &&
           go_header_word(file, table, GO_NAMES) == second - first;
}

static bool find_in_data(const struct elf_file *file, const GElf_Phdr *segment,
                         struct go_runtime_data *data)
{
    struct cursor in = cursor_over(elf_bytes_at(file, segment->p_vaddr), file->big_endian);
    cursor_take(&in, -segment->p_vaddr % file->word_size);
    for (uint64_t previous = 0; in.left >= file->word_size;) {
        uint64_t word = cursor_uint(&in, file->word_size);
        if (is_moduledata(file, previous, word)) {
            data->table = previous;
            for (size_t i = 2; i < GO_RECORD_WORDS; i++)
                data->record[i] = cursor_uint(&in, file->word_size);
            return true;
        }
        previous = word;
    }
    return false;
}

struct relocation {
    uint64_t address, addend;
};

static struct relocation read_relocation(const struct elf_file *file, struct cursor *in)
{
    uint64_t address = cursor_uint(in, file->word_size);
    cursor_take(in, file->word_size);
    return (struct relocation){address, cursor_uint(in, file->word_size)};
}

/* In a position-independent file, some linkers store a pointer's value only in its relocation. */
static bool find_in_relocations(const struct elf_file *file, struct bytes relocations,
                                struct go_runtime_data *data)
{
    struct cursor in = cursor_over(relocations, file->big_endian);
    struct relocation first = {0};
    for (;;) {
        struct relocation second = read_relocation(file, &in);
        if (in.failed)
            return false;
        if (second.address == first.address + file->word_size &&
            is_moduledata(file, first.addend, second.addend))
            break;
        first = second;
    }
    data->table = first.addend;
    for (in = cursor_over(relocations, file->big_endian); in.left;) {
        struct relocation entry = read_relocation(file, &in);
        uint64_t position = (entry.address - first.address) / file->word_size;
        if (position < GO_RECORD_WORDS)
            data->record[position] = entry.addend;
    }
    return true;
}

/* Only some linkers give the pclntab its own section, so search for moduledata instead. */
struct go_runtime_data go_runtime_data_of(const struct elf_file *file)
{
    struct go_runtime_data data = {0};
    for (size_t i = file->loads.count; i-- > 0;)
        if (file->loads.items[i].p_flags & PF_W && find_in_data(file, &file->loads.items[i], &data))
            return data;
    vec_each (section, &file->sections)
        if (section->header.sh_type == SHT_RELA &&
            find_in_relocations(file, section->stored, &data))
            break;
    return data;
}
