/*
 * How runs ended, as warnings. The facts `status`, `signal` and `stopped` of any number of profiles
 * are counted first, so that one warning of each kind can report how many runs it covers.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/base/text.h"

enum outcome_kind { OUTCOME_SIGNAL, OUTCOME_STATUS, OUTCOME_STOPPED, OUTCOME_KINDS };

struct outcome {
    int64_t runs;
    bool is_lower_bound; /* a merge has folded runs together, so more may have ended this way */
    const char *detail;  /* the fact's value, or FACT_VARIOUS; owned by the profile */
};

/* Start with a zeroed struct. */
struct outcomes {
    int64_t runs; /* with a known outcome */
    struct outcome of[OUTCOME_KINDS];
};

MUST_USE sp_error *outcomes_count(struct outcomes *outcomes, const sp_profile *profile);
/* Whether no run was killed or cut short, and all exited with the same status. */
bool outcomes_are_regular(const struct outcomes *outcomes);
/* For regular outcomes: the status, or "" if it is not known. */
const char *outcomes_status(const struct outcomes *outcomes);
/* A run that exited with status 0 by itself needs no warning. */
MUST_USE sp_error *warn_of_outcomes(struct warnings *warnings, const struct outcomes *outcomes);
/* "SIGSEGV (Segmentation fault)". */
void describe_signal(struct text *text, int number);
