/* Entries are packed one at a time, so no second copy of the model is built. */
#include "encoder.h"

#include "model.h"
#include "quick_pack.h"
#include "timeline_codec.h"

#include "libsample/base/gzip.h"
#include "libsample/base/output.h"

/* With a `field` of 0, the message is a part of Profile itself. */
static sp_error *pack(byte_vec *packed, unsigned field, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (field)
        TRY(append_field_header(packed, field, size));
    TRY(vec_reserve(packed, packed->count + size));
    packed->count += protobuf_c_message_pack(message, packed->items + packed->count);
    return NULL;
}

static sp_error *write_mapping(const sp_profile *profile, size_t index, byte_vec *packed)
{
    const struct mapping_entry *entry = &profile->mappings.items[index];
    wire_mapping wire = {
        WIRE_BASE(mapping),
        .id = wire_id(KEPT_IDS(profile, mapping), index),
        .memory_start = entry->start,
        .memory_limit = entry->limit,
        .file_offset = entry->offset,
        .filename = entry->file,
        .build_id = entry->build_id,
        .has_functions = (entry->flags & SP_HAS_FUNCTIONS) != 0,
        .has_filenames = (entry->flags & SP_HAS_FILES) != 0,
        .has_line_numbers = (entry->flags & SP_HAS_LINES) != 0,
        .has_inline_frames = (entry->flags & SP_HAS_INLINES) != 0,
    };
    return pack(packed, FIELD_MAPPING, &wire.base);
}

static sp_error *write_function(const sp_profile *profile, size_t index, byte_vec *packed)
{
    const struct function_entry *entry = &profile->functions.items[index];
    wire_function wire = {
        WIRE_BASE(function),     .id = wire_id(KEPT_IDS(profile, function), index),
        .name = entry->name,     .system_name = entry->system_name,
        .filename = entry->file, .start_line = entry->start_line};
    return pack(packed, FIELD_FUNCTION, &wire.base);
}

static ProtobufCBinaryData wire_bytes(const struct interner *strings, uint32_t id)
{
    return (ProtobufCBinaryData){strings->keys.items[id].size, (uint8_t *)interned(strings, id)};
}

static sp_error *write_source(const sp_profile *profile, const struct source_entry *entry,
                              byte_vec *packed)
{
    const struct interner *strings = &profile->source_strings;
    wire_source source = {WIRE_BASE(source_excerpt), .filename = wire_bytes(strings, entry->file),
                          .first_line = entry->first_line,
                          .text = wire_bytes(strings, entry->text)};
    wire_profile wire = {WIRE_BASE(profile), .n_source = 1, .source = (wire_source *[]){&source}};
    return pack(packed, 0, &wire.base);
}

static wire_metric metric_message(struct metric_entry entry)
{
    return (wire_metric){WIRE_BASE(value_type), .type = entry.name, .unit = entry.unit};
}

static sp_error *write_metadata(const sp_profile *profile, byte_vec *packed)
{
    SCOPED(arena_free) struct arena scratch = {0};
    const struct header_entry *header = &profile->header;
    wire_metric period_type = metric_message(header->period_type), *metrics;
    wire_profile wire = {
        WIRE_BASE(profile),
        .n_sample_type = profile->metrics.count,
        .drop_frames = header->drop_frames,
        .keep_frames = header->keep_frames,
        .time_nanos = header->time_ns,
        .duration_nanos = header->duration_ns,
        .period_type = period_type.type || period_type.unit ? &period_type : NULL,
        .period = header->period,
        .n_comment = profile->comments.count,
        .default_sample_type = header->default_metric,
        .doc_url = header->doc_url,
    };
    TRY(arena_array(&scratch, metrics, wire.n_sample_type));
    TRY(arena_array(&scratch, wire.sample_type, wire.n_sample_type));
    TRY(arena_array(&scratch, wire.comment, wire.n_comment));
    for (size_t i = 0; i < wire.n_sample_type; i++) {
        metrics[i] = metric_message(profile->metrics.items[i]);
        wire.sample_type[i] = &metrics[i];
    }
    for (size_t i = 0; i < wire.n_comment; i++)
        wire.comment[i] = profile->comments.items[i];
    return pack(packed, 0, &wire.base);
}

static sp_error *write_samples(const sp_profile *profile, size_t first, size_t end,
                               byte_vec *packed)
{
    for (size_t i = first; i < end; i++)
        TRY(quick_pack_sample(profile, i, packed));
    return NULL;
}

static sp_error *write_tables(const sp_profile *profile, struct encoded *done, byte_vec *packed)
{
    for (; done->mappings < profile->mappings.count; done->mappings++)
        TRY(write_mapping(profile, done->mappings, packed));
    for (; done->locations < profile->locations.count; done->locations++)
        TRY(quick_pack_location(profile, done->locations, packed));
    for (; done->functions < profile->functions.count; done->functions++)
        TRY(write_function(profile, done->functions, packed));
    for (; done->strings < profile->strings.keys.count; done->strings++) {
        const struct interned *string = &profile->strings.keys.items[done->strings];
        TRY(append_field_header(packed, FIELD_STRING, string->size));
        TRY(vec_append(packed, string->data, string->size));
    }
    return NULL;
}

