#include "frame_table.h"

#include "session.h"

struct frame_table {
    struct session session;
    bool is_eh_frame;
    Dwarf_Cie *cies; /* NULL while the entries are not listed */
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, fde_count;
    range_vec functions; /* value: an index into `fdes` */
};

static bool list_entries(struct frame_table *table)
{
    __auto_type list = table->is_eh_frame ? dwarf_get_fde_list_eh : dwarf_get_fde_list;
    if (!table->cies && list(table->session.debug, &table->cies, &table->cie_count, &table->fdes,
                             &table->fde_count, NULL) != DW_DLV_OK)
        table->cies = NULL;
    return table->cies;
}

static void drop_entries(struct frame_table *table)
{
    if (table->cies)
        dwarf_dealloc_fde_cie_list(table->session.debug, table->cies, table->cie_count, table->fdes,
                                   table->fde_count);
    table->cies = NULL;
}

static sp_error *read_functions(struct frame_table *table)
{
    Dwarf_Debug debug = table->session.debug;
    const struct arch *arch = arch_of_machine(table->session.file->header.e_machine);
    dwarf_set_frame_rule_table_size(debug, arch ? arch->described_registers : UINT8_MAX);
    dwarf_set_frame_rule_initial_value(debug, DW_FRAME_SAME_VAL);
    if (!list_entries(table))
        return NULL;
    for (Dwarf_Signed i = 0; i < table->fde_count; i++) {
        Dwarf_Addr start;
        Dwarf_Unsigned size;
        if (dwarf_get_fde_range(table->fdes[i], &start, &size, NULL, NULL, NULL, NULL, NULL,
                                NULL) == DW_DLV_OK &&
            elf_is_code(table->session.file, start))
            TRY(vec_push(&table->functions, (struct range){start, start + size, (uint64_t)i, 0}));
    }
    ranges_sort(&table->functions);
    /* They take ten times the memory of the ranges, and the index usually gives all the rules. */
    if (table->is_eh_frame && elf_section_named(table->session.file, ".eh_frame_hdr"))
        drop_entries(table);
    return NULL;
}

sp_error *frame_table_open(struct elf_file *file, const char *section, struct frame_table **table)
{
    TRY(allocate(*table, 1));
    struct session *session = &(*table)->session;
    session->file = file;
    (*table)->is_eh_frame = equal(section, ".eh_frame");
    session_expose(session, section);
    if (equal(section, ".debug_frame")) {
        /* libdwarf reports no debug data for .debug_frame alone, so expose it as .eh_frame too. */
        session->sections[++session->section_count] = session->sections[1];
        session->sections[session->section_count].name = ".eh_frame";
    }
    return session_open(session) ? read_functions(*table) : NULL;
}

void frame_table_free(struct frame_table *table)
{
    if (!table)
        return;
    drop_entries(table);
    session_close(&table->session);
    vec_free(&table->functions);
    free(table);
}

const char *frame_table_error(const struct frame_table *table)
{
    return table ? table->session.damage : "";
}

const range_vec *frame_table_functions(const struct frame_table *table)
{
    return &table->functions;
}

const struct range *frame_table_function(const struct frame_table *table, uint64_t address)
{
    return table ? ranges_find(&table->functions, address) : NULL;
}

static bool is_signal_frame(Dwarf_Fde fde)
{
    Dwarf_Cie cie;
    Dwarf_Unsigned size;
    char *augmentation = NULL;
    return dwarf_get_cie_of_fde(fde, &cie, NULL) == DW_DLV_OK &&
           dwarf_get_cie_info_b(cie, &size, NULL, &augmentation, NULL, NULL, NULL, NULL, NULL, NULL,
                                NULL) == DW_DLV_OK &&
           augmentation && strchr(augmentation, 'S');
}

static struct register_rule convert_rule(const Dwarf_Regtable_Entry3 *entry, uint8_t number)
{
    struct register_rule reg = {.number = number, .offset = (int32_t)rule_offset(entry)};
    if (entry->dw_value_type == DW_EXPR_EXPRESSION ||
        entry->dw_value_type == DW_EXPR_VAL_EXPRESSION) {
        struct bytes code = rule_expression(entry);
        reg.kind = entry->dw_value_type == DW_EXPR_EXPRESSION ? CFI_EXPRESSION : CFI_VAL_EXPRESSION;
        reg.expression = code.data;
        reg.expression_size = code.data ? (int32_t)MIN(code.size, (size_t)INT32_MAX) : 0;
    } else if (entry->dw_value_type == DW_EXPR_VAL_OFFSET) {
        reg.kind = CFI_VAL_OFFSET;
    } else if (entry->dw_regnum == DW_FRAME_UNDEFINED_VAL) {
        reg.kind = CFI_UNDEFINED;
    } else if (entry->dw_offset_relevant) {
        reg.kind = CFI_OFFSET;
    } else {
        reg.kind = CFI_REGISTER;
        reg.source_register = entry->dw_regnum;
    }
    return reg;
}

bool frame_table_rule(struct frame_table *table, const struct arch *arch, uint64_t address,
                      struct unwind_rule *rule)
{
    const struct range *function = frame_table_function(table, address);
    Dwarf_Regtable_Entry3 entries[MAX_REGISTERS] = {0};
    Dwarf_Regtable3 row = {.rt3_reg_table_size = MAX_REGISTERS, .rt3_rules = entries};
    Dwarf_Addr row_address;
    if (!function || !list_entries(table) || function->value >= (uint64_t)table->fde_count ||
        dwarf_get_fde_info_for_all_regs3(table->fdes[function->value], address, &row, &row_address,
                                         NULL) != DW_DLV_OK)
        return false;
    *rule = (struct unwind_rule){.kind = RULE_TABLE,
                                 .signal_frame = is_signal_frame(table->fdes[function->value])};
    rule->cfa =
        convert_rule(&row.rt3_cfa_rule, (uint8_t)MIN(row.rt3_cfa_rule.dw_regnum, MAX_REGISTERS));
    if (rule->cfa.kind == CFI_EXPRESSION)
        rule->cfa.kind = CFI_VAL_EXPRESSION;
    for (uint8_t i = 0; i < arch->register_count; i++) {
        if (entries[i].dw_value_type == DW_EXPR_OFFSET && entries[i].dw_regnum == DW_FRAME_SAME_VAL)
            continue;
        struct register_rule reg = convert_rule(&entries[i], i);
        rule->regs[rule->reg_count++] = reg;
        if (i == arch->return_column && reg.kind == CFI_UNDEFINED)
            rule->kind = RULE_OUTERMOST;
    }
    return true;
}
