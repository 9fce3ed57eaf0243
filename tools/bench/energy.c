#include "tools/bench/energy.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>

#include "core/base/bytes.h"
#include "core/base/memory.h"

#define MAX_COUNTERS 32

struct meter {
    struct package {
        char *folder;
        double last, wraps_at; /* microjoules */
    } packages[MAX_COUNTERS];
    struct gpu {
        void *handle;
        unsigned long long last; /* millijoules */
    } gpus[MAX_COUNTERS];
    size_t package_count, gpu_count;
    int (*read_gpu)(void *handle, unsigned long long *millijoules);
};

static bool read_line(const char *folder, const char *name, char line[static 32])
{
    char *path = memory_print("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool got = file && fgets(line, 32, file);
    if (file)
        fclose(file);
    free(path);
    return got;
}

static double read_number(const char *folder, const char *name)
{
    char line[32];
    return read_line(folder, name, line) ? strtod(line, NULL) : NAN;
}

/* AMD's counters have Intel's name too. A zone that is not a package would count one twice. */
static void find_packages(struct meter *meter, const char *powercap_folder)
{
    for (int zone = 0; zone < MAX_COUNTERS; zone++) {
        char *folder = memory_print("%s/intel-rapl:%d", powercap_folder, zone), name[32];
        struct package package = {folder, read_number(folder, "energy_uj"),
                                  read_number(folder, "max_energy_range_uj")};
        if (read_line(folder, "name", name) && bytes_start_with(bytes_of(name), "package") &&
            !isnan(package.last))
            meter->packages[meter->package_count++] = package;
        else
            free(folder);
    }
}

/* NVML comes with the driver, so it is looked for only now. Its calls return 0 for success. */
static void find_gpus(struct meter *meter)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return;
    int (*start)(void) = dlsym(library, "nvmlInit_v2");
    int (*find)(unsigned, void **) = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    meter->read_gpu = dlsym(library, "nvmlDeviceGetTotalEnergyConsumption");
    if (!start || !find || !meter->read_gpu || start() != 0)
        return;
    struct gpu gpu;
    for (unsigned index = 0; index < MAX_COUNTERS && find(index, &gpu.handle) == 0; index++)
        if (meter->read_gpu(gpu.handle, &gpu.last) == 0)
            meter->gpus[meter->gpu_count++] = gpu;
}

struct meter *meter_open(const char *powercap_folder)
{
    struct meter *meter = memory_new(1, sizeof *meter);
    find_packages(meter, powercap_folder);
    find_gpus(meter);
    return meter;
}

void meter_close(struct meter *meter)
{
    for (size_t i = 0; i < meter->package_count; i++)
        free(meter->packages[i].folder);
    free(meter);
}

double meter_take(struct meter *meter)
{
    double joules = meter->package_count + meter->gpu_count ? 0 : NAN;
    for (size_t i = 0; i < meter->package_count; i++) {
        struct package *package = &meter->packages[i];
        double now = read_number(package->folder, "energy_uj");
        joules += (now - package->last + (now < package->last ? package->wraps_at : 0)) / 1e6;
        package->last = now;
    }
    for (struct gpu *gpu = meter->gpus; gpu < meter->gpus + meter->gpu_count; gpu++) {
        unsigned long long before = gpu->last;
        bool got = meter->read_gpu(gpu->handle, &gpu->last) == 0;
        joules += got ? (double)(gpu->last - before) / 1e3 : NAN;
    }
    return joules;
}
