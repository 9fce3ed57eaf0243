#include "run/engine/histogram.h"

#include "core/base/memory.h"

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
    unsigned shift = 60 - (unsigned)__builtin_clzll(value | HISTOGRAM_STEPS);
    histogram->counts[(uint64_t)shift * HISTOGRAM_STEPS + (value >> shift)] += times;
    histogram->total += times;
    histogram->sum += (double)value * (double)times;
    histogram->largest = GREATER(histogram->largest, value);
}

void histogram_merge(struct histogram *total, const struct histogram *more)
{
    for (size_t bucket = 0; bucket < COUNT_OF(total->counts); bucket++)
        total->counts[bucket] += more->counts[bucket];
    total->total += more->total;
    total->sum += more->sum;
    total->largest = GREATER(total->largest, more->largest);
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0, bucket = 0;
    while ((double)(seen += histogram->counts[bucket]) < share * (double)histogram->total)
        bucket++;
    uint64_t shift = GREATER(bucket / HISTOGRAM_STEPS, 1) - 1;
    uint64_t top = ((bucket - shift * HISTOGRAM_STEPS + 1) << shift) - 1;
    return LESSER(top, histogram->largest);
}

uint64_t histogram_count_below(const struct histogram *histogram, unsigned power)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < (power - 2) * HISTOGRAM_STEPS; bucket++)
        count += histogram->counts[bucket];
    return count;
}
