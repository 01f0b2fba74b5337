#include "renewal.h"

struct renewal {
    struct processes *processes;
    struct stack_table *stacks;
    struct collection *collection;
    struct interner old_stacks, old_names;
    struct label_sets old_labels;
    label_vec labels;
};

static void renewal_free(struct renewal *renewal)
{
    interner_free(&renewal->old_stacks);
    interner_free(&renewal->old_names);
    label_sets_free(&renewal->old_labels);
    vec_free(&renewal->labels);
}

static sp_error *reintern_stack(struct renewal *renewal, uint32_t *stack)
{
    if (*stack == NO_ID)
        return NULL;
    const struct interned *sites = &renewal->old_stacks.keys.items[*stack];
    id_vec *frames = &renewal->stacks->frames;
    frames->count = 0;
    TRY(vec_append(frames, sites->data, sites->size / sizeof *stack));
    vec_each (site, frames)
        TRY(collection_keep(renewal->collection, renewal->stacks->sites, site));
    return intern(&renewal->stacks->distinct, frames->items, sites->size, stack);
}

static sp_error *reintern_labels(struct renewal *renewal, uint32_t *set)
{
    renewal->labels.count = 0;
    TRY(label_sets_list(&renewal->old_labels, *set, &renewal->labels));
    *set = NO_LABELS;
    vec_each (label, &renewal->labels)
        TRY(label_sets_add(renewal->processes->label_sets, *label, set));
    return NULL;
}

static sp_error *reintern_name(struct renewal *renewal, const char **name)
{
    return *name ? intern_copy(&renewal->processes->names, *name, name) : NULL;
}

static sp_error *reintern_key(struct renewal *renewal, struct aggregate_key *key)
{
    key->call_tag = NO_CALL_TAG;
    TRY(reintern_stack(renewal, &key->stack));
    TRY(reintern_labels(renewal, &key->thread_labels));
    return reintern_labels(renewal, &key->own_labels);
}

static sp_error *reintern_account(struct renewal *renewal, struct account *account)
{
    TRY(reintern_stack(renewal, &account->last_stack));
    TRY(reintern_labels(renewal, &account->labels));
    return reintern_key(renewal, &account->wait.key);
}

sp_error *renew(struct ledger *ledger, struct processes *processes, struct history *history,
                struct heap *heap, struct collection *collection)
{
    struct stack_table *stacks = ledger->context.stacks;
    SCOPED(renewal_free)
    struct renewal renewal = {processes,        stacks,
                              collection,       stacks->distinct,
                              processes->names, .old_labels = *processes->label_sets};
    stacks->distinct = processes->names = (struct interner){0};
    *processes->label_sets = (struct label_sets){0};
    stacks->assumed = stacks->cut_at_red_zone = 0;
    ledger_reset(ledger);
    TRY(stack_table_init(stacks, stacks->sites));
    vec_each (process, &processes->by_pid)
        TRY(reintern_name(&renewal, &process->command));
    vec_each (thread, &processes->threads) {
        thread->labels = NO_ID;
        TRY(reintern_name(&renewal, &thread->name));
        TRY(reintern_stack(&renewal, &thread->last_stack));
    }
    vec_each (account, &ledger->accounts)
        TRY(reintern_account(&renewal, account));
    vec_each (process, &heap->processes)
        vec_each (block, &process->blocks)
            TRY(reintern_key(&renewal, &block->key));
    vec_each (thread, &history->threads)
        vec_each (wait, &thread->waits)
            TRY(reintern_key(&renewal, &wait->key));
    return collection_finish(collection, stacks, processes);
}
