/* Counts of values in buckets an eighth of an octave wide. All zeros is empty. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_STEPS 8

struct histogram {
    uint64_t counts[64 * HISTOGRAM_STEPS];
    uint64_t total, largest;
    double sum;
};

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times);

void histogram_merge(struct histogram *total, const struct histogram *more);

/* A value that at least `share` of all are no larger than; at most an eighth too high. */
uint64_t histogram_quantile(const struct histogram *histogram, double share);

/* How many values are less than 2^`power`, for a power of at least 3. */
uint64_t histogram_count_below(const struct histogram *histogram, unsigned power);
