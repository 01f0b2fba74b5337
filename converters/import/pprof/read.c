#include "symbolize.h"

#include "converters/strict_pprof.h"

/* Protobuf has no signature, so the first fields must all be valid in a Profile message. */
static bool recognizes(struct bytes start)
{
    enum {
        ENOUGH_FIELDS = 8,
        LAST_FIELD = 15,
        SOURCE_FIELD = 1000,
        FIRST_NUMBER_FIELD = 7,
        PERIOD_TYPE = 11,
        COMMENT = 13
    };
    struct cursor in = cursor_over(start, false);
    bool is_binary = false;
    for (size_t i = 0; i < MIN(start.size, (size_t)64); i++)
        is_binary |= start.data[i] < '\t';
    for (int i = 0; i < ENOUGH_FIELDS && in.left; i++) {
        uint64_t tag = cursor_varint(&in), field = tag >> 3, value = cursor_varint(&in);
        bool has_length = (tag & 7) == 2, is_message = field < FIRST_NUMBER_FIELD ||
                                                       field == PERIOD_TYPE ||
                                                       field == SOURCE_FIELD;
        if (!in.failed &&
            (!field || (field > LAST_FIELD && field != SOURCE_FIELD) || (!has_length && tag & 7) ||
             (has_length != is_message && field != COMMENT)))
            return i > 2 && is_binary;
        cursor_take(&in, has_length ? value : 0);
    }
    return is_binary;
}

static sp_error *read_profile(struct conversion *conversion, sp_profile **profile)
{
    const struct read_options *options = conversion->options;
    const struct search_paths *paths = &options->paths;
    TRY(sp_profile_parse(conversion->bytes.items, conversion->bytes.count, &options->limits,
                         profile));
    TRY(restore_metric_names(profile));
    if (options->commands == COMMANDS_MASKED)
        TRY(profile_mask_commands(profile));
    bool is_asked =
        options->symbolizes || paths->binaries.count || paths->debug_dirs.count || paths->sysroot;
    return is_asked ? symbolize_profile(paths, options->symbolizes, profile) : NULL;
}

const struct converter pprof_converter = {"pprof", .recognizes = recognizes, .read = read_profile};
