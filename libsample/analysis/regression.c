#include "regression.h"

struct regression regression_find(const struct function_changes *result, double percent)
{
    const struct change *total = total_change(result);
    vec_each (change, &result->changes)
        if (change->verdict == VERDICT_INCREASE &&
            100 * (change->new - change->base) > percent * total->base)
            return (struct regression){
                true, change == total ? SP_NONE : (uint32_t)(change - result->changes.items)};
    return (struct regression){false, SP_NONE};
}
