/*
 * Reads pprof data. protobuf-c needs 4.5 times a message's size in memory, so the top level is
 * split here and unpacked one entry at a time. Fields come in any order, hence several passes.
 */
#include "input_limits.h"
#include "model.h"
#include "quick_unpack.h"
#include "timeline_codec.h"

#include "libsample/base/gzip.h"

/* Maps a file's ids to array positions. Most producers count from 1, which needs no hashing. */
struct id_map {
    const char *kind;
    size_t in_order; /* ids 1 to this are at position id - 1; typically that is all of them */
    size_t dense_limit;
    id_vec dense; /* position + 1, for the other ids below the limit */
    struct int_map sparse;
};

struct reader {
    sp_profile *profile;
    const sp_limits *limits;
    struct bytes data;
    VEC(struct bytes) entries[FIELD_STRING + 1];
    byte_vec small_fields; /* the rest of the top level, still packed */
    id_vec strings;        /* by position: the first position with an equal string */
    struct id_map mappings, functions, locations;
    size_t max_line_count;
    VEC(struct label_entry) labels;
    struct interner packed_labels; /* the ends of samples that have only labels there */
    id_vec of_packed_labels;
    struct arena scratch;
    bool out_of_memory;
};

static void reader_free(struct reader *reader)
{
    for (size_t i = 0; i < COUNT_OF(reader->entries); i++)
        vec_free(&reader->entries[i]);
    struct id_map *maps[] = {&reader->mappings, &reader->functions, &reader->locations};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        vec_free(&maps[i]->dense);
        int_map_free(&maps[i]->sparse);
    }
    vec_free(&reader->small_fields);
    vec_free(&reader->strings);
    vec_free(&reader->labels);
    interner_free(&reader->packed_labels);
    vec_free(&reader->of_packed_labels);
    arena_free(&reader->scratch);
    sp_profile_free(reader->profile);
}

static inline uint32_t id_map_find(const struct id_map *map, uint64_t id)
{
    if (id - 1 < map->in_order)
        return (uint32_t)id - 1;
    return id < map->dense.count ? map->dense.items[id] - 1 : int_map_get(&map->sparse, id);
}

static sp_error *id_map_resolve(const struct id_map *map, uint64_t id, uint32_t *position)
{
    *position = id_map_find(map, id);
    return *position == SP_NONE
               ? error_format("%s %" PRIu64 " is used but not defined", map->kind, id)
               : NULL;
}

static sp_error *id_map_resolve_all(const struct id_map *map, const uint64_t *ids, size_t count,
                                    uint32_t *positions)
{
    size_t i = 0;
    for (size_t in_order = map->in_order; i < count && ids[i] - 1 < in_order; i++)
        positions[i] = (uint32_t)ids[i] - 1;
    for (; i < count; i++)
        TRY(id_map_resolve(map, ids[i], &positions[i]));
    return NULL;
}

static sp_error *id_map_define(struct id_map *map, uint64_t id, address_vec *ids)
{
    if (id == 0)
        return error_format("a %s has the id 0", map->kind);
    if (id_map_find(map, id) != SP_NONE)
        return error_format("%s %" PRIu64 " is defined twice", map->kind, id);
    if (map->in_order == ids->count && id == ids->count + 1) {
        map->in_order++;
        return vec_push(ids, id);
    }
    TRY(vec_extend_to(&map->dense, map->dense_limit));
    if (id < map->dense.count)
        map->dense.items[id] = (uint32_t)ids->count + 1;
    else
        TRY(int_map_put(&map->sparse, id, ids->count));
    return vec_push(ids, id);
}

static sp_error *resolve_string(const struct reader *reader, int64_t position, uint32_t *id)
{
    if ((uint64_t)position >= reader->strings.count)
        return error_format("string %" PRId64 " is used, but there are only %zu", position,
                            reader->strings.count);
    *id = reader->strings.items[position];
    return NULL;
}

static void *scratch_allocate(void *context, size_t size)
{
    struct reader *reader = context;
    void *memory = arena_allocate(&reader->scratch, size);
    reader->out_of_memory |= !memory;
    return memory;
}

