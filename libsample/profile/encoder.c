/* Entries are packed one at a time, so no second copy of the model is built. */
#include "encoder.h"

#include "model.h"
#include "quick_pack.h"
#include "timeline_codec.h"

#include "libsample/base/gzip.h"
#include "libsample/base/output.h"

struct writer {
    const sp_profile *profile;
    byte_vec packed;
    struct arena scratch;
};

static void writer_free(struct writer *writer)
{
    vec_free(&writer->packed);
    arena_free(&writer->scratch);
}

/* With a `field` of 0, the message is a part of Profile itself. */
static sp_error *pack(struct writer *writer, unsigned field, const ProtobufCMessage *message)
{
    byte_vec *packed = &writer->packed;
    size_t size = protobuf_c_message_get_packed_size(message);
    if (field)
        TRY(append_field_header(packed, field, size));
    TRY(vec_reserve(packed, packed->count + size));
    packed->count += protobuf_c_message_pack(message, packed->items + packed->count);
    return NULL;
}

/* The ids from a file that was read are reused, unless entries have been added since. */
static uint64_t wire_id(const address_vec *ids, size_t count, size_t position)
{
    return ids->count == count ? ids->items[position] : position + 1;
}

#define WIRE_ID(profile, kind, position) \
    wire_id(&(profile)->kind##_ids, (profile)->kind##s.count, position)

static sp_error *write_sample(struct writer *writer, size_t index)
{
    const sp_profile *profile = writer->profile;
    const struct sample_entry *entry = &profile->samples.items[index];
    wire_sample wire = {WIRE_BASE(sample), .n_location_id = entry->depth,
                        .n_value = profile->metrics.count, .value = profile_values(profile, index)};
    const struct label_entry *labels = profile_labels(profile, entry->labels, &wire.n_label);
    wire_label *wire_labels;
    arena_reset(&writer->scratch);
    TRY(arena_array(&writer->scratch, wire.location_id, entry->depth));
    TRY(arena_array(&writer->scratch, wire.label, wire.n_label));
    TRY(arena_array(&writer->scratch, wire_labels, wire.n_label));
    for (size_t i = 0; i < entry->depth; i++)
        wire.location_id[i] = WIRE_ID(profile, location, entry->stack[i]);
    for (size_t i = 0; i < wire.n_label; i++) {
        wire_labels[i] = (wire_label){WIRE_BASE(label), .key = labels[i].key, .str = labels[i].text,
                                      .num = labels[i].number, .num_unit = labels[i].unit};
        wire.label[i] = &wire_labels[i];
    }
    return quick_pack_sample(&wire, &writer->packed);
}

static sp_error *write_mapping(struct writer *writer, size_t index)
{
    const struct mapping_entry *entry = &writer->profile->mappings.items[index];
    wire_mapping wire = {
        WIRE_BASE(mapping),
        .id = WIRE_ID(writer->profile, mapping, index),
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
    return pack(writer, FIELD_MAPPING, &wire.base);
}

static sp_error *write_location(struct writer *writer, size_t index)
{
    const sp_profile *profile = writer->profile;
    const struct location_entry *entry = &profile->locations.items[index];
    wire_location wire = {
        WIRE_BASE(location),
        .id = WIRE_ID(profile, location, index),
        .mapping_id = entry->mapping == SP_NONE ? 0 : WIRE_ID(profile, mapping, entry->mapping),
        .address = entry->address,
        .n_line = entry->line_count,
        .is_folded = entry->folded != 0,
    };
    wire_line *lines;
    arena_reset(&writer->scratch);
    TRY(arena_array(&writer->scratch, wire.line, wire.n_line));
    TRY(arena_array(&writer->scratch, lines, wire.n_line));
    for (size_t i = 0; i < wire.n_line; i++) {
        const sp_line *line = &entry->lines[i];
        lines[i] =
            (wire_line){WIRE_BASE(line), .function_id = WIRE_ID(profile, function, line->function),
                        .line = line->line, .column = line->column};
        wire.line[i] = &lines[i];
    }
    return quick_pack_location(&wire, &writer->packed);
}

static sp_error *write_function(struct writer *writer, size_t index)
{
    const struct function_entry *entry = &writer->profile->functions.items[index];
    wire_function wire = {WIRE_BASE(function),     .id = WIRE_ID(writer->profile, function, index),
                          .name = entry->name,     .system_name = entry->system_name,
                          .filename = entry->file, .start_line = entry->start_line};
    return pack(writer, FIELD_FUNCTION, &wire.base);
}

static ProtobufCBinaryData wire_bytes(const struct interner *strings, uint32_t id)
{
    return (ProtobufCBinaryData){strings->keys.items[id].size, (uint8_t *)interned(strings, id)};
}

static sp_error *write_source(struct writer *writer, const struct source_entry *entry)
{
    const struct interner *strings = &writer->profile->source_strings;
    wire_source source = {WIRE_BASE(source_excerpt), .filename = wire_bytes(strings, entry->file),
                          .first_line = entry->first_line,
                          .text = wire_bytes(strings, entry->text)};
    wire_profile wire = {WIRE_BASE(profile), .n_source = 1, .source = (wire_source *[]){&source}};
    return pack(writer, 0, &wire.base);
}

static wire_metric metric_message(struct metric_entry entry)
{
    return (wire_metric){WIRE_BASE(value_type), .type = entry.name, .unit = entry.unit};
}

static sp_error *write_metadata(struct writer *writer)
{
    const sp_profile *profile = writer->profile;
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
    TRY(arena_array(&writer->scratch, metrics, wire.n_sample_type));
    TRY(arena_array(&writer->scratch, wire.sample_type, wire.n_sample_type));
    TRY(arena_array(&writer->scratch, wire.comment, wire.n_comment));
    for (size_t i = 0; i < wire.n_sample_type; i++) {
        metrics[i] = metric_message(profile->metrics.items[i]);
        wire.sample_type[i] = &metrics[i];
    }
    for (size_t i = 0; i < wire.n_comment; i++)
        wire.comment[i] = profile->comments.items[i];
    return pack(writer, 0, &wire.base);
}

static sp_error *write_entries(struct writer *writer, struct encoded *done)
{
    const sp_profile *profile = writer->profile;
    for (size_t i = 0; i < profile->samples.count; i++)
        TRY(write_sample(writer, i));
    for (; done->mappings < profile->mappings.count; done->mappings++)
        TRY(write_mapping(writer, done->mappings));
    for (; done->locations < profile->locations.count; done->locations++)
        TRY(write_location(writer, done->locations));
    for (; done->functions < profile->functions.count; done->functions++)
        TRY(write_function(writer, done->functions));
    for (; done->strings < profile->strings.keys.count; done->strings++) {
        const struct interned *string = &profile->strings.keys.items[done->strings];
        TRY(append_field_header(&writer->packed, FIELD_STRING, string->size));
        TRY(vec_append(&writer->packed, string->data, string->size));
    }
    return NULL;
}

/* The last piece must have the file's sample count, so new samples require a new piece. */
static sp_error *write_timeline(struct writer *writer)
{
    const sp_profile *profile = writer->profile;
    const byte_vec *packed = &profile->packed_timeline;
    TRY(vec_append(&writer->packed, packed->items, packed->count));
    return profile->moments.count ||
                   (packed->count && profile->packed_sample_count != profile->samples.count)
               ? timeline_pack(profile, 0, &writer->packed)
               : NULL;
}

sp_error *encode_metadata(const sp_profile *profile, byte_vec *member)
{
    SCOPED(writer_free) struct writer writer = {.profile = profile};
    TRY(write_metadata(&writer));
    return gzip(bytes_of(&writer.packed), member);
}

sp_error *encode_entries(const sp_profile *profile, struct encoded *done, byte_vec *member)
{
    SCOPED(writer_free) struct writer writer = {.profile = profile};
    TRY(write_entries(&writer, done));
    done->has_timeline |= profile->moments.count > 0;
    if (done->has_timeline)
        TRY(timeline_pack(profile, done->samples, &writer.packed));
    done->samples += profile->samples.count;
    return gzip(bytes_of(&writer.packed), member);
}

sp_error *sp_profile_write(const sp_profile *profile, const char *path)
{
    return profile_write_like(profile, path, NULL);
}

sp_error *profile_write_like(const sp_profile *profile, const char *path,
                             const struct stat *reference)
{
    SCOPED(writer_free) struct writer writer = {.profile = profile};
    SCOPED_MEMORY byte_vec compressed = {0};
    SCOPED_OUTPUT output = {0};
    TRY(write_metadata(&writer));
    TRY(write_entries(&writer, &(struct encoded){0}));
    vec_each (source, &profile->sources)
        TRY(write_source(&writer, source));
    TRY(vec_append(&writer.packed, profile->unknown_fields.items, profile->unknown_fields.count));
    TRY(write_timeline(&writer));
    TRY(gzip(bytes_of(&writer.packed), &compressed));
    TRY(output_open_like(&output, path, reference));
    fwrite(compressed.items, 1, compressed.count, output.stream);
    return output_commit(&output);
}
