// A mergeable log-linear histogram of nanoseconds. A zero-initialized histogram is empty.
#pragma once

#include <stdint.h>

// Each power of two is divided into 32 buckets, so a bucket's width is at most 1/32 of its values and its midpoint is
// within 1/64 (1.6%) of any of them. Values below 64 are exact.
enum {
    HISTOGRAM_PRECISION_BITS = 5,
    HISTOGRAM_RANGE_BITS = 44, // 2^44 ns is 4.9 hours; longer times share the last bucket
    HISTOGRAM_BUCKET_COUNT = (HISTOGRAM_RANGE_BITS - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS,
};

struct histogram {
    uint64_t max, inverted_min;                    // merged by maximum
    uint64_t sum, buckets[HISTOGRAM_BUCKET_COUNT]; // merged by sum
};

// Returns the bucket index of `value`, with 2^precision_bits buckets per power of two.
static inline unsigned log_linear_get_bucket(uint64_t value, unsigned precision_bits)
{
    unsigned shift = 63 - __builtin_clzll(value | UINT64_C(1) << precision_bits) - precision_bits;
    return (shift << precision_bits) + (unsigned)(value >> shift);
}

// Returns the smallest value in `bucket`.
static inline uint64_t log_linear_get_lower_bound(unsigned bucket, unsigned precision_bits)
{
    unsigned shift = bucket >> precision_bits ? (bucket >> precision_bits) - 1 : 0;
    return (uint64_t)(bucket - (shift << precision_bits)) << shift;
}

static inline unsigned histogram_get_bucket(uint64_t value)
{
    unsigned bucket = log_linear_get_bucket(value, HISTOGRAM_PRECISION_BITS);
    return bucket < HISTOGRAM_BUCKET_COUNT ? bucket : HISTOGRAM_BUCKET_COUNT - 1;
}

static inline void histogram_add_value(struct histogram *histogram, uint64_t value)
{
    histogram->buckets[histogram_get_bucket(value)]++;
    histogram->sum += value;
    if (value > histogram->max)
        histogram->max = value;
    if (~value > histogram->inverted_min)
        histogram->inverted_min = ~value;
}

// Raises one earlier sample from `value` to `new_value`. The minimum remains a lower bound.
void histogram_raise_value(struct histogram *histogram, uint64_t value, uint64_t new_value);

void histogram_merge(struct histogram *destination, const struct histogram *source);

// These return 0 for an empty histogram.
uint64_t histogram_get_count(const struct histogram *histogram);
uint64_t histogram_get_min(const struct histogram *histogram);
double histogram_get_mean(const struct histogram *histogram);
// Returns the value that `fraction` of all values do not exceed.
uint64_t histogram_get_quantile(const struct histogram *histogram, double fraction);

// Returns the value that represents `bucket` in quantiles and records.
uint64_t histogram_get_bucket_midpoint(unsigned bucket);