static void scratch_free(void *context, void *memory)
{
    (void)context, (void)memory;
}

/* The message lives until the next call. */
static sp_error *unpack(struct reader *reader, const ProtobufCMessageDescriptor *type,
                        struct bytes packed, void *result)
{
    arena_reset(&reader->scratch);
    void *message = quick_unpack(type, packed, &reader->scratch);
    if (!message) {
        ProtobufCAllocator allocator = {scratch_allocate, scratch_free, reader};
        message = protobuf_c_message_unpack(type, &allocator, packed.size, packed.data);
    }
    memcpy(result, &message, sizeof message);
    if (message)
        return NULL;
    return reader->out_of_memory ? error_memory()
                                 : error_format("a %s message is damaged", type->short_name);
}

static sp_error *split_fields(struct reader *reader)
{
    struct cursor in = cursor_over(reader->data, false);
    while (in.left) {
        const uint8_t *start = in.at;
        uint64_t tag = cursor_varint(&in), field = tag >> 3, type = tag & 7;
        bool is_entry = field >= FIELD_SAMPLE && field <= FIELD_STRING;
        struct bytes payload = {0};
        if (type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && field)
            payload = cursor_take(&in, cursor_varint(&in));
        else if (type == PROTOBUF_C_WIRE_TYPE_VARINT && field && !is_entry)
            cursor_varint(&in);
        else if ((type == PROTOBUF_C_WIRE_TYPE_64BIT || type == PROTOBUF_C_WIRE_TYPE_32BIT) &&
                 field && !is_entry)
            cursor_take(&in, type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4);
        else if (!in.failed)
            return error_format("not a pprof profile: invalid field tag at byte %td",
                                start - reader->data.data);
        if (in.failed && field == FIELD_TIMELINE)
            return vec_append(&reader->profile->packed_timeline, start,
                              (size_t)(reader->data.data + reader->data.size - start));
        if (in.failed)
            return error_format("the profile is cut short inside the field at byte %td",
                                start - reader->data.data);
        if (is_entry)
            TRY(vec_push(&reader->entries[field], payload));
        else if (field == FIELD_TIMELINE)
            TRY(vec_append(&reader->profile->packed_timeline, start, (size_t)(in.at - start)));
        else if (field <= UINT32_MAX &&
                 protobuf_c_message_descriptor_get_field(WIRE_DESCRIPTOR(profile), (unsigned)field))
            TRY(vec_append(&reader->small_fields, start, (size_t)(in.at - start)));
        else
            TRY(vec_append(&reader->profile->unknown_fields, start, (size_t)(in.at - start)));
    }
    return NULL;
}

/* Every string keeps its position, even a duplicate, since unknown fields may refer to it. */
static sp_error *read_strings(struct reader *reader)
{
    const __typeof__(reader->entries[0]) *entries = &reader->entries[FIELD_STRING];
    if (!entries->count)
        return error_format("the profile has no string table; it may be cut short");
    if (entries->items[0].size)
        return error_format("the profile's first string is not empty");
    struct interner *strings = &reader->profile->strings;
    TRY(id_table_reserve(&strings->index, entries->count));
    TRY(vec_reserve(&strings->keys, entries->count));
    TRY(vec_reserve(&reader->strings, entries->count));
    id_table_warm(&strings->index, entries->count);
    vec_each (entry, entries) {
        uint32_t id;
        TRY(intern(strings, entry->data, entry->size, &id));
        TRY(vec_push(&reader->strings, id));
        struct interned duplicate = strings->keys.items[id];
        if (strings->keys.count < reader->strings.count)
            TRY(vec_push(&strings->keys, duplicate));
    }
    return NULL;
}

static sp_error *read_metric(const struct reader *reader, const wire_metric *wire,
                             struct metric_entry *entry)
{
    TRY(resolve_string(reader, wire->type, &entry->name));
    return resolve_string(reader, wire->unit, &entry->unit);
}

