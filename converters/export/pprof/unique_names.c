#include "unique_names.h"

/* `renamed` maps (original function, row) to the new function. */
static sp_error *rename_function(struct copier *copier, struct int_map *renamed, sp_function_id id,
                                 uint32_t row, const char *name)
{
    uint32_t *copy = &copier->functions.items[id];
    if ((*copy = int_map_get(renamed, id_pair(id, row))) != NO_ID)
        return NULL;
    sp_function function = sp_profile_function(copier->from, id);
    function.name = name;
    TRY(sp_profile_add_function(copier->to, &function, copy));
    return int_map_put(renamed, id_pair(id, row), *copy);
}

sp_error *copy_with_unique_names(struct copier *copier, const struct stacks *stacks,
                                 const struct comparison *comparison, const id_vec *functions)
{
    SCOPED(int_map_free) struct int_map renamed = {0};
    for (sp_location_id id = 0; id < stacks->no_stack; id++) {
        sp_location location = selected_location(&stacks->selection, id);
        uint32_t first = stacks->first_frame.items[id], end = stacks->first_frame.items[id + 1];
        bool is_renamed = false;
        for (uint32_t frame = first; location.line_count && frame < end; frame++) {
            uint32_t at = comparison ? functions->items[frame] : stacks->frames.items[frame].row;
            const struct row *row =
                comparison ? &comparison->functions.items[at].row : &stacks->rows.items[at];
            if (!row->plain_name)
                continue;
            is_renamed = true;
            /* The frames may omit the inlined lines, which come first, so index from the end. */
            const sp_line *line = &location.lines[location.line_count - (end - frame)];
            TRY(rename_function(copier, &renamed, line->function, at, row->name));
        }
        if (is_renamed)
            TRY(copy_location(copier, location, &copier->locations.items[id]));
    }
    return NULL;
}
