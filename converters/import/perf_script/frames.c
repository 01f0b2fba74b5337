#include "frames.h"

#include "converters/import/named_frames.h"
#include "libsample/binary/symbols/demangle.h"
#include "libsample/profile/input_limits.h"

static sp_error *keep_string(struct frames *frames, struct span span, const char **copy)
{
    uint32_t id;
    TRY(intern(&frames->strings, span.size ? span.text : "", span.size, &id));
    *copy = interned(&frames->strings, id);
    return NULL;
}

static bool is_known(struct span name)
{
    return name.size && !span_is(name, FRAME_UNKNOWN) && !span_is(name, "unknown");
}

static sp_error *add_frame(struct frames *frames, const char *line)
{
    struct frame_text text;
    if (!parse_frame(line, &text))
        return error_format("a frame has no address");
    struct frame frame = {
        .address = text.address,
        .mapping = SP_NONE,
        .inlined = text.inlined,
        .function_id = SP_NONE,
        .location = SP_NONE,
    };
    frames->has_libraries |= text.library.size > 0;
    if (is_known(text.library)) {
        const char *path;
        TRY(keep_string(frames, text.library, &path));
        TRY(add_named_library(frames->profile, path, &frame.mapping));
    }
    if (text.symbol.size && !span_is(text.symbol, FRAME_UNKNOWN)) {
        sp_function *function = &frame.function;
        TRY(keep_string(frames, text.symbol, &function->system_name));
        TRY(allocated(function->name = readable_name(&frames->arena, function->system_name)));
    }
    return vec_push(&frames->known, frame);
}

sp_error *frames_push(struct frames *frames, const char *line)
{
    TRY(check_depth(frames->limits, frames->chain.count + 1));
    uint32_t id;
    TRY(intern_string(&frames->texts, skip_blanks(line), &id));
    if (id == frames->known.count)
        TRY(add_frame(frames, interned(&frames->texts, id)));
    return vec_push(&frames->chain, id);
}

sp_error *frames_set_source(struct frames *frames, const struct source_text *source)
{
    uint32_t *id = vec_last(&frames->chain);
    struct frame frame = frames->known.items[*id];
    TRY(keep_string(frames, source->file, &frame.function.file));
    frame.line = source->line;
    frame.inlined |= source->inlined;
    frame.function_id = frame.location = SP_NONE;
    /* The leading zeros make this key differ from every line of text. */
    uint64_t key[] = {0, *id, (uintptr_t)frame.function.file, (uint64_t)frame.line, frame.inlined};
    TRY(intern(&frames->texts, key, sizeof key, id));
    return *id == frames->known.count ? vec_push(&frames->known, frame) : NULL;
}

static struct frame *frame_at(const struct frames *frames, size_t index)
{
    return &frames->known.items[frames->chain.items[index]];
}

/* One location for the frames from `first` to `last`, all but the last of which are inlined. */
static sp_error *add_location(struct frames *frames, size_t first, size_t last, sp_location_id *id)
{
    frames->lines.count = 0;
    for (size_t i = first; i <= last; i++) {
        struct frame *frame = frame_at(frames, i);
        if (!frame->function.name)
            continue;
        if (frame->function_id == SP_NONE)
            TRY(sp_profile_add_function(frames->profile, &frame->function, &frame->function_id));
        TRY(vec_push(&frames->lines, (sp_line){frame->function_id, frame->line, 0}));
    }
    sp_location location = {
        .mapping = frame_at(frames, last)->mapping,
        .address = frame_at(frames, last)->address,
        .lines = frames->lines.items,
        .line_count = frames->lines.count,
    };
    return sp_profile_add_location(frames->profile, &location, id);
}

sp_error *frames_take_stack(struct frames *frames, bool truncated, sp_sample *sample)
{
    frames->stack.count = 0;
    for (size_t first = 0, last; first < frames->chain.count; first = last + 1) {
        struct frame *frame = frame_at(frames, first);
        for (last = first; last + 1 < frames->chain.count; last++)
            if (!frame_at(frames, last)->inlined ||
                frame_at(frames, last + 1)->address != frame->address)
                break;
        sp_location_id joined = SP_NONE, *id = first == last ? &frame->location : &joined;
        if (*id == SP_NONE)
            TRY(add_location(frames, first, last, id));
        TRY(vec_push(&frames->stack, *id));
    }
    if (truncated || !frames->stack.count) {
        TRY(check_depth(frames->limits, frames->chain.count + 1));
        sp_location_id root;
        TRY(profile_add_named_location(frames->profile, truncated ? FRAME_TRUNCATED : FRAME_UNKNOWN,
                                       &root));
        TRY(vec_push(&frames->stack, root));
    }
    frames->chain.count = 0;
    sample->stack = frames->stack.items;
    sample->depth = frames->stack.count;
    return NULL;
}

void frames_free(struct frames *frames)
{
    vec_free(&frames->chain);
    interner_free(&frames->texts);
    interner_free(&frames->strings);
    vec_free(&frames->known);
    vec_free(&frames->lines);
    vec_free(&frames->stack);
    arena_free(&frames->arena);
}
