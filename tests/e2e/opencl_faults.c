/* Preloaded by the tests to make OpenCL go wrong. FAULT names how, and FAULT_AFTER is the number of
 * read-backs that go well first. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static atomic_long read_backs;

static bool is_due(const char *fault)
{
    const char *chosen = getenv("FAULT"), *after = getenv("FAULT_AFTER");
    return chosen && after && strcmp(chosen, fault) == 0 && read_backs >= strtol(after, NULL, 10);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    if (!is_due("memory"))
        return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
    *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    return is_due("call") ? CL_OUT_OF_RESOURCES
                          : REAL(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                           size_t offset, size_t size, void *ptr, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event)
{
    bool wrong = is_due("wrong");
    cl_int status =
        REAL(clEnqueueReadBuffer)(command_queue, buffer, blocking_read || wrong, offset, size, ptr,
                                  num_events_in_wait_list, event_wait_list, event);
    if (wrong)
        memset(ptr, 1, size);
    read_backs++;
    return status;
}

cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                      void *param_value, size_t *param_value_size_ret)
{
    cl_int status = REAL(clGetEventInfo)(event, param_name, param_value_size, param_value,
                                         param_value_size_ret);
    if (is_due("command") || is_due("hang"))
        *(cl_int *)param_value = is_due("hang") ? CL_RUNNING : CL_OUT_OF_RESOURCES;
    return status;
}
