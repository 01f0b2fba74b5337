#pragma once

#include "browser.h"

extern const struct page_kind functions_page, callers_page, source_page, instructions_page,
    tree_page, flames_page, timeline_page, metrics_page, threads_page, help_page, warnings_page,
    command_page;
