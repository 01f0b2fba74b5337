#pragma once

#include "browser.h"

extern const struct page_kind sheet_page, tree_page, flames_page, views_page, metrics_page,
    threads_page, help_page, warnings_page, command_page;
