#include "run/device/device.h"

#include <stdio.h>

#include "core/model/model_set.h"
#include "kernels/glyph.h"

extern const unsigned char opencl_source[]; /* the shared headers and kernels/opencl */

static void add_build_log(struct device *device, cl_program program, struct error *error)
{
    size_t size = 0;
    clGetProgramBuildInfo(program, device->info.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = memory_new(size + 1, 1);
    clGetProgramBuildInfo(program, device->info.id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    struct error call = *error;
    error_set(error, "%s: %s", call.text, log);
    free(log);
}

bool device_build(struct device *device, const unsigned char *text, cl_program *program,
                  struct error *error)
{
    const char *source = (const char *)text;
    char options[96];
    cl_int status;
    *program = clCreateProgramWithSource(device->context, 1, &source, NULL, &status);
    if (!opencl_check(status, "clCreateProgramWithSource", error))
        return false;
    snprintf(options, sizeof options,
             "-cl-std=CL1.2 -w -DGROUP_SIZE=%zuU -DUSE_FILTER=%d -DDEVICE=%zu",
             device->tuning.group_size, device->tuning.use_filter, device->info.number);
    if (OPENCL_CALL(clBuildProgram, *program, 1, &device->info.id, options, NULL, NULL))
        return true;
    add_build_log(device, *program, error);
    return false;
}

static bool set_up(struct device *device, struct error *error)
{
    cl_int status;
    device->context = clCreateContext(NULL, 1, &device->info.id, NULL, NULL, &status);
    if (!opencl_check(status, "clCreateContext", error))
        return false;
    device->queue = clCreateCommandQueue(device->context, device->info.id, 0, &status);
    return opencl_check(status, "clCreateCommandQueue", error) &&
           device_build(device, opencl_source, &device->program, error) &&
           device_buffer(device, &device->glyphs, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                         glyph_table_bytes, glyph_table, error);
}

struct device *device_open(const struct device_info *info, const struct tuning *tuning,
                           struct error *error)
{
    struct device *device = memory_new(1, sizeof *device);
    device->info = *info;
    device->tuning = *tuning;
    pthread_mutex_init(&device->launch_lock, NULL);
    if (set_up(device, error))
        return device;
    device_close(device);
    return NULL;
}

void device_close(struct device *device)
{
    if (device && !device->failed) {
        if (device->last_launch)
            clReleaseEvent(device->last_launch);
        if (device->glyphs)
            clReleaseMemObject(device->glyphs);
        if (device->program)
            clReleaseProgram(device->program);
        if (device->queue)
            clReleaseCommandQueue(device->queue);
        if (device->context)
            clReleaseContext(device->context);
    }
    free(device);
}

/* PoCL 3.1 aborts if one kernel runs twice at once with different sizes. So kernels take turns on
 * a CPU, where each fills every core anyway, and -DDEVICE gives each device kernels of its own. */
bool device_launch(struct device *device, cl_command_queue queue, cl_kernel kernel, size_t items,
                   cl_event *done, struct error *error)
{
    pthread_mutex_lock(&device->launch_lock);
    cl_event before = device->last_launch;
    bool launched =
        OPENCL_CALL(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &items,
                    &device->tuning.group_size, before != NULL, before ? &before : NULL, done);
    if (launched && !device->info.is_gpu) {
        clRetainEvent(device->last_launch = *done);
        if (before)
            clReleaseEvent(before);
    }
    pthread_mutex_unlock(&device->launch_lock);
    return launched;
}

bool device_buffer(struct device *device, cl_mem *buffer, cl_mem_flags flags, size_t size,
                   const void *host, struct error *error)
{
    cl_int status;
    if (*buffer)
        clReleaseMemObject(*buffer);
    *buffer = clCreateBuffer(device->context, flags, size, (void *)host, &status);
    return opencl_check(status, "clCreateBuffer", error);
}

bool pinned_new(struct device *device, struct pinned *pinned, size_t size, struct error *error)
{
    cl_int status;
    pinned_free(device, pinned);
    if (!device_buffer(device, &pinned->buffer, CL_MEM_ALLOC_HOST_PTR, size, NULL, error))
        return false;
    pinned->host = clEnqueueMapBuffer(device->queue, pinned->buffer, CL_TRUE,
                                      CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &status);
    pinned->size = pinned->host ? size : 0;
    return opencl_check(status, "clEnqueueMapBuffer", error);
}

void pinned_free(struct device *device, struct pinned *pinned)
{
    if (pinned->host && !device->failed) {
        clEnqueueUnmapMemObject(device->queue, pinned->buffer, pinned->host, 0, NULL, NULL);
        clFinish(device->queue);
    }
    if (pinned->buffer && !device->failed)
        clReleaseMemObject(pinned->buffer);
    *pinned = (struct pinned){0};
}

bool device_tables_load(struct device *device, struct device_tables *loaded,
                        const struct term_table *tables, size_t count, struct error *error)
{
    const cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    device_tables_free(device, loaded);
    loaded->tables = memory_new(count, sizeof *loaded->tables);
    loaded->count = count;
    for (size_t i = 0; i < count; i++) {
        const struct table_shape *shape = &tables[i].shape;
        struct device_table *copy = &loaded->tables[i];
        copy->shape = *shape;
        if (!device_buffer(device, &copy->buckets, flags,
                           sizeof(uint32_t) << (32 - shape->bucket_shift), tables[i].buckets,
                           error) ||
            !device_buffer(device, &copy->rows, flags, (size_t)shape->slots * shape->row_bytes,
                           tables[i].rows, error))
            return false;
    }
    return true;
}

bool device_tables_load_heads(struct device *device, struct device_tables *loaded,
                              const struct linear_head *heads, size_t count, struct bytes biases,
                              struct error *error)
{
    const cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    loaded->head_count = count;
    return device_buffer(device, &loaded->heads, flags, count * sizeof *heads, heads, error) &&
           device_buffer(device, &loaded->biases, flags, GREATER(biases.size, sizeof(double)),
                         biases.at, error);
}

bool device_tables_load_embeddings(struct device *device, struct device_tables *loaded,
                                   const struct embedding_table *tables, size_t count,
                                   struct error *error)
{
    const cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    loaded->embeddings = memory_new(count, sizeof *loaded->embeddings);
    loaded->embedding_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct embedding_table *table = &tables[i];
        const struct embedding_shape *shape = &table->shape;
        struct device_embedding *copy = &loaded->embeddings[i];
        copy->shape = *shape;
        if (!device_buffer(device, &copy->groups, flags, shape->groups * sizeof *table->groups,
                           table->groups, error) ||
            !device_buffer(device, &copy->kept, flags,
                           embedding_kept_count(shape) * sizeof *table->kept, table->kept, error) ||
            !device_buffer(device, &copy->rows, flags,
                           shape->rows * sizeof *table->rows * shape->width, table->rows, error))
            return false;
    }
    return true;
}

bool device_tables_load_models(struct device *device, struct device_tables *loaded,
                               const struct model_set *models, struct error *error)
{
    return device_tables_load(device, loaded, models->tables, models->table_count, error) &&
           device_tables_load_embeddings(device, loaded, models->embeddings,
                                         models->embedding_count, error) &&
           device_tables_load_heads(device, loaded, models->heads, models->count,
                                    buffer_bytes(&models->biases), error);
}

static void release(const struct device *device, cl_mem buffer)
{
    if (buffer && !device->failed)
        clReleaseMemObject(buffer);
}

void device_tables_free(struct device *device, struct device_tables *loaded)
{
    for (size_t i = 0; i < loaded->count; i++) {
        release(device, loaded->tables[i].buckets);
        release(device, loaded->tables[i].rows);
    }
    for (size_t i = 0; i < loaded->embedding_count; i++) {
        release(device, loaded->embeddings[i].groups);
        release(device, loaded->embeddings[i].kept);
        release(device, loaded->embeddings[i].rows);
    }
    release(device, loaded->heads);
    release(device, loaded->biases);
    free(loaded->tables);
    free(loaded->embeddings);
    *loaded = (struct device_tables){0};
}
