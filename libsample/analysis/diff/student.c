#include "student.h"

#include <math.h>
#include <stdbool.h>

#define NORMAL_95 1.959963984540054

/* The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method. */
static double beta_fraction(double a, double b, double x)
{
    double value = 1, upper = 1, lower = 0;
    for (int i = 1; i < 2000; i++) {
        double m = floor(i / 2.0);
        double term = i % 2 ? -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
                            : m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        lower = 1 / (1 + term * lower);
        upper = 1 + term / upper;
        value *= upper * lower;
        if (fabs(upper * lower - 1) < 1e-12)
            break;
    }
    return 1 / value;
}

double student_p(double t, double freedom)
{
    if (freedom >= NORMAL_FREEDOM || t == 0 || isinf(t))
        return erfc(fabs(t) / M_SQRT2);
    double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t),
           rest = t * t / (freedom + t * t);
    double front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log(rest));
    return x < (a + 1) / (a + b + 2) ? front * beta_fraction(a, b, x) / a
                                     : 1 - front * beta_fraction(b, a, rest) / b;
}

double student_t(double p, double freedom)
{
    /* Newton's method. The tail is convex, so it converges from below. */
    bool is_normal = freedom >= NORMAL_FREEDOM;
    double scale =
        is_normal ? 1 / sqrt(2 * M_PI)
                  : exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / sqrt(freedom * M_PI);
    double t = p <= 0.05 ? NORMAL_95 : 0, step = 1;
    while (step > 1e-7 * fmax(t, 1)) {
        double shape = is_normal ? exp(-t * t / 2) : pow(1 + t * t / freedom, -(freedom + 1) / 2);
        step = (student_p(t, freedom) - p) / (2 * scale * shape);
        t += step;
    }
    return t;
}
