#include "presence.h"

#include "libsample/unwind/stack_copy.h"

static enum presence read_frame(const struct arch *arch, struct call_frame frame,
                                const struct event *sample)
{
    const struct stack_capture *capture = &sample->capture;
    uint64_t sp = capture->registers.values[arch->sp], word;
    if (sp > frame.slot + WORD_SIZE)
        return PRESENCE_ELSEWHERE;
    /* At the return address, the hit may be yet to come. */
    if (sp > frame.slot)
        return capture->registers.pc == frame.return_address ? PRESENCE_ELSEWHERE : PRESENCE_GONE;
    if (!stack_read(&(struct stack_copy){sp - capture->below_sp, sample->stack}, frame.slot, &word))
        return PRESENCE_UNKNOWN;
    return word == frame.return_address ? PRESENCE_DOUBTFUL : PRESENCE_GONE;
}

static sp_error *calls_directly(const struct sites *sites, const uint32_t ids[CALL_SITES],
                                bool *is_direct)
{
    struct site *function = sites->list.items[ids[CALL_FUNCTION]],
                *caller = sites->list.items[ids[CALL_CALLER]];
    *is_direct = false;
    if (!function || !caller || function->image != caller->image ||
        image_is_overwritten(sites->images, function->image))
        return NULL;
    TRY(site_read_code(sites, function));
    TRY(site_read_code(sites, caller));
    *is_direct = caller->call_target && caller->call_target == function->function_start;
    return NULL;
}

/* An indirect call, or one that reached the function by a tail call, may since have been made
 * again, and leaves the same return address. Then only the function's own frame is proof. */
sp_error *find_presence(const struct stack_table *stacks, struct call_frame frame,
                        const uint32_t sites[CALL_SITES], const struct event *sample,
                        uint32_t stack, enum presence *presence)
{
    *presence = read_frame(stacks->walker.arch, frame, sample);
    if (*presence != PRESENCE_DOUBTFUL)
        return NULL;
    struct site_list frames = stack_sites(stacks, stack);
    bool is_proven;
    TRY(calls_directly(stacks->sites, sites, &is_proven));
    for (size_t i = 1; !is_proven && i < frames.depth; i++)
        if (frames.ids[i] == sites[CALL_CALLER])
            TRY(sites_share_function(stacks->sites, sites[CALL_FUNCTION], frames.ids[i - 1],
                                     &is_proven));
    *presence = is_proven ? PRESENCE_PROVEN : PRESENCE_DOUBTFUL;
    return NULL;
}
