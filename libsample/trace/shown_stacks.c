#include "shown_stacks.h"

void shown_stacks_free(struct shown_stacks *shown)
{
    vec_free(&shown->list);
    tail_calls_free(&shown->tail_calls);
    vec_free(&shown->frames);
    arena_free(&shown->arena);
}

static uint32_t flags_of_frame(const struct site *site)
{
    if (!site || !site->code.rule)
        return 0;
    /* A fallback rule exists only if it was needed, so it is probably the one that was used. */
    const struct unwind_rule *rule = site->code.fallback_rule;
    if (!rule || rule->kind == RULE_NONE)
        rule = site->code.rule;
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
        added.flags |= site ? flags_of_frame(callee) : 0;
        TRY(tail_calls_restore(&shown->tail_calls, sites, callee, site, frames));
        bool is_truncated = id > SITE_TRUNCATION && id < BRACKETED_SITES;
        added.flags |= is_truncated ? (id - SITE_TRUNCATION) << FLAGS_TRUNCATION_SHIFT : 0;
        TRY(vec_push(frames, is_truncated ? SITE_TRUNCATED : id));
    }
    added.flags |= frames->count > stack.depth ? BY_TAIL_CALL : 0;
    if (added.flags) {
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

sp_error *stack_flags_to_labels(uint32_t flags, label_vec *labels)
{
    enum truncation_reason reason = flags >> FLAGS_TRUNCATION_SHIFT;
    const char *least_certain = flags & BY_FRAME_POINTER ? "frame-pointer"
                                : flags & BY_CODE        ? "code"
                                : flags & BY_TAIL_CALL   ? "tail-call"
                                                         : NULL;
    if (least_certain)
        TRY(vec_push(labels, (sp_label){.key = "callers", .text = least_certain}));
    return reason ? vec_push(labels,
                             (sp_label){.key = LABEL_CUT, .text = truncation_reason_name(reason)})
                  : NULL;
}
