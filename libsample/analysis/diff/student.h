/* Student's t distribution. */
#pragma once

/* From this many degrees of freedom on, the normal distribution is used. */
#define NORMAL_FREEDOM 1e6

/* The two-sided p-value of `t`. */
double student_p(double t, double freedom);
/* The inverse: the critical value for the two-sided significance level `p`. */
double student_t(double p, double freedom);
