/* Turns a sheet into the items of a page. */
#pragma once

#include "browser.h"

/* Appends the page's own warnings and its sheet, and starts the cursor on the first row. */
MUST_USE sp_error *list_sheet(struct page *page);
uint64_t key_of_place(const struct entry *entry);
