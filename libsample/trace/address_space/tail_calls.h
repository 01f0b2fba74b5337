/*
 * A function that ends by jumping to another leaves no frame. But its caller's instruction still
 * names it; and its own jumps say where it went on, if they leave just one way.
 */
#pragma once

#include "sites.h"

/* All zeros is a fresh one. */
struct tail_calls {
    struct interner gaps; /* each is a call's target and the function that was found instead */
    id_vec first_site;    /* of each gap, in `sites` */
    id_vec sites;         /* innermost first; NO_ID ends a gap's */
};

void tail_calls_free(struct tail_calls *calls);
/* Appends the frames that are missing between two sites, innermost first. */
MUST_USE sp_error *tail_calls_restore(struct tail_calls *calls, struct sites *sites,
                                      struct site *callee, struct site *caller, id_vec *frames);
