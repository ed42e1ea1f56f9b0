// The variance of a mean is the spectral density of the series at frequency zero. It is estimated from the lowest
// cosine components, which high-frequency ripple such as throttling does not affect. Power that decreases with
// frequency indicates autocorrelation, and hence a higher density at zero.
#include "base/steady_state.h"

#include <math.h>

constexpr int BATCH_COUNT = 64;
constexpr int FREQUENCY_COUNT = 12;
constexpr int MIN_UPDATE_COUNT = 3; // each update is spread evenly, so fewer would show almost no variance
constexpr double STUDENT_T = 2.179; // the 97.5% quantile with FREQUENCY_COUNT degrees of freedom

// Scaled so that, for uncorrelated values, each power estimates the variance of the mean.
static void compute_power_spectrum(const double *deviations, double *powers)
{
    for (int frequency = 1; frequency <= FREQUENCY_COUNT; frequency++) {
        double sum = 0;
        for (int batch = 0; batch < BATCH_COUNT; batch++)
            sum += deviations[batch] * cos(M_PI * frequency * (batch + 0.5) / BATCH_COUNT);
        powers[frequency - 1] = 2 * sum * sum / (BATCH_COUNT * BATCH_COUNT);
    }
}

struct spectrum_fit {
    double variance, log_likelihood;
};

// Whittle's fit of a first-order autoregressive process whose power halves at `corner_frequency`.
static struct spectrum_fit fit_ar1_spectrum(const double *powers, double corner_frequency)
{
    double variance = 0, log_shape_sum = 0;
    for (int frequency = 1; frequency <= FREQUENCY_COUNT; frequency++) {
        double shape = 1 / (1 + pow(frequency / corner_frequency, 2));
        variance += powers[frequency - 1] / shape / FREQUENCY_COUNT;
        log_shape_sum += log(shape);
    }
    return (struct spectrum_fit){variance, -(FREQUENCY_COUNT * log(variance) + log_shape_sum) / 2};
}

// Uses the strongest autocorrelation whose log likelihood is within `tolerance` of the maximum.
static double estimate_variance_of_mean(const double *powers)
{
    constexpr double tolerance = 0.5; // in log likelihood: one standard error
    double variance = 0, max_log_likelihood = -INFINITY;
    for (int step = 12; step >= 0; step--) {
        struct spectrum_fit fit = fit_ar1_spectrum(powers, pow(M_SQRT2, step));
        max_log_likelihood = fmax(max_log_likelihood, fit.log_likelihood);
        if (fit.log_likelihood >= max_log_likelihood - tolerance)
            variance = fit.variance;
    }
    return variance;
}

// Returns the change of the least-squares line from the start of the series to its end.
static double fit_linear_trend(const double *deviations)
{
    double sum = 0;
    for (int batch = 0; batch < BATCH_COUNT; batch++)
        sum += deviations[batch] * ((batch + 0.5) / BATCH_COUNT - 0.5);
    return 12 * sum / BATCH_COUNT;
}

struct steady_state steady_state_evaluate(const struct rate_trace *trace, double from, double seconds,
                                          double horizon_seconds)
{
    double deviations[BATCH_COUNT], powers[FREQUENCY_COUNT], mean = 0;
    rate_trace_compute_rates(trace, from, seconds, deviations, BATCH_COUNT);
    for (int batch = 0; batch < BATCH_COUNT; batch++)
        mean += deviations[batch] / BATCH_COUNT;
    if (!(mean > 0) || trace->update_count < MIN_UPDATE_COUNT)
        return (struct steady_state){INFINITY, false};
    for (int batch = 0; batch < BATCH_COUNT; batch++)
        deviations[batch] = deviations[batch] / mean - 1;
    compute_power_spectrum(deviations, powers);

    double standard_error = sqrt(estimate_variance_of_mean(powers)), margin = STUDENT_T * standard_error;
    // The trend, extrapolated to horizon_seconds, must stay within twice MAX_STEADY_MARGIN. The weight of its standard
    // error grows with the extrapolation.
    double extrapolation = fmax(1, (horizon_seconds - from) / (seconds - from)),
           trend_error = sqrt(12) * standard_error;
    double drift = fabs(fit_linear_trend(deviations)) * extrapolation + trend_error * (1.5 * extrapolation - 1);
    return (struct steady_state){margin, margin <= MAX_STEADY_MARGIN && drift <= 2 * MAX_STEADY_MARGIN};
}
