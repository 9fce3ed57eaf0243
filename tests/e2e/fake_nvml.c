/* Stands in for NVIDIA's library, with one GPU that has used another kilojoule whenever it is
 * asked. */

int nvmlInit_v2(void);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle);
int nvmlDeviceGetTotalEnergyConsumption(void *handle, unsigned long long *millijoules);

static unsigned long long used;

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle)
{
    *handle = &used;
    return index != 0;
}

int nvmlDeviceGetTotalEnergyConsumption(void *handle, unsigned long long *millijoules)
{
    *millijoules = *(unsigned long long *)handle += 1000000;
    return 0;
}