static sp_error *read_source(sp_profile *profile, const wire_source *wire)
{
    struct source_entry entry = {.first_line = wire->first_line};
    TRY(intern(&profile->source_strings, wire->filename.data, wire->filename.len, &entry.file));
    TRY(intern(&profile->source_strings, wire->text.data, wire->text.len, &entry.text));
    return vec_push(&profile->sources, entry);
}

static sp_error *read_small_fields(struct reader *reader)
{
    sp_profile *profile = reader->profile;
    wire_profile *wire;
    TRY(unpack(reader, WIRE_DESCRIPTOR(profile), bytes_of(&reader->small_fields), &wire));
    struct header_entry *header = &profile->header;
    *header = (struct header_entry){
        .time_ns = wire->time_nanos, .duration_ns = wire->duration_nanos, .period = wire->period};
    if (wire->period_type)
        TRY(read_metric(reader, wire->period_type, &header->period_type));
    TRY(resolve_string(reader, wire->default_sample_type, &header->default_metric));
    TRY(resolve_string(reader, wire->drop_frames, &header->drop_frames));
    TRY(resolve_string(reader, wire->keep_frames, &header->keep_frames));
    TRY(resolve_string(reader, wire->doc_url, &header->doc_url));
    TRY(vec_extend_to(&profile->metrics, wire->n_sample_type));
    for (size_t i = 0; i < wire->n_sample_type; i++)
        TRY(read_metric(reader, wire->sample_type[i], &profile->metrics.items[i]));
    TRY(vec_extend_to(&profile->comments, wire->n_comment));
    for (size_t i = 0; i < wire->n_comment; i++)
        TRY(resolve_string(reader, wire->comment[i], &profile->comments.items[i]));
    for (size_t i = 0; i < wire->n_source; i++)
        TRY(read_source(profile, wire->source[i]));
    return NULL;
}

static sp_error *read_mapping(struct reader *reader, struct bytes packed)
{
    wire_mapping *wire;
    TRY(unpack(reader, WIRE_DESCRIPTOR(mapping), packed, &wire));
    struct mapping_entry entry = {
        .start = wire->memory_start,
        .limit = wire->memory_limit,
        .offset = wire->file_offset,
        .flags = (wire->has_functions ? SP_HAS_FUNCTIONS : 0u) |
                 (wire->has_filenames ? SP_HAS_FILES : 0u) |
                 (wire->has_line_numbers ? SP_HAS_LINES : 0u) |
                 (wire->has_inline_frames ? SP_HAS_INLINES : 0u),
    };
    TRY(resolve_string(reader, wire->filename, &entry.file));
    TRY(resolve_string(reader, wire->build_id, &entry.build_id));
    TRY(id_map_define(&reader->mappings, wire->id, &reader->profile->mapping_ids));
    return vec_push(&reader->profile->mappings, entry);
}

static sp_error *read_function(struct reader *reader, struct bytes packed)
{
    wire_function *wire;
    TRY(unpack(reader, WIRE_DESCRIPTOR(function), packed, &wire));
    struct function_entry entry = {.start_line = wire->start_line};
    TRY(resolve_string(reader, wire->name, &entry.name));
    TRY(resolve_string(reader, wire->system_name, &entry.system_name));
    TRY(resolve_string(reader, wire->filename, &entry.file));
    TRY(id_map_define(&reader->functions, wire->id, &reader->profile->function_ids));
    return vec_push(&reader->profile->functions, entry);
}

static sp_error *read_location(struct reader *reader, struct bytes packed)
{
    wire_location *wire;
    TRY(unpack(reader, WIRE_DESCRIPTOR(location), packed, &wire));
    TRY(check_depth(reader->limits, wire->n_line));
    sp_line *lines = arena_allocate(&reader->profile->arena, wire->n_line * sizeof *lines);
    TRY(allocated(lines));
    for (size_t i = 0; i < wire->n_line; i++) {
        lines[i] = (sp_line){.line = wire->line[i]->line, .column = wire->line[i]->column};
        TRY(id_map_resolve(&reader->functions, wire->line[i]->function_id, &lines[i].function));
    }
    reader->max_line_count = MAX(reader->max_line_count, wire->n_line);
    /* Like pprof, treat an unknown mapping as none: some producers omit their mappings. */
    struct location_entry entry = {wire->address, lines, (uint32_t)wire->n_line,
                                   id_map_find(&reader->mappings, wire->mapping_id),
                                   wire->is_folded != 0};
    TRY(id_map_define(&reader->locations, wire->id, &reader->profile->location_ids));
    return vec_push(&reader->profile->locations, entry);
}

