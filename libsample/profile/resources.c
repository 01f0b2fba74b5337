#include "resources.h"

#include <ctype.h>
#include <math.h>

void resource_widen(struct text *name)
{
    const char *start = text_string(name), *end = NULL;
    size_t size = name->chars.count;
    if (*start == '/')
        end = memrchr(start, '/', size - (ends_with(start, "/*") ? strlen("/*") : 0));
    else if ((*start == '[' || isdigit((unsigned char)*start)) && !ends_with(start, "*"))
        end = strrchr(start, ':');
    text_truncate(name, end ? (size_t)(end + 1 - start) : 0);
    text_add(name, end ? "*" : RESOURCE_OTHER);
}

static sp_error *add(struct resource_set *set, const char *name, double weight, uint32_t *id)
{
    TRY(intern_string(&set->names, name, id));
    if (*id == set->items.count)
        TRY(vec_push(&set->items, (struct weighed_resource){.group = NO_ID}));
    set->items.items[*id].weight += weight;
    return NULL;
}

sp_error *resource_set_add(struct resource_set *set, const char *name, double weight)
{
    return add(set, name, fabs(weight), &(uint32_t){0});
}

/* A group is less deep than its members, so it is complete before it is judged itself. */
static size_t depth_of(const char *name)
{
    size_t depth = equal(name, RESOURCE_OTHER) ? 0 : ends_with(name, "*") ? 1 : 2;
    for (const char *at = name; *name == '/' && *at; at++)
        depth += *at == '/';
    return depth;
}

sp_error *resource_set_fold(struct resource_set *set, size_t limit)
{
    SCOPED_TEXT group = {0};
    double total = 0;
    size_t deepest = 0;
    for (size_t id = 0; set->items.count > limit && id < set->items.count; id++) {
        total += set->items.items[id].weight;
        deepest = MAX(deepest, depth_of(interned(&set->names, id)));
    }
    for (size_t depth = deepest; depth; depth--)
        for (size_t id = 0; id < set->items.count; id++) {
            struct weighed_resource item = set->items.items[id];
            if (item.group != NO_ID || item.weight * (double)limit > total ||
                depth_of(interned(&set->names, id)) != depth)
                continue;
            text_truncate(&group, 0);
            text_add(&group, interned(&set->names, id));
            resource_widen(&group);
            TRY(text_check(&group));
            TRY(add(set, text_string(&group), item.weight, &item.group));
            set->items.items[id] = item;
        }
    return NULL;
}

const char *resource_set_folded(const struct resource_set *set, const char *name)
{
    uint32_t id = interner_find(&set->names, name, strlen(name));
    while (set->items.items[id].group != NO_ID)
        id = set->items.items[id].group;
    return interned(&set->names, id);
}

void resource_set_free(struct resource_set *set)
{
    interner_free(&set->names);
    vec_free(&set->items);
}
