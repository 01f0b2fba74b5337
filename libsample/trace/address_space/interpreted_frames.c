#include "interpreted_frames.h"

struct merge {
    struct interpreted_sites *known;
    struct sites *sites;
    struct interpreted_header header;
    struct bytes frames, strings;
    size_t next; /* of `frames` */
    bool is_innermost_compiled;
};

void interpreted_sites_free(struct interpreted_sites *known)
{
    interner_free(&known->strings);
    interner_free(&known->keys);
    vec_free(&known->sites);
    vec_free(&known->merged);
}

static struct interpreted_frame frame_at(const struct merge *merge, size_t index)
{
    struct interpreted_frame frame;
    memcpy(&frame, merge->frames.data + index * sizeof frame, sizeof frame);
    return frame;
}

static sp_error *intern_at(struct merge *merge, uint32_t *offset_then_id)
{
    struct cursor in = cursor_at(merge->strings, *offset_then_id, false);
    return intern_string(&merge->known->strings, cursor_string(&in), offset_then_id);
}

static sp_error *push_frame(struct merge *merge, struct interpreted_frame frame)
{
    struct interpreted_sites *known = merge->known;
    uint32_t id;
    frame.anchor = 0;
    frame.line = merge->is_innermost_compiled && !merge->next ? 0 : frame.line;
    TRY(intern_at(merge, &frame.name));
    TRY(intern_at(merge, &frame.file));
    TRY(intern(&known->keys, &frame, sizeof frame, &id));
    if (id == known->sites.count) {
        const char *name = interned(&known->strings, frame.name);
        struct source_frame source = {name,
                                      name,
                                      interned(&known->strings, frame.file),
                                      frame.line,
                                      frame.start_line,
                                      .loaded_from = merge->header.loaded_from};
        struct site *site;
        TRY(site_for_source(merge->sites, &source, &site));
        TRY(vec_push(&known->sites, site->code.id));
    }
    return vec_push(&known->merged, known->sites.items[id]);
}

static bool has_frames_below(const struct merge *merge, uint64_t address)
{
    return merge->next < merge->header.frame_count && frame_at(merge, merge->next).anchor < address;
}

static sp_error *push_frames_below(struct merge *merge, uint64_t address)
{
    for (; has_frames_below(merge, address); merge->next++)
        TRY(push_frame(merge, frame_at(merge, merge->next)));
    return NULL;
}

static bool is_generated(const struct merge *merge, uint32_t id)
{
    const struct site *site = merge->sites->list.items[id];
    return site && site->image->jit;
}

/* Generated code in the evaluator's place, or called by it, is the interpreter's own JIT. */
static void drop_compiled_code(struct merge *merge, uint32_t runner)
{
    id_vec *merged = &merge->known->merged;
    bool is_compiled = is_generated(merge, runner);
    for (; merged->count && is_generated(merge, *vec_last(merged)); merged->count--)
        is_compiled = true;
    merge->is_innermost_compiled |= is_compiled && !merge->next;
}

sp_error *interpreted_frames_merge(struct interpreted_sites *known, struct site_finder *finder,
                                   struct bytes interpreted, const uint64_t *stack_pointers,
                                   size_t first, id_vec *frames, enum truncation_reason *truncation,
                                   bool *fits)
{
    struct merge merge = {known, .sites = finder->sites};
    struct cursor in = cursor_over(interpreted, false);
    memcpy(&merge.header, interpreted.data, sizeof merge.header);
    cursor_take(&in, sizeof merge.header);
    merge.frames =
        cursor_take_array(&in, merge.header.frame_count, sizeof(struct interpreted_frame));
    merge.strings = cursor_take(&in, in.left);
    struct site *evaluator;
    TRY(site_of_kind(finder, merge.header.evaluator, SITE_WHOLE_FUNCTION, &evaluator));
    known->merged.count = 0;
    bool follows_evaluator = false;
    size_t depth = MIN(frames->count - first, (size_t)MAX_FRAMES);
    for (size_t i = 0; i < depth; i++) {
        uint32_t id = frames->items[first + i];
        const struct site *site = finder->sites->list.items[id];
        /* An interpreter may call its evaluator through a stub, to name the frame for perf. */
        bool is_stub = follows_evaluator && is_generated(&merge, id);
        follows_evaluator = i + 1 < depth && has_frames_below(&merge, stack_pointers[i + 1]);
        if (follows_evaluator) {
            drop_compiled_code(&merge, id);
            TRY(push_frames_below(&merge, stack_pointers[i + 1]));
            if (site && evaluator && (site->image == evaluator->image || site->image->jit))
                id = evaluator->code.id;
        }
        if (follows_evaluator || !is_stub)
            TRY(vec_push(&known->merged, id));
    }
    /* The native stack ends before the outer interpreted frames, with a gap in between. */
    bool has_rest = merge.next < merge.header.frame_count;
    *fits = !has_rest || *truncation;
    if (!*fits)
        return NULL;
    if (has_rest)
        TRY(vec_push(&known->merged, SITE_TRUNCATED));
    TRY(push_frames_below(&merge, UINT64_MAX));
    if (merge.header.is_truncated)
        *truncation = TRUNCATION_TOO_DEEP;
    frames->count = first;
    return vec_append(frames, known->merged.items, known->merged.count);
}
