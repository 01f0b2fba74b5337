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

static const struct node *find(const struct label_sets *sets, uint32_t set, const char *key)
{
    if (set == NO_LABELS)
        return NULL;
    const struct node *node = interned(&sets->nodes, set - 1);
    return equal(interned(&sets->texts, node->key), key) ? node : find(sets, node->parent, key);
}

bool label_sets_has(const struct label_sets *sets, uint32_t set, const char *key)
{
    return find(sets, set, key);
}

int64_t label_sets_number(const struct label_sets *sets, uint32_t set, const char *key)
{
    const struct node *node = find(sets, set, key);
    return node ? node->number : 0;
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
