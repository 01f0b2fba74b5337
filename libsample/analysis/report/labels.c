#include "labels.h"

#include "libsample/profile/conventions.h"

#include <stdio.h>

static int compare_groups(const void *left, const void *right)
{
    const struct label_group *a = left, *b = right;
    return a->total != b->total ? COMPARE(llabs(b->total), llabs(a->total))
                                : strcmp(a->value, b->value);
}

sp_error *find_label_keys(const struct selection *selection, struct interner *keys)
{
    struct id_list sets = selected_labels(selection);
    for (size_t set = 0; set < sets.count; set++)
        for (size_t i = 0; i < sp_labels_size(selection->profile, id_at(sets, set)); i++)
            TRY(intern_string(keys, sp_labels_get(selection->profile, id_at(sets, set), i).key,
                              &(uint32_t){0}));
    return NULL;
}

sp_error *list_label_keys(const struct selection *selection, struct text *list)
{
    SCOPED(interner_free) struct interner keys = {0};
    TRY(find_label_keys(selection, &keys));
    for (size_t i = 0; i < keys.keys.count; i++)
        text_printf(list, "%s%s", i ? ", " : "", (const char *)interned(&keys, i));
    text_add(list, keys.keys.count ? "" : "none");
    return text_check(list);
}

size_t state_index(const char *state)
{
    static const char *const names[STATE_NAME_COUNT] = {STATE_NAMES};
    size_t index = 0;
    while (index + 1 < STATE_NAME_COUNT && !equal(state, names[index]))
        index++;
    return index;
}

static sp_error *add_to_group(struct label_groups *groups, const sp_profile *profile,
                              sp_labels_id set, sp_label label, int64_t total)
{
    const char *name = label_find(profile, set, "comm").text,
               *state = label_find(profile, set, "state").text;
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, label.number);
    uint32_t id;
    TRY(intern_string(&groups->values,
                      !label.key    ? NO_LABEL
                      : *label.text ? label.text
                                    : number,
                      &id));
    TRY(vec_extend_to(&groups->rows, id + 1));
    struct label_group *group = &groups->rows.items[id];
    group->value = interned(&groups->values, id);
    group->key = label.key;
    group->is_number = label.key && !*label.text;
    group->total += total;
    group->by_state[state_index(state)] += total;
    groups->has_states |= *state && !equal(state, "running");
    if (!group->name || total > group->name_total) {
        group->name = name;
        group->name_total = total;
    }
    return NULL;
}

/* A process is named after its main thread, even if that thread was idle or is filtered out. */
static sp_error *name_processes(const sp_profile *profile, const int64_t *totals,
                                struct label_groups *groups)
{
    vec_each (group, &groups->rows)
        group->name_total = INT64_MIN;
    for (sp_labels_id set = 0; set < sp_profile_labels_count(profile); set++) {
        sp_label pid = label_find(profile, set, "pid"), tid = label_find(profile, set, "tid");
        const char *name = label_find(profile, set, "comm").text,
                   *command = label_find(profile, set, LABEL_COMMAND).text;
        char number[24];
        int size = snprintf(number, sizeof number, "%" PRId64, pid.number);
        uint32_t id = pid.key ? interner_find(&groups->values, number, (size_t)size) : NO_ID;
        if (id == NO_ID)
            continue;
        struct label_group *group = &groups->rows.items[id];
        if (tid.key && tid.number == pid.number && *name && totals[set] > group->name_total) {
            group->name = name;
            group->name_total = totals[set];
        } else if (*command && group->name_total == INT64_MIN) {
            SCOPED_MEMORY char *program = strndup(command, strcspn(command, " "));
            TRY(allocated(program));
            TRY(intern_copy(&groups->names, base_name(program), &group->name));
        }
    }
    return NULL;
}

sp_error *labels_query(const struct stacks *stacks, const char *key, struct label_groups *groups)
{
    const sp_profile *profile = stacks->profile;
    SCOPED_MEMORY int64_t *totals = NULL;
    TRY(allocate(totals, sp_profile_labels_count(profile)));
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        totals[sample.labels] += sample.values[stacks->metric];
    }
    const char *alias = equal(key, "thread") ? "tid" : equal(key, "process") ? "pid" : key;
    bool exists = false;
    struct id_list sets = selected_labels(&stacks->selection);
    for (size_t i = 0; i < sets.count; i++) {
        sp_labels_id set = id_at(sets, i);
        sp_label label = label_find(profile, set, key);
        label = label.key ? label : label_find(profile, set, alias);
        exists |= label.key != NULL;
        if (totals[set])
            TRY(add_to_group(groups, profile, set, label, totals[set]));
    }
    if (!exists) {
        SCOPED_TEXT keys = {0};
        TRY(list_label_keys(&stacks->selection, &keys));
        return error_argument("no sample has the label '%s'; the labels are: %s", key,
                              text_string(&keys));
    }
    if (equal(alias, "pid"))
        TRY(name_processes(profile, totals, groups));
    vec_sort(&groups->rows, compare_groups);
    groups->has_names = equal(alias, "tid") || equal(alias, "pid");
    groups->has_states &= groups->has_names;
    return NULL;
}

/* A label filter's patterns are separated by commas, so one is escaped. */
void add_label_match(struct text *match, const struct label_group *group)
{
    if (!group->key)
        return;
    text_printf(match, "%s=%s", group->key, group->is_number ? group->value : "^");
    for (const char *at = group->value; !group->is_number && *at; at++)
        text_printf(match,
                    *at == ','                       ? "\\x%02x"
                    : strchr("\\^$.|?*+()[]{}", *at) ? "\\%c"
                                                     : "%c",
                    *at);
    text_add(match, group->is_number ? "" : "$");
}

void label_groups_free(struct label_groups *groups)
{
    vec_free(&groups->rows);
    interner_free(&groups->values);
    interner_free(&groups->names);
}
