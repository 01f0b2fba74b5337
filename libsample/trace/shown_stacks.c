#include "shown_stacks.h"

void shown_stacks_free(struct shown_stacks *shown)
{
    vec_free(&shown->list);
    tail_calls_free(&shown->tail_calls);
    vec_free(&shown->frames);
    arena_free(&shown->arena);
}

static uint32_t marks_of_step(const struct site *site)
{
    if (!site || !site->code.rule)
        return 0;
    /* Where it was needed at all, it is likely to be the one that served. */
    const struct unwind_rule *second = site->code.second_rule,
                             *rule = second && second->kind != RULE_NONE ? second : site->code.rule;
    return rule->kind == RULE_CODE || rule->kind == RULE_JUMP        ? BY_CODE
           : rule->kind == RULE_ASSUMED || rule->kind == RULE_SWITCH ? BY_FRAME_POINTER
                                                                     : 0;
}

static sp_error *add_stack(struct shown_stacks *shown, struct sites *sites, struct site_list stack)
{
    struct shown_stack added = {stack.ids, (uint32_t)stack.depth, 0};
    id_vec *frames = &shown->frames;
    frames->count = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        uint32_t id = stack.ids[i];
        struct site *callee = i ? sites->list.items[stack.ids[i - 1]] : NULL,
                    *site = sites->list.items[id];
        added.marks |= site ? marks_of_step(callee) : 0;
        TRY(tail_calls_restore(&shown->tail_calls, sites, callee, site, frames));
        bool is_cut = id > SITE_CUT && id < BRACKETED_SITES;
        added.marks |= is_cut ? (id - SITE_CUT) << MARKS_CUT_SHIFT : 0;
        TRY(vec_push(frames, is_cut ? SITE_TRUNCATED : id));
    }
    added.marks |= frames->count > stack.depth ? BY_TAIL_CALL : 0;
    if (added.marks) {
        added.depth = (uint32_t)frames->count;
        TRY(allocated(added.ids = arena_copy(&shown->arena, frames->items,
                                             frames->count * sizeof *frames->items)));
    }
    return vec_push(&shown->list, added);
}

sp_error *shown_stacks_update(struct shown_stacks *shown, struct stack_table *table)
{
    while (shown->list.count < table->distinct.keys.count)
        TRY(add_stack(shown, table->sites, stack_sites(table, (uint32_t)shown->list.count)));
    return NULL;
}

sp_error *marks_list_labels(uint32_t marks, label_vec *labels)
{
    enum stack_cut cut = marks >> MARKS_CUT_SHIFT;
    const char *least_sure = marks & BY_FRAME_POINTER ? "frame-pointer"
                             : marks & BY_CODE        ? "code"
                             : marks & BY_TAIL_CALL   ? "tail-call"
                                                      : NULL;
    if (least_sure)
        TRY(vec_push(labels, (sp_label){.key = "callers", .text = least_sure}));
    return cut ? vec_push(labels, (sp_label){.key = LABEL_CUT, .text = stack_cut_name(cut)}) : NULL;
}
