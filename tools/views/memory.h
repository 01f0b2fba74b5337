#pragma once

#include "report.h"

#include "libsample/profile/memory_log.h"

/* Adds rows to a level chart for the largest processes, and before them for those marked in
 * `is_wanted`, which may be NULL. */
MUST_USE sp_error *add_memory_rows(struct report *report, const struct memory_log *log,
                                   const bool *is_wanted, size_t limit, size_t *omitted);
/* Adds a section for the time of the sheet's chart, if the profile has readings then. */
MUST_USE sp_error *add_memory_section(struct report *report);
