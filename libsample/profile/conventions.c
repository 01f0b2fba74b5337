#include "conventions.h"

sp_label label_find(const sp_profile *profile, sp_labels_id labels, const char *key)
{
    for (size_t i = 0; i < sp_labels_size(profile, labels); i++) {
        sp_label label = sp_labels_get(profile, labels, i);
        if (equal(label.key, key))
            return label;
    }
    return (sp_label){.text = "", .unit = ""};
}

sp_error *profile_begin_without_metrics(sp_profile **profile)
{
    TRY(sp_profile_new(profile));
    return sp_profile_add_comment(*profile, FORMAT_COMMENT);
}

sp_error *profile_begin(sp_profile **profile)
{
    TRY(profile_begin_without_metrics(profile));
    return sp_profile_add_metric(*profile, "samples", "count");
}

sp_error *profile_add_named_location(sp_profile *profile, const char *name, sp_location_id *id)
{
    sp_line line = {0};
    TRY(sp_profile_add_function(profile, &(sp_function){.name = name}, &line.function));
    return sp_profile_add_location(
        profile, &(sp_location){.mapping = SP_NONE, .lines = &line, .line_count = 1}, id);
}

bool has_label(const sp_profile *profile, const char *key)
{
    for (sp_labels_id labels = 0; labels < sp_profile_labels_count(profile); labels++)
        if (label_find(profile, labels, key).key)
            return true;
    return false;
}
