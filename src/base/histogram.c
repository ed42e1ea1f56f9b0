#include "base/histogram.h"

#include "base/memory.h"

#include <math.h>

void histogram_raise_value(struct histogram *histogram, uint64_t value, uint64_t new_value)
{
    histogram->buckets[histogram_get_bucket(value)]--;
    histogram->sum -= value;
    histogram_add_value(histogram, new_value);
}

void histogram_merge(struct histogram *destination, const struct histogram *source)
{
    destination->max = MAX(destination->max, source->max);
    destination->inverted_min = MAX(destination->inverted_min, source->inverted_min);
    destination->sum += source->sum;
    for (unsigned i = 0; i < HISTOGRAM_BUCKET_COUNT; i++)
        destination->buckets[i] += source->buckets[i];
}

uint64_t histogram_get_count(const struct histogram *histogram)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < HISTOGRAM_BUCKET_COUNT; i++)
        count += histogram->buckets[i];
    return count;
}

uint64_t histogram_get_min(const struct histogram *histogram)
{
    return histogram->inverted_min ? ~histogram->inverted_min : 0;
}

double histogram_get_mean(const struct histogram *histogram)
{
    uint64_t count = histogram_get_count(histogram);
    return count ? (double)histogram->sum / (double)count : 0;
}

uint64_t histogram_get_bucket_midpoint(unsigned bucket)
{
    uint64_t low = log_linear_get_lower_bound(bucket, HISTOGRAM_PRECISION_BITS);
    return low + (log_linear_get_lower_bound(bucket + 1, HISTOGRAM_PRECISION_BITS) - low) / 2;
}

uint64_t histogram_get_quantile(const struct histogram *histogram, double fraction)
{
    double target_count = fmax(1, ceil(fraction * (double)histogram_get_count(histogram)));
    uint64_t cumulative_count = 0;
    for (unsigned i = 0; i < HISTOGRAM_BUCKET_COUNT; i++) {
        cumulative_count += histogram->buckets[i];
        if ((double)cumulative_count >= target_count)
            return CLAMP(histogram_get_bucket_midpoint(i), histogram_get_min(histogram), histogram->max);
    }
    return 0;
}
