#include "label_sets.h"

struct link {
    uint32_t shorter, key, text, unit;
    int64_t number;
};

void label_sets_free(struct label_sets *sets)
{
    interner_free(&sets->texts);
    interner_free(&sets->links);
}

sp_error *label_sets_add(struct label_sets *sets, sp_label label, uint32_t *set)
{
    struct link link = {.shorter = *set, .number = label.number};
    TRY(intern_string(&sets->texts, label.key, &link.key));
    TRY(intern_string(&sets->texts, label.text, &link.text));
    TRY(intern_string(&sets->texts, label.unit, &link.unit));
    uint32_t id;
    TRY(intern(&sets->links, &link, sizeof link, &id));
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

sp_error *label_sets_list(const struct label_sets *sets, uint32_t set, label_vec *labels)
{
    if (set == NO_LABELS)
        return NULL;
    const struct link *link = interned(&sets->links, set - 1);
    TRY(label_sets_list(sets, link->shorter, labels));
    return vec_push(labels, (sp_label){interned(&sets->texts, link->key),
                                       interned(&sets->texts, link->text), link->number,
                                       interned(&sets->texts, link->unit)});
}
