#pragma once

#include "browser.h"

/* How many of the page's rows fit. */
size_t rows_on_screen(const struct browser *browser);
void draw(struct browser *browser);
/* Scrolls as little as will show a row, with a few around it. */
void keep_in_view(size_t *top, size_t row, size_t count, size_t height);
