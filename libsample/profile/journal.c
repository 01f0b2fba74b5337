#include "journal.h"
#include "runs.h"

#include "conventions.h"
#include "copy.h"
#include "wire.h"

#include "libsample/base/gzip.h"
#include "libsample/base/output.h"

/* One member, on its way. */
struct member {
    const sp_profile *profile;
    struct interner *strings;
    size_t earlier_strings; /* those in the file that `strings` does not hold */
    byte_vec packed, key;
    uint64_t *mappings, *functions, *locations; /* the file's id for each of the profile's */
    struct arena scratch;
};

static void member_free(struct member *member)
{
    vec_free(&member->packed);
    vec_free(&member->key);
    free(member->mappings);
    free(member->functions);
    free(member->locations);
    arena_free(&member->scratch);
}

static sp_error *add_string(struct member *member, const char *text, int64_t *position)
{
    uint32_t id;
    size_t known = member->strings->keys.count;
    TRY(intern_string(member->strings, text, &id));
    *position = (int64_t)(member->earlier_strings + id);
    return id < known ? NULL : wire_add_bytes(&member->packed, FIELD_STRING, text, strlen(text));
}

/* An entry is known by its packed form without an id, which *id, a field of it, then gets. */
static sp_error *add_entry(struct member *member, struct interner *known, unsigned field,
                           ProtobufCMessage *message, uint64_t *id, uint64_t *kept)
{
    uint32_t position;
    size_t count = known->keys.count;
    member->key.count = 0;
    TRY(wire_add_message(&member->key, 0, message));
    TRY(intern(known, member->key.items, member->key.count, &position));
    *id = position + UINT64_C(1);
    *kept = *id;
    return position < count ? NULL : wire_add_message(&member->packed, field, message);
}

static sp_error *add_mapping(struct journal *journal, struct member *member, sp_mapping_id id)
{
    sp_mapping mapping = sp_profile_mapping(member->profile, id);
    wire_mapping wire =
        mapping_message(mapping.start, mapping.limit, mapping.offset, mapping.flags);
    TRY(add_string(member, mapping.file, &wire.filename));
    TRY(add_string(member, mapping.build_id, &wire.build_id));
    return add_entry(member, &journal->mappings, FIELD_MAPPING, &wire.base, &wire.id,
                     &member->mappings[id]);
}

static sp_error *add_function(struct journal *journal, struct member *member, sp_function_id id)
{
    sp_function function = sp_profile_function(member->profile, id);
    wire_function wire = {WIRE_BASE(function), .start_line = function.start_line};
    TRY(add_string(member, function.name, &wire.name));
    TRY(add_string(member, function.system_name, &wire.system_name));
    TRY(add_string(member, function.file, &wire.filename));
    return add_entry(member, &journal->functions, FIELD_FUNCTION, &wire.base, &wire.id,
                     &member->functions[id]);
}

static sp_error *add_location(struct journal *journal, struct member *member, sp_location_id id)
{
    sp_location location = sp_profile_location(member->profile, id);
    wire_location wire = {
        WIRE_BASE(location),
        .mapping_id = location.mapping == SP_NONE ? 0 : member->mappings[location.mapping],
        .address = location.address, .n_line = location.line_count, .is_folded = location.folded};
    wire_line *lines;
    arena_reset(&member->scratch);
    TRY(arena_array(&member->scratch, wire.line, wire.n_line));
    TRY(arena_array(&member->scratch, lines, wire.n_line));
    for (size_t i = 0; i < wire.n_line; i++) {
        const sp_line *line = &location.lines[i];
        lines[i] = (wire_line){WIRE_BASE(line), .function_id = member->functions[line->function],
                               .line = line->line, .column = line->column};
        wire.line[i] = &lines[i];
    }
    return add_entry(member, &journal->locations, FIELD_LOCATION, &wire.base, &wire.id,
                     &member->locations[id]);
}

static sp_error *add_sample(struct member *member, sp_sample sample)
{
    wire_sample wire = {WIRE_BASE(sample), .n_location_id = sample.depth,
                        .n_value = sp_profile_metric_count(member->profile),
                        .value = (int64_t *)sample.values,
                        .n_label = sp_labels_size(member->profile, sample.labels)};
    wire_label *labels;
    arena_reset(&member->scratch);
    TRY(arena_array(&member->scratch, wire.location_id, sample.depth));
    TRY(arena_array(&member->scratch, wire.label, wire.n_label));
    TRY(arena_array(&member->scratch, labels, wire.n_label));
    for (size_t i = 0; i < sample.depth; i++)
        wire.location_id[i] = member->locations[sample.stack[i]];
    for (size_t i = 0; i < wire.n_label; i++) {
        sp_label label = sp_labels_get(member->profile, sample.labels, i);
        labels[i] = (wire_label){WIRE_BASE(label), .num = label.number};
        TRY(add_string(member, label.key, &labels[i].key));
        TRY(add_string(member, label.text, &labels[i].str));
        TRY(add_string(member, label.unit, &labels[i].num_unit));
        wire.label[i] = &labels[i];
    }
    return wire_add_message(&member->packed, FIELD_SAMPLE, &wire.base);
}

