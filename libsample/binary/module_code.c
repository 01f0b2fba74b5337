#include "module.h"

struct code_copy {
    struct bytes code;
    uint8_t *buffer;
};

static sp_error *copy_code(void *context)
{
    const struct code_copy *copy = context;
    memcpy(copy->buffer, copy->code.data, copy->code.size);
    return NULL;
}

struct bytes module_code(struct module *module, uint64_t address, uint8_t *buffer, size_t size)
{
    struct code_copy copy = {elf_bytes_at(module->elf, address), buffer};
    copy.code.size = MIN(copy.code.size, size);
    if (!copy.code.size || file_watch_saw_change(&module->elf->watch))
        return (struct bytes){0};
    succeeded(part_read(module, PART_IMAGE, copy_code, &copy));
    return (struct bytes){buffer,
                          part_is_intact(module, PART_IMAGE, module->elf) ? copy.code.size : 0};
}

sp_error *module_code_between(struct module *module, uint64_t start, uint64_t end, byte_vec *code)
{
    size_t size = (size_t)MIN(elf_bytes_at(module->elf, start).size, end - start);
    TRY(vec_reserve(code, size));
    code->count = module_code(module, start, code->items, size).size;
    return NULL;
}

struct rule_query {
    struct module *module;
    struct frame_table *table; /* NULL for the index */
    const struct arch *arch;
    uint64_t address;
    struct unwind_rule *rule;
    bool found;
};

static sp_error *copy_expression(struct arena *arena, struct register_rule *reg)
{
    if (!reg->expression)
        return NULL;
    size_t size = (size_t)reg->expression_size;
    return allocated(reg->expression = arena_copy(arena, reg->expression, size));
}

static sp_error *read_rule(void *context)
{
    struct rule_query *query = context;
    struct module *module = query->module;
    struct unwind_rule *rule = query->rule;
    query->found = query->table
                       ? frame_table_rule(query->table, query->arch, query->address, rule)
                       : frame_index_rule(&module->frame_index, query->arch, query->address, rule);
    if (!query->found)
        return NULL;
    for (size_t i = 0; i < rule->reg_count; i++)
        TRY(copy_expression(&module->expressions, &rule->regs[i]));
    return copy_expression(&module->expressions, &rule->cfa);
}

static sp_error *read_go_rule(void *context)
{
    struct rule_query *query = context;
    query->found =
        go_table_rule(&query->module->go_table, query->arch, query->address, query->rule);
    return NULL;
}

sp_error *module_rule(struct module *module, const struct arch *arch, uint64_t address,
                      struct unwind_rule *rule, bool *found)
{
    struct rule_query query = {module, NULL, arch, address, rule, false};
    if (!file_watch_saw_change(&module->elf->watch))
        TRY(part_read(module, PART_IMAGE, read_rule, &query));
    bool is_reliable = part_is_intact(module, PART_IMAGE, module->elf);
    for (size_t i = 0; is_reliable && !query.found && i < COUNT_OF(module->frame_tables); i++) {
        TRY(module_frame_table(module, i, &query.table));
        struct elf_file *file = module->frame_files[i];
        if (query.table && part_is_intact(module, PART_FRAME_TABLES, file))
            TRY(part_read(module, PART_FRAME_TABLES, read_rule, &query));
        is_reliable = part_is_intact(module, PART_FRAME_TABLES, file);
    }
    if (is_reliable && !query.found && module->is_go) {
        TRY(part_read(module, PART_IMAGE, read_go_rule, &query));
        is_reliable = part_is_intact(module, PART_IMAGE, module->elf);
    }
    *found = query.found || !is_reliable;
    if (!is_reliable)
        *rule = (struct unwind_rule){.kind = RULE_NONE};
    return NULL;
}
