#include "frames.h"

#include "objects.h"

#include "libsample/record/os/procfs.h"

enum { REFERENCE_TAGS = 3 }; /* from 3.14, in the low bits of a frame's pointer to its code */

struct walk {
    struct python_frames *frames;
    struct remote_memory *memory;
    const struct python_layout *layout;
    uint64_t cframe;
    bool has_skipped; /* see is_thrown_through() */
    size_t placed;    /* the frames before this have their anchors */
};

void python_frames_clear(struct python_frames *frames)
{
    frames->list.count = frames->codes.count = 0;
    frames->is_truncated = false;
    frames->code_type = 0;
    text_truncate(&frames->strings, 0);
}

void python_frames_free(struct python_frames *frames)
{
    vec_free(&frames->list);
    vec_free(&frames->codes);
    text_free(&frames->strings);
}

static bool is_code(struct walk *walk, uint64_t object)
{
    uint64_t type = remote_word(walk->memory, object + OBJECT_TYPE);
    if (!walk->frames->code_type &&
        remote_word(walk->memory, type + TYPE_BASIC_SIZE) == walk->layout->code.size)
        walk->frames->code_type = type;
    return type && type == walk->frames->code_type;
}

static uint32_t add_string(struct walk *walk, uint64_t string)
{
    size_t offset = walk->frames->strings.chars.count;
    python_string_add(walk->memory, walk->layout, string, &walk->frames->strings);
    return (uint32_t)offset;
}

static sp_error *find_code(struct walk *walk, uint64_t address, struct known_code **code)
{
    const __typeof__(walk->layout->code) *fields = &walk->layout->code;
    struct known_code added = {address, remote_word(walk->memory, address + fields->file),
                               UINT64_MAX, .frame.file = NO_ID};
    vec_each (known, &walk->frames->codes) {
        *code = known;
        if (known->address == address)
            return NULL;
        added.frame.file = known->file == added.file ? known->frame.file : added.frame.file;
    }
    added.frame.name = add_string(walk, remote_word(walk->memory, address + fields->name));
    if (added.frame.file == NO_ID)
        added.frame.file = add_string(walk, added.file);
    added.frame.start_line =
        (uint32_t)remote_uint(walk->memory, address + fields->first_line, sizeof(uint32_t));
    TRY(vec_push(&walk->frames->codes, added));
    *code = vec_last(&walk->frames->codes);
    return NULL;
}

/* Negative if the frame has not begun. As in a traceback, its set-up belongs to its caller. */
static int64_t instruction_of(struct walk *walk, uint64_t frame, uint64_t code, uint64_t owner)
{
    const struct python_layout *layout = walk->layout;
    uint64_t field = frame + layout->frame.instruction;
    if (!layout->code.first_traceable)
        return (int32_t)remote_uint(walk->memory, field, sizeof(int32_t));
    int64_t index = (int64_t)(remote_word(walk->memory, field) - code - layout->code.size) / 2,
            first = (int32_t)remote_uint(walk->memory, code + layout->code.first_traceable,
                                         sizeof(int32_t));
    walk->memory->has_failed |= index < -1;
    return index < first && owner != OWNED_BY_GENERATOR ? -1 : index;
}

static sp_error *add_frame(struct walk *walk, uint64_t frame, uint64_t owner)
{
    uint64_t address =
        remote_word(walk->memory, frame + walk->layout->frame.code) & ~(uint64_t)REFERENCE_TAGS;
    walk->memory->has_failed |= !is_code(walk, address);
    int64_t instruction = instruction_of(walk, frame, address, owner);
    if (instruction < 0 || walk->memory->has_failed)
        return NULL;
    struct known_code *code;
    TRY(find_code(walk, address, &code));
    if (code->instruction != (uint64_t)instruction)
        code->frame.line =
            python_line_of(walk->memory, walk->layout, address, (uint64_t)instruction);
    code->instruction = (uint64_t)instruction;
    return vec_push(&walk->frames->list, code->frame);
}

static void place(struct walk *walk, uint64_t anchor)
{
    for (; walk->placed < walk->frames->list.count; walk->placed++) {
        struct interpreted_frame *frame = &walk->frames->list.items[walk->placed];
        walk->memory->has_failed |= walk->placed && anchor < frame[-1].anchor;
        frame->anchor = anchor;
    }
}