static sp_error *read_labels(struct reader *reader, const wire_sample *wire, sp_labels_id *id)
{
    reader->labels.count = 0;
    for (size_t i = 0; i < wire->n_label; i++) {
        struct label_entry entry = {.number = wire->label[i]->num};
        TRY(resolve_string(reader, wire->label[i]->key, &entry.key));
        TRY(resolve_string(reader, wire->label[i]->str, &entry.text));
        TRY(resolve_string(reader, wire->label[i]->num_unit, &entry.unit));
        TRY(vec_push(&reader->labels, entry));
    }
    return intern(&reader->profile->label_sets, reader->labels.items,
                  wire->n_label * sizeof(struct label_entry), id);
}

static sp_error *check_sample_depth(const struct reader *reader, const struct sample_entry *sample)
{
    if ((uint64_t)sample->depth * reader->max_line_count <= limit_depth(reader->limits))
        return NULL;
    size_t frames = 0;
    for (size_t i = 0; i < sample->depth; i++)
        frames += MAX(reader->profile->locations.items[sample->stack[i]].line_count, 1u);
    return check_depth(reader->limits, frames);
}

/* Labels usually come last, and few samples have new ones. Returns all from the first label on. */
static struct bytes find_labels(struct bytes packed)
{
    struct cursor in = cursor_over(packed, false);
    while (in.left && (*in.at == BYTES_TAG(1) || *in.at == BYTES_TAG(2))) {
        cursor_u8(&in);
        cursor_take(&in, cursor_varint(&in));
    }
    return in.failed ? (struct bytes){0} : (struct bytes){in.at, in.left};
}

/* Sets *id to NO_ID if the bytes have anything but labels. */
static sp_error *read_packed_labels(struct reader *reader, struct bytes packed, sp_labels_id *id)
{
    enum { MAX_REMEMBERED = 1 << 16 };
    uint32_t known = interner_find(&reader->packed_labels, packed.data, packed.size);
    wire_sample *wire;
    *id = known == NO_ID ? NO_ID : reader->of_packed_labels.items[known];
    if (known != NO_ID || reader->of_packed_labels.count == MAX_REMEMBERED)
        return NULL;
    TRY(unpack(reader, WIRE_DESCRIPTOR(sample), packed, &wire));
    if (!wire->n_location_id && !wire->n_value)
        TRY(read_labels(reader, wire, id));
    TRY(intern(&reader->packed_labels, packed.data, packed.size, &known));
    return vec_push(&reader->of_packed_labels, *id);
}

static sp_error *read_sample(struct reader *reader, struct bytes packed)
{
    sp_profile *profile = reader->profile;
    wire_sample *wire;
    struct bytes end = find_labels(packed);
    sp_labels_id labels = NO_ID;
    if (end.size && *end.data == BYTES_TAG(3))
        TRY(read_packed_labels(reader, end, &labels));
    packed.size -= labels == NO_ID ? 0 : end.size;
    TRY(unpack(reader, WIRE_DESCRIPTOR(sample), packed, &wire));
    if (wire->n_value != profile->metrics.count || !wire->n_value)
        return error_format("a sample has %zu values, but the profile has %zu metrics",
                            wire->n_value, profile->metrics.count);
    TRY(check_depth(reader->limits, wire->n_location_id));
    sp_location_id *stack = arena_allocate(&profile->arena, wire->n_location_id * sizeof *stack);
    TRY(allocated(stack));
    TRY(id_map_resolve_all(&reader->locations, wire->location_id, wire->n_location_id, stack));
    struct sample_entry entry = {stack, (uint32_t)wire->n_location_id,
                                 labels == NO_ID ? SP_NO_LABELS : labels};
    TRY(check_sample_depth(reader, &entry));
    if (wire->n_label)
        TRY(read_labels(reader, wire, &entry.labels));
    TRY(vec_append(&profile->values, wire->value, wire->n_value));
    return vec_push(&profile->samples, entry);
}

