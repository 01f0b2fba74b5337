/* The rule by which a comparison passes or fails a build, or cannot tell. */
#pragma once

#include "regression.h"

enum gate_answer { GATE_PASS, GATE_FAIL, GATE_UNSURE };

/* Why a gate is unsure. */
enum doubt {
    DOUBT_NONE,
    DOUBT_NOISE,
    DOUBT_ODD_RUNS,      /* the new side is past the limit if its odd runs count */
    DOUBT_SINGLE_RUN,    /* how much runs vary is not known */
    DOUBT_OTHER_MEASURE, /* a measure beside the headline has grown past the limit */
    DOUBT_MISSED,        /* the filters left out cost that may belong in */
    DOUBT_NOTHING_NEW,   /* the new side has no samples */
    DOUBT_INCOMPLETE,    /* a profile lacks part of its run */
    DOUBT_REPEATED_RUN,  /* a side has one run twice */
    DOUBT_ENDING, /* runs crashed, were cut short, or ended in different ways. It may also be why a
                     gate fails */
};

struct gate {
    enum gate_answer answer;
    enum doubt doubt;
    double limit;          /* in the headline's unit */
    uint32_t function;     /* that fails, or that may have grown most; SP_NONE for the headline */
    double growth;         /* its */
    enum measure_id other; /* with DOUBT_OTHER_MEASURE */
    double bound;          /* the most that anything can have grown */
    double runs_needed;    /* about, a side, to settle a doubt; 0 if that cannot be said */
    bool is_final;         /* more runs would not change the answer */
};

/* For growth of more than `percent` of the base's headline. `warnings` are the comparison's. */
struct gate gate_decide(const struct comparison *comparison, const struct function_changes *changes,
                        const regression_vec *regressions, const struct warnings *warnings,
                        double percent);

/* Where runs are added until the gate is final: how many a side the next look is to have. */
static inline uint64_t runs_at_next_look(uint64_t runs)
{
    return runs + (runs + 1) / 2;
}