static uint64_t outer_cframe(struct walk *walk)
{
    return remote_word(walk->memory, walk->cframe + walk->layout->cframe.previous);
}

static uint64_t frame_of_cframe(struct walk *walk, uint64_t cframe)
{
    return cframe ? remote_word(walk->memory, cframe + walk->layout->cframe.frame) : 0;
}

/* throw() links in each generator that awaits the target, without evaluating it. */
static bool is_thrown_through(struct walk *walk, uint64_t frame)
{
    return walk->layout->minor == 10 && remote_word(walk->memory, frame + FRAME_GENERATOR) &&
           (int32_t)remote_uint(walk->memory, frame + FRAME_STACK_DEPTH, sizeof(int32_t)) >= 0;
}

/* In 3.10, each evaluated frame has its own cframe. In 3.11 and 3.12, a cframe points to the
 * innermost of its frames. Later, an entry frame follows the frames that it runs. */
static void place_up_to(struct walk *walk, uint64_t frame, bool is_entry, uint64_t next)
{
    if (!walk->layout->thread.cframe) {
        if (is_entry)
            place(walk, frame);
        return;
    }
    if (is_thrown_through(walk, frame)) {
        walk->has_skipped = true;
        return;
    }
    place(walk, walk->cframe);
    uint64_t outer = outer_cframe(walk);
    bool is_last = walk->layout->thread.frame || frame_of_cframe(walk, outer) == next;
    /* The outermost cframe is part of the thread state, and has no frames. */
    walk->memory->has_failed |= !outer || (!next && !is_last);
    walk->cframe = is_last ? outer : walk->cframe;
    /* A generator that is being traced, or is yielding, looks the same but has a cframe. */
    walk->memory->has_failed |= walk->has_skipped && !next && outer_cframe(walk);
}

sp_error *python_frames_add(struct python_frames *frames, struct remote_memory *memory,
                            const struct python_layout *layout, uint64_t thread)
{
    struct walk walk = {frames, memory, layout,
                        layout->thread.cframe ? remote_word(memory, thread + layout->thread.cframe)
                                              : 0,
                        .placed = frames->list.count};
    uint64_t frame = layout->thread.frame ? remote_word(memory, thread + layout->thread.frame)
                                          : frame_of_cframe(&walk, walk.cframe);
    /* Past the limit, the walk goes on only to the next anchor. The larger bound ends a cycle. */
    for (size_t steps = 0; frame && !memory->has_failed; steps++) {
        if (frames->is_truncated && walk.placed == frames->list.count)
            break;
        uint64_t owner =
                     layout->frame.owner ? remote_uint(memory, frame + layout->frame.owner, 1) : 0,
                 next = remote_word(memory, frame + layout->frame.previous);
        bool is_entry = owner >= FIRST_OWNER_OF_ENTRY;
        frames->is_truncated |= !is_entry && frames->list.count == MAX_PYTHON_FRAMES;
        if (!is_entry && !frames->is_truncated)
            TRY(add_frame(&walk, frame, owner));
        place_up_to(&walk, frame, is_entry, next);
        memory->has_failed |= steps > MAX_BLOCKS * BLOCK_SIZE / layout->frame.instruction;
        frame = next;
    }
    memory->has_failed |= walk.placed < frames->list.count;
    return text_check(&frames->strings);
}

uint64_t python_innermost_anchor(uint32_t tid, const struct python_layout *layout, uint64_t thread)
{
    uint64_t address;
    if (!memory_read(tid, thread + (layout->thread.cframe ?: layout->thread.frame), &address,
                     sizeof address))
        return 0;
    if (layout->thread.cframe)
        return address;
    uint8_t frame[UINT8_MAX];
    for (size_t steps = 0; steps < 4 * MAX_PYTHON_FRAMES; steps++) {
        if (!address || !memory_read(tid, address, frame, layout->frame.owner + 1))
            return 0;
        if (frame[layout->frame.owner] >= FIRST_OWNER_OF_ENTRY)
            return address;
        memcpy(&address, frame + layout->frame.previous, sizeof address);
    }
    return 0;
}
