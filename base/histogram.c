#include "base/histogram.h"

#define STEPS (INT64_C(1) << HISTOGRAM_STEP_BITS)

static int64_t bucket_of(int64_t value)
{
    int shift = 63 - __builtin_clzll(value | STEPS) - HISTOGRAM_STEP_BITS;
    return shift * STEPS + (value >> shift);
}

static int64_t top_of(int64_t bucket)
{
    int64_t shift = max(bucket / STEPS - 1, 0);
    return ((bucket - shift * STEPS) << shift) + ((INT64_C(1) << shift) - 1);
}

void histogram_add(struct histogram *histogram, int64_t value, int64_t times)
{
    value = max(value, 0);
    histogram->buckets[bucket_of(value)] += times;
    histogram->count += times;
    histogram->sum += (double)value * (double)times;
    histogram->max = max(histogram->max, value);
}

double histogram_mean(const struct histogram *histogram)
{
    return histogram->count > 0 ? histogram->sum / (double)histogram->count : 0;
}

int64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    int64_t seen = 0;
    for (size_t bucket = 0; bucket < LENGTH(histogram->buckets); bucket++) {
        seen += histogram->buckets[bucket];
        if (seen > 0 && (double)seen * 100 >= percent * (double)histogram->count)
            return min(top_of(bucket), histogram->max);
    }
    return histogram->max;
}
