/* Opens views, for the function under the cursor where they take one. */
#pragma once

#include "browser.h"

const struct page_kind *page_for(const struct view_kind *view);
MUST_USE sp_error *state_for_view(const struct browser *browser, const struct view_kind *view,
                                  struct page_state *state);
/* Switches to the link's metric, or to the one that the view needs. */
MUST_USE sp_error *open_view(struct browser *browser, struct view_link link);
/* Opens what the current item leads to. */
MUST_USE sp_error *follow(struct browser *browser);
