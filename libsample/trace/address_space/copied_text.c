#include "copied_text.h"

/* Several probes, because a few instructions may have been patched. */
enum { PROBES = 8, PROBE_SIZE = 64 };
enum { MAX_PAGE_SIZE = 1 << 16 };

/* Positive if the memory mostly equals the file, negative if it mostly differs, and 0 if it is
 * unknown. Zeros say nothing: a program may map the memory first, and fill it afterwards. */
static int compare_with_file(const struct origin *origin, uint32_t tid, struct region text,
                             uint64_t bias)
{
    static const uint8_t zeros[PROBE_SIZE];
    int balance = 0;
    for (uint64_t i = 0; origin->live && i < PROBES; i++) {
        uint8_t memory[PROBE_SIZE], buffer[PROBE_SIZE];
        uint64_t address = text.start + (text.end - text.start) / PROBES * i;
        struct bytes code = module_code(text.image->module, address - bias, buffer,
                                        (size_t)MIN(text.end - address, (uint64_t)PROBE_SIZE));
        size_t size =
            origin->host.read_memory(origin->host.context, tid, address, memory, code.size);
        if (size && memcmp(memory, zeros, size) != 0)
            balance += memcmp(memory, code.data, size) == 0 ? 1 : -1;
    }
    return balance;
}

/* The part of `anonymous` where a file that is loaded at `bias` has its code. */
static bool overlap_with_code(struct image *image, uint64_t bias, struct region anonymous,
                              struct region *text)
{
    vec_each (load, &image->module->elf->loads) {
        uint64_t start = bias + load->p_vaddr, first = MAX(start, anonymous.start);
        *text = (struct region){first, MIN(start + load->p_filesz, anonymous.end),
                                load->p_offset + (first - start), image};
        if (load->p_flags & PF_X && text->start < text->end)
            return true;
    }
    return false;
}

/* Segments may share a page of the file, so `known` can be a mapping of any that touch its first.
 */
static bool find_beside(const struct origin *origin, uint32_t tid, const struct region *known,
                        bool is_program, struct region anonymous, struct region *text)
{
    struct region candidate;
    int best = is_program ? -1 : 0;
    bool is_found = false;
    vec_each (load, &known->image->module->elf->loads) {
        uint64_t bias = known->start - known->offset + load->p_offset - load->p_vaddr;
        if (known->offset + MAX_PAGE_SIZE <= load->p_offset ||
            known->offset >= load->p_offset + load->p_filesz ||
            !overlap_with_code(known->image, bias, anonymous, &candidate))
            continue;
        /* Without a comparison, only a mapping of the code itself gives a certain bias. */
        int evidence = compare_with_file(origin, tid, candidate, bias);
        if (evidence > best &&
            (evidence || (load->p_flags & PF_X && known->end > anonymous.start))) {
            best = evidence;
            *text = candidate;
            is_found = true;
        }
    }
    return is_found;
}

bool find_copied_text(struct images *images, uint32_t tid, const struct region *known,
                      const struct image *program, struct region anonymous, struct region *text)
{
    if (!known)
        return false;
    bool is_program = known->image == program;
    if (is_program && known->end > anonymous.start)
        image_seek_file(images, known->image);
    return known->image->module->elf &&
           find_beside(images->origin, tid, known, is_program, anonymous, text);
}
