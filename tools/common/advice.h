/* The library says what went wrong; what to type about it is added here. */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/base/text.h"

/* Both replace `text` with the message as the user reads it, and return that. */
const char *advised_error(struct text *text, const sp_error *error);
const char *advised_warning(struct text *text, const struct warning *warning);
/* The one line that stands for all warnings that were set aside; NULL if there are none. */
const char *warnings_aside_line(struct text *text, const struct warnings *warnings);
/* The words that follow a message with this cause; "" if there are none. */
const char *advice_for(const char *cause);
