#include "label_sets.h"

struct node {
    uint32_t parent, key, text, unit;
    int64_t number;
};

void label_sets_free(struct label_sets *sets)
{
    interner_free(&sets->texts);
    interner_free(&sets->nodes);
}

sp_error *label_sets_add(struct label_sets *sets, sp_label label, uint32_t *set)
{
    struct node node = {.parent = *set, .number = label.number};
    TRY(intern_string(&sets->texts, label.key, &node.key));
    TRY(intern_string(&sets->texts, label.text, &node.text));
    TRY(intern_string(&sets->texts, label.unit, &node.unit));
    uint32_t id;
    TRY(intern(&sets->nodes, &node, sizeof node, &id));
    *set = id + 1;
    return NULL;
}

sp_error *label_sets_add_pairs(struct label_sets *sets, struct bytes pairs, uint32_t *set)
{
    for (struct cursor in = cursor_over(pairs, false); in.left;) {
        sp_label label = {.key = cursor_string(&in)};
        label.text = cursor_string(&in);
        TRY(label_sets_add(sets, label, set));
    }
    return NULL;
}

int64_t label_sets_number(const struct label_sets *sets, uint32_t set, const char *key)
{
    if (set == NO_LABELS)
        return 0;
    const struct node *node = interned(&sets->nodes, set - 1);
    return equal(interned(&sets->texts, node->key), key)
               ? node->number
               : label_sets_number(sets, node->parent, key);
}

sp_error *label_sets_list(const struct label_sets *sets, uint32_t set, label_vec *labels)
{
    if (set == NO_LABELS)
        return NULL;
    const struct node *node = interned(&sets->nodes, set - 1);
    TRY(label_sets_list(sets, node->parent, labels));
    return vec_push(labels, (sp_label){interned(&sets->texts, node->key),
                                       interned(&sets->texts, node->text), node->number,
                                       interned(&sets->texts, node->unit)});
}
