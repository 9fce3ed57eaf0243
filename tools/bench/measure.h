/* Times the whole pipeline on text in memory: framing, decoding, scoring and writing events. */
#pragma once

#include "tools/cli/pipeline.h"

/* Files to read again and again. */
struct workload {
    struct text_list paths;
    char made_path[32]; /* of the generated one, if the user gave none */
    int made_fd;
};

/* Without `inputs`, it writes documents whose words are drawn from the first model's terms. */
bool workload_prepare(struct workload *workload, const struct text_list *inputs,
                      const struct model_set *models, struct error *error);
void workload_free(struct workload *workload);

struct speed {
    double bytes_per_second, documents_per_second, bytes_per_cpu_second;
    double device_share;             /* of the documents */
    double phase_shares[JOB_PHASES]; /* of the time, by the devices' clocks */
    double overlap_share;            /* of the transfers' time, during which a kernel ran */
    double kernel_shares[KERNEL_ROLES];
};

/* `like` has the read options and the models. The first pass over the workload is not timed. */
bool measure_speed(const struct pipeline *like, const struct engine_options *options,
                   const struct workload *workload, double seconds, struct speed *speed,
                   struct error *error);

/* Repeatable, and good enough for making up data. */
static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(*state >> 32);
}
