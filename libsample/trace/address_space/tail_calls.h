/* Restores the frames of functions that left by a tail call. The caller's call instruction names
 * the first such function, and its jumps give the rest if only one route reaches the callee. */
#pragma once

#include "sites.h"

struct tail_calls {
    struct interner gaps; /* keys: a call's target, and the function found in its place */
    id_vec first_site;    /* by gap: an index into `sites` */
    id_vec sites;         /* innermost first; NO_ID ends each gap's list */
};

void tail_calls_free(struct tail_calls *calls);
/* Appends the frames that are missing between two sites, innermost first. */
MUST_USE sp_error *tail_calls_restore(struct tail_calls *calls, struct sites *sites,
                                      struct site *callee, struct site *caller, id_vec *frames);