/* The last piece must have the file's sample count, so new samples require a new piece. */
static sp_error *write_timeline(const sp_profile *profile, byte_vec *packed)
{
    const byte_vec *read = &profile->packed_timeline;
    bool has_new_samples = read->count && profile->packed_sample_count != profile->samples.count;
    TRY(vec_append(packed, read->items, read->count));
    return profile->moments.count || has_new_samples ? timeline_pack(profile, 0, packed) : NULL;
}

sp_error *encode_metadata(const sp_profile *profile, byte_vec *member)
{
    SCOPED_MEMORY byte_vec packed = {0};
    TRY(write_metadata(profile, &packed));
    return gzip(bytes_of(&packed), member);
}

sp_error *encode_entries(const sp_profile *profile, struct encoded *done, byte_vec *member)
{
    SCOPED_MEMORY byte_vec packed = {0};
    TRY(write_samples(profile, 0, profile->samples.count, &packed));
    TRY(write_tables(profile, done, &packed));
    done->has_timeline |= profile->moments.count > 0;
    if (done->has_timeline)
        TRY(timeline_pack(profile, done->samples, &packed));
    done->samples += profile->samples.count;
    return gzip(bytes_of(&packed), member);
}

sp_error *sp_profile_write(const sp_profile *profile, const char *path)
{
    return profile_write_like(profile, path, NULL);
}

static sp_error *write_rest(const sp_profile *profile, byte_vec *packed)
{
    TRY(write_tables(profile, &(struct encoded){0}, packed));
    vec_each (source, &profile->sources)
        TRY(write_source(profile, source, packed));
    return vec_append(packed, profile->unknown_fields.items, profile->unknown_fields.count);
}

sp_error *sp_profile_serialize(const sp_profile *profile, void **data, size_t *size)
{
    SCOPED_MEMORY byte_vec packed = {0}, compressed = {0};
    TRY(write_metadata(profile, &packed));
    TRY(write_samples(profile, 0, profile->samples.count, &packed));
    TRY(write_rest(profile, &packed));
    TRY(write_timeline(profile, &packed));
    TRY(gzip(bytes_of(&packed), &compressed));
    *size = compressed.count;
    *data = TAKE(compressed.items);
    return NULL;
}

sp_error *profile_write_like(const sp_profile *profile, const char *path,
                             const struct stat *reference)
{
    SCOPED_MEMORY void *data = NULL;
    SCOPED(output_discard) struct output output = {0};
    size_t size;
    TRY(sp_profile_serialize(profile, &data, &size));
    TRY(output_open_like(&output, path, reference));
    fwrite(data, 1, size, output.stream);
    return output_commit(&output);
}

/* Its bounds depend on the profile alone, so the bytes are the same on any number of CPUs. */
struct member {
    enum { MEMBER_SAMPLES, MEMBER_REST, MEMBER_TIMELINE } kind;
    size_t first, end; /* samples */
    byte_vec compressed;
    sp_error *error;
};

struct members {
    const sp_profile *profile;
    VEC(struct member) list;
    size_t taken;
};

static void members_free(struct members *members)
{
    vec_each (member, &members->list) {
        vec_free(&member->compressed);
        sp_error_free(member->error);
    }
    vec_free(&members->list);
}

static sp_error *encode_member(const sp_profile *profile, struct member *member, byte_vec *packed)
{
    packed->count = 0;
    if (member->kind == MEMBER_SAMPLES && !member->first)
        TRY(write_metadata(profile, packed));
    TRY(member->kind == MEMBER_SAMPLES ? write_samples(profile, member->first, member->end, packed)
        : member->kind == MEMBER_REST  ? write_rest(profile, packed)
                                       : write_timeline(profile, packed));
    return packed->count ? gzip(bytes_of(packed), &member->compressed) : NULL;
}

/* The last two are the largest, and so go first. */
static void *encode_members(void *context)
{
    struct members *members = context;
    SCOPED_MEMORY byte_vec packed = {0};
    for (size_t taken; (taken = __atomic_fetch_add(&members->taken, 1, __ATOMIC_RELAXED)) <
                       members->list.count;) {
        struct member *member = vec_last(&members->list) - taken;
        member->error = encode_member(members->profile, member, &packed);
    }
    return NULL;
}

sp_error *profile_write_in_parallel(const sp_profile *profile, const char *path)
{
    enum {
        FRAMES_PER_MEMBER = 1 << 17,
        FRAMES_PER_SAMPLE = 16 /* the worth of its other fields */
    };
    SCOPED(members_free) struct members members = {.profile = profile};
    SCOPED(output_discard) struct output output = {0};
    for (size_t i = 0, frames = FRAMES_PER_MEMBER; i < profile->samples.count; i++) {
        if (frames >= FRAMES_PER_MEMBER) {
            TRY(vec_push(&members.list, (struct member){MEMBER_SAMPLES, .first = i}));
            frames = 0;
        }
        frames += profile->samples.items[i].depth + FRAMES_PER_SAMPLE;
        vec_last(&members.list)->end = i + 1;
    }
    if (members.list.count < 2)
        return sp_profile_write(profile, path);
    TRY(vec_push(&members.list, (struct member){.kind = MEMBER_REST}));
    TRY(vec_push(&members.list, (struct member){.kind = MEMBER_TIMELINE}));
    run_on_all_cpus(encode_members, &members, members.list.count);
    TRY(output_open(&output, path));
    vec_each (member, &members.list) {
        TRY(TAKE(member->error));
        if (member->compressed.count)
            fwrite(member->compressed.items, 1, member->compressed.count, output.stream);
    }
    return output_commit(&output);
}
