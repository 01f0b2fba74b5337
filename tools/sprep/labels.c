/* --by-label: the total, split by thread, process, state or run. */
#include "report.h"

#include "libsample/profile/conventions.h"

enum { USUAL_ROWS = 25 };

struct group {
    const char *value, *name;
    int64_t total, name_total;
};

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->total != b->total ? COMPARE(llabs(b->total), llabs(a->total))
                                : strcmp(a->value, b->value);
}

sp_error *list_label_keys(const sp_profile *profile, struct text *list)
{
    SCOPED(interner_free) struct interner keys = {0};
    for (sp_labels_id set = 0; set < sp_profile_labels_count(profile); set++)
        for (size_t i = 0; i < sp_labels_size(profile, set); i++) {
            uint32_t id;
            size_t known = keys.keys.count;
            TRY(intern_string(&keys, sp_labels_get(profile, set, i).key, &id));
            if (id == known)
                text_printf(list, "%s%s", known ? ", " : "", (const char *)interned(&keys, id));
        }
    text_add(list, keys.keys.count ? "" : "none");
    return text_check(list);
}

sp_error *show_by_label(struct report *report, const char *key)
{
    const struct stacks *stacks = &report->view.stacks;
    const sp_profile *profile = stacks->profile;
    SCOPED(interner_free) struct interner values = {0};
    SCOPED_VEC(struct group) groups = {0};
    SCOPED_MEMORY int64_t *totals = NULL;
    SCOPED_TEXT text = {0};
    TRY(allocate(totals, sp_profile_labels_count(profile)));
    for (size_t i = 0; i < stacks->sample_count; i++)
        totals[sp_profile_sample(profile, i).labels] +=
            sp_profile_sample(profile, i).values[stacks->metric];
    const char *alias = equal(key, "thread") ? "tid" : equal(key, "process") ? "pid" : key;
    bool exists = false;
    for (sp_labels_id set = 0; set < sp_profile_labels_count(profile); set++) {
        sp_label label = label_find(profile, set, key);
        label = label.key ? label : label_find(profile, set, alias);
        exists |= label.key != NULL;
        if (!totals[set])
            continue;
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, label.number);
        uint32_t id;
        TRY(intern_string(&values, !label.key ? "[none]" : *label.text ? label.text : number, &id));
        TRY(vec_extend_to(&groups, id + 1));
        struct group *group = &groups.items[id];
        group->value = interned(&values, id);
        group->total += totals[set];
        /* A thread goes by the name under which it did the most. */
        if (!group->name || totals[set] > group->name_total) {
            group->name = label_find(profile, set, "comm").text;
            group->name_total = totals[set];
        }
    }
    if (!exists) {
        TRY(list_label_keys(profile, &text));
        return error_argument("no sample has the label '%s'; the labels are: %s", key,
                              text_string(&text));
    }
    vec_sort(&groups, compare_groups);
    bool has_names = equal(alias, "tid") || equal(alias, "pid");
    size_t limit = report_limit(report, USUAL_ROWS), shown = MIN(groups.count, limit);
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        struct records records = report_records(report, ROW_KEYS ",comm");
        for (size_t i = 0; i < shown; i++) {
            record_row(&records, &(struct row){.name = groups.items[i].value, .library = ""}, "",
                       groups.items[i].total, groups.items[i].total);
            record_text(&records, has_names ? groups.items[i].name : "");
        }
        records_end(&records);
        return NULL;
    }
    const struct column columns[] = {{"Total", COLUMN_NUMBER},
                                     {"share", COLUMN_NUMBER},
                                     {key, COLUMN_NAME},
                                     {has_names ? "Name" : NULL, COLUMN_WORD}};
    SCOPED_TABLE(table, columns);
    for (size_t i = 0; i < shown; i++) {
        table_row(&table, STYLE_NONE);
        table_share(&table, stacks, groups.items[i].total);
        table_name(&table, 0, groups.items[i].value);
        table_name(&table, 0, groups.items[i].name);
    }
    TRY(table_print(&table, &report->terminal));
    if (shown < groups.count)
        print_line(&report->terminal, STYLE_DIM, "%zu more; -n 0 shows all.", groups.count - shown);
    return NULL;
}
