/*
 * Words errors and warnings for the user. The library reports what happened and gives a cause; the
 * remedy for that cause, which may name the tools' options, is added here.
 *
 * The functions that take a `text` replace its contents, and return them.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/base/text.h"

const char *advised_error(struct text *text, const sp_error *error);
/* The headline and all the details on one line, for JSON and exports. */
const char *advised_warning(struct text *text, const struct warning *warning);
/* The headline and the largest cause, without remedies. */
const char *brief_warning(struct text *text, const struct warning *warning);
const char *warning_headline(struct text *text, const struct warning *warning);
/* Each clause with its remedy, then the warning's own remedy; NULL past the last. */
const char *warning_detail(struct text *text, const struct warning *warning, size_t index);
/* "2 minor warnings (lost, binary)", or NULL if there are none. */
const char *minor_warnings(struct text *text, const struct warnings *warnings);
/* "" if the cause has no remedy. */
const char *advice_for(const char *cause);
