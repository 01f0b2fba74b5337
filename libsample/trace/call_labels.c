#include "call_labels.h"

#include "libsample/profile/conventions.h"

/* In memory, and as many groups again. Each may add an aggregate for every stack. */
enum { MAX_ADMITTED = 4096 };
enum { MAX_WRITTEN_PER_CALL = 100 };

static sp_error *admit(struct interner *admitted, const char *name, const char **result)
{
    SCOPED_TEXT group = {0};
    text_add(&group, name);
    for (size_t limit = MAX_ADMITTED;
         admitted->keys.count >= limit && !equal(text_string(&group), RESOURCE_OTHER) &&
         !group.failed && interner_find(admitted, text_string(&group), group.chars.count) == NO_ID;
         limit = 2 * (size_t)MAX_ADMITTED)
        resource_widen(&group);
    TRY(text_check(&group));
    return intern_copy(admitted, text_string(&group), result);
}

sp_error *call_labels_add(struct interner *admitted, struct label_sets *sets, struct bytes pairs,
                          uint32_t *set)
{
    for (struct cursor in = cursor_over(pairs, false); in.left;) {
        sp_label label = {.key = cursor_string(&in)};
        label.text = cursor_string(&in);
        if (equal(label.key, LABEL_RESOURCE))
            TRY(admit(admitted, label.text, &label.text));
        TRY(label_sets_add(sets, label, set));
    }
    return NULL;
}

/* The resource's label, or NULL. */
static sp_label *find_resource(const label_vec *labels, const char **call)
{
    sp_label *resource = NULL;
    *call = "";
    vec_each (label, labels) {
        *call = equal(label->key, LABEL_SYSCALL) ? label->text : *call;
        resource = equal(label->key, LABEL_RESOURCE) ? label : resource;
    }
    return resource;
}

sp_error *call_resources_fold(struct call_resources *resources, const struct aggregates *aggregates,
                              const struct label_sets *sets)
{
    SCOPED_MEMORY label_vec labels = {0};
    for (uint32_t id = 0; id < aggregates->sums.count; id++) {
        const struct aggregate_key *key = interned(&aggregates->keys, id);
        const char *call;
        uint32_t index;
        labels.count = 0;
        TRY(label_sets_list(sets, key->own_labels, &labels));
        const sp_label *resource = find_resource(&labels, &call);
        if (!resource)
            continue;
        TRY(intern_string(&resources->calls, call, &index));
        TRY(vec_extend_to(&resources->by_call, index + 1));
        TRY(resource_set_add(&resources->by_call.items[index], resource->text,
                             (double)aggregates->sums.items[id].weight));
    }
    vec_each (set, &resources->by_call)
        TRY(resource_set_fold(set, MAX_WRITTEN_PER_CALL));
    return NULL;
}

void call_resources_apply(const struct call_resources *resources, label_vec *labels)
{
    const char *call;
    sp_label *resource = find_resource(labels, &call);
    if (resource)
        resource->text = resource_set_folded(
            &resources->by_call.items[interner_find(&resources->calls, call, strlen(call))],
            resource->text);
}

void call_resources_free(struct call_resources *resources)
{
    vec_each (set, &resources->by_call)
        resource_set_free(set);
    vec_free(&resources->by_call);
    interner_free(&resources->calls);
}

static const char *call_of_function(const char *name)
{
    /* A few entry points are named after the version of the call that they replaced. */
    static const char *const prefixes[] = {"__x64_sys_", "__arm64_sys_", "__do_sys_", "ksys_"},
                             *const renamed[][2] = {
                                 {"newstat", "stat"},        {"newlstat", "lstat"},
                                 {"newfstat", "fstat"},      {"newuname", "uname"},
                                 {"sendfile64", "sendfile"}, {"mmap_pgoff", "mmap"}};
    if (equal(name, "asm_exc_page_fault") || equal(name, "el0_da") || equal(name, "el0_ia"))
        return CALL_PAGE_FAULT;
    const char *call = NULL;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        call = starts_with(name, prefixes[i]) ? name + strlen(prefixes[i]) : call;
    for (size_t i = 0; call && i < COUNT_OF(renamed); i++)
        call = equal(call, renamed[i][0]) ? renamed[i][1] : call;
    return call;
}

/* The outermost one counts: a fault in a call is part of that call. */
const char *call_in_kernel_frames(const struct stack_table *stacks, uint32_t stack)
{
    struct site_list sites = stack_sites(stacks, stack);
    const char *call = NULL;
    for (size_t i = 0; i < sites.depth; i++) {
        const struct site *site = stacks->sites->list.items[sites.ids[i]];
        if (!site || site->image->module->kind != MODULE_KERNEL)
            break;
        if (site->frame_count)
            call = call_of_function(site->frames[site->frame_count - 1].system_name) ?: call;
    }
    return call;
}
