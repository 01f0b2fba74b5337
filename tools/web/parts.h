/* The parts of the page's JSON. Each starts with a comma, and adds members to the top-level object.
 */
#pragma once

#include "writer.h"

/* In names.c. */
MUST_USE sp_error *put_functions(struct page *page);
MUST_USE sp_error *put_labels(struct page *page);
/* In metrics.c: each metric with its title, warnings and views. */
MUST_USE sp_error *put_metrics(struct page *page);
/* In changes.c. */
MUST_USE sp_error *put_comparison(struct page *page);
