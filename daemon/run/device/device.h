/* An OpenCL device with our program built for it. Any thread may use it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/bytes.h"
#include "kernels/embedding.h"
#include "kernels/linear.h"
#include "kernels/term.h"
#include "run/device/tuning.h"

struct device {
    struct device_info info;
    struct tuning tuning;
    cl_context context;
    cl_command_queue queue; /* for setting up; each job has its own */
    cl_program program;
    cl_mem glyphs;
    pthread_mutex_t launch_lock;
    cl_event last_launch;
    bool can_reduce; /* as its known-answer test found */

    /* After a fault, calls may block for ever, so nothing of a failed device is released. */
    atomic_bool failed;
};

/* NULL on failure. */
struct device *device_open(const struct device_info *info, const struct tuning *tuning,
                           struct error *error);
void device_close(struct device *device);

bool device_build(struct device *device, const unsigned char *text, cl_program *program,
                  struct error *error);

bool device_launch(struct device *device, cl_command_queue queue, cl_kernel kernel, size_t items,
                   cl_event *done, struct error *error);

/* Replaces `*buffer`. `host` may be NULL. */
bool device_buffer(struct device *device, cl_mem *buffer, cl_mem_flags flags, size_t size,
                   const void *host, struct error *error);

/* Host memory that the device can transfer without the host's help. All zeros is none. */
struct pinned {
    cl_mem buffer;
    void *host;
    size_t size;
};

bool pinned_new(struct device *device, struct pinned *pinned, size_t size, struct error *error);
void pinned_free(struct device *device, struct pinned *pinned);

/* Copies of the models' tables in the device's memory. All zeros is none. */
struct device_tables {
    size_t count;
    struct device_table {
        struct table_shape shape;
        cl_mem buckets, rows;
    } * tables;
    size_t embedding_count; /* whose totals follow the tables' */
    struct device_embedding {
        struct embedding_shape shape;
        cl_mem groups, kept, rows;
    } * embeddings;
    size_t head_count;
    cl_mem heads, biases;
};

bool device_tables_load(struct device *device, struct device_tables *loaded,
                        const struct term_table *tables, size_t count, struct error *error);
bool device_tables_load_heads(struct device *device, struct device_tables *loaded,
                              const struct linear_head *heads, size_t count, struct bytes biases,
                              struct error *error);
bool device_tables_load_embeddings(struct device *device, struct device_tables *loaded,
                                   const struct embedding_table *tables, size_t count,
                                   struct error *error);

/* All three of those. */
struct model_set;
bool device_tables_load_models(struct device *device, struct device_tables *loaded,
                               const struct model_set *models, struct error *error);
void device_tables_free(struct device *device, struct device_tables *loaded);
