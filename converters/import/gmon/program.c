/* A gmon.out has no program name or build id, so candidates are checked against its addresses. */
#include "gmon.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <unistd.h>

enum { RANGE_ROUNDING = 16, MIN_PAGE_SIZE = 4096, MAX_X86_CALL = 6 };

static bool is_near(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b) < RANGE_ROUNDING;
}

/* glibc subtracts a PIE's load address; older versions and other C libraries do not. */
static uint64_t find_bias(const struct gmon *gmon, const struct elf_file *elf)
{
    if (elf->header.e_type != ET_DYN || gmon->low < elf->code_end)
        return 0;
    uint64_t bias = (gmon->high - elf->code_end + MIN_PAGE_SIZE / 2) & -(uint64_t)MIN_PAGE_SIZE;
    return bias <= gmon->low ? bias : 0;
}

/* Start-up code profiles everything up to etext; monstartup() may be given a part instead. */
static bool range_matches(const struct gmon *gmon, const struct gmon_program *program)
{
    const struct elf_file *elf = program->module->elf;
    uint64_t low = gmon->low - program->bias, high = gmon->high - program->bias;
    /* gold puts etext after the read-only data that shares the code's segment. */
    const GElf_Phdr *segment = elf_segment_at(elf, elf->code_start);
    if (is_near(high, elf->code_end) ||
        (segment && is_near(high, segment->p_vaddr + segment->p_memsz)))
        return true;
    return !program->bias && low > elf->code_start && !is_near(low, elf->header.e_entry) &&
           high <= elf->code_end;
}

/* Accepts only the three instruction forms that compilers use to call mcount, since accepting any
 * call would let more wrong programs pass. Always true on architectures other than x86. */
static bool may_follow_mcount(struct module *module, uint64_t address)
{
    const struct elf_file *elf = module->elf;
    if (elf->header.e_machine != EM_X86_64 && elf->header.e_machine != EM_386)
        return true;
    uint8_t room[MAX_X86_CALL];
    struct bytes code = module_code(module, address - MAX_X86_CALL, room, sizeof room);
    if (code.size < MAX_X86_CALL)
        return false;
    bool is_direct = code.data[1] == 0xe8;
    bool through_memory = code.data[0] == 0xff && (code.data[1] & 0x38) == 0x10;
    bool through_register = code.data[4] == 0xff && (code.data[5] & 0xf8) == 0xd0;
    return is_direct || through_memory || through_register;
}

static sp_error *check_arcs(const struct gmon *gmon, const struct gmon_program *program)
{
    const struct elf_file *elf = program->module->elf;
    size_t inside = 0, mismatches = 0;
    vec_each (arc, &gmon->arcs) {
        uint64_t entry = arc->entry - program->bias;
        if (!elf_is_code(elf, entry))
            continue; /* a shared library may be built with -pg too */
        struct symbol function;
        TRY(module_function(program->module, entry, &function));
        inside++;
        mismatches += function.start != entry && !may_follow_mcount(program->module, entry);
    }
    if (!inside && !gmon->histograms.count)
        mismatches = gmon->arcs.count;
    return mismatches
               ? error_argument("%zu of %zu recorded calls do not lead to a function's entry",
                                mismatches, gmon->arcs.count)
               : NULL;
}

static sp_error *check_match(const struct gmon *gmon, struct gmon_program *program)
{
    const struct elf_file *elf = program->module->elf;
    if (elf->word_size != gmon->word_size || elf->big_endian != gmon->big_endian)
        return error_argument("its word size or byte order differs");
    program->bias = find_bias(gmon, elf);
    if (gmon->histograms.count && !range_matches(gmon, program))
        return error_argument("its code ends at 0x%" PRIx64 ", and the histogram at 0x%" PRIx64,
                              elf->code_end, gmon->high);
    return check_arcs(gmon, program);
}

/* Appends the reason for rejecting a candidate to `reasons`. */
static sp_error *try_program(const struct conversion *conversion, const struct gmon *gmon,
                             const char *path, struct gmon_program *program, struct text *reasons)
{
    char absolute[PATH_MAX];
    SCOPED(module_release) struct module *module = NULL;
    TRY(module_new(MODULE_FILE, realpath(path, absolute) ? absolute : path, "",
                   &conversion->options->paths, &module));
    struct elf_file *elf = NULL;
    struct gmon_program candidate = {.module = module};
    sp_error *error = elf_file_open(module->path, &elf);
    if (!error) {
        module_attach(module, elf);
        error = check_match(gmon, &candidate);
    }
    if (!error) {
        *program = (struct gmon_program){TAKE(module), candidate.bias};
        return NULL;
    }
    if (sp_error_kind_of(error) == SP_ERROR_MEMORY)
        return error;
    text_printf(reasons, "%s does not match this profile (%s); ", path, sp_error_message(error));
    sp_error_free(error);
    return text_check(reasons);
}

sp_error *gmon_find_program(const struct conversion *conversion, const struct gmon *gmon,
                            sp_profile *profile, struct gmon_program *program)
{
    const char *advice = search_advice(&conversion->options->paths, "gmon-program");
    const string_vec *named = &conversion->options->paths.binaries;
    SCOPED_TEXT reasons = {0};
    for (size_t i = 0; i < named->count && !program->module; i++)
        TRY(try_program(conversion, gmon, named->items[i], program, &reasons));
    if (named->count)
        return program->module ? NULL : error_argument("%s%s", text_string(&reasons), advice);

    char beside[PATH_MAX];
    int folder = folder_length(conversion->name);
    if (folder && path_format(beside, "%.*sa.out", folder, conversion->name) &&
        access(beside, F_OK) == 0)
        TRY(try_program(conversion, gmon, beside, program, &reasons));
    if (!program->module && access("a.out", F_OK) == 0)
        TRY(try_program(conversion, gmon, "a.out", program, &reasons));
    return program->module ? NULL
                           : warning_add(profile, conversion->run.text, "binary",
                                         "functions are shown as addresses: %s%s",
                                         text_string(&reasons), advice);
}