static sp_error *read_entries(struct reader *reader, size_t field, struct id_map *ids,
                              sp_error *(*read_entry)(struct reader *, struct bytes))
{
    if (ids)
        ids->dense_limit = 2 * reader->entries[field].count + 1;
    vec_each (entry, &reader->entries[field]) {
        sp_error *error = read_entry(reader, *entry);
        if (error)
            return error_context(error, "at byte %td", entry->data - reader->data.data);
    }
    vec_free(&reader->entries[field]);
    return NULL;
}

/* Growing incrementally would copy the arrays, and touch more pages. */
static sp_error *reserve_tables(struct reader *reader)
{
    sp_profile *profile = reader->profile;
    size_t functions = reader->entries[FIELD_FUNCTION].count,
           locations = reader->entries[FIELD_LOCATION].count,
           samples = reader->entries[FIELD_SAMPLE].count;
    TRY(vec_reserve(&profile->functions, functions));
    TRY(vec_reserve(&profile->function_ids, functions));
    TRY(vec_reserve(&profile->locations, locations));
    TRY(vec_reserve(&profile->location_ids, locations));
    TRY(vec_reserve(&profile->samples, samples));
    return vec_reserve(&profile->values, MIN(samples * profile->metrics.count, reader->data.size));
}

/* A damaged timeline is dropped, and the rest of the profile stays usable. */
static void check_timeline(sp_profile *profile)
{
    profile->packed_sample_count = profile->samples.count;
    profile->timeline_problem =
        timeline_check(bytes_of(&profile->packed_timeline), profile->samples.count);
    if (profile->timeline_problem)
        vec_free(&profile->packed_timeline);
}

sp_error *sp_profile_parse(const void *data, size_t size, const sp_limits *limits,
                           sp_profile **profile)
{
    *profile = NULL;
    SCOPED_MEMORY byte_vec unpacked = {0};
    SCOPED(reader_free)
    struct reader reader = {
        .limits = limits,
        .data = {data, size},
        .mappings.kind = "mapping",
        .functions.kind = "function",
        .locations.kind = "location",
        .max_line_count = 1,
    };
    if (is_gzip(reader.data)) {
        TRY(gunzip(reader.data, limit_unpacked(limits, reader.data.size), &unpacked));
        reader.data = bytes_of(&unpacked);
    }
    if (!reader.data.size)
        return error_format("the file is empty");
    if (reader.data.size > limit_bytes(limits))
        return error_coded("too-large", error_limit("larger than the limit of %" PRIu64 " bytes",
                                                    limit_bytes(limits)));
    TRY(sp_profile_new(&reader.profile));
    TRY(split_fields(&reader));
    TRY(read_strings(&reader));
    TRY(read_small_fields(&reader));
    TRY(reserve_tables(&reader));
    TRY(read_entries(&reader, FIELD_MAPPING, &reader.mappings, read_mapping));
    TRY(read_entries(&reader, FIELD_FUNCTION, &reader.functions, read_function));
    TRY(read_entries(&reader, FIELD_LOCATION, &reader.locations, read_location));
    TRY(read_entries(&reader, FIELD_SAMPLE, NULL, read_sample));
    check_timeline(reader.profile);
    *profile = TAKE(reader.profile);
    return NULL;
}

static sp_error *read_file(const char *path, const sp_limits *limits, sp_profile **profile)
{
    SCOPED_FD fd = -1;
    SCOPED_MEMORY byte_vec bytes = {0};
    TRY(input_open(path, &fd));
    TRY(input_read_rest(fd, limit_bytes(limits), &bytes));
    return sp_profile_parse(bytes.items, bytes.count, limits, profile);
}

sp_error *sp_profile_read(const char *path, const sp_limits *limits, sp_profile **profile)
{
    *profile = NULL;
    return error_context(read_file(path, limits, profile), "%s", input_name(path));
}
