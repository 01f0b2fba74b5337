/* The CI gate: decides whether a comparison passes, fails or is inconclusive. */
#pragma once

#include "regression.h"

enum gate_answer { GATE_PASS, GATE_FAIL, GATE_UNSURE };

/* Why the gate is unsure. Order matters: more runs cannot remove those after DOUBT_BLIND_SPOT. */
enum doubt {
    DOUBT_NONE,
    DOUBT_NOISE,
    DOUBT_OUTLIERS,      /* over the limit if the new side's outliers are included */
    DOUBT_SINGLE_RUN,    /* run-to-run variance is unknown */
    DOUBT_OTHER_MEASURE, /* a measure other than the headline grew past the limit */
    DOUBT_BLIND_SPOT,    /* filtered-out stacks may contain the growth */
    DOUBT_EMPTY,         /* the new side has no samples */
    DOUBT_INCOMPLETE,    /* a profile lacks part of its run */
    DOUBT_UNTIMED,       /* so many calls are untimed that they could hold the percentile */
    DOUBT_TRACED, /* only one side's kernel time was traced, which slows it and moves its cost */
    DOUBT_REPEATED_RUN, /* a side contains a duplicate run */
    DOUBT_ENDING,       /* runs crashed, were cut short or exited differently; can also fail */
};

struct gate {
    enum gate_answer answer;
    enum doubt doubt;
    double limit;          /* in the headline's unit */
    uint32_t function;     /* failing, or with the highest bound; SP_NONE for the headline */
    double growth;         /* of `function` */
    enum measure_id other; /* with DOUBT_OTHER_MEASURE */
    double bound;          /* the highest upper confidence bound on any growth */
    double runs_needed;    /* estimated runs per side to decide; 0 if unknown */
    bool is_final;         /* more runs would not change the answer */
};

/* The limit is `percent` of the base's headline. `warnings` are those from comparison_open(). */
struct gate gate_decide(const struct comparison *comparison, const struct function_changes *changes,
                        const regression_vec *regressions, const struct warnings *warnings,
                        double percent);

/* Sequential testing: the runs per side at the next stage, half as many again. */
static inline uint64_t runs_at_next_stage(uint64_t runs)
{
    return runs + (runs + 1) / 2;
}
