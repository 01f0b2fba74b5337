/* Renders a view as JSON or CSV. */
#pragma once

#include "report.h"

/* Fills the report, and writes each record as the view produces it. */
MUST_USE sp_error *write_report_data(struct report *report, bool is_json, FILE *stream);
