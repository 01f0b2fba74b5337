#pragma once

#include "browser.h"

size_t rows_on_screen(const struct browser *browser);
void draw(struct browser *browser);
/* Scrolls `*top` just enough to show `row` with some context; a distant row is centered. */
void keep_in_view(size_t *top, size_t row, size_t count, size_t height);
