// Included by every unit test: cmocka, extra assertions and seeded random numbers.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"

#include <math.h>
#include <string.h>

#define assert_near(value, expected, tolerance)                           \
    do {                                                                  \
        double value_ = (value), expected_ = (expected);                  \
        if (!(fabs(value_ - expected_) <= (tolerance) * fabs(expected_))) \
            fail_msg("%s is %g, not %g", #value, value_, expected_);      \
    } while (0)

#define assert_contains(text, part)                                 \
    do {                                                            \
        if (!strstr(text, part))                                    \
            fail_msg("\"%s\" does not contain \"%s\"", text, part); \
    } while (0)

static inline double random_next_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(1 - random_next_double(state)));
    return radius * cos(2 * M_PI * random_next_double(state));
}