static sp_error *update_outline(struct journal *journal, const sp_profile *instalment)
{
    SCOPED_PROFILE *earlier = TAKE(journal->outline);
    SCOPED(runs_free) struct runs runs = {0};
    TRY(copy_outline(instalment, NULL, &journal->outline));
    if (!earlier)
        return NULL;
    TRY(runs_find(instalment, &runs));
    for (size_t i = 0; i < sp_profile_comment_count(earlier); i++) {
        struct fact fact;
        const char *comment = sp_profile_comment(earlier, i);
        if (!fact_parse(comment, &fact) ||
            interner_find(&runs.names, fact.run, fact.run_size) == SP_NONE)
            TRY(sp_profile_add_comment(journal->outline, comment));
    }
    sp_header header = sp_profile_header(earlier);
    TRY(add_checked(&header.duration_ns, sp_profile_header(instalment).duration_ns));
    return sp_profile_set_header(journal->outline, &header);
}

sp_error *journal_add(struct journal *journal, const sp_profile *instalment)
{
    SCOPED(member_free)
    struct member member = {.profile = instalment, .strings = &journal->strings};
    SCOPED_MEMORY byte_vec compressed = {0};
    int64_t empty;
    TRY(allocate(member.mappings, sp_profile_mapping_count(instalment)));
    TRY(allocate(member.functions, sp_profile_function_count(instalment)));
    TRY(allocate(member.locations, sp_profile_location_count(instalment)));
    TRY(add_string(&member, "", &empty));
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(instalment); id++)
        TRY(add_mapping(journal, &member, id));
    for (sp_function_id id = 0; id < sp_profile_function_count(instalment); id++)
        TRY(add_function(journal, &member, id));
    for (sp_location_id id = 0; id < sp_profile_location_count(instalment); id++)
        TRY(add_location(journal, &member, id));
    for (size_t i = 0; i < sp_profile_sample_count(instalment); i++)
        TRY(add_sample(&member, sp_profile_sample(instalment, i)));
    TRY(gzip(bytes_of(&member.packed), &compressed));
    TRY(vec_append(&journal->members, compressed.items, compressed.count));
    journal->first_size = journal->first_size ? journal->first_size : compressed.count;
    return update_outline(journal, instalment);
}

static sp_error *add_metric(struct member *member, sp_metric metric, wire_metric **wire)
{
    TRY(arena_array(&member->scratch, *wire, 1));
    **wire = (wire_metric){WIRE_BASE(value_type)};
    TRY(add_string(member, metric.name, &(*wire)->type));
    return add_string(member, metric.unit, &(*wire)->unit);
}

static sp_error *add_outline(struct member *member)
{
    const sp_profile *outline = member->profile;
    sp_header header = sp_profile_header(outline);
    wire_profile wire = {WIRE_BASE(profile),
                         .n_sample_type = sp_profile_metric_count(outline),
                         .n_comment = sp_profile_comment_count(outline),
                         .time_nanos = header.time_ns,
                         .duration_nanos = header.duration_ns,
                         .period = header.period};
    TRY(add_metric(member, (sp_metric){header.period_type, header.period_unit}, &wire.period_type));
    TRY(add_string(member, header.default_metric, &wire.default_sample_type));
    TRY(add_string(member, header.drop_frames, &wire.drop_frames));
    TRY(add_string(member, header.keep_frames, &wire.keep_frames));
    TRY(add_string(member, header.doc_url, &wire.doc_url));
    TRY(arena_array(&member->scratch, wire.sample_type, wire.n_sample_type));
    TRY(arena_array(&member->scratch, wire.comment, wire.n_comment));
    for (size_t i = 0; i < wire.n_sample_type; i++)
        TRY(add_metric(member, sp_profile_metric(outline, i), &wire.sample_type[i]));
    for (size_t i = 0; i < wire.n_comment; i++)
        TRY(add_string(member, sp_profile_comment(outline, i), &wire.comment[i]));
    return wire_add_message(&member->packed, 0, &wire.base);
}

sp_error *journal_write(const struct journal *journal, const char *path)
{
    SCOPED(interner_free) struct interner strings = {0};
    SCOPED(member_free)
    struct member last = {.profile = journal->outline,
                          .strings = &strings,
                          .earlier_strings = journal->strings.keys.count};
    SCOPED_MEMORY byte_vec compressed = {0};
    SCOPED_OUTPUT output = {0};
    TRY(add_outline(&last));
    TRY(gzip(bytes_of(&last.packed), &compressed));
    TRY(output_open(&output, path));
    fwrite(journal->members.items, 1, journal->members.count, output.stream);
    fwrite(compressed.items, 1, compressed.count, output.stream);
    return output_commit(&output);
}

void journal_clear(struct journal *journal)
{
    interner_free(&journal->strings);
    interner_free(&journal->mappings);
    interner_free(&journal->functions);
    interner_free(&journal->locations);
    vec_free(&journal->members);
    sp_profile_free(journal->outline);
    *journal = (struct journal){0};
}
