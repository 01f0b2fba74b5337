#include "sketch.h"

#include "libsample/analysis/report/flat.h"

enum { MAX_PARTS = 16, MAPPING_START = 0x10000, MAPPING_OFFSET = 0x100 };

static sp_line add_line(sp_profile *profile, char *text, const char **library, uint64_t *offset)
{
    sp_function function = {.name = strsep(&text, " ")};
    sp_line line = {.function = SP_NONE};
    if (*function.name == '[')
        *library = "";
    for (char *value; (value = strsep(&text, " "));) {
        const char *key = strsep(&value, "=");
        if (equal(key, "in"))
            *library = value;
        else if (equal(key, "file"))
            function.file = value;
        else if (equal(key, "symbol"))
            function.system_name = value;
        else if (equal(key, "start"))
            function.start_line = strtol(value, NULL, 0);
        else if (equal(key, "line"))
            line.line = strtol(value, NULL, 0);
        else if (equal(key, "at"))
            *offset = strtoul(value, NULL, 0);
        else
            cr_assert_fail("a frame has no '%s'", key);
    }
    if (!equal(function.name, "?"))
        assert_ok(sp_profile_add_function(profile, &function, &line.function));
    return line;
}

static sp_location_id add_location(sp_profile *profile, char *text)
{
    sp_line lines[MAX_PARTS], *innermost = lines + MAX_PARTS;
    const char *library = "/bin/prog";
    uint64_t offset = MAPPING_OFFSET;
    for (char *part; (part = strsep(&text, ">"));)
        *--innermost = add_line(profile, part, &library, &offset);
    sp_location location = {.mapping = SP_NONE,
                            .address = MAPPING_START + offset - MAPPING_OFFSET,
                            .lines = innermost,
                            .line_count =
                                innermost->function == SP_NONE ? 0 : lines + MAX_PARTS - innermost};
    sp_mapping mapping = {
        .start = MAPPING_START, .limit = UINT32_MAX, .offset = MAPPING_OFFSET, .file = library};
    if (*library)
        assert_ok(sp_profile_add_mapping(profile, &mapping, &location.mapping));
    sp_location_id id;
    assert_ok(sp_profile_add_location(profile, &location, &id));
    return id;
}

static sp_labels_id add_labels(sp_profile *profile, const char *text)
{
    SCOPED_MEMORY char *copy = text ? strdup(text) : NULL;
    sp_label labels[MAX_PARTS];
    size_t count = 0;
    for (char *rest = copy, *value, *unit; (value = strsep(&rest, " "));) {
        sp_label label = {.key = strsep(&value, "=")};
        label.number = strtol(value, &unit, 10);
        *(unit == value ? &label.text : &label.unit) = unit;
        labels[count++] = label;
    }
    sp_labels_id id;
    assert_ok(sp_profile_add_labels(profile, labels, count, &id));
    return id;
}

void sketch_add(sp_profile *profile, struct sketched_sample sample, const sp_moment *moments,
                size_t count)
{
    SCOPED_MEMORY char *copy = *sample.stack ? strdup(sample.stack) : NULL;
    sp_location_id ids[MAX_PARTS], *leaf = ids + MAX_PARTS;
    for (char *rest = copy, *frame; (frame = strsep(&rest, ";"));)
        *--leaf = add_location(profile, frame);
    sp_sample added = {leaf, ids + MAX_PARTS - leaf, sample.values,
                       add_labels(profile, sample.labels)};
    assert_ok(count ? sp_profile_add_timed_sample(profile, &added, moments, count)
                    : sp_profile_add_sample(profile, &added));
}

sp_profile *sketch_profile(const struct sketch *sketch)
{
    SCOPED_MEMORY char *metrics = strdup(sketch->metrics ?: "samples/count cpu/nanoseconds");
    sp_profile *profile;
    assert_ok(sp_profile_new(&profile));
    assert_ok(sp_profile_set_header(profile, &sketch->header));
    for (char *rest = metrics, *unit; (unit = strsep(&rest, " "));) {
        const char *name = strsep(&unit, "/");
        assert_ok(sp_profile_add_metric(profile, name, unit));
    }
    for (size_t i = 0; i < COUNT_OF(sketch->comments) && sketch->comments[i]; i++)
        assert_ok(sp_profile_add_comment(profile, sketch->comments[i]));
    for (size_t i = 0; i < COUNT_OF(sketch->samples) && sketch->samples[i].stack; i++)
        sketch_add(profile, sketch->samples[i], NULL, 0);
    return profile;
}

void expect_rows(const struct sketch *sketch, struct view_options options, const char *expected)
{
    SCOPED_PROFILE *profile = sketch_profile(sketch);
    SCOPED(view_free) struct view view = {0};
    SCOPED(flat_free) struct flat flat = {0};
    SCOPED_TEXT seen = {0};
    options.stacks.metric = "samples";
    assert_ok(view_open(&view, profile, &options));
    assert_ok(flat_query_without(&view.stacks, NULL, false, SIZE_MAX, &flat));
    vec_each (row, &flat.rows)
        text_printf(&seen, "%s%s=%" PRId64 "/%" PRId64, row == flat.rows.items ? "" : ", ",
                    view.stacks.rows.items[row->row].name, row->self, row->inclusive);
    cr_expect(equal(text_string(&seen), expected), "'%s', not '%s'", text_string(&seen), expected);
}
