/* Function bounds. An address gets a symbol's name only on evidence that it belongs to it. */
#include "module.h"

enum { MAX_SWEEP_SIZE = 8 << 20 }; /* bounds the disassembly that one lookup can trigger */

/* The range around an address in which no symbol or FDE starts or ends. */
static struct range gap_around(const struct module *module, struct symbol symbol, uint64_t address)
{
    const struct elf_section *section = elf_section_at(module->elf, address);
    if (!section)
        return (struct range){0};
    struct range gap = {.start = MAX(section->header.sh_addr, symbol.start),
                        .end = section->header.sh_addr + section->header.sh_size};
    ranges_narrow_gap(&module->symbols.ranges, address, &gap);
    if (module->frame_tables[EH_FRAME])
        ranges_narrow_gap(frame_table_functions(module->frame_tables[EH_FRAME]), address, &gap);
    return gap;
}

/* Requires module->loading. *routine is unchanged if the code cannot be read. */
static sp_error *find_routine(struct module *module, struct symbol symbol, uint64_t address,
                              struct range *routine)
{
    struct routines *routines = &module->routines;
    struct range gap = gap_around(module, symbol, address);
    if (gap.end && gap.end - gap.start <= MAX_SWEEP_SIZE &&
        !ranges_find(&routines->swept, address)) {
        SCOPED_MEMORY byte_vec code = {0};
        TRY(module_code_between(module, gap.start, gap.end, &code));
        if (address - gap.start < code.count)
            TRY(routines_sweep(routines, arch_of_machine(module->elf->header.e_machine),
                               bytes_of(&code), gap.start, gap.start == symbol.start));
    }
    const struct range *found = ranges_find(&routines->found, address);
    *routine = found ? *found : *routine;
    return NULL;
}

/* On entry, *function is the unsized symbol that precedes the address, if any. */
static sp_error *function_by_code(struct module *module, uint64_t address, struct symbol *function)
{
    const struct symbols *symbols = &module->symbols;
    /* In an unstripped file, the next function would have a symbol of its own. */
    bool is_credible = function->name && symbols->has_locals;
    if (is_credible && symbols_last_label(symbols, address).start <= function->start)
        return NULL;
    struct range routine = {0};
    pthread_mutex_lock(&module->loading);
    sp_error *error = find_routine(module, *function, address, &routine);
    pthread_mutex_unlock(&module->loading);
    TRY(error);
    struct symbol label = symbols_last_label(symbols, routine.start);
    if (routine.end && function->name && routine.start == function->start)
        function->end = routine.end;
    else if (routine.end && label.name && label.start == routine.start)
        *function = (struct symbol){routine.start, routine.end, .name = label.name};
    else if (!is_credible)
        *function = (struct symbol){.start = routine.start, .end = routine.end};
    return NULL;
}

sp_error *module_function(struct module *module, uint64_t address, struct symbol *function)
{
    TRY(module_symbol(module, address, function));
    if (!module->elf || (function->name && function->is_sized))
        return NULL;
    struct frame_table *table;
    TRY(module_frame_table(module, EH_FRAME, &table));
    const struct range *entry = frame_table_function(table, address);
    if (!entry)
        return function_by_code(module, address, function);
    if (function->name && entry->start <= function->start)
        return NULL;
    struct symbol label = symbols_last_label(&module->symbols, entry->start);
    *function = (struct symbol){entry->start, entry->end,
                                .name = label.start == entry->start ? label.name : NULL};
    return NULL;
}
