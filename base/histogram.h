/* A histogram gives percentiles of non-negative values, to within 1%, in fixed memory. Zeroed
 * memory is an empty one. */
#pragma once

#include "base/core.h"

#define HISTOGRAM_STEP_BITS 7

/* Each power of two is divided into 2^HISTOGRAM_STEP_BITS equal buckets. */
struct histogram {
    int64_t count, max;
    double sum;
    int64_t buckets[(64 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS];
};

void histogram_add(struct histogram *histogram, int64_t value, int64_t times);
double histogram_mean(const struct histogram *histogram);

/* Returns a value that at least `percent` of those added do not exceed. */
int64_t histogram_percentile(const struct histogram *histogram, double percent);
