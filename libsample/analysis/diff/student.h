/* Student's t distribution. */
#pragma once

/* With this many degrees of freedom, it is the normal one. */
#define NORMAL_FREEDOM 1e6

/* The chance that it lies further from 0 than `t`. */
double student_p(double t, double freedom);
/* The t for which that chance is `p`. */
double student_t(double p, double freedom);
